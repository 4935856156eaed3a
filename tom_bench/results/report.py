"""`report`: tables, figures and verdicts from stored results."""

from pathlib import Path

from tom_bench.results import tables
from tom_bench.results.loading import results_frame
from tom_bench.results.store import write_atomically
from tom_bench.results.study import Study
from tom_bench.results.table import csv_text


def report(
    *dirs: str | Path, out: Path | None = None, with_reference: bool = False, quiet: bool = False
) -> Path:
    study = Study.load(*dirs, with_reference=with_reference)
    frame = results_frame(study)
    rows = frame.astype(object).where(frame.notna(), None).itertuples(index=False)
    write_atomically(study.roots[0] / "results.csv", csv_text([frame.columns, *rows]).encode())
    folder = study.roots[0] / "report"
    for section in study.sections:
        text = tables.returns(section).markdown()
        write_atomically(folder / "tables" / f"{section.name}-returns.md", text.encode())
        if not quiet:
            print(text)
    return folder

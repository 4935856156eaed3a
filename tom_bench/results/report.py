"""`report`: tables, figures and verdicts from stored results."""

import json
from pathlib import Path

from tom_bench.errors import RunError, UsageError
from tom_bench.results import destination, documents, marl_eval, search, terminal
from tom_bench.results.contents import Contents
from tom_bench.results.loading import results_csv
from tom_bench.results.study import Study
from tom_bench.store.folder import REPORT, RESULTS, is_full, write_atomically

BEST = "best.yaml"


def report(
    *dirs: str | Path,
    out: str | Path | None = None,
    with_reference: bool = False,
    reference: str | None = None,
    quiet: bool = False,
) -> Path:
    """Write the report on `dirs`, print its headlines unless `quiet`, and return its folder.

    One folder's report goes to DIR/report, beside DIR/results.csv. Any other has its results.csv inside.
    `with_reference` adds the shipped results, and `reference` those of one shipped sweep.
    """
    study = Study.load(*dirs, with_reference=with_reference, reference=reference)
    folder = destination.default_folder(study, reference) if out is None else Path(out).expanduser()
    destination.check_folder(folder)
    in_place = len(study.roots) == 1 and not study.with_reference and folder == study.roots[0] / REPORT
    rows = results_csv(study).encode()
    contents = Contents.of(study)
    files = {"marl_eval.json": json.dumps(marl_eval.export(study)).encode()}
    closing = f"Report: {folder / documents.PAGE}"
    if best := search.best_sweep(study):
        files[BEST] = best.encode()
        closing += f". The best settings, as a sweep: {folder / BEST}"
    try:
        if in_place:
            write_atomically(study.roots[0] / RESULTS, rows)
        else:
            files[RESULTS] = rows
        destination.publish(folder, files | documents.render(contents))
    except OSError as error:
        if is_full(error):
            raise RunError(
                f"The disk is full ({error.strerror}), so the report in {folder} is incomplete. The results "
                "are safe. Free some space, and repeat the command."
            ) from None
        raise UsageError(f"Cannot write the report to {folder}: {error}. {destination.ELSEWHERE}") from None
    if not quiet:
        terminal.show(contents, closing)
    return folder

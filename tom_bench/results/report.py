"""`report`: tables, figures and verdicts from stored results."""

import gc
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tom_bench.results import destination, documents, marl_eval, search, terminal
from tom_bench.results.contents import Contents
from tom_bench.results.loading import results_csv
from tom_bench.results.study import Study
from tom_bench.results.verdicts import verdicts_csv
from tom_bench.store.folder import REPORT, RESULTS, write_atomically

BEST, VERDICTS = "best.yaml", "verdicts.csv"


@contextmanager
def _without_collection() -> Iterator[None]:
    """A report makes millions of objects and no garbage, and Python's collector would keep scanning them."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_without_collection()
def report(
    *dirs: str | Path,
    out: str | Path | None = None,
    with_reference: bool = False,
    reference: str | None = None,
    quiet: bool = False,
) -> Path:
    """Write the report on `dirs`, print a summary unless `quiet`, and return its folder.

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
    files[VERDICTS] = verdicts_csv(contents.verdicts).encode()
    closing = f"Report: {folder / documents.PAGE}"
    if best := search.best_sweep(study):
        files[BEST] = best.encode()
        closing += f". The best settings, as a sweep: {folder / BEST}"
    with destination.writing(folder):
        if in_place:
            write_atomically(study.roots[0] / RESULTS, rows)
        else:
            files[RESULTS] = rows
        destination.publish(folder, files | documents.render(contents))
    if not quiet:
        terminal.show(contents, closing)
    return folder

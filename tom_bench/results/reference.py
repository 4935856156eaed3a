"""The reference results that ship with the package: an ordinary results folder for each sweep."""

from collections import Counter
from pathlib import Path

from tom_bench.errors import UsageError, unknown
from tom_bench.results.merging import conflicting, merge
from tom_bench.store.folder import MANIFEST
from tom_bench.store.runs import Run, read_runs

SHIPPED = Path(__file__).parent.parent / "reference"
PANEL_SWEEP = "standard"
"""The shipped sweep whose first_order teams users' runs are evaluated against."""


def shipped_roots(sweep: str | None = None) -> list[Path]:
    roots = {path.parent.name: path.parent for path in sorted(SHIPPED.glob(f"*/{MANIFEST}"))}
    if not roots:
        raise UsageError("This installation has no reference results.")
    if sweep is not None and sweep not in roots:
        raise unknown("reference sweep", sweep, roots)
    return [roots[sweep]] if sweep is not None else list(roots.values())


def shipped_runs(roots: list[Path], preferred: str = "") -> list[Run]:
    """Where sweeps trained one run to different numbers, `preferred` counts, or else the task's largest."""
    runs = [run for root in roots for run in read_runs(root)]
    for run in runs:
        run.shipped = True
    sizes = Counter((run.root, run.key[:2]) for run in runs)
    runs.sort(key=lambda run: (run.root.name != preferred, -sizes[run.root, run.key[:2]]))
    first = {run.key: run for run in reversed(runs)}
    return merge(run for run in runs if not conflicting(first[run.key], run))


def beside(own: list[Run], roots: list[Path]) -> list[Run]:
    """The shipped runs of the tasks that `own` has, with the same version and options."""
    tasks = list({run.key[:2]: run.task_settings for run in own if not run.tuning}.values())
    shipped = shipped_runs(roots, PANEL_SWEEP)
    matching = [run for run in shipped if not (run.spec.variant or run.tuning) and run.task_settings in tasks]
    for run in matching:
        run.reference = True
    for run in own + matching:
        run.add_panel(run.analysis.inputs.get("reference_members", ""), run.analysis.reference_panel)
    return matching

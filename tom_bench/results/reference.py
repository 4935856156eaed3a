"""The reference results that ship with the package: a packed results folder for each sweep."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from tom_bench.config.settings import RunSpec
from tom_bench.errors import UsageError, unknown
from tom_bench.results.merging import conflicting, merge
from tom_bench.store.folder import MANIFEST, POLICY
from tom_bench.store.formats import Analysis, Record
from tom_bench.store.runs import Run, read_runs

SHIPPED = Path(__file__).parent.parent / "reference"
PANEL_SWEEP = "standard"
"""The shipped sweep whose first_order teams users' runs are evaluated against."""
POOL_SWEEP, POOL_BASELINE = "games", "no_belief"
"""In a cooperative game, these shipped runs are the strangers whom users' runs play beside."""


def _sweeps() -> dict[str, Path]:
    return {path.parent.name: path.parent for path in sorted(SHIPPED.glob(f"*/{MANIFEST}"))}


def shipped_roots(sweep: str | None = None) -> list[Path]:
    roots = _sweeps()
    if not roots:
        raise UsageError("This installation has no reference results.")
    if sweep is not None and sweep not in roots:
        raise unknown("reference sweep", sweep, roots)
    return [roots[sweep]] if sweep is not None else list(roots.values())


def _read(roots: Iterable[Path], tasks: Iterable[str | None]) -> list[Run]:
    runs = [run for task in tasks for root in roots for run in read_runs(root, task)]
    for run in runs:
        run.shipped = True
    return runs


def shipped_runs(roots: list[Path], preferred: str = "", tasks: Iterable[str] | None = None) -> list[Run]:
    """The runs of the sweeps in `roots`, each once, on every task or only on `tasks`.

    Where sweeps trained one run to different numbers, the sweep `preferred` counts, or else the one with the
    most runs on that task.
    """
    runs = _read(roots, [None] if tasks is None else sorted(set(tasks)))
    sizes = Counter((run.root, run.key[:2]) for run in runs)
    runs.sort(key=lambda run: (run.root.name != preferred, -sizes[run.root, run.key[:2]]))
    first = {run.key: run for run in reversed(runs)}
    return merge(run for run in runs if not conflicting(first[run.key], run))


def beside(own: list[Run], roots: list[Path]) -> list[Run]:
    """The shipped runs of the tasks that `own` has, with the same version and options."""
    tasks = list({run.key[:2]: run.task_settings for run in own if not run.tuning}.values())
    shipped = shipped_runs(roots, PANEL_SWEEP, (run.spec.task.name for run in own))
    matching = [run for run in shipped if not (run.spec.variant or run.tuning) and run.task_settings in tasks]
    for run in matching:
        run.reference = True
    for run in own + matching:
        run.add_panel(run.analysis.inputs.get("reference_members", ""), run.analysis.reference_panel)
    return matching


def with_weights(sweep: str, task: str | None = None) -> list[Run]:
    """The runs of `PANEL_SWEEP` or `POOL_SWEEP` whose `policy.pt` ships too, on every task or on one."""
    return [run for run in _read([SHIPPED / sweep], [task]) if (run.folder / POLICY).is_file()]


def same_runs(specs: list[RunSpec]) -> list[Run | None]:
    """For each of `specs`, the shipped run that has its baseline's name, its seed and all its settings."""
    tasks = (spec.task.name for spec in specs)
    shipped = {run.key: run for run in shipped_runs(list(_sweeps().values()), PANEL_SWEEP, tasks)}
    wanted = [Run(Path(), Record(spec=spec), Analysis(), tuning=False) for spec in specs]
    found = [shipped.get(run.key) for run in wanted]
    return [
        twin if twin and twin.settings == run.settings else None
        for run, twin in zip(wanted, found, strict=True)
    ]

"""`tom-bench run`: check everything, train what is missing, then analyse and report."""

import time
from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tom_bench.errors import unknown
from tom_bench.launch import failures, sweeps
from tom_bench.launch.baselines import FIRST_ORDER
from tom_bench.launch.failures import RunError
from tom_bench.launch.progress import Progress, show
from tom_bench.results.record import Comparison, Manifest, Record
from tom_bench.results.store import MANIFEST, RECORD, Store, read, write

if TYPE_CHECKING:
    from pandas import DataFrame

    from tom_bench.launch.placement import Placement
    from tom_bench.launch.resuming import Plan

LISTED = 10
"""Most failures that one message spells out."""


def run(
    sweep: str | Path = sweeps.DEFAULT,
    overrides: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    *,
    wandb: str | None = None,
    slurm: bool | Mapping[str, Any] = False,
    dry_run: bool = False,
    **keys: Any,
) -> "DataFrame | None":
    """Train, evaluate and report a sweep, and return the rows of its results.csv (None after a dry run).

    `overrides` maps dotted keys to values; keywords such as `seeds=2` or `ppo={"envs": 64}` work too.
    Repeating a call resumes it. Raises `UsageError` before any work, and `RunError` if a run did not finish.
    """
    if isinstance(slurm, Mapping):
        keys["slurm"] = slurm
    request = sweeps.load(str(sweep), {**(overrides or {}), **keys}, slurm is not False)
    store = Store(Path(out or Path("results") / request.name).expanduser().resolve())
    store.check_usable()

    # From here on torch is needed, and a mistake in the lines above has not had to wait for it.
    from tom_bench.evaluation.analysis import EXTRA_MEASURES
    from tom_bench.launch.expansion import Expansion
    from tom_bench.launch.placement import Placement
    from tom_bench.launch.resuming import Plan
    from tom_bench.results.loading import load_results

    for measure in request.keys.measures:
        if measure not in EXTRA_MEASURES:
            raise unknown("measure", measure, EXTRA_MEASURES)
    placement = Placement.choose(request.keys, request.slurm)
    expansion = Expansion(request)
    for note in expansion.notes:
        show(note)
    if dry_run:
        _preview(Plan.make(store, expansion.records, placement), placement)
        return None
    if request.slurm:
        from tom_bench.launch.slurm import check_available

        check_available(request.slurm, store.root)
    try:
        with ExitStack() as stack:
            stack.enter_context(store.lock())
            plan = Plan.make(store, expansion.records, placement)
            if wandb:
                from tom_bench.tracking import follow

                stack.enter_context(follow(store.root, wandb))
            write(store.root / MANIFEST, _manifest(store, request, expansion.records))
            plan.commit()
            problems = _train(plan, placement)
            problems += _conclude(store, expansion.records, placement)
    except OSError as error:
        if message := failures.full_disk(error, store.root):
            raise RunError(message) from error
        raise
    if problems:
        more = [f"... and {len(problems) - LISTED} more."] if len(problems) > LISTED else []
        raise RunError("\n".join(["Not every run finished.", *problems[:LISTED], *more]))
    return load_results(store.root)


def _count(number: int, noun: str, plural: str = "s") -> str:
    return f"{number:,} {noun}{'' if number == 1 else plural}"


def _summary(plan: "Plan", placement: "Placement") -> str:
    skipped = f"Skipping {_count(plan.done, 'run')} already done. " if plan.done else ""
    if not plan.batches:
        return f"{skipped}Nothing to train."
    runs = _count(sum(len(batch.specs) for batch in plan.batches), "run")
    resumed = f" ({plan.resumed} resumed)" if plan.resumed else ""
    workers = _count(max(1, min(placement.workers, len(plan.batches))), "worker")
    where = (
        f"as Slurm jobs on {placement.kind}"
        if placement.slurm
        else f"with {workers} on {', '.join(placement.devices)}"
    )
    batches = _count(len(plan.batches), "batch", "es")
    return f"{skipped}Training {runs}{resumed} in {batches}, {where}, into {plan.store.root}"


def _preview(plan: "Plan", placement: "Placement") -> None:
    show(f"Dry run: nothing is trained or written.\n{_summary(plan, placement)}")
    for number, batch in enumerate(plan.batches, 1):
        mode = "compiled" if batch.compiled else "uncompiled"
        size = f"{_count(len(batch.specs), 'run')}, {batch.frames:,} frames"
        show(f"Batch {number}: {size}, about {batch.memory_bytes / 1e6:,.0f} MB, {mode}")
        for spec in batch.specs:
            show(f"  {spec.task.name}  {spec.baseline}  seed {spec.seed}  {spec.variant}".rstrip())
    if plan.batches and not placement.slurm:
        largest = sorted((batch.memory_bytes for batch in plan.batches), reverse=True)[
            : placement.workers or 1
        ]
        show(f"Estimated memory at the peak: {sum(largest) / 1e6:,.0f} MB, besides PyTorch's own.")


def _manifest(store: Store, sweep: sweeps.Sweep, records: list[Record]) -> Manifest:
    """The folder's manifest, with this sweep's questions added to those that it has."""
    old = store.manifest()
    names = {record.spec.baseline for record in records}
    present = names | {read(path, Record).spec.baseline for path in store.record_paths()}
    baselines = [entry.baseline for entry in sweep.entries if entry.baseline.name in names]
    comparisons = {
        (each.team, each.baseline, each.against): each
        for each in [*old.comparisons, *sweep.comparisons]
        if {each.baseline, each.against} <= present
    }
    mentioned = {name for _, *pair in comparisons for name in pair} | {FIRST_ORDER}
    teams = {team for record in records for team in record.spec.teams}
    for baseline in baselines:
        if FIRST_ORDER in present and baseline.name not in mentioned and not baseline.diagnostic:
            for team in [team for team in baseline.changed or baseline.teams if team in teams]:
                comparisons[team, baseline.name, FIRST_ORDER] = Comparison(
                    team=team, baseline=baseline.name, against=FIRST_ORDER
                )
    diagnostics = [baseline.name for baseline in baselines if baseline.diagnostic]
    return Manifest(
        sweeps=list(dict.fromkeys([*old.sweeps, sweep.name])),
        comparisons=list(comparisons.values()),
        diagnostics=list(dict.fromkeys([*old.diagnostics, *diagnostics])),
    )


def _train(plan: "Plan", placement: "Placement") -> list[str]:
    from tom_bench.launch import slurm, workers

    show(_summary(plan, placement))
    errors: list[str] = []
    if plan.batches:
        if any(batch.compiled for batch in plan.batches):
            show("Compiling comes first. It is cached for later runs.")
        started = time.monotonic()
        with Progress(sum(batch.frames for batch in plan.batches)) as progress:
            place = slurm.Cluster if placement.slurm else workers.Pool
            errors = place(plan.store, placement, progress).train(plan.batches)
        show(f"Training took {time.monotonic() - started:,.1f} s.")
    if not errors:
        plan.tidy()
    return errors


def _conclude(store: Store, requested: list[Record], placement: "Placement") -> list[str]:
    """Analyse and report what has finished. Returns a line for each run that failed."""
    from tom_bench.evaluation.analysis import analyse
    from tom_bench.evaluation.progress import showing
    from tom_bench.launch.workers import can_fork
    from tom_bench.results.report import report

    statuses: Counter[str] = Counter()
    failed = []
    for spec in (record.spec for record in requested):
        record = read(store.folder(spec) / RECORD, Record)
        statuses[record.status] += 1
        if record.status == "failed":
            name = ", ".join(filter(None, [spec.task.name, spec.baseline, spec.variant, f"seed {spec.seed}"]))
            failed.append(f"{name} failed: {record.outcome.error}")
    if statuses["finished"]:
        device = "cpu" if placement.slurm else placement.devices[0]
        workers = max(1, placement.workers) if can_fork() and not placement.slurm else 1
        with showing() as progress:
            notes = analyse(store.root, device, placement.keys.measures, progress, workers)
        for note in notes:
            show(note)
    if statuses["finished"] or failed:
        report(store.root)
    return failed

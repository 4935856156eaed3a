"""`tom-bench run`: check everything, train what is missing, then analyse and report."""

import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tom_bench.config import sweeps
from tom_bench.errors import RunError
from tom_bench.launch import failures
from tom_bench.launch.progress import Progress
from tom_bench.store.folder import MANIFEST, RECORD, Store, read, write
from tom_bench.store.formats import Record
from tom_bench.store.packed import is_packed
from tom_bench.text import show
from tom_bench.tracing import fallback

if TYPE_CHECKING:
    from pandas import DataFrame

    from tom_bench.launch.placement import Placement
    from tom_bench.launch.resuming import Workload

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
    with_reference: bool = False,
    **keys: Any,
) -> "DataFrame | None":
    """Train, evaluate and report a sweep, and return the rows of its results.csv (None after a dry run).

    `overrides` maps dotted keys to values; keywords such as `seeds=2` or `ppo={"envs": 64}` work too.
    `with_reference` trains only the baselines that the shipped results lack, and compares with those.
    Repeating a call resumes it. Raises `UsageError` before any work, and `RunError` if a run did not finish.
    """
    from tom_bench.results.loading import load_results

    if isinstance(slurm, Mapping):
        keys["slurm"] = slurm
    request = sweeps.load(str(sweep), {**(overrides or {}), **keys}, slurm is not False)
    root = carry_out(request, out, wandb, dry_run, with_reference)
    if root is None:
        return None
    return load_results(root, with_reference=with_reference and not is_packed(root))


def carry_out(
    request: sweeps.Sweep, out: str | Path | None, wandb: str | None, dry_run: bool, with_reference: bool
) -> Path | None:
    """All of `run` but its rows. Returns the results folder that was reported."""
    store = Store(Path(out or Path("results") / request.name).expanduser().resolve())
    store.check_usable()

    # From here on torch is needed, and a mistake in the lines above has not had to wait for it.
    from tom_bench.config.expansion import Expansion
    from tom_bench.evaluation.analysis import check_measures
    from tom_bench.launch import halving
    from tom_bench.launch.manifest import extended_manifest
    from tom_bench.launch.placement import Placement
    from tom_bench.launch.preview import preview
    from tom_bench.launch.stand_ins import Division

    fallback.forget()
    check_measures(request.keys.measures)
    placement = Placement.choose(request.keys, request.slurm)
    expansion = Expansion(request)
    division = Division(store, expansion.records)
    if with_reference:
        division = Division.make(store, request, expansion.records, may_move=not out)
    store, records = division.store, division.own
    notes = [*expansion.notes, *division.notes, *halving.notes(request), *_mode_notes(records)]
    for note in dict.fromkeys(notes):
        show(note)
    if division.shipped and not records and not dry_run:
        return _report_shipped(division.shipped_sweep(request.name))
    due = halving.due(store, request, records)
    if dry_run:
        preview(_planned(store, request, due, placement), placement)
        return None
    if request.slurm:
        from tom_bench.launch.slurm import check_available

        check_available(request.slurm, store.root)
    if not store.root.exists():
        # Locking makes the folder, so a refusal must come before that.
        _planned(store, request, due, placement)
    try:
        with ExitStack() as stack:
            stack.enter_context(store.lock())
            workload = _planned(store, request, due, placement)
            workload.set_aside()
            if wandb:
                from tom_bench.tracking import follow

                stack.enter_context(follow(store.root, wandb))
            write(store.root / MANIFEST, extended_manifest(store, request, expansion.records))
            while True:
                workload.commit()
                problems = _train(workload, placement, notes)
                _analyse(store, due, placement)
                done, due = due, halving.due(store, request, records)
                if len(due) <= len(done):
                    break
                workload = _planned(store, request, due, placement)
            problems += _conclude(store, done, with_reference)
    except OSError as error:
        if message := failures.full_disk(error, store.root):
            raise RunError(message) from error
        raise
    if problems:
        more = [f"... and {len(problems) - LISTED} more."] if len(problems) > LISTED else []
        raise RunError("\n".join(["Not every run finished.", *problems[:LISTED], *more]))
    return store.root


def _report_shipped(sweep: str) -> Path:
    from tom_bench.results.reference import shipped_roots
    from tom_bench.results.report import report

    show(f"Nothing to train. This is the report on the shipped sweep {sweep}.")
    report(reference=sweep)
    return shipped_roots(sweep)[0]


def _mode_notes(records: list[Record]) -> list[str]:
    """The lines of the user's that cost speed. Raises `UsageError` for a method that cannot be trained."""
    from tom_bench.training.modes import choose_mode

    architectures = {record.spec.architecture(): record.spec for record in reversed(records)}
    return [note for spec in reversed(architectures.values()) for note in choose_mode(spec).notes]


def _planned(
    store: Store, sweep: sweeps.Sweep, requested: list[Record], placement: "Placement"
) -> "Workload":
    """Only what is still to train has to fit, so a small machine can report a large one's results."""
    from tom_bench.launch.checkpoints import Checkpoints
    from tom_bench.launch.resuming import Workload

    workload = Workload.make(store, requested, placement, sweep)
    for batch in workload.batches:
        folder = batch.folder(store)
        placement.check_fits(batch, folder if Checkpoints(folder).exist() else None)
    return workload


def _train(workload: "Workload", placement: "Placement", shown: list[str]) -> list[str]:
    from tom_bench.launch import slurm, workers
    from tom_bench.launch.preview import summary

    show(summary(workload, placement))
    errors: list[str] = []
    if workload.batches:
        if any(batch.compiled for batch in workload.batches):
            show("Compiling comes first. It is cached for later runs.")
        started = time.monotonic()
        with Progress(sum(batch.frames for batch in workload.batches)) as progress:
            progress.said.update(shown)
            place = slurm.Cluster if placement.slurm else workers.Pool
            fallback.tell(lambda tool, why: progress.say(fallback.line(tool, why)))
            try:
                errors = place(workload.store, placement, progress).train(workload.batches)
            finally:
                fallback.tell(None)
        show(f"Training took {time.monotonic() - started:,.1f} s.")
    if not errors:
        workload.tidy()
    return errors


def _stored(store: Store, requested: list[Record]) -> list[Record]:
    return [read(store.folder(record.spec) / RECORD, Record) for record in requested]


def _analyse(store: Store, requested: list[Record], placement: "Placement") -> None:
    from tom_bench.evaluation.analysis import analyse
    from tom_bench.evaluation.progress import showing
    from tom_bench.launch.processes import can_fork

    if any(record.status == "finished" for record in _stored(store, requested)):
        device = "cpu" if placement.slurm else placement.devices[0]
        workers = max(1, placement.workers) if can_fork() and not placement.slurm else 1
        with showing() as progress:
            notes = analyse(store.root, device, placement.keys.measures, progress, workers)
        for note in notes:
            show(note)


def _conclude(store: Store, requested: list[Record], with_reference: bool) -> list[str]:
    """Report what has ended. Returns a line for each run that failed."""
    from tom_bench.results.report import report

    stored, failed = _stored(store, requested), []
    for record in stored:
        if record.status == "failed":
            spec = record.spec
            name = ", ".join(filter(None, [spec.task.name, spec.baseline, spec.variant, f"seed {spec.seed}"]))
            failed.append(f"{name} failed: {record.outcome.error}")
    if any(record.status != "unfinished" for record in stored):
        report(store.root, with_reference=with_reference)
    return failed

"""A plan in words: the line before training, and a dry run."""

from tom_bench.launch.placement import Placement
from tom_bench.launch.resuming import Workload
from tom_bench.text import counted, show


def summary(plan: Workload, placement: Placement) -> str:
    skipped = f"Skipping {counted(plan.done, 'run')} already done. " if plan.done else ""
    skipped = "".join(f"{note}\n" for note in plan.notes) + skipped
    if not plan.batches:
        return f"{skipped}Nothing to train."
    runs = counted(sum(len(batch.specs) for batch in plan.batches), "run")
    resumed = f" ({plan.resumed} resumed)" if plan.resumed else ""
    workers = counted(max(1, placement.workers_for(plan.batches)), "worker")
    where = (
        f"as Slurm jobs on {placement.kind}"
        if placement.slurm
        else f"with {workers} on {', '.join(placement.devices)}"
    )
    batches = counted(len(plan.batches), "batch", "es")
    return f"{skipped}Training {runs}{resumed} in {batches}, {where}, into {plan.store.root}"


def preview(plan: Workload, placement: Placement) -> None:
    show(f"Dry run: nothing is trained or written.\n{summary(plan, placement)}")
    for number, batch in enumerate(plan.batches, 1):
        mode = "compiled" if batch.compiled else "uncompiled"
        size = f"{counted(len(batch.specs), 'run')}, {batch.frames:,} frames"
        show(f"Batch {number}: {size}, about {batch.memory_bytes / 1e6:,.0f} MB, {mode}")
        for spec in batch.specs:
            show(f"  {spec.task.name}  {spec.baseline}  seed {spec.seed}  {spec.variant}".rstrip())
    if plan.batches and not placement.slurm:
        sizes = sorted(map(placement.host_bytes, plan.batches), reverse=True)
        peak, free = sum(sizes[: placement.workers_for(plan.batches) or 1]), placement.free_bytes
        show(
            f"Estimated memory at the peak: {peak / 1e6:,.0f} MB, of the {free / 1e6:,.0f} MB that are free."
        )

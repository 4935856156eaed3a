"""Successive halving over seeds: each round doubles the seeds, and keeps the better half of the settings.

Every run has the whole budget, so a setting that learns late is not lost. The rounds are worked out from the
stored scores alone, and so a search resumes with no state of its own.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

from tom_bench.config.sweeps import Sweep
from tom_bench.results.search import rankings
from tom_bench.results.study import Study
from tom_bench.store.folder import RECORD, Damaged, Store
from tom_bench.store.formats import Record
from tom_bench.store.runs import Run


def due(store: Store, sweep: Sweep, records: list[Record]) -> list[Record]:
    """The runs of a sweep that are known to be needed: all, or those up to the first round that is open."""
    if not sweep.space.halving:
        return records
    needed: list[Record] = []
    for before, count in pairwise([0, *_seed_counts(sweep)]):
        needed += [record for record in records if record.spec.seed in sweep.seeds[before:count]]
        runs = _ended(store, [record for record in records if record.spec.seed in sweep.seeds[:count]])
        if not runs:
            break
        kept = _better_half(runs)
        records = [record for record in records if (record.spec.baseline, record.spec.variant) in kept]
    return needed


def notes(sweep: Sweep) -> Iterator[str]:
    if sweep.space.halving:
        counts = ", ".join(map(str, _seed_counts(sweep)))
        yield (
            f"Halving in rounds of {counts} seeds. A round is planned once the one before it is scored, and "
            "takes the better half of that round's settings."
        )


def _seed_counts(sweep: Sweep) -> list[int]:
    """1, 2, 4 and so on, ending with all of the sweep's seeds."""
    most = len(sweep.seeds)
    return [min(2**power, most) for power in range((most - 1).bit_length() + 1)]


def _ended(store: Store, records: list[Record]) -> list[Run]:
    """The stored runs if every one has been scored or has failed, and otherwise none."""
    folders = [store.folder(record.spec) for record in records]
    with suppress(Damaged):
        if all((folder / RECORD).exists() for folder in folders):
            runs = [Run.open(folder) for folder in folders]
            if all(run.record.status == "failed" or "scaled" in run.analysis.inputs for run in runs):
                return runs
    return []


def _better_half(runs: list[Run]) -> set[tuple[str, str]]:
    """Baselines with their variants, ranked as the report ranks them. An odd number is rounded up."""
    return {
        (candidate.arm.first.spec.baseline, candidate.arm.first.spec.variant)
        for candidates in rankings(Study([], runs, [])).values()
        for candidate in candidates[: (len(candidates) + 1) // 2]
        if candidate.complete
    }

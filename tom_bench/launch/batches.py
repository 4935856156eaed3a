"""Which runs train together, and in which mode."""

import heapq
import math
from collections import defaultdict
from pathlib import Path
from typing import Self

from pydantic import model_validator

from tom_bench.config.settings import RunSpec
from tom_bench.launch import sizing
from tom_bench.launch.placement import Placement
from tom_bench.store.folder import Store
from tom_bench.store.formats import FORMAT, Stored
from tom_bench.store.identity import digest, portable

IMBALANCE = 1.1
"""How much longer than an even share the busiest worker may take, before batches are made smaller."""


class Batch(Stored):
    specs: list[RunSpec]
    device: str
    """`cpu` or `cuda`."""
    compiled: bool
    traced: bool = True
    """False if the user asked for plain Python throughout."""
    name: str = ""
    """A hash of the batch as it was formed, so that no other batch can take up its checkpoints."""

    @model_validator(mode="after")
    def _name_once(self) -> Self:
        self.name = self.name or digest(portable(self))
        return self

    @property
    def frames(self) -> int:
        return sum(spec.iterations * spec.frames_per_iteration for spec in self.specs)

    @property
    def memory_bytes(self) -> int:
        return len(self.specs) * sizing.memory_bytes(self.specs[0])

    def folder(self, store: Store) -> Path:
        return store.checkpoints / self.name

    def __str__(self) -> str:
        baselines = ", ".join(dict.fromkeys(spec.baseline for spec in self.specs))
        seeds = sorted({spec.seed for spec in self.specs})
        span = f"seeds {', '.join(map(str, seeds))}" if len(seeds) <= 5 else f"{len(seeds)} seeds"
        return f"{self.specs[0].task.name}, {baselines}, {span if len(seeds) > 1 else f'seed {seeds[0]}'}"


class PendingBatches(Stored):
    """The batches still to finish. A run's last digits depend on its batch and mode, so these are kept."""

    format: int = FORMAT
    batches: list[Batch] = []


def form(specs: list[RunSpec], placement: Placement) -> list[Batch]:
    """Batches as large as fit, but small enough that every core or GPU gets a like share."""
    groups = defaultdict(list)
    for spec in specs:
        groups[spec.architecture()].append(spec)
    plans = [(runs, placement.max_batch(runs[0]), placement.compiles(runs)) for runs in groups.values()]
    cap = max((min(len(runs), limit) for runs, limit, _ in plans), default=1)
    while True:
        # Every size is compiled anew, which on a CPU costs more than smaller batches do.
        sizes = [
            _sizes(len(runs), min(limit, cap), equal=compiled and placement.kind == "cpu")
            for runs, limit, compiled in plans
        ]
        if cap == 1 or _balanced([size for each in sizes for size in each], placement.lanes):
            break
        cap = cap * 4 // 5
    batches = []
    for (runs, _, compiled), each in zip(plans, sizes, strict=True):
        start = 0
        for size in each:
            own, traced = runs[start : start + size], placement.keys.trace
            batches.append(Batch(specs=own, device=placement.kind, compiled=compiled, traced=traced))
            start += size
    return batches


def _sizes(count: int, limit: int, equal: bool) -> list[int]:
    parts = math.ceil(count / limit)
    while equal and count % parts:
        parts += 1
    return [count // parts + (part < count % parts) for part in range(parts)]


def _balanced(sizes: list[int], lanes: int) -> bool:
    loads = [0] * lanes
    for size in sorted(sizes, reverse=True):
        heapq.heapreplace(loads, loads[0] + size)
    return max(loads) <= IMBALANCE * math.ceil(sum(sizes) / lanes)

"""Where a sweep trains: which devices, how many workers, and how large a batch fits there."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING

from tom_bench.config.settings import RunSpec
from tom_bench.config.sweeps import Keys, Slurm
from tom_bench.errors import UsageError
from tom_bench.launch import gpus, sizing, slurm_commands
from tom_bench.launch.processes import cores, free_memory, process_bytes
from tom_bench.tracing.compiler import can_compile, toolchain_fault
from tom_bench.tracing.stage import can_trace
from tom_bench.training.modes import choose_mode

if TYPE_CHECKING:
    from tom_bench.launch.batches import Batch

WORKERS_PER_GPU = 4
"""Compiling is the CPU's work, so a few processes keep one GPU busier than one does."""
MEMORY_SHARE = 0.9
"""Of the free memory, for several workers together. The rest is for errors of the estimates."""


@dataclass(frozen=True)
class Placement:
    keys: Keys
    slurm: Slurm | None
    devices: list[str]
    """`["cpu"]`, or GPUs."""
    free_bytes: int = field(default_factory=free_memory)
    """Of this machine's memory. It is read once, so that all parts of a plan agree."""

    @classmethod
    def choose(cls, keys: Keys, slurm: Slurm | None) -> "Placement":
        asked = list(
            dict.fromkeys("cuda:0" if name == "cuda" else name for name in map(str.lower, keys.device))
        )
        if asked != ["cpu"] and not all(re.fullmatch(r"cuda:(0|[1-9][0-9]{0,3})", name) for name in asked):
            raise UsageError(
                f"device={','.join(keys.device)}: give cpu, cuda, or GPUs such as [cuda:0,cuda:1]."
            )
        if slurm:
            devices = ["cuda:0" if slurm.gpu else "cpu"]
            if asked and asked != devices:
                raise UsageError("On Slurm, slurm.gpu chooses the device. Leave `device` out.")
            slurm_commands.extra_options(slurm)
            return cls(keys, slurm, devices)
        if keys.compile is True and (fault := toolchain_fault()):
            raise UsageError(
                f"compile=true needs a C++ compiler that knows C++20, and Python's headers ({fault}). "
                "Install them, name another compiler in CXX, or leave `compile` out."
            )
        for name in asked:
            if name != "cpu":
                gpus.check(name)
        return cls(keys, None, asked or [gpus.default_device()])

    @property
    def kind(self) -> str:
        return self.devices[0].partition(":")[0]

    @property
    def _wanted_workers(self) -> int:
        if self.keys.workers is not None:
            return self.keys.workers
        if self.kind == "cpu":
            return cores()
        return max(len(self.devices), min(cores(), WORKERS_PER_GPU * len(self.devices)))

    @property
    def workers(self) -> int:
        """The most processes that the cores and the memory allow; 0 trains in the calling one."""
        fit = int(MEMORY_SHARE * self.free_bytes / self.process_bytes(compiled=False))
        return min(self._wanted_workers, max(1, fit))

    def workers_for(self, batches: Sequence["Batch"]) -> int:
        """As many as fit in memory even if they take the largest batches at the same time."""
        totals = accumulate(sorted(map(self.host_bytes, batches), reverse=True))
        return min(self.workers, max(1, sum(total <= MEMORY_SHARE * self.free_bytes for total in totals)))

    @property
    def lanes(self) -> int:
        """Among how many cores or GPUs the runs should be spread."""
        if self.slurm:
            return 1
        return max(1, self.workers if self.kind == "cpu" else min(self.workers, len(self.devices)))

    def cores_each(self, workers: int) -> int:
        """Workers that are not started leave their cores to the others."""
        return max(1, min(self._wanted_workers, cores()) // workers)

    def process_bytes(self, compiled: bool) -> int:
        return process_bytes(self.kind, compiled, alone=bool(self.slurm))

    def host_bytes(self, batch: "Batch") -> int:
        """The main memory of a process that trains `batch`. On a GPU, the runs themselves are not in it."""
        return self.process_bytes(batch.compiled) + (batch.memory_bytes if self.kind == "cpu" else 0)

    def _room(self, compiled: bool) -> tuple[float, str]:
        """The bytes that one batch may take, and their description."""
        if self.kind == "cuda":
            # The machine that submits jobs may have no GPU to ask.
            size = self.slurm.gpu_memory_gb * 1e9 if self.slurm else min(map(sizing.gpu_bytes, self.devices))
            return size, f"the GPU has {size / 1e9:,.1f} GB" + " (slurm.gpu_memory_gb)" * bool(self.slurm)
        if not self.slurm:
            size, where = self.free_bytes, f"{self.free_bytes / 1e9:,.1f} GB are free here"
        elif self.slurm.memory_gb:
            size, where = self.slurm.memory_gb * 2**30, f"a job has slurm.memory_gb={self.slurm.memory_gb}"
        else:
            return math.inf, "each job asks for what it needs"
        return size - self.process_bytes(compiled), where

    def fits(self, batch: "Batch") -> bool:
        """Whether the memory suffices for `batch`, with no other beside it."""
        return batch.memory_bytes <= self._room(batch.compiled)[0]

    def check_fits(self, batch: "Batch", checkpoints: Path | None) -> None:
        """Raise `UsageError` unless it does. A batch that has `checkpoints` keeps its size and its mode."""
        if self.fits(batch):
            return
        room, where = self._room(batch.compiled)
        needed = self.host_bytes(batch) if self.kind == "cpu" else batch.memory_bytes
        if checkpoints:
            advice = f"Delete {checkpoints} to plan it anew and train it from the start"
        elif batch.memory_bytes <= self._room(compiled=False)[0]:
            advice = "Use compile=false"
        elif batch.memory_bytes / len(batch.specs) <= room:
            advice = "Lower `batch`"
        else:
            advice = "Lower ppo.envs, ppo.steps or ppo.width"
        raise UsageError(
            f"Training {batch} needs about {needed / 1e9:,.1f} GB of memory, and {where}. "
            f"{advice}, or run it with more memory."
        )

    def max_batch(self, spec: RunSpec) -> int:
        if not (self.keys.trace and choose_mode(spec).batched):
            return 1
        if self.kind == "cpu":
            room = self._room(compiled=self.keys.compile is not False)[0]
            fits = int(min(sizing.max_batch(spec, "cpu"), room / sizing.memory_bytes(spec)))
        elif self.slurm:
            fits = int(0.8 * self._room(compiled=False)[0] / sizing.memory_bytes(spec))
        else:
            # The limit leaves room for the usual number of workers on a GPU.
            crowding = max(1, self.workers / (WORKERS_PER_GPU * len(self.devices)))
            fits = int(min(sizing.max_batch(spec, device) for device in self.devices) / crowding)
        return max(1, min(fits, self.keys.batch or fits))

    def compiles(self, specs: list[RunSpec]) -> bool:
        """For the runs of one architecture. A Slurm job finds out on its own node whether it can."""
        choice = self.keys.trace and self.keys.compile
        if choice != "auto":
            return choice
        if not (sizing.worth_compiling(specs, self.kind) and choose_mode(specs[0]).traced):
            return False
        if self.kind == "cpu" and sizing.memory_bytes(specs[0]) > self._room(compiled=True)[0]:
            return False
        return bool(self.slurm) or (can_trace() and can_compile())

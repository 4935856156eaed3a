"""Where a sweep trains: which devices, how many workers, and how large a batch fits there."""

import re
from dataclasses import dataclass

import torch

from tom_bench.config.settings import RunSpec
from tom_bench.config.sweeps import Keys, Slurm
from tom_bench.errors import UsageError
from tom_bench.launch import sizing
from tom_bench.launch.processes import cores
from tom_bench.training.modes import choose_mode

WORKERS_PER_GPU = 4
"""Compiling is the CPU's work, so a few processes keep one GPU busier than one does."""


@dataclass(frozen=True)
class Placement:
    keys: Keys
    slurm: Slurm | None
    devices: list[str]
    """`["cpu"]`, or GPUs."""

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
            return cls(keys, slurm, devices)
        if keys.compile is True and not sizing.has_compiler():
            raise UsageError("compile=true needs a C++ compiler: install g++, or name one in CXX.")
        present = torch.cuda.device_count() if torch.cuda.is_available() else 0
        for name in asked:
            if name != "cpu" and int(name.removeprefix("cuda:")) >= present:
                found = f"only {present}" if present else "none"
                raise UsageError(f"device={name} asks for a GPU, but PyTorch finds {found}. Use device=cpu.")
        return cls(keys, None, asked or ["cuda:0" if present else "cpu"])

    @property
    def kind(self) -> str:
        return self.devices[0].partition(":")[0]

    @property
    def workers(self) -> int:
        if self.keys.workers is not None:
            return self.keys.workers
        if self.kind == "cpu":
            return cores()
        return max(len(self.devices), min(cores(), WORKERS_PER_GPU * len(self.devices)))

    @property
    def lanes(self) -> int:
        """Among how many cores or GPUs the runs should be spread."""
        if self.slurm:
            return 1
        return max(1, self.workers if self.kind == "cpu" else min(self.workers, len(self.devices)))

    def cores_each(self, batches: int) -> int:
        """Workers that get no batch leave their cores to the others."""
        return max(1, min(self.workers, cores()) // batches)

    def max_batch(self, spec: RunSpec) -> int:
        if not (self.keys.trace and choose_mode(spec).batched):
            return 1
        if self.kind == "cpu":
            fits = sizing.max_batch(spec, "cpu")
        elif self.slurm:
            # The machine that submits the jobs may have no GPU to ask.
            fits = int(0.8 * self.slurm.gpu_memory_gb * 1e9 / sizing.memory_bytes(spec))
        else:
            # The limit leaves room for the usual number of workers on a GPU.
            crowding = max(1, self.workers / (WORKERS_PER_GPU * len(self.devices)))
            fits = int(min(sizing.max_batch(spec, device) for device in self.devices) / crowding)
        return max(1, min(fits, self.keys.batch or fits))

    def compiles(self, specs: list[RunSpec]) -> bool:
        choice = self.keys.trace and self.keys.compile
        return sizing.worth_compiling(specs, self.kind) if choice == "auto" else choice

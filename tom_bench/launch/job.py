"""Training one batch to its end, from its checkpoint if it has one. Workers and Slurm jobs both run this."""

import platform
import time
from collections.abc import Callable, Sequence
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Protocol

import torch
from filelock import FileLock

from tom_bench.config.settings import RunSpec
from tom_bench.launch.batches import Batch
from tom_bench.launch.checkpoints import LOCK, Checkpoints
from tom_bench.launch.pairing import PairedTrainer
from tom_bench.rollout.saved import check_plugins, checksum
from tom_bench.store.folder import POLICY, RECORD, Store, read, remove_partial_files, write
from tom_bench.store.formats import Record
from tom_bench.tensor_files import save_tensors
from tom_bench.training.trainer import Trainer

LIBRARIES = ("tom-bench", "torch", "torchrl", "tensordict", "vmas", "numpy")


class Listener(Protocol):
    def say(self, line: str) -> None: ...

    def reached(self, batch: str, frames: int, trained: bool = True) -> None:
        """The batch has this many frames, over all its runs; not `trained` if a checkpoint gave them."""


class Recycler:
    """Makes a worker's trainers. More seeds of the same settings reuse the last, and skip its tracing."""

    def __init__(self, cores: int = 1) -> None:
        self.kind = PairedTrainer if cores > 1 else Trainer
        self.last: Trainer | None = None

    def __call__(self, specs: Sequence[RunSpec], device: str, compiled: bool, traced: bool) -> Trainer:
        alike = self.last and (self.last.compiled, self.last.traced) == (compiled, traced)
        if not (alike and self.last and self.last.finished and self.last.reseed(specs)):
            if isinstance(self.last, PairedTrainer):
                self.last.close()
            self.last = None  # So that two never hold the device's memory at once.
            self.last = self.kind(specs, device, compiled, traced)
        return self.last


def train(
    store: Store,
    batch: Batch,
    device: str,
    checkpoint_seconds: float,
    listener: Listener,
    should_stop: Callable[[], bool] = lambda: False,
    make_trainer: Callable[[Sequence[RunSpec], str, bool, bool], Trainer] = Trainer,
) -> bool:
    """True once every run has ended; False if `should_stop` cut it short, after a checkpoint."""
    folder = batch.folder(store)
    folder.mkdir(parents=True, exist_ok=True)
    # A Slurm job outlives the command that holds the folder's lock.
    with FileLock(folder / LOCK):
        if ended(store, batch):
            return True
        for each in [folder, *map(store.folder, batch.specs)]:
            remove_partial_files(each)
        checkpoints, name = Checkpoints(folder), batch.name
        # A batch may start hours after it was planned.
        check_plugins(batch.specs[0])
        trainer = make_trainer(batch.specs, device, batch.compiled, batch.traced)
        if state := checkpoints.load(listener.say):
            trainer.load_state_dict(state)
        frames = len(batch.specs) * batch.specs[0].frames_per_iteration
        listener.reached(name, trainer.iteration * frames, trained=False)
        saved = time.monotonic()
        while not trainer.finished:
            trainer.advance()
            listener.reached(name, trainer.iteration * frames)
            stopping = should_stop()
            if not trainer.finished and (stopping or time.monotonic() - saved >= checkpoint_seconds):
                checkpoints.save(trainer.state_dict())
                _record(store, batch, trainer, device)
                saved = time.monotonic()
                if stopping:
                    return False
        _record(store, batch, trainer, device)
        for path in checkpoints.paths:
            path.unlink(missing_ok=True)
        return True


def ended(store: Store, batch: Batch) -> bool:
    return all(read(store.folder(spec) / RECORD, Record).status != "unfinished" for spec in batch.specs)


def _record(store: Store, batch: Batch, trainer: Trainer, device: str) -> None:
    for index, (spec, outcome) in enumerate(zip(batch.specs, trainer.outcomes(), strict=True)):
        folder = store.folder(spec)
        record = read(folder / RECORD, Record)
        if record.status != "unfinished":
            continue
        record.outcome = outcome
        record.provenance |= provenance(device) | {"mode": trainer.mode, "batch": str(len(batch.specs))}
        if outcome.error:
            record.status = "failed"
        elif trainer.finished:
            policy = trainer.policy(index)
            save_tensors(folder / POLICY, policy)
            record.status, record.checksum = "finished", checksum(policy)
        write(folder / RECORD, record)


@cache
def provenance(device: str) -> dict[str, str]:
    versions = {}
    for library in LIBRARIES:
        versions[library] = next((found.version for found in metadata.distributions(name=library)), "unknown")
    hardware = platform.processor() or platform.machine()
    if device != "cpu":
        hardware = torch.cuda.get_device_name(device)
    elif (processors := Path("/proc/cpuinfo")).exists():
        names = (
            line.partition(": ")[2] for line in processors.read_text().splitlines() if "model name" in line
        )
        hardware = next(names, hardware)
    return versions | {
        "python": platform.python_version(),
        "device": device.partition(":")[0],
        "hardware": hardware,
    }

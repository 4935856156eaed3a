"""Training batches as a Slurm job array, through submitit."""

import importlib.util
import math
import re
import shutil
import signal
import subprocess
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tom_bench.config.sweeps import Slurm
from tom_bench.errors import RunError, UsageError
from tom_bench.launch import failures, gpus, job, slurm_commands
from tom_bench.launch.batches import Batch
from tom_bench.launch.checkpoints import ERROR, JOB, NOTES
from tom_bench.launch.placement import Placement
from tom_bench.launch.processes import prepare_worker
from tom_bench.launch.progress import Progress
from tom_bench.store.folder import RECORD, Store, read, write_atomically
from tom_bench.store.formats import Record
from tom_bench.tracing import fallback

LOGS = "slurm"
FIRST_POLL_SECONDS, POLL_SECONDS = 1, 30
PATIENCE_SECONDS = 300
"""How long `squeue` may keep failing, as it does while the controller restarts, before the command ends."""
MAX_REQUEUES = 1_000
MAX_ARRAY = 1_000
"""Slurm's default limit on the size of an array."""
PROCESS_GB = {"cpu": 2, "cuda": 6}
"""Memory to ask for besides the runs': PyTorch's and its compiler's, with some to spare."""


def check_available(settings: Slurm, root: Path) -> None:
    if not re.fullmatch(r"[\w /.,+=@:~-]+", str(root)):
        raise UsageError(
            f"Slurm's scripts and log patterns cannot take the path {root}. Use a plainer --out."
        )
    if not importlib.util.find_spec("submitit"):
        raise UsageError("Slurm jobs need submitit: pip install submitit")
    if settings.executor == "slurm" and not all(map(shutil.which, ("sbatch", "srun", "squeue"))):
        raise UsageError("Slurm's commands are not on the PATH. Run this on the cluster's login node.")


@dataclass
class Job:
    """What a node runs. It holds paths and plain settings, and reports through the results folder."""

    root: Path
    batch: Batch
    checkpoint_seconds: float
    cores: int = 1

    def __call__(self) -> None:
        warned = threading.Event()
        # submitit's handler requeues at once, in the middle of an update. Ours waits for a checkpoint.
        requeue: Any = signal.signal(signal.SIGUSR2, lambda *_: warned.set())
        fallback.tell(lambda tool, why: self.say(fallback.line(tool, why)))
        store, batch = Store(self.root), self.batch
        try:
            prepare_worker(self.cores)
            if batch.device != "cpu":
                gpus.check(batch.device)
            whole = job.train(store, batch, batch.device, self.checkpoint_seconds, self, warned.is_set)
        except Exception as error:
            message = failures.full_disk(error, self.root) or failures.describe(error, batch.specs[0])
            write_atomically(batch.folder(store) / ERROR, message.encode())
            raise
        if not whole:
            self.say(f"{batch} was saved and requeued.")
            requeue(signal.SIGUSR2, None)

    def checkpoint(self) -> Any:
        """What submitit runs after a requeue: the same job, which finds its checkpoint."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)

    def say(self, line: str) -> None:
        with (self.batch.folder(Store(self.root)) / NOTES).open("a", encoding="utf-8") as notes:
            print(line, file=notes)

    def reached(self, batch: str, frames: int, trained: bool = True) -> None:
        """The command reads progress from the records."""


@dataclass
class Cluster:
    store: Store
    placement: Placement
    progress: Progress
    jobs: dict[str, Batch] = field(default_factory=dict)
    """The jobs that are queued or running, by Slurm's id."""
    rehearsals: dict[str, Any] = field(default_factory=dict)
    failing_since: float | None = None
    """When `squeue` began to fail, if it has not answered since."""

    @property
    def settings(self) -> Slurm:
        assert self.placement.slurm
        return self.placement.slurm

    def train(self, batches: list[Batch]) -> list[str]:
        """Submit the batches that have no job yet, and wait. Returns a message per unfinished one."""
        queued, new = self._queued(), []
        for batch in batches:
            self._hear(batch, trained=False)
            marker = batch.folder(self.store) / JOB
            if marker.exists() and (queued is None or marker.read_text() in queued):
                self.jobs[marker.read_text()] = batch
            else:
                new.append(batch)
        if self.jobs:
            self.progress.say(f"Waiting for the jobs already in the queue: {', '.join(self.jobs)}.")
        try:
            for start in range(0, len(new), MAX_ARRAY):
                self._submit(new[start : start + MAX_ARRAY])
            return self._wait()
        except KeyboardInterrupt:
            self._cancel()
            raise

    def _submit(self, batches: list[Batch]) -> None:
        import submitit

        settings, local = self.settings, self.settings.executor == "local"
        logs = self.store.root / LOGS
        executor: Any
        if local:
            executor = submitit.LocalExecutor(logs, max_num_timeout=MAX_REQUEUES)
            executor.update_parameters(timeout_min=settings.minutes, gpus_per_node=int(bool(settings.gpu)))
        else:
            executor = submitit.SlurmExecutor(logs, max_num_timeout=MAX_REQUEUES)
            executor.update_parameters(**self._parameters(batches))
        for batch in batches:
            (batch.folder(self.store) / ERROR).unlink(missing_ok=True)
        seconds = self.placement.keys.checkpoint_seconds
        try:
            with slurm_commands.clean_environment(settings):
                jobs = executor.submit_array(
                    [Job(self.store.root, batch, seconds, settings.cpus) for batch in batches]
                )
        except submitit.core.utils.FailedJobError as error:
            raise UsageError(f"Slurm refused the jobs: {str(error).strip()}") from None
        for submitted, batch in zip(jobs, batches, strict=True):
            self.jobs[submitted.job_id] = batch
            if local:
                self.rehearsals[submitted.job_id] = submitted
            write_atomically(batch.folder(self.store) / JOB, submitted.job_id.encode())
        self.progress.say(
            f"Submitted job {jobs[0].job_id.partition('_')[0]}, with logs in {logs}. Ctrl-C cancels it."
        )

    def _parameters(self, batches: list[Batch]) -> dict[str, Any]:
        runs_gb = 0 if self.settings.gpu else max(batch.memory_bytes for batch in batches) / 1e9
        return slurm_commands.parameters(self.settings, math.ceil(PROCESS_GB[self.placement.kind] + runs_gb))

    def _queued(self) -> set[str] | None:
        """The ids of live jobs, or None if Slurm did not answer. Raises `RunError` if that lasts."""
        if self.settings.executor == "local":
            return {name for name, each in self.rehearsals.items() if each.state in ("RUNNING", "REQUEUED")}
        try:
            queued = slurm_commands.live_jobs()
        except slurm_commands.NoAnswer as error:
            if self.failing_since is None:
                self.failing_since = time.monotonic()
                self.progress.say(f"squeue failed ({error}). Trying again for {PATIENCE_SECONDS} s.")
            elif time.monotonic() - self.failing_since > PATIENCE_SECONDS:
                raise RunError(
                    f"squeue keeps failing ({error}). The jobs go on, and the same command waits for them."
                ) from None
            return None
        self.failing_since = None
        return queued

    def _hear(self, batch: Batch, trained: bool = True) -> None:
        record = read(self.store.folder(batch.specs[0]) / RECORD, Record)
        self.progress.reached(batch.name, record.outcome.frames * len(batch.specs), trained)
        with suppress(FileNotFoundError):
            for line in (batch.folder(self.store) / NOTES).read_text(encoding="utf-8").splitlines():
                self.progress.say(line)

    def _wait(self) -> list[str]:
        errors, started = [], time.monotonic()
        absent: set[str] = set()
        while self.jobs:
            time.sleep(min(POLL_SECONDS, FIRST_POLL_SECONDS + (time.monotonic() - started) / 20))
            queued = self._queued()
            for name, batch in list(self.jobs.items()):
                self._hear(batch)
                live = not job.ended(self.store, batch) if queued is None else name in queued
                if live:
                    absent.discard(name)
                    continue
                if not job.ended(self.store, batch):
                    # A shared file system may show a job's last writes late.
                    if name not in absent:
                        absent.add(name)
                        continue
                    error = batch.folder(self.store) / ERROR
                    cause = (
                        error.read_text(encoding="utf-8") if error.exists() else "It was cancelled or killed."
                    )
                    errors.append(f"{batch} stopped (job {name}, logs in {self.store.root / LOGS}): {cause}")
                self._forget(name)
        return errors

    def _forget(self, name: str) -> None:
        (self.jobs.pop(name).folder(self.store) / JOB).unlink(missing_ok=True)

    def _cancel(self) -> None:
        for rehearsal in self.rehearsals.values():
            rehearsal.cancel(check=False)
        if self.jobs and self.settings.executor == "slurm":
            # submitit ignores the polite signal that a plain scancel sends first.
            for signals in (["--full", "--signal=KILL"], []):
                command = ["scancel", *signals, *self.jobs]
                subprocess.run(command, capture_output=True, env=slurm_commands.unfiltered_environment())
        for name in list(self.jobs):
            self._forget(name)

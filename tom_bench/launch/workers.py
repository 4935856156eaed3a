"""Training batches on this machine, in long-lived worker processes that keep their compiled code."""

import multiprocessing
import signal
import sys
import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection, wait
from types import ModuleType
from typing import Any

import torch

from tom_bench.errors import RunError
from tom_bench.launch import failures, job
from tom_bench.launch.batches import Batch
from tom_bench.launch.placement import Placement
from tom_bench.launch.processes import can_fork, die_with_parent, one_thread, prepare_worker
from tom_bench.launch.progress import REDRAW_SECONDS, Progress
from tom_bench.store.folder import Store
from tom_bench.tracing import fallback

STOP_SECONDS = 5
"""How long an interrupted worker gets to reach the end of an iteration and save."""


@dataclass
class _Messenger:
    """A worker's end of the line to the command."""

    connection: Connection
    sent: float = 0

    def say(self, line: str) -> None:
        self.connection.send(("say", line))

    def reached(self, batch: str, frames: int, trained: bool = True) -> None:
        if not trained or time.monotonic() - self.sent >= REDRAW_SECONDS:
            self.connection.send(("reached", (batch, frames, trained)))
            self.sent = time.monotonic()


@contextmanager
def _clean_start() -> Iterator[None]:
    """A process started here does not run the user's script again, and is deaf to Ctrl-C from its birth."""
    script, in_charge = sys.modules["__main__"], threading.current_thread() is threading.main_thread()
    sys.modules["__main__"] = ModuleType("__main__")
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN) if in_charge else None
    try:
        yield
    finally:
        sys.modules["__main__"] = script
        if in_charge:
            signal.signal(signal.SIGINT, handler)


def _serve(connection: Connection, store: Store, device: str, cores: int, checkpoint_seconds: float) -> None:
    die_with_parent()
    fallback.tell(lambda tool, why: connection.send(("unusable", (tool, why))))
    recycler = job.Recycler(cores)
    with suppress(EOFError, ConnectionError):
        try:
            prepare_worker(cores)
            if device != "cpu":
                torch.cuda.set_device(device)
        except Exception as error:
            connection.recv()  # The command listens once it has handed out a batch.
            connection.send(("fatal", f"A worker could not start: {type(error).__name__}: {error}"))
            return
        while batch := connection.recv():
            try:
                whole = job.train(
                    store,
                    batch,
                    device,
                    checkpoint_seconds,
                    _Messenger(connection),
                    connection.poll,
                    recycler,
                )
                connection.send(("ended" if whole else "stopped", None))
            except Exception as error:
                full = failures.full_disk(error, store.root)
                connection.send(
                    ("fatal", full) if full else ("error", failures.describe(error, batch.specs[0]))
                )


class _Queue:
    """Hands a worker what it has compiled already, or else what nobody has."""

    def __init__(self, batches: list[Batch]) -> None:
        self.groups: dict[str, deque[Batch]] = defaultdict(deque)
        self.frames: dict[str, int] = defaultdict(int)
        for batch in batches:
            self.put(batch)

    def put(self, batch: Batch) -> None:
        architecture = batch.specs[0].architecture()
        self.groups[architecture].append(batch)
        self.frames[architecture] += batch.frames

    def take(self, last: str, busy: list[str]) -> tuple[str, Batch]:
        if last not in self.groups:
            last = max(
                self.groups, key=lambda each: (each not in busy, self.frames[each] / (1 + busy.count(each)))
            )
        batch = self.groups[last].popleft()
        self.frames[last] -= batch.frames
        if not self.groups[last]:
            del self.groups[last]
        return last, batch


@dataclass
class _Worker:
    device: str
    process: Any
    connection: Connection
    batch: Batch | None = None
    architecture: str = ""


@dataclass
class Pool:
    store: Store
    placement: Placement
    progress: Progress
    workers: list[_Worker] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    retried: set[str] = field(default_factory=set)
    cores_each: int = 1

    def train(self, batches: list[Batch]) -> list[str]:
        """Train them all, and return a message for each batch that could not finish."""
        if not self.placement.workers:
            return self._train_here(batches)
        queue, devices = _Queue(batches), self.placement.devices
        count = self.placement.workers_for(batches)
        self.cores_each = self.placement.cores_each(count)
        try:
            for index in range(count):
                self._start(devices[index % len(devices)])
            while queue.groups or any(worker.batch for worker in self.workers):
                self._hand_out(queue)
                ready = wait([worker.connection for worker in self.workers], timeout=1)
                for worker in [worker for worker in self.workers if worker.connection in ready]:
                    self._hear(worker, queue)
                self.progress.tick()
        finally:
            self._stop()
        return self.errors

    def _train_here(self, batches: list[Batch]) -> list[str]:
        with one_thread():
            for batch in batches:
                seconds = self.placement.keys.checkpoint_seconds
                job.train(self.store, batch, self.placement.devices[0], seconds, self.progress)
        return []

    def _start(self, device: str) -> None:
        context: Any = multiprocessing.get_context("fork" if can_fork() else "spawn")
        ours, theirs = context.Pipe()
        arguments = theirs, self.store, device, self.cores_each, self.placement.keys.checkpoint_seconds
        process = context.Process(target=_serve, args=arguments)
        with _clean_start():
            process.start()
        theirs.close()
        self.workers.append(_Worker(device, process, ours))

    def _hand_out(self, queue: _Queue) -> None:
        for worker in self.workers:
            if worker.batch is None and queue.groups:
                busy = [other.architecture for other in self.workers if other.batch]
                worker.architecture, worker.batch = queue.take(worker.architecture, busy)
                with suppress(ConnectionError):
                    worker.connection.send(worker.batch)

    def _hear(self, worker: _Worker, queue: _Queue) -> None:
        try:
            kind, content = worker.connection.recv()
        except (EOFError, OSError):
            self._replace(worker, queue)
            return
        assert worker.batch
        if kind == "say":
            self.progress.say(content)
        elif kind == "unusable":
            fallback.give_up(*content)
        elif kind == "reached":
            self.progress.reached(*content)
        elif kind == "fatal":
            worker.batch = None
            raise RunError(content)
        else:
            self._close(worker.batch, content)
            worker.batch = None

    def _close(self, batch: Batch, error: str | None) -> None:
        self.progress.reached(batch.name, batch.frames, trained=error is None)
        if error:
            self.errors.append(f"{batch} stopped: {error}")
            self.progress.say(f"{batch} stopped with an error. The other runs go on.")

    def _replace(self, worker: _Worker, queue: _Queue) -> None:
        worker.process.join()
        self.workers.remove(worker)
        code, batch = worker.process.exitcode, worker.batch
        cause = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
        if batch and batch.name in self.retried:
            # The kernel ends a process that takes too much memory with signal 9, and with no other.
            advice = " If memory ran out, lower `workers` or `batch`." if code == -9 else ""
            self._close(batch, f"its worker {cause} again.{advice}")
        elif batch:
            self.retried.add(batch.name)
            self.progress.say(
                f"The worker for {batch} {cause}. A new one continues from the last checkpoint."
            )
            queue.put(batch)
        if queue.groups:
            self._start(worker.device)

    def _stop(self) -> None:
        """Let busy workers save, briefly. Killing them is safe at any moment."""
        deadline = time.monotonic() + STOP_SECONDS
        try:
            for worker in self.workers:
                with suppress(OSError):
                    worker.connection.send(None)
            for worker in self.workers:
                worker.process.join(max(0, deadline - time.monotonic()))
        finally:
            for worker in self.workers:
                worker.process.kill()
                worker.process.join()
                worker.connection.close()

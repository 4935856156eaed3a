"""A batch that has a core to spare, where two teams learn at once: a fork updates the second team.

The fork keeps no state. It is handed the frames and the team's tensors, runs the same code as the trainer
would, and hands the tensors back. So no digit depends on it, and the trainer can do without it at any time.
"""

import mmap
import multiprocessing
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.util import Finalize
from typing import Any

import torch
from torch import Tensor

from tom_bench.kernels import cpu
from tom_bench.launch.processes import can_fork, die_with_parent, free_memory, process_bytes
from tom_bench.launch.sizing import memory_bytes
from tom_bench.rollout.players import Tensors
from tom_bench.tracing.graphs import builder, flatten
from tom_bench.training.trainer import Trainer


def _form(tree: Any) -> str:
    """The keys, in their order, and the shapes and types in a tree of tensors."""
    return repr(builder(tree)((leaf.shape, leaf.dtype) for leaf in flatten(tree)))


def _shared_like(like: Tensor) -> Tensor:
    """With the same strides, in memory that a fork shares. /dev/shm, which torch would use, may be tiny."""
    like = like.contiguous() if 0 in like.stride() else like
    span = 1 + sum(max(size - 1, 0) * stride for size, stride in zip(like.shape, like.stride(), strict=True))
    memory = torch.frombuffer(mmap.mmap(-1, span * like.element_size()), dtype=like.dtype)
    return memory.as_strided(like.shape, like.stride())


def _copy(targets: Any, sources: Any) -> None:
    for target, source in zip(flatten(targets), flatten(sources), strict=True):
        target.copy_(source)


class _Partner:
    """A fork that calls `work` on its own copy of `given`, which is nested dicts and tuples of tensors."""

    def __init__(self, work: Callable[..., Tensors], given: tuple[Any, ...]) -> None:
        self.form, self.shared = _form(given), builder(given)(map(_shared_like, flatten(given)))
        context = multiprocessing.get_context("fork")
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=self._serve, args=(work, theirs))
        self._process.start()
        theirs.close()
        self.close = Finalize(self, self._connection.close, exitpriority=1)

    def _serve(self, work: Callable[..., Tensors], connection: Connection) -> None:
        die_with_parent()
        self._connection.close()
        # After an error the trainer does the work itself, and so meets the same error.
        with suppress(Exception):
            while connection.recv():
                connection.send({name: value.numpy() for name, value in work(*self.shared).items()})

    def begin(self, given: tuple[Any, ...]) -> None:
        _copy(self.shared, given)
        with suppress(OSError):
            self._connection.send(True)

    def result(self) -> Tensors | None:
        """None if the fork has ended."""
        with suppress(EOFError, OSError):
            return {name: torch.from_numpy(value) for name, value in self._connection.recv().items()}
        return None


class PairedTrainer(Trainer):
    """For a worker that has several cores. Call `close` when it is no longer needed."""

    partner: _Partner | None = None
    _alone = False
    _cores = 0

    def _learn(
        self, teams: tuple[str, ...], frames: dict[str, Tensors], memory: dict[str, Tensors], draw: Tensor
    ) -> dict[str, Tensors]:
        if self._alone or len(teams) < 2:
            return super()._learn(teams, frames, memory, draw)
        team, learner = teams[-1], self.learners[teams[-1]]

        def work(state: Any, clock: Tensor, *lesson: Any) -> Tensors:
            _copy(learner.tensors(), state)
            learner.set_progress(clock / self.spec.iterations)
            diagnostics = learner.learn(*lesson)
            _copy(state, learner.tensors())
            return diagnostics

        given = learner.tensors(), self._clock, frames, memory[team], draw
        if self.partner is None and self._has_room():
            self._cores = cpu.threads
            cpu.use_cores(max(1, cpu.threads // 2))
            with suppress(OSError):  # The system may allow no more processes.
                self.partner = _Partner(work, given)
        if self.partner is None or self.partner.form != _form(given):
            self.close()
            return super()._learn(teams, frames, memory, draw)
        self.partner.begin(given)
        diagnostics = super()._learn(teams[:-1], frames, memory, draw)
        if (theirs := self.partner.result()) is None:
            self.close()
            return diagnostics | super()._learn((team,), frames, memory, draw)
        _copy(given[0], self.partner.shared[0])
        return diagnostics | {team: theirs}

    def _has_room(self) -> bool:
        """Code that is not traced may keep its state anywhere, so it cannot be handed over."""
        if self.device.type != "cpu" or self.mode == "eager" or not can_fork():
            return False
        needed = process_bytes("cpu", self.compiled) + len(self.specs) * memory_bytes(self.spec)
        return free_memory() > needed

    def close(self) -> None:
        """End the fork, and go on alone."""
        self._alone = True
        if self.partner:
            self.partner.close()
        if self._cores:
            cpu.use_cores(self._cores)

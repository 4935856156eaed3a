"""An episode must follow from the state alone: nothing else may carry over between steps or episodes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NoReturn

import torch
from torch import Tensor

from tom_bench.check import remedies
from tom_bench.check.comparing import differ, difference
from tom_bench.check.faults import Fault, listed
from tom_bench.check.python_values import CONTAINERS
from tom_bench.check.random_play import RandomPlay
from tom_bench.envs.simulator import Simulator, Snapshot, State, Transition
from tom_bench.envs.state import Address, Contents

_EPISODES = 10_007  # A prime, so that a count keeps changing whatever it is taken modulo.


class _Unreadable:
    """Takes the place of a value to find out if it is read: any use of it raises an exception."""

    __slots__ = ()

    def __bool__(self, *_: object) -> NoReturn:
        raise TypeError("A value that was meant to stay unread has been read.")

    __eq__ = __ne__ = __hash__ = __str__ = __bool__


@contextmanager
def _unreadable(contents: Contents, addresses: list[Address]) -> Iterator[None]:
    saved = {}
    for address in addresses:
        with suppress(KeyError):  # It may be inside another of them, or may exist only at times.
            saved[address] = contents.get(address)
            contents.set(address, _Unreadable())
    try:
        yield
    finally:
        for address, value in reversed(saved.items()):
            with suppress(KeyError, IndexError, StopIteration):
                contents.set(address, value)


def _suspects(simulator: Simulator, trial: RandomPlay) -> list[Address]:
    """What changed. A list or dict that gains or loses items stands for them, as its length can be read."""
    suspects = []
    for address in trial.changed:
        if address not in trial.constants or address in trial.vanished:
            for end in range(2, len(address)):
                with suppress(KeyError):
                    if isinstance(simulator.contents.get(address[:end]), CONTAINERS):
                        address = address[:end]
                        break
        suspects.append(address)
    return list(dict.fromkeys(suspects))


def check_python_values(simulator: Simulator, trial: RandomPlay) -> Iterator[Fault]:
    """A value that changes is harmless if no reset or step reads it before writing it."""
    if trial.shared_changes:
        yield Fault(
            "undeclared state",
            f"{listed(trial.shared_changes)} changed during play, in a class, a module or a closure. All "
            "environments would share it, and a compiled step or a resumed run would lose it.",
            remedies.for_counter("count"),
        )
        return
    suspects = _suspects(simulator, trial)
    if not suspects:
        return

    def reads(addresses: list[Address], call: Callable[[], Any], expected: Snapshot | Transition) -> bool:
        with _unreadable(simulator.contents, addresses):
            try:
                return difference(expected, call()) is not None
            except Exception:
                return True

    calls: list[Any] = [partial(simulator.reset, keys) for keys, _ in trial.resets[-1:]]
    calls += [partial(simulator.step, step.state, step.actions, step.keys) for step in trial.steps]
    expected: list[Any] = [trial.resets[-1][1], *(step.outcome for step in trial.steps)]
    read: dict[Address, None] = {}
    for number, (call, result) in enumerate(zip(calls, expected, strict=True)):
        if reads(suspects, call, result):
            result = call()
            read |= {address: None for address in suspects[:64] if reads([address], call, result)}
            if not read and len(suspects) > 64:
                read = dict.fromkeys(suspects)
        if read and number:
            break
    if read:
        yield Fault(
            "undeclared state",
            f"{listed(read)} changed during play, and a later step or reset reads it. Only tensors with one "
            "row per environment can carry a value forward: environments restart at different times, and "
            "anything else would change for all of them in mid-episode.",
            remedies.for_values(simulator.contents, list(read), trial),
        )


def check_lasting_state(simulator: Simulator, trial: RandomPlay) -> Iterator[Fault]:
    """Play the first episode again as if after another, and then as if after very many.

    What an episode's first step overwrites is no fault: training carries it over, as stock VMAS does.
    """
    if not simulator.carries_over:
        return
    keys, fresh = trial.resets[-1]
    ends = (step.outcome.snapshot.state for step in trial.steps)
    used = max(ends, key=lambda state: int(state["world.t"].sum()))
    left = _differing(simulator.reset(keys, used).state, fresh.state)
    far = {name: _after_many_episodes(fresh.state[name], used[name]) for name in left}
    for previous in (used, used | far) if left else ():
        if lasting := _lasting_effect(simulator, trial, previous, left):
            yield Fault(
                "undeclared state",
                f"{listed(lasting)} outlives its episode, and later episodes depend on it. The protocol "
                "scores an environment's first episode, so it would measure another game than was trained.",
                remedies.for_lasting(simulator.contents, [simulator.addresses[name] for name in lasting]),
            )
            return


def _after_many_episodes(fresh: Tensor, used: Tensor) -> Tensor:
    if fresh.dtype == torch.bool:
        return ~fresh
    moved = used - fresh
    return fresh + _EPISODES * (moved if moved.any() else torch.ones_like(moved))


def _differing(first: State, second: State) -> list[str]:
    return [name for name in first if differ(first[name], second[name])]


def _lasting_effect(simulator: Simulator, trial: RandomPlay, previous: State, left: list[str]) -> list[str]:
    """Those of `left` that keep the mark of `previous` through a step, if play then differs."""

    def gap(first: Snapshot, second: Snapshot, name: str) -> Tensor:
        return (first.state[name].double() - second.state[name].double()).nan_to_num().abs().sum()

    (keys, fresh), first = trial.resets[-1], trial.steps[0]
    try:
        start = simulator.reset(keys, previous)
        stepped = simulator.step(start.state, first.actions, first.keys).snapshot
        # Half is enough: a running average keeps most of its past, and an overwritten value next to none.
        left = [n for n in left if gap(stepped, first.outcome.snapshot, n) > gap(start, fresh, n) / 2 > 0]
        snapshot = simulator.reset(keys, simulator.blank | {name: previous[name] for name in left})
        if left and difference(snapshot._replace(state={}), fresh._replace(state={})):
            return left
        for step in trial.steps if left else []:
            state = step.state | {name: snapshot.state[name] for name in left}
            outcome = simulator.step(state, step.actions, step.keys)
            if difference(_stateless(outcome), _stateless(step.outcome)):
                return left
            snapshot = outcome.snapshot
    except Exception:
        return left
    return []


def _stateless(transition: Transition) -> Transition:
    return transition._replace(snapshot=transition.snapshot._replace(state={}))

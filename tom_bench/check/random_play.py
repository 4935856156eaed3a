"""Play a task at random, keeping every step for the later checks and watching its values on the way."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tom_bench.check.faults import Fault
from tom_bench.envs.beliefs import Binary, Categorical
from tom_bench.envs.simulator import Simulator, Snapshot, State, Transition
from tom_bench.envs.state import Address
from tom_bench.rollout.scripted import keys_for

RESETS = 12


@dataclass(frozen=True)
class Step:
    state: State
    actions: dict[str, Tensor]
    keys: Tensor
    outcome: Transition


@dataclass
class RandomPlay:
    resets: list[tuple[Tensor, Snapshot]] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    found: dict[tuple[str, str], Fault] = field(default_factory=dict)
    """The first fault of each kind in each thing."""

    def faults(self) -> Iterator[Fault]:
        return iter(self.found.values())

    def note(self, subject: str, fault: Fault) -> None:
        self.found.setdefault((fault.kind, subject), fault)


def play_randomly(simulator: Simulator, steps: int) -> RandomPlay:
    trial, constants = RandomPlay(), _other_values(simulator)

    def watch(snapshot: Snapshot, when: str) -> None:
        _watch_numbers(simulator, trial, snapshot, when)
        _watch_constants(simulator, trial, constants, when)

    for index in range(RESETS):
        keys = keys_for(simulator, "reset", index)
        snapshot = simulator.reset(keys)
        trial.resets.append((keys, snapshot))
        watch(snapshot, "at a reset")
        with simulator.randomness(keys):
            finished = int(simulator.task.done().sum())
        if finished:
            problem = f"done() is true in {finished} of {simulator.batch} environments before the first step."
            fix = "Return `ending & (self.t > 0)`, or draw starts that are not endings."
            trial.note("", Fault("done at reset", problem, fix))

    for index in range(steps):
        actions = simulator.random_actions(keys_for(simulator, "act", index))
        keys = keys_for(simulator, "step", index)
        outcome = simulator.step(snapshot.state, actions, keys)
        trial.steps.append(Step(snapshot.state, actions, keys, outcome))
        when = f"on step {index + 1} of random play"
        watch(outcome.snapshot, when)
        for team, reward in outcome.reward.items():
            _watch_finite(trial, f"the reward of team {team!r}", reward, when)
        if not _watch_layout(trial, snapshot, outcome.snapshot):
            break
        snapshot = simulator.restart(outcome.snapshot, outcome.done, keys_for(simulator, "restart", index))
    return trial


def _watch_finite(trial: RandomPlay, subject: str, value: Tensor, when: str) -> None:
    if not value.isfinite().all():
        fix = "Look for a division by zero, or the root or logarithm of a negative number, and clamp it."
        trial.note(subject, Fault("not finite", f"{subject} has a NaN or an infinity {when}.", fix))


def _watch_numbers(simulator: Simulator, trial: RandomPlay, snapshot: Snapshot, when: str) -> None:
    for team, observation in snapshot.observation.items():
        _watch_finite(trial, f"the observation of team {team!r}", observation, when)
    for name, belief in simulator.task.beliefs().items():
        subject = f"the truth of belief {name!r}"
        _watch_finite(trial, subject, belief.truth, when)
        if isinstance(belief, Categorical | Binary):
            classes = belief.classes if isinstance(belief, Categorical) else 2
            truth = belief.truth.float()
            wrong = truth[(truth < 0) | (truth >= classes) | (truth != truth.round())]
            if len(wrong):
                fix = f"Keep it to the whole numbers from 0 to {classes - 1}, or declare what it really is."
                trial.note(subject, Fault("label out of range", f"{subject} is {wrong[0]:g} {when}.", fix))
    if not any(kind == "not finite" for kind, _ in trial.found):  # It is usually made from the above.
        _watch_finite(trial, "critic_state()", snapshot.critic_state, when)


def _watch_layout(trial: RandomPlay, before: Snapshot, after: Snapshot) -> bool:
    """Whether the step kept every shape and type."""
    old, new = (
        {name: (list(value.shape), value.dtype) for name, value in named_tensors(snapshot).items()}
        for snapshot in (before, after)
    )
    changed = [name for name in old if old[name] != new[name]]
    for name in changed:
        was, now = (
            f"{dtype} of shape {['batch', *shape[1:]]}".replace("'", "")
            for shape, dtype in (old[name], new[name])
        )
        fix = "Create it in reset_world_at with the shape and type that a step gives it."
        trial.note(
            name, Fault("shape or type", f"{name} is {was} after a reset, but {now} after a step.", fix)
        )
    return not changed


def differ(first: Tensor, second: Tensor) -> bool:
    """By more than rounding."""
    if torch.equal(first, second):
        return False
    return not torch.allclose(first.double(), second.double(), rtol=1e-4, atol=1e-4, equal_nan=True)


def named_tensors(result: Snapshot | Transition) -> dict[str, Tensor]:
    """Everything in `result`, by the name that a message gives it."""
    if isinstance(result, Transition):
        rewards = {f"the reward of team {team!r}": value for team, value in result.reward.items()}
        return named_tensors(result.snapshot) | rewards | {"done()": result.terminated}
    views = {f"the observation of team {team!r}": value for team, value in result.observation.items()}
    return result.state | views | {"a belief's truth": result.truth, "critic_state()": result.critic_state}


def _other_values(simulator: Simulator) -> dict[Address, Any]:
    """What the task holds apart from its state, as copies that compare with `==`."""

    def frozen(value: Any) -> Any:
        if isinstance(value, Tensor):
            value = value.detach().numpy()
        if isinstance(value, np.ndarray | float):
            return np.asarray(value).tobytes()
        return frozenset(value) if isinstance(value, set) else value

    contents = simulator.contents
    return {
        address: frozen(value)
        for address, value in contents.values().items()
        if not contents.is_batched(value) and address[-1] != "_color"
    }


def _watch_constants(
    simulator: Simulator, trial: RandomPlay, constants: dict[Address, Any], when: str
) -> None:
    """Python values belong to the whole batch, and a trace would freeze them."""
    changed = [
        ".".join(address)
        for address, value in _other_values(simulator).items()
        if address not in constants or not (value is constants[address] or value == constants[address])
    ]
    if changed:
        names = ", ".join(changed[:4]) + (", ..." if len(changed) > 4 else "")
        fault = Fault(
            "undeclared state",
            f"{names} changed {when}. Only tensors with one row per environment may change: environments "
            "restart at different times, and anything else would change for all of them in mid-episode.",
            "Keep it in a [batch, ...] tensor made in reset_world_at (for a goal, keep its index), or in a "
            "local variable if nothing reads it later.",
        )
        trial.note("", fault)

"""Play a task at random, keeping every step for the later checks and watching its values on the way."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from tom_bench.check.comparing import named_tensors
from tom_bench.check.faults import Fault
from tom_bench.check.python_values import changed, own_values, shared_values
from tom_bench.envs.beliefs import Belief, Binary, Categorical
from tom_bench.envs.minds import chains_by_order
from tom_bench.envs.simulator import Simulator, Snapshot
from tom_bench.envs.state import Address
from tom_bench.rollout.episodes import Position
from tom_bench.rollout.players import ScriptPlayer
from tom_bench.rollout.scripted import RecordedStep, RecordingLoop, keys_for

_FEWEST_RESETS, _MOST_RESETS, _SECONDS_OF_RESETS = 3, 12, 3.0
_FEWEST_STEPS = 400  # Or one episode of `max_steps`, if that is shorter.


@dataclass
class RandomPlay:
    resets: list[tuple[Tensor, Snapshot]] = field(default_factory=list)
    """The steps start from the last of them."""
    steps: list[RecordedStep] = field(default_factory=list)
    found: dict[tuple[str, str], Fault] = field(default_factory=dict)
    """The first fault of each kind in each thing."""
    constants: dict[Address, Any] = field(default_factory=dict)
    """The task's Python values before the first of the resets."""
    after_resets: list[dict[Address, Any]] = field(default_factory=list)
    changed: dict[Address, None] = field(default_factory=dict)
    """The Python values that changed, in order. The next two are among them."""
    changed_by_steps: set[Address] = field(default_factory=set)
    vanished: set[Address] = field(default_factory=set)
    shared_changes: dict[Address, None] = field(default_factory=dict)
    """The variables of classes, modules and closures that changed."""

    def faults(self) -> Iterator[Fault]:
        return iter(self.found.values())

    def note(self, subject: str, fault: Fault) -> None:
        self.found.setdefault((fault.kind, subject), fault)


def reset_numbers() -> Iterator[int]:
    """Counts the resets to try: fewer for a task whose resets take seconds."""
    started = time.process_time()
    for index in range(_MOST_RESETS):
        if index >= _FEWEST_RESETS and time.process_time() - started > _SECONDS_OF_RESETS:
            return
        yield index


def play_randomly(simulator: Simulator) -> RandomPlay:
    """Play until every environment has been through a whole episode, and a step of the next."""
    kind, keys = type(simulator.task), keys_for(simulator, "first")
    # Values that a task works out on first use are constants from then on.
    simulator.step(simulator.reset(keys).state, simulator.random_actions(keys), keys)
    trial, shared = RandomPlay(constants=own_values(simulator.contents)), shared_values(kind)
    latest = trial.constants

    def watch(snapshot: Snapshot, when: str) -> list[Address]:
        nonlocal latest
        _watch_numbers(simulator, trial, snapshot, when)
        before, latest = latest, own_values(simulator.contents)
        trial.changed |= dict.fromkeys(moved := changed(before, latest))
        trial.vanished |= before.keys() - latest.keys()
        trial.shared_changes |= dict.fromkeys(changed(shared, shared_values(kind)))
        return moved

    def watch_step(step: RecordedStep) -> bool:
        trial.steps.append(step)
        when = f"on step {len(trial.steps)} of random play"
        moved = watch(step.outcome.snapshot, when)
        if len(trial.steps) == 1 or not trial.steps[-2].outcome.done.any():  # Or a restart may be the cause.
            trial.changed_by_steps.update(moved)
        for team, reward in step.outcome.reward.items():
            _watch_finite(trial, f"the reward of team {team!r}", reward, when)
        _watch_layout(trial, snapshot, step.outcome.snapshot)
        return not _cannot_go_on(trial)

    for index in reset_numbers():
        keys = keys_for(simulator, "reset", index)
        snapshot = simulator.reset(keys)
        trial.resets.append((keys, snapshot))
        watch(snapshot, "at a reset")
        trial.after_resets.append(latest)
        _watch_done(simulator, trial, keys)

    players = {team: ScriptPlayer(simulator, team, "random") for team in simulator.teams}
    unfinished, most = torch.ones(simulator.batch, dtype=torch.bool), simulator.layout.max_steps + 1
    start = Position(snapshot, unfinished, {team: {} for team in players})
    loop = RecordingLoop(simulator, watch_step)
    for step in [] if _cannot_go_on(trial) else loop.play(players, start, keys_for(simulator, "play"), most):
        if _cannot_go_on(trial) or (len(trial.steps) >= _FEWEST_STEPS and not unfinished.any()):
            break
        unfinished = unfinished & ~step.effect.done
    return trial


def _cannot_go_on(trial: RandomPlay) -> bool:
    return any(kind in ("shape or type", "illegal action") for kind, _ in trial.found)


def _watch_done(simulator: Simulator, trial: RandomPlay, keys: Tensor) -> None:
    with simulator.randomness(keys):
        finished = int(simulator.task.done().sum())
    if finished:
        problem = f"done() is true in {finished} of {simulator.batch} environments before the first step."
        fix = "Return `ending & (self.t > 0)`, or draw starts that are not endings."
        trial.note("", Fault("done at reset", problem, fix))


def _watch_finite(trial: RandomPlay, subject: str, value: Tensor, when: str) -> None:
    if not value.isfinite().all():
        fix = "Look for a division by zero, or the root or logarithm of a negative number, and clamp it."
        trial.note(subject, Fault("not finite", f"{subject} has a NaN or an infinity {when}.", fix))


def _watch_numbers(simulator: Simulator, trial: RandomPlay, snapshot: Snapshot, when: str) -> None:
    for team, observation in snapshot.observation.items():
        _watch_finite(trial, f"the observation of team {team!r}", observation, when)
    for name, belief in simulator.task.beliefs().items():
        _watch_label(trial, f"the truth of belief {name!r}", belief, when)
    minds = simulator.task.minds()
    for chain, beliefs in minds.items():
        for name, belief in beliefs.items():
            _watch_label(trial, f"minds()[{chain!r}][{name!r}]", belief, when)
    if chains_by_order(minds) != simulator.layout.minds:
        problem = f"minds() has the chains {list(minds)} {when}, which are not those that it began with."
        trial.note(
            "", Fault("shape or type", problem, "Return the same chains, in one order, on every step.")
        )
    _watch_masks(simulator, trial, snapshot, when)
    if not any(kind == "not finite" for kind, _ in trial.found):  # It is usually made from the above.
        _watch_finite(trial, "critic_state()", snapshot.critic_state, when)


def _watch_label(trial: RandomPlay, subject: str, belief: Belief, when: str) -> None:
    _watch_finite(trial, subject, belief.truth, when)
    if isinstance(belief, Categorical | Binary):
        classes = belief.classes if isinstance(belief, Categorical) else 2
        truth = belief.truth.float()
        wrong = truth[(truth < 0) | (truth >= classes) | (truth != truth.round())]
        if len(wrong):
            fix = f"Keep it to the whole numbers from 0 to {classes - 1}, or declare what it really is."
            trial.note(subject, Fault("label out of range", f"{subject} is {wrong[0]:g} {when}.", fix))


def _watch_masks(simulator: Simulator, trial: RandomPlay, snapshot: Snapshot, when: str) -> None:
    """It counts after an episode's last step too, where TorchRL's loops and value estimates still read it."""
    task = simulator.task
    for team, mask in () if task.continuous_actions else snapshot.legal.items():
        for agent, stuck in zip(simulator.teams[team], (~mask.any(-1)).unbind(1), strict=True):
            if stuck.any():
                problem = f"legal({agent.name}) allows no action {when}."
                fix = "Leave every agent one legal action, such as action 0 when it is not its turn."
                trial.note(team, Fault("illegal action", problem, fix))


def _watch_layout(trial: RandomPlay, before: Snapshot, after: Snapshot) -> None:
    """A step must keep every shape and type."""
    old, new = (
        {name: (list(value.shape), value.dtype) for name, value in named_tensors(snapshot).items()}
        for snapshot in (before, after)
    )
    for name in old | new:
        if old.get(name) == new.get(name):
            continue
        if name not in old or name not in new:
            problem = f"{name} is there on some steps and missing on others."
            trial.note("", Fault("shape or type", problem, "Return it on every step, or on none."))
            continue
        was, now = (
            f"{dtype} of shape {['batch', *shape[1:]]}".replace("'", "")
            for shape, dtype in (old[name], new[name])
        )
        fix = "Create it in reset_world_at with the shape and type that a step gives it."
        trial.note(
            name, Fault("shape or type", f"{name} is {was} after a reset, but {now} after a step.", fix)
        )

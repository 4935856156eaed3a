"""A relabelled game must be dealt as often, play out alike, and tell each agent no more than the original."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from tom_bench.check.comparing import differ, named_tensors
from tom_bench.check.faults import Fault
from tom_bench.check.random_play import RandomPlay
from tom_bench.envs.simulator import Simulator, Snapshot, State, observe
from tom_bench.rollout.scripted import RecordedStep, keys_for

_MOST_STEPS, _STANDARD_ERRORS = 50, 5
_FIX = "Relabel every attribute and action that carries the label, or remove the symmetry."


def check_symmetries(simulator: Simulator, trial: RandomPlay) -> Iterator[Fault]:
    for name in list(simulator.task.symmetries()):
        if problem := next(_problems(simulator, trial, name), None):
            yield Fault("symmetry", f"under symmetries()[{name!r}], {problem}.", _FIX)


def _problems(simulator: Simulator, trial: RandomPlay, name: str) -> Iterator[str]:
    yield from _misdeclared(simulator, name)
    starts = [(start, _relabelled(simulator, name, start.state)) for _, start in trial.resets]
    yield from _uneven(starts)
    reached = []
    for step in trial.steps[:_MOST_STEPS]:
        reached.append((step.outcome.snapshot, _relabelled(simulator, name, step.outcome.snapshot.state)))
        yield from _played_differently(simulator, name, step, reached[-1][1].state)
    yield from _revealing(simulator, starts + reached)


def _misdeclared(simulator: Simulator, name: str) -> Iterator[str]:
    task = simulator.task
    symmetry, agents = task.symmetries()[name], {agent.name: agent for agent in task.world.policy_agents}
    for agent, becomes in symmetry.actions.items():
        if agent not in agents:
            yield f"there is no agent {agent!r}"
        space = task.action_space(agents[agent])
        if space.continuous or sorted(becomes) != list(range(space.size)):
            yield f"the actions of {agent} are not an ordering of its {space.size} discrete ones"
    for attribute, value in symmetry.state.items():
        if f"task.{attribute}" not in simulator.addresses:
            yield f"the task's state has no tensor {attribute!r}"
        if (value.shape, value.dtype) != (getattr(task, attribute).shape, getattr(task, attribute).dtype):
            yield f"{attribute} changes its shape or type"


def _relabelled(simulator: Simulator, name: str, state: State) -> Snapshot:
    state = simulator.relabel(state, name)
    with simulator.randomness(keys_for(simulator, "symmetry")):
        return observe(simulator.task)._replace(state=state)


def _uneven(starts: list[tuple[Snapshot, Snapshot]]) -> Iterator[str]:
    pairs = [(named_tensors(first), named_tensors(second)) for first, second in starts]
    for subject in pairs[0][0]:
        change = torch.cat([second[subject].double() - first[subject].double() for first, second in pairs])
        if (change.mean(0).abs() > _STANDARD_ERRORS * change.std(0) / math.sqrt(len(change)) + 1e-4).any():
            yield f"episodes start with another mean of {subject}"


def _played_differently(simulator: Simulator, name: str, step: RecordedStep, after: State) -> Iterator[str]:
    """`after` is the relabelled state that the original step reached."""
    task, before = simulator.task, _relabelled(simulator, name, step.state)
    simulator.load(step.state)
    symmetry, actions = task.symmetries()[name], {}
    for team, agents in simulator.teams.items():
        chosen = zip(agents, step.actions[team].unbind(1), strict=True)
        actions[team] = torch.stack([task.relabel_action(symmetry, *each) for each in chosen], 1)
        for seat, agent in enumerate(agents):
            if (mask := task.legal(agent)) is not None and not task.continuous_actions:
                every = (torch.full_like(task.t, action) for action in range(mask.shape[1]))
                becomes = torch.stack([task.relabel_action(symmetry, agent, each) for each in every], 1)
                if not torch.equal(before.legal[team][:, seat].gather(1, becomes), mask):
                    yield f"other actions are legal for {agent.name}"
    outcome = simulator.step(before.state, actions, step.keys)
    expected = named_tensors(step.outcome) | after
    found = named_tensors(outcome)
    for subject in [*(found.keys() - named_tensors(outcome.snapshot).keys()), *after]:
        if differ(found[subject], expected[subject]):
            yield f"a step leads to another value of {subject}"
            return


def _distinct(rows: Tensor) -> int:
    return len(rows.unique(dim=0))


def _revealing(simulator: Simulator, pairs: list[tuple[Snapshot, Snapshot]]) -> Iterator[str]:
    for team, agents in simulator.teams.items():
        first, second = (
            torch.cat([each.observation[team] for each in side]) for side in zip(*pairs, strict=True)
        )
        for seat, agent in enumerate(agents):
            views = first[:, seat], second[:, seat]
            if len({*map(_distinct, views), _distinct(torch.cat(views, 1))}) > 1:
                yield f"{agent.name} can tell apart situations that looked the same, or the reverse"

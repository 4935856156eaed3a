"""Call each of a task's methods once, and compare what it returns with the contract."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from tom_bench.check.faults import Fault
from tom_bench.config.settings import ADVERSARY, GOOD
from tom_bench.envs.beliefs import Belief, BeliefSpace
from tom_bench.envs.simulator import PROBE_BATCH, advance, build
from tom_bench.envs.task import Task
from tom_bench.envs.teams import random_actions
from tom_bench.tracing.randomness import fixed_globals

_TYPES = {
    "float": lambda tensor: tensor.is_floating_point(),
    "integer": lambda tensor: not tensor.is_floating_point() and tensor.dtype != torch.bool,
    "boolean": lambda tensor: tensor.dtype == torch.bool,
    "numeric": lambda tensor: True,
}
_LABELS = {"categorical": ("integer", ()), "binary": ("numeric", None), "continuous": ("float", None)}


def expect(what: str, value: Any, kind: str, shape: Sequence[int | str] | None = ()) -> Iterator[Fault]:
    """`value` must be [batch, *shape], where a word stands for any size; None allows any `shape` at all."""
    if isinstance(value, Tensor):
        sizes = value.shape[1:]
        fits = shape is None or (
            len(sizes) == len(shape)
            and all(isinstance(want, str) or want == size for want, size in zip(shape, sizes, strict=True))
        )
        if fits and value.shape[:1] == (PROBE_BATCH,) and _TYPES[kind](value):
            return
        sizes_in_words = ", ".join("batch" if size == PROBE_BATCH else str(size) for size in value.shape)
        found = f"{str(value.dtype).removeprefix('torch.')} of shape [{sizes_in_words}]"
    else:
        found = f"a {type(value).__name__}"
    wanted = ", ".join(["batch", *map(str, ["..."] if shape is None else shape)])
    yield Fault(
        "shape or type", f"{what} is {found}.", f"Make it a tensor of shape [{wanted}] and {kind} type."
    )


def check_declarations(task: Task) -> Iterator[Fault]:
    task = build(task, PROBE_BATCH, torch.device("cpu"))
    for check in (_teams, _beliefs, _minds, _observations, _masks, _outputs):
        with fixed_globals(task.world.device):
            faults = list(check(task))
        if faults:
            yield from faults
            return


def _teams(task: Task) -> Iterator[Fault]:
    teams = task.teams()
    if list(teams) not in ([GOOD], [GOOD, ADVERSARY]) or not all(teams.values()):
        sizes = {team: len(agents) for team, agents in teams.items()}
        fix = f"Return {GOOD!r}, then {ADVERSARY!r} if there is an opponent, each with at least one agent."
        yield Fault("shape or type", f"teams() has the sizes {sizes}.", fix)
        return
    members = [agent for agents in teams.values() for agent in agents]
    if sorted(map(id, members)) != sorted(map(id, task.world.policy_agents)):
        problem = f"teams() lists {', '.join(agent.name for agent in members)}."
        yield Fault("shape or type", problem, "Put each of world.policy_agents in exactly one team.")
    if not isinstance(task.max_steps, int) or task.max_steps < 1:
        yield Fault("shape or type", f"max_steps is {task.max_steps!r}.", "Make it a whole number above 0.")


def _beliefs(task: Task) -> Iterator[Fault]:
    beliefs = task.beliefs()
    if not (isinstance(beliefs, dict) and beliefs and all(isinstance(b, Belief) for b in beliefs.values())):
        fix = "Return at least one, as in {'goal': Categorical(self.goal, 3)}."
        yield Fault("shape or type", "beliefs() is not a dict of Categorical, Binary or Continuous.", fix)
        return
    for name, belief in beliefs.items():
        yield from expect(f"the truth of belief {name!r}", belief.truth, *_LABELS[belief.kind])


def _minds(task: Task) -> Iterator[Fault]:
    minds, example = task.minds(), "as in {('sally',): {'goal': Categorical(self.sally_thinks, 3)}}"
    if not isinstance(minds, dict):
        yield Fault("shape or type", f"minds() is a {type(minds).__name__}.", f"Return a dict, {example}.")
        return
    for chain, mind in minds.items():
        if not (isinstance(chain, tuple) and chain and all(isinstance(name, str) and name for name in chain)):
            yield Fault(
                "shape or type", f"minds() has the key {chain!r}.", f"Use a tuple of names, {example}."
            )
        elif not (isinstance(mind, dict) and all(isinstance(belief, Belief) for belief in mind.values())):
            yield Fault(
                "shape or type", f"minds()[{chain!r}] is not a dict of beliefs.", f"Write it {example}."
            )
        elif faults := [
            fault
            for name, belief in mind.items()
            for fault in expect(f"minds()[{chain!r}][{name!r}]", belief.truth, *_LABELS[belief.kind])
        ]:
            yield from faults
        elif _described(mind) != _described(task.beliefs()):
            problem = (
                f"minds()[{chain!r}] has {_described(mind)}, but beliefs() has {_described(task.beliefs())}."
            )
            yield Fault("shape or type", problem, "Give each mind the names, kinds and sizes of beliefs().")


def _described(beliefs: dict[str, Belief]) -> str:
    parts = sorted(BeliefSpace.of(beliefs).parts.items())
    return (
        ", ".join(f"{name!r} ({kind.kind}, size {at.stop - at.start})" for name, (kind, at) in parts)
        or "none"
    )


def _observations(task: Task) -> Iterator[Fault]:
    for agent in task.world.policy_agents:
        view = task.observation(agent)
        parts, shape = (tree_leaves(view), None) if isinstance(view, dict) else ([view], ["size"])
        for part in parts:
            yield from expect(f"observation({agent.name})", part, "numeric", shape)


def _masks(task: Task) -> Iterator[Fault]:
    for agent in task.world.policy_agents:
        if (mask := task.legal(agent)) is not None:
            yield from expect(f"legal({agent.name})", mask, "boolean", [task.action_space(agent).size])


def _outputs(task: Task) -> Iterator[Fault]:
    yield from expect("critic_state()", task.critic_state(), "numeric", ["size"])
    for name, value in task.behaviour({}).items():
        yield from expect(f"behaviour()[{name!r}]", value, "numeric")
    advance(task, {team: random_actions(task, agents) for team, agents in task.teams().items()})
    for agent in task.world.policy_agents:
        reward = task.reward(agent)
        column = isinstance(reward, Tensor) and reward.shape[1:] == (1,)
        yield from expect(f"reward({agent.name})", reward[:, 0] if column else reward, "numeric")
    yield from expect("done()", task.done(), "boolean")
    for name, value in task.conditions().items():
        yield from expect(f"conditions()[{name!r}]", value, "boolean")

"""Call each of a task's methods once, and compare what it returns with the contract."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from tom_bench.check.faults import Fault
from tom_bench.config.settings import ADVERSARY, GOOD
from tom_bench.envs.beliefs import Belief
from tom_bench.envs.simulator import PROBE_BATCH, advance, build
from tom_bench.envs.task import Task
from tom_bench.tracing.randomness import fixed_globals

_TYPES = {
    "float": lambda tensor: tensor.is_floating_point(),
    "integer": lambda tensor: not tensor.is_floating_point() and tensor.dtype != torch.bool,
    "boolean": lambda tensor: tensor.dtype == torch.bool,
    "numeric": lambda tensor: True,
}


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
    for check in (_teams, _beliefs, _observations, _outputs):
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
    for team, agents in teams.items():
        if len({task.action_space(agent) for agent in agents}) > 1:
            yield Fault(
                "shape or type",
                f"the agents of team {team!r} have different actions.",
                "Teammates share a policy: give them the same actions, and ignore those that one cannot use.",
            )
    if not isinstance(task.max_steps, int) or task.max_steps < 1:
        yield Fault("shape or type", f"max_steps is {task.max_steps!r}.", "Make it a whole number above 0.")


def _beliefs(task: Task) -> Iterator[Fault]:
    beliefs = task.beliefs()
    if not (isinstance(beliefs, dict) and beliefs and all(isinstance(b, Belief) for b in beliefs.values())):
        fix = "Return at least one, as in {'goal': Categorical(self.goal, 3)}."
        yield Fault("shape or type", "beliefs() is not a dict of Categorical, Binary or Continuous.", fix)
        return
    wanted = {"categorical": ("integer", ()), "binary": ("numeric", None), "continuous": ("float", None)}
    for name, belief in beliefs.items():
        yield from expect(f"the truth of belief {name!r}", belief.truth, *wanted[belief.kind])


def _observations(task: Task) -> Iterator[Fault]:
    for team, agents in task.teams().items():
        sizes, faults = {}, []
        for agent in agents:
            view, what = task.observation(agent), f"observation({agent.name})"
            parts, shape = (tree_leaves(view), None) if isinstance(view, dict) else ([view], ["size"])
            faults += [fault for part in parts for fault in expect(what, part, "numeric", shape)]
            if not faults:
                sizes[agent.name] = sum(part[0].numel() for part in parts)
        yield from faults
        if len(set(sizes.values())) > 1:
            yield Fault(
                "shape or type",
                f"the observations of team {team!r} differ in size: {sizes}.",
                "Teammates share a policy: pad the shorter ones with zeros, and add each agent's index.",
            )


def _outputs(task: Task) -> Iterator[Fault]:
    yield from expect("critic_state()", task.critic_state(), "numeric", ["size"])
    for name, value in task.behaviour({}).items():
        yield from expect(f"behaviour()[{name!r}]", value, "numeric")
    advance(task, {team: Task.random(task, agents, {}) for team, agents in task.teams().items()})
    for agent in task.world.policy_agents:
        reward = task.reward(agent)
        column = isinstance(reward, Tensor) and reward.shape[1:] == (1,)
        yield from expect(f"reward({agent.name})", reward[:, 0] if column else reward, "numeric")
    yield from expect("done()", task.done(), "boolean")
    for name, value in task.conditions().items():
        yield from expect(f"conditions()[{name!r}]", value, "boolean")

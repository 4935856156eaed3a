"""The task contract: a VMAS scenario that also declares its teams, beliefs and scripts."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import torch
from torch import Tensor
from vmas.simulator.core import Agent, World
from vmas.simulator.scenario import BaseScenario

from tom_bench.config import ADVERSARY, GOOD, Model, Settings
from tom_bench.envs.actions import ActionSpace
from tom_bench.envs.beliefs import Belief
from tom_bench.envs.physics import make_traceable
from tom_bench.errors import unknown

BEST_RESPONSE = "best_response"
Memory = dict[str, Tensor]
Script = Callable[[list[Agent], Memory], Tensor]
F = TypeVar("F", bound=Callable[..., Tensor])


@dataclass(frozen=True)
class Score:
    """The scripts between which a team's return is scaled, and whom they all play."""

    floor: str
    reference: str
    opponent: str | None = None
    """A script of the other team, `BEST_RESPONSE`, or None in a cooperative task."""


def script(*teams: str) -> Callable[[F], F]:
    """Mark a method `(self, agents, memory) -> actions` as a scripted way to play for these teams.

    Actions are [batch, agents], or [batch, agents, size] if continuous. A script may read any state,
    and may keep tensors in `memory` (see `Task.at_start`).
    """

    def mark(method: F) -> F:
        method.script_teams = teams  # type: ignore[attr-defined]
        return method

    return mark


class Task(BaseScenario):
    """Write VMAS's `make_world`, `reset_world_at`, `observation` and `reward`, and add `beliefs`.

    A task's **state** is its entities' physical state, plus every tensor attribute of the task, its world,
    its entities or their dynamics that has one row per environment after a reset. Nothing else may change.
    `done` is for endings that the rules make; an episode that reaches `max_steps` without one is truncated.
    """

    name: ClassVar[str]
    version: ClassVar[int] = 1
    """Raise it whenever the rules change: results of different versions are never pooled."""
    frames: ClassVar[int] = 2_000_000
    model: ClassVar[Model] = "mlp"
    continuous_actions: ClassVar[bool] = False
    scores: ClassVar[dict[str, Score]] = {}

    class Options(Settings):
        """Override with typed fields. A `max_steps` field sets the longest episode."""

    def __init__(self, **options: Any) -> None:
        super().__init__()
        self.options: Any = self.Options.parse(options, "task.")

    @property
    def max_steps(self) -> int:
        return getattr(self.options, "max_steps", 100)

    @property
    def t(self) -> Tensor:
        """[batch]: the steps taken in this episode. It rises between `pre_step` and `post_step`."""
        return self.world.t

    @abstractmethod
    def beliefs(self) -> dict[str, Belief]:
        """What agents hold beliefs about, each with its present ground truth."""

    def teams(self) -> dict[str, list[Agent]]:
        """`good` and, if there is an opponent, `adversary`. By default, by VMAS's `adversary` flag.

        Teammates share a policy, so they need observations of one size and the same actions.
        """
        agents = self.world.policy_agents
        teams = {GOOD: [a for a in agents if not a.adversary], ADVERSARY: [a for a in agents if a.adversary]}
        return {team: members for team, members in teams.items() if members}

    def critic_state(self) -> Tensor:
        """[batch, size]: what the critics see. By default every observation and every ground truth."""
        views = [self.observation(agent) for agent in self.world.policy_agents]
        return torch.cat([*views, self.truth()], -1)

    def behaviour(self, memory: Memory) -> dict[str, Tensor]:
        """Measures of play, each [batch]. Called at the start and after every step of an evaluation, never
        in training; an episode's last values are averaged, and NaN means "does not apply".
        """
        return {}

    def conditions(self) -> dict[str, Tensor]:
        """Kinds of episode to score apart: [batch] booleans, read at an episode's end."""
        return {}

    def truth(self) -> Tensor:
        """[batch, size]: the belief vector of an agent that knows everything."""
        return torch.cat([belief.encoded() for belief in self.beliefs().values()], -1)

    def action_space(self, agent: Agent) -> ActionSpace:
        return ActionSpace.of(agent, self.world.dim_c, self.continuous_actions)

    def at_start(self, memory: Memory, name: str, value: Tensor) -> Tensor:
        """What `value` was when this episode began."""
        starting = (self.t == 0).view(-1, *[1] * (value.dim() - 1))
        memory[name] = torch.where(starting, value, memory.get(name, value))
        return memory[name]

    def assign(self, name: str, value: Tensor, env_index: int | None) -> None:
        """In `reset_world_at`: set attribute `name` from a draw for the whole batch, at `env_index` if given."""
        if env_index is not None:
            kept = getattr(self, name).clone()
            kept[env_index] = value[env_index]
            value = kept
        setattr(self, name, value)

    @classmethod
    def script_names(cls, team: str) -> list[str]:
        return [name for name in dir(cls) if team in getattr(getattr(cls, name), "script_teams", ())]

    def find_script(self, team: str, name: str) -> Script:
        if name not in self.script_names(team):
            raise unknown(f"{team} script", name, self.script_names(team))
        return getattr(self, name)

    @script(GOOD, ADVERSARY)
    def random(self, agents: list[Agent], memory: Memory) -> Tensor:
        """Uniformly random actions."""
        space, shape = self.action_space(agents[0]), (self.world.batch_dim, len(agents))
        if not space.continuous:
            return torch.randint(space.size, shape, device=self.world.device)
        action = torch.rand(*shape, space.size, device=self.world.device)
        controls = agents[0].action_size
        reach = torch.stack([agent.action.u_range_tensor for agent in agents])
        return torch.cat([(2 * action[..., :controls] - 1) * reach, action[..., controls:]], -1)

    def env_make_world(self, batch_dim: int, device: torch.device, **kwargs: Any) -> World:
        # `vmas.make_env(scenario, ..., n_landmarks=3)` would otherwise ignore the option.
        self.options = self.Options.parse(self.options.model_dump() | kwargs, "task.")
        world = super().env_make_world(batch_dim, device)
        make_traceable(world)
        return world

"""The task contract: a VMAS scenario that also declares its teams, beliefs and scripts."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves
from vmas.simulator.core import Agent, Entity, World
from vmas.simulator.scenario import BaseScenario

from tom_bench.config.settings import ADVERSARY, GOOD, Schedule, Settings
from tom_bench.config.settings import BEST_RESPONSE as BEST_RESPONSE
from tom_bench.envs.actions import ActionSpace
from tom_bench.envs.beliefs import Belief
from tom_bench.envs.canvas import GREY, Canvas
from tom_bench.envs.goals import Goal
from tom_bench.envs.keywords import keywords_for_init, keywords_for_world, refusing_unused_keywords
from tom_bench.envs.names import Computed, separate_names, wrapped_classes
from tom_bench.envs.physics import make_traceable
from tom_bench.envs.symmetries import Symmetry, relabelled
from tom_bench.envs.teams import random_actions, stack_padded
from tom_bench.errors import unknown
from tom_bench.store.controls import Controls as Controls

Memory = dict[str, Tensor]
Chain = tuple[str, ...]
"""Whose mind: `("anne", "sally")` is what Anne thinks that Sally thinks."""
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

    A task's **state** is its entities' physical state, plus every tensor with one row per environment that
    the task holds after a reset, directly or through its lists, dicts and objects. Nothing else may change.
    `done` is for endings that the rules make; an episode that reaches `max_steps` without one is truncated.
    """

    name: ClassVar[str]
    version: ClassVar[int] = 1
    """Raise it whenever the rules change: results of different versions are never pooled."""
    frames: ClassVar[int] = 2_000_000
    model: ClassVar[str] = "mlp"
    schedule: ClassVar[Schedule] = "alternating"
    """Whether the teams learn in turns (`alternating`) or both at once (`simultaneous`)."""
    ppo: ClassVar[dict[str, Any]] = {}
    """The task's standard `ppo.*` settings, shared by every baseline, as in `{"entropy": 0.03}`."""
    continuous_actions: ClassVar[bool] = False
    scores: ClassVar[dict[str, Score]] = {}
    peeking_scripts: ClassVar[dict[str, tuple[str, ...]]] = {}
    """By team, the scripts that read what it cannot observe. They never count as a best response."""
    controls: ClassVar[dict[str, Controls]] = {}
    """By team. Whether the task tells them apart is measured from their runs, and never declared."""
    __observed: dict[str, Tensor] | None = None

    class Options(Settings):
        """Override with typed fields. A `max_steps` field sets the longest episode. They also reach a
        wrapped VMAS scenario, as keywords.
        """

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        separate_names(cls, Task)

    def __init__(self, **options: Any) -> None:
        self.__options = self.Options.parse(options, "task.")
        super().__init__(**keywords_for_init(wrapped_classes(type(self), Task), self.options.model_dump()))

    @Computed
    def options(self) -> Any:
        return self.__options

    @Computed
    def max_steps(self) -> int:
        return getattr(self.options, "max_steps", 100)

    @Computed
    def t(self) -> Tensor:
        """[batch]: the steps taken in this episode. It rises between `pre_step` and `post_step`."""
        return self.world.task_steps

    @abstractmethod
    def beliefs(self) -> dict[str, Belief]:
        """What agents hold beliefs about, each with its present ground truth."""

    def minds(self) -> dict[Chain, dict[str, Belief]]:
        """The exact beliefs of scripted characters, by chain, each with the names and kinds of `beliefs`.

        They are labels for training and scoring, as the truth is, and no observation may reveal them.
        """
        return {}

    def teams(self) -> dict[str, list[Agent]]:
        """`good` and, if there is an opponent, `adversary`. By default, by VMAS's `adversary` flag."""
        agents = self.world.policy_agents
        teams = {GOOD: [a for a in agents if not a.adversary], ADVERSARY: [a for a in agents if a.adversary]}
        return {team: members for team, members in teams.items() if members}

    def legal(self, agent: Agent) -> Tensor | None:
        """[batch, actions] booleans: what `agent` may do on the next step. None allows everything.

        An agent whose turn it is not has one legal action. With continuous actions, the mask marks the
        controls in use, and the others are set to 0.
        """
        return None

    def symmetries(self) -> dict[str, Symmetry]:
        """Named relabellings that leave the task unchanged. Those made by combining them need no entry."""
        return {}

    def relabel(self, symmetry: Symmetry) -> None:
        """Put the task in the relabelled form of its present state."""
        for name, value in symmetry.state.items():
            setattr(self, name, value)

    def relabel_action(self, symmetry: Symmetry, agent: Agent, action: Tensor) -> Tensor:
        """What `agent`'s next action [..., batch] is called in the relabelled task."""
        return relabelled(action, symmetry.actions.get(agent.name))

    def critic_state(self) -> Tensor:
        """[batch, size]: what the critics see. By default every observation and every ground truth."""
        return everything_seen(self.__observed or self.observations(), self.truth())

    def critic_state_given(self, observations: dict[str, Tensor], truth: Tensor) -> Tensor:
        """`critic_state()` without observing again, which would add to a history or draw new noise."""
        if type(self).critic_state is Task.critic_state:
            return everything_seen(observations, truth)
        self.__observed = observations
        try:
            return self.critic_state().float()
        finally:
            del self.__observed

    def behaviour(self, memory: Memory) -> dict[str, Tensor]:
        """Measures of play, each [batch]. Called at the start and after every step of an evaluation, never
        in training; an episode's last values are averaged, and NaN means "does not apply".
        """
        return {}

    def conditions(self) -> dict[str, Tensor]:
        """Kinds of episode to score apart: [batch] booleans, read at an episode's end."""
        return {}

    def draw(self, canvas: Canvas) -> None:
        """Draw environment 0 for an animation. By default, every entity, with names."""
        for landmark in self.world.landmarks:
            canvas.entity(landmark)
            if len(self.world.landmarks) <= 8:
                canvas.text(landmark.state.pos[0], landmark.name, GREY, above=-0.12)
        for agent in self.world.agents:
            canvas.agent(agent)

    def observations(self) -> dict[str, Tensor]:
        """By team: [batch, agents, size]. The parts of a dict observation are joined in order, and an
        observation that is shorter than a teammate's ends in zeros.
        """
        seen = {agent: self.observation(agent) for agent in self.world.policy_agents}
        for agent, view in seen.items():
            if isinstance(view, dict):
                seen[agent] = torch.cat([part.reshape(len(part), -1) for part in tree_leaves(view)], -1)
        teams = self.teams().items()
        return {team: stack_padded([seen[agent] for agent in agents]).float() for team, agents in teams}

    def rewards(self) -> dict[str, Tensor]:
        """By team: [batch, agents]."""
        # In the world's order: scenarios often work out a shared reward on the first agent's turn.
        earned = {agent: self.reward(agent).clone() for agent in self.world.policy_agents}
        earned = {
            agent: reward.squeeze(1) if reward.dim() > 1 else reward for agent, reward in earned.items()
        }
        teams = self.teams().items()
        return {team: torch.stack([earned[agent] for agent in agents], 1).float() for team, agents in teams}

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
        """In `reset_world_at`: set `self.name` from a draw for the whole batch; at `env_index` if given."""
        if env_index is not None:
            kept = vars(self)[name].clone()
            kept[env_index] = value[env_index]
            value = kept
        setattr(self, name, value)

    def draw_goal(self, name: str, entities: Sequence[Entity], env_index: int | None) -> Goal:
        """In `reset_world_at`: choose one of `entities` for each environment, with its index in `self.name`.

        The result takes the place of an entity that a scenario keeps as the whole batch's goal.
        """
        index = torch.randint(len(entities), (self.world.batch_dim,), device=self.world.device)
        self.assign(name, index, env_index)
        return Goal(self, name, entities)

    @classmethod
    def script_names(cls, team: str) -> list[str]:
        return [name for name in dir(cls) if team in getattr(getattr(cls, name), "script_teams", ())]

    def find_script(self, team: str, name: str) -> Script:
        if name not in self.script_names(team):
            raise unknown(f"{team} script", name, self.script_names(team))
        return getattr(type(self), name).__get__(self)

    @script(GOOD, ADVERSARY)
    def random(self, agents: list[Agent], memory: Memory) -> Tensor:
        """Uniformly random actions, among the legal ones."""
        return random_actions(self, agents)

    def env_make_world(self, batch_dim: int, device: torch.device, **kwargs: Any) -> World:
        # `vmas.make_env(scenario, ..., n_landmarks=3)` would otherwise ignore the option.
        self.__options = self.Options.parse(self.options.model_dump() | kwargs, "task.")
        wrapped = wrapped_classes(type(self), Task)
        keywords = keywords_for_world(self.make_world, wrapped, self.options.model_dump())
        with refusing_unused_keywords():
            world = super().env_make_world(batch_dim, device, **keywords)
        make_traceable(world)
        return world


def everything_seen(observations: dict[str, Tensor], truth: Tensor) -> Tensor:
    """[batch, size]: the default state for critics."""
    return torch.cat([*(views.flatten(1) for views in observations.values()), truth], -1)

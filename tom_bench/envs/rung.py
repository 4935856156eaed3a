"""The base of the ladder's tasks: one agent among scripted characters, for whom acting is easy."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from pydantic import Field
from torch import Tensor
from vmas.simulator.core import Agent

from tom_bench.config.settings import GOOD, Settings
from tom_bench.envs.canvas import AMBER, GREY, Canvas
from tom_bench.envs.games import Game
from tom_bench.envs.minds import encode_minds
from tom_bench.envs.stacked import StackedTask


class Rung(Game, StackedTask):
    """Write `levels`, `choices`, `reset_world_at`, `post_step`, `sights`, `payoff`, `beliefs` and `minds`.

    The agent sees no clock, so that a policy can be tried on longer episodes than it was trained on.
    """

    model = "gru"
    frames = 200_000
    ppo = {
        "envs": 64,
        "steps": 8,
        "epochs": 2,
        "minibatches": 1,
        "learning_rate": 0.02,
        "entropy": 0.1,
        "gae_lambda": 0.0,
    }
    levels: ClassVar[Sequence[Any]]
    """The sizes at each `difficulty`. Each has `steps`, which should divide `ppo.steps`."""

    class Options(Settings):
        difficulty: int = Field(3, ge=1, le=5, description="From 1, which plain MAPPO solves, to 5")
        held_out: bool = Field(False, description="The variant for evaluation, with episodes twice as long")

    @property
    def level(self) -> Any:
        return self.levels[self.options.difficulty - 1]

    @property
    def max_steps(self) -> int:
        return self.level.steps * (2 if self.options.held_out else 1)

    @property
    @abstractmethod
    def choices(self) -> int:
        """The number of the agent's actions."""

    @abstractmethod
    def sights(self) -> list[Tensor]:
        """The parts of the agent's observation, each [batch, ...]."""

    @abstractmethod
    def payoff(self) -> Tensor:
        """[batch]: the reward for the step that was just taken."""

    def players(self) -> dict[str, dict[str, int]]:
        return {GOOD: {"agent": self.choices}}

    def chosen(self) -> Tensor:
        """[batch]: the action that the agent has just taken."""
        return self.played["agent"]

    def randint(self, classes: int, *shape: int) -> Tensor:
        """[batch, *shape] whole numbers below `classes`."""
        return torch.randint(classes, (self.world.batch_dim, *shape), device=self.world.device)

    def last_step(self) -> Tensor:
        """[batch]: whether the agent's next action is its last."""
        return self.t == self.max_steps - 1

    def team_observation(self, agents: list[Agent]) -> Tensor:
        return torch.cat([part.reshape(len(part), 1, -1).float() for part in self.sights()], -1)

    def team_reward(self, agents: list[Agent]) -> Tensor:
        return self.payoff().unsqueeze(1)

    def critic_state(self) -> Tensor:
        return self.overview(*self.sights(), *encode_minds(self).values())


def draw_cups(canvas: Canvas, cups: int, prize: Tensor) -> list[tuple[float, float]]:
    """Draw a row of numbered cups with the prize in one of them. Returns the cups' centres."""
    centres = [(0.45 * (cup - (cups - 1) / 2), 0.0) for cup in range(cups)]
    for cup, centre in enumerate(centres):
        canvas.box(centre, 0.3, 0.3, GREY, filled=False)
        canvas.text(centre, str(cup), above=-0.25)
    canvas.circle(centres[int(prize)], 0.08, AMBER)
    return centres

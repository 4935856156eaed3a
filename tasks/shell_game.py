"""The ladder's first rung: a belief about the world."""

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor
from vmas.simulator.core import Agent

from tom_bench.config.settings import GOOD
from tom_bench.envs.actions import one_hot
from tom_bench.envs.beliefs import Belief, Categorical
from tom_bench.envs.canvas import BLUE, Canvas
from tom_bench.envs.rung import Rung, draw_cups
from tom_bench.envs.task import Controls, Memory, Score, script


class Level(NamedTuple):
    cups: int
    steps: int


class ShellGame(Rung):
    """See where the prize starts, then only which cups are swapped, and name its cup. Order 1."""

    name = "shell_game"
    levels = (Level(3, 2), Level(3, 4), Level(4, 8), Level(6, 8), Level(12, 8))
    scores = {GOOD: Score("ignore_swaps", "follow_swaps")}
    controls = {GOOD: Controls("nested_beliefs_1", "auxiliary_control", "Beliefs about the world", order=1)}
    prize: Tensor
    swapped: Tensor
    """[batch, 2]: the cups that have just changed places."""

    @property
    def choices(self) -> int:
        return self.level.cups

    def reset_world_at(self, env_index: int | None = None) -> None:
        self.assign("prize", self.randint(self.level.cups), env_index)
        self.assign("swapped", torch.full_like(self.t, -1).unsqueeze(1).repeat(1, 2), env_index)

    def post_step(self) -> None:
        cups = self.level.cups
        first = self.randint(cups)
        second = (first + 1 + self.randint(cups - 1)) % cups
        self.swapped = torch.where(self.done().unsqueeze(1), -1, torch.stack([first, second], 1))
        carried = (self.swapped == self.prize.unsqueeze(1)).any(1)
        self.prize = torch.where(carried, first + second - self.prize, self.prize)

    def sights(self) -> list[Tensor]:
        shown = torch.where(self.t == 0, self.prize, -1)
        return [
            one_hot(shown, self.level.cups),
            one_hot(self.swapped, self.level.cups).sum(1),
            self.last_step(),
        ]

    def payoff(self) -> Tensor:
        return self.done() & (self.chosen() == self.prize)

    def beliefs(self) -> dict[str, Belief]:
        return {"prize": Categorical(self.prize, self.level.cups)}

    def draw(self, canvas: Canvas) -> None:
        centres = draw_cups(canvas, self.level.cups, self.prize[0])
        if self.swapped[0, 0] >= 0:
            (left, _), (right, _) = (centres[cup] for cup in self.swapped[0].tolist())
            corners = [(left, 0.2), (left, 0.4), (right, 0.4), (right, 0.2)]
            for start, end in pairwise(corners):
                canvas.line(start, end, BLUE)
        canvas.caption = "the prize is shown" if self.t[0] == 0 else "the prize is hidden"

    @script(GOOD)
    def ignore_swaps(self, agents: list[Agent], memory: Memory) -> Tensor:
        """Name the cup where the prize started, which is never less likely than another."""
        return self.at_start(memory, "start", self.prize).unsqueeze(1)

    @script(GOOD)
    def follow_swaps(self, agents: list[Agent], memory: Memory) -> Tensor:
        """Follow the prize through every swap."""
        return self.prize.unsqueeze(1)

"""A second-order rung in which the agent corrects false beliefs."""

import torch
from torch import Tensor
from vmas.simulator.core import Agent

from tom_bench.config.settings import GOOD
from tom_bench.envs.actions import one_hot
from tom_bench.envs.canvas import Canvas
from tom_bench.envs.task import Controls, Memory, Score, script
from tom_bench.envs.witnesses import Level, Witnesses

MESSAGES = 2


class TellWhoMissed(Witnesses):
    """Spend two costly messages on those teammates whose beliefs about a moving prize are false. Order 2.

    The prize's last move is seen by none of them. Then action 0 is silence, and action i tells teammate i.
    """

    name = "tell_who_missed"
    levels = (Level(1, 2, 4), Level(2, 2, 4), Level(4, 3, 8), Level(6, 4, 8), Level(12, 8, 8))
    scores = {GOOD: Score("ignore_presence", "tell_the_mistaken")}
    controls = {GOOD: Controls("nested_beliefs_2", "auxiliary_control", "Beliefs about beliefs", order=2)}
    corrected: Tensor
    """[batch]: whether the last message changed a belief."""

    @property
    def choices(self) -> int:
        return 1 + self.level.witnesses

    @property
    def cost(self) -> float:
        """The chance that a teammate is mistaken, so that a message sent at random earns nothing."""
        return 1 - 1 / self.level.cups

    @property
    def first_turn(self) -> int:
        return self.max_steps - MESSAGES

    def reset_world_at(self, env_index: int | None = None) -> None:
        super().reset_world_at(env_index)
        self.assign("corrected", torch.zeros_like(self.t, dtype=torch.bool), env_index)

    def post_step(self) -> None:
        prize, present = self.next_scene()
        watching, telling = self.t < self.first_turn, self.t > self.first_turn
        told = (one_hot(self.chosen() - 1, self.level.witnesses) > 0) & telling.unsqueeze(1)
        self.corrected = (told & self.mistaken()).any(1)
        self.show(torch.where(telling, self.prize, prize), torch.where(watching.unsqueeze(1), present, told))

    def sights(self) -> list[Tensor]:
        return [*super().sights(), self.t >= self.first_turn]

    def payoff(self) -> Tensor:
        return self.corrected.float() - self.cost * ((self.t > self.first_turn) & self.present.any(1))

    def behaviour(self, memory: Memory) -> dict[str, Tensor]:
        return {"left_mistaken": self.mistaken().float().mean(1)}

    def draw(self, canvas: Canvas) -> None:
        super().draw(canvas)
        if self.t[0] >= self.first_turn:
            told = [name for name, hears in zip(self.names, self.present[0], strict=True) if hears]
            canvas.caption = f"The agent tells {told[0]}." if told else "Who should be told?"

    @script(GOOD)
    def ignore_presence(self, agents: list[Agent], memory: Memory) -> Tensor:
        """Tell a new teammate on each turn if the prize's path makes a mistake likelier than the cost."""
        guess = self.blind_guess(memory, self.chance * (self.t < self.first_turn).unsqueeze(1))
        mistaken = 1 - (guess * one_hot(self.prize, self.level.cups)).sum(1)
        teammate = 1 + (self.t - self.first_turn).clamp_min(0)
        return (teammate * ((mistaken > self.cost) & (teammate <= self.level.witnesses))).unsqueeze(1)

    @script(GOOD)
    def tell_the_mistaken(self, agents: list[Agent], memory: Memory) -> Tensor:
        """Tell the first teammate whose belief is false, if there is one."""
        mistaken = self.mistaken()
        return (1 + mistaken.long().argmax(1, keepdim=True)) * mistaken.any(1, keepdim=True)

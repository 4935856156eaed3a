"""A second-order rung in which the agent deceives, after Chandler, Fritz and Hala (1989)."""

import torch
from torch import Tensor
from vmas.simulator.core import Agent

from tom_bench.config.settings import GOOD
from tom_bench.envs.actions import one_hot
from tom_bench.envs.canvas import Canvas
from tom_bench.envs.task import Controls, Memory, Score, script
from tom_bench.envs.witnesses import Level, Witnesses

MOVE_COST = 0.05


class PlantABelief(Witnesses):
    """Move a prize at most twice, so that thieves who look now and then all end up wrong. Order 2.

    Until the agent's turn, the prize is passed from each cup to the next. Then an action is the cup to put
    it in. The thieves who are looking when that turn comes watch the first move. Nobody sees the second.
    """

    name = "plant_a_belief"
    levels = (Level(1, 2, 4), Level(2, 3, 4), Level(4, 4, 8), Level(6, 5, 8), Level(12, 6, 8))
    scores = {GOOD: Score("ignore_looks", "mislead")}
    controls = {GOOD: Controls("nested_beliefs_2", "auxiliary_control", "Beliefs about beliefs", order=2)}
    moved: Tensor
    """[batch]: whether the agent has just moved the prize."""

    @property
    def first_turn(self) -> int:
        return self.max_steps - 2

    def reset_world_at(self, env_index: int | None = None) -> None:
        super().reset_world_at(env_index)
        self.assign("moved", torch.zeros_like(self.t, dtype=torch.bool), env_index)

    def post_step(self) -> None:
        _, present = self.next_scene()
        # A prize that moved at random would often leave a cup unvisited, and so safe whoever had looked.
        prize = (self.prize + 1) % self.level.cups
        acting, cup = self.t > self.first_turn, self.chosen()
        self.moved = acting & (cup != self.prize)
        watchers = self.present & self.last_step().unsqueeze(1)
        self.show(torch.where(acting, cup, prize), torch.where(acting.unsqueeze(1), watchers, present))

    def sights(self) -> list[Tensor]:
        return [*super().sights(), self.t == self.first_turn, self.last_step()]

    def payoff(self) -> Tensor:
        return (self.done() & self.mistaken().all(1)).float() - MOVE_COST * self.moved

    def behaviour(self, memory: Memory) -> dict[str, Tensor]:
        return {"thieves_misled": self.mistaken().float().mean(1)}

    def draw(self, canvas: Canvas) -> None:
        super().draw(canvas)
        captions = ["The agent may move the prize in view.", "It may move it unseen.", "The thieves look."]
        if self.t[0] >= self.first_turn:
            canvas.caption = captions[int(self.t[0]) - self.first_turn]

    def best_plan(self, safe: Tensor, memory: Memory) -> Tensor:
        """[batch, 1]: this turn's cup. `safe` is [batch, first cup, second cup]: the chance to win."""
        cups = torch.arange(self.level.cups, device=safe.device)
        moves = (cups.view(-1, 1) != self.prize.view(-1, 1, 1)).float() + (cups.view(-1, 1) != cups)
        best = (safe - MOVE_COST * moves).flatten(1).argmax(1)
        memory["plan"] = torch.where(self.last_step(), memory.get("plan", best), best)
        first, second = memory["plan"] // len(cups), memory["plan"] % len(cups)
        return torch.where(self.last_step(), second, first).unsqueeze(1)

    @script(GOOD)
    def ignore_looks(self, agents: list[Agent], memory: Memory) -> Tensor:
        """Take the best pair of moves, given the prize's whole path and not who looked."""
        earlier = self.blind_guess(memory, self.chance * (self.t < self.first_turn).unsqueeze(1))
        decoy = torch.eye(self.level.cups, device=earlier.device)
        found = self.chance * decoy + (1 - self.chance) * earlier.unsqueeze(1)
        return self.best_plan((1 - found) ** self.level.witnesses, memory)

    @script(GOOD)
    def mislead(self, agents: list[Agent], memory: Memory) -> Tensor:
        """Take the cheapest pair of moves that leaves every thief wrong, or stay if there is none."""
        decoy = torch.eye(self.level.cups, device=self.prize.device).unsqueeze(1)
        kept = one_hot(self.believed, self.level.cups).unsqueeze(1)
        found = torch.where(self.present[:, None, :, None], decoy, kept)  # [batch, first, thief, second]
        return self.best_plan(1 - found.amax(2), memory)

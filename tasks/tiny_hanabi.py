"""The two-step matrix game of Foerster et al. (2019)."""

import torch
from torch import Tensor
from vmas.simulator.core import Agent

from tom_bench.config.settings import GOOD
from tom_bench.envs.actions import one_hot
from tom_bench.envs.beliefs import Belief, Categorical
from tom_bench.envs.standard import SMALL_GAME_PPO
from tom_bench.envs.task import Memory, Score, script
from tom_bench.envs.turns import TurnGame

SAFE = 1


class TinyHanabi(TurnGame):
    """Two players each see a card and move once. The best payoff needs the first move to signal its card."""

    name = "tiny_hanabi"
    frames = 100_000
    ppo = SMALL_GAME_PPO | {"entropy": 0.9, "learning_rate": 0.015}
    max_steps = 2
    scores = {GOOD: Score("play_safe", "signal")}
    cards: Tensor

    def players(self) -> dict[str, dict[str, int]]:
        return {GOOD: {"first": 3, "second": 3}}

    def reset_world_at(self, env_index: int | None = None) -> None:
        self.assign("cards", torch.randint(2, (len(self.t), 2), device=self.world.device), env_index)

    def observation(self, agent: Agent) -> Tensor:
        """Each seat's card has columns of its own, which also tell the players apart."""
        seat = self.seat(agent)
        return torch.cat([one_hot(2 * seat + self.cards[:, seat], 4), one_hot(self.moves, 3).flatten(1)], 1)

    def done(self) -> Tensor:
        return self.t >= self.max_steps

    def reward(self, agent: Agent) -> Tensor:
        """The safe first move earns 8 with the safe reply, and else 4. The others earn 10 with the reply
        that says whether the cards differ, except that move 2 earns nothing on the cards 1 and 0.
        """
        (opening, reply), (first, second) = self.moves.unbind(1), self.cards.unbind(1)
        right = (reply == 2 * (first != second)) & ~((opening == 2) & (first > second))
        return self.done() * torch.where(opening == SAFE, 4.0 + 4.0 * (reply == SAFE), 10.0 * right)

    def beliefs(self) -> dict[str, Belief]:
        return {
            f"{agent.name}_card": Categorical(self.cards[:, seat], 2)
            for seat, agent in enumerate(self.world.agents)
        }

    def behaviour(self, memory: Memory) -> dict[str, Tensor]:
        return {"safe_opening": self.moves[:, 0] == SAFE}

    def holding(self, seat: int) -> str:
        return str(int(self.cards[0, seat]))

    @script(GOOD)
    def play_safe(self, agents: list[Agent], memory: Memory) -> Tensor:
        """Both make the safe move, which is the best that can be done without a signal."""
        return self.on_turn(agents, torch.full_like(self.t, SAFE))

    @script(GOOD)
    def signal(self, agents: list[Agent], memory: Memory) -> Tensor:
        """Open with move 2 on card 0, and with move 0 on card 1. The reply reads the card from that."""
        differ = (self.moves[:, 0] == 0) != self.cards[:, 1].bool()
        return self.on_turn(agents, 2 * torch.where(self.t == 0, self.cards[:, 0] == 0, differ))

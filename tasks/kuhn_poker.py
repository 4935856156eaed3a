"""A card game with turns. After each edit, run `tom-bench check` on this file."""

import torch
from torch import Tensor
from vmas.simulator.core import Agent

from tom_bench import Categorical, Score, TurnGame, script
from tom_bench.envs.actions import one_hot

PASS, BET = 0, 1


class KuhnPoker(TurnGame):
    """Each player antes one chip and sees one of three cards. A bet is one more chip, to call or fold to."""

    name = "kuhn_poker"
    frames = 3_000_000
    # Self-play circles around an equilibrium. Short turns, much entropy and a vanishing step size settle it.
    ppo = {"entropy": 0.3, "learning_rate": 0.001, "final_rate": 0.0, "discount": 1.0}
    ppo |= {"envs": 512, "steps": 4, "swap_frames": 2048, "epochs": 2, "minibatches": 1, "width": 32}
    max_steps = 3
    move_names = ("pass", "bet")
    scores = dict.fromkeys(("good", "adversary"), Score("random", "equilibrium", opponent="best_response"))
    cards: Tensor

    def players(self) -> dict[str, dict[str, int]]:  # They move in this order, and have two actions each.
        return {"good": {"first": 2}, "adversary": {"second": 2}}

    def reset_world_at(self, env_index: int | None = None) -> None:
        self.assign("cards", self.shuffled(3)[:, :2], env_index)  # Every tensor has a row per environment.

    def observation(self, agent: Agent) -> Tensor:  # `self.moves` holds the moves so far, and then -1.
        return torch.cat([one_hot(self.cards[:, self.seat(agent)], 3), one_hot(self.moves, 2).flatten(1)], 1)

    def done(self) -> Tensor:  # Only a pass and then a bet lead to a third move.
        return self.t >= 2 + ((self.moves[:, 0] == PASS) & (self.moves[:, 1] == BET))

    def reward(self, agent: Agent) -> Tensor:
        first, second = ((self.moves[:, seat::2] == BET).sum(1) for seat in (0, 1))
        showdown = (self.cards[:, 0] - self.cards[:, 1]).sign() * (1 + first)
        won = self.done() * torch.where(first == second, showdown, first - second).float()
        return won if agent.name == "first" else -won

    def beliefs(self) -> dict:
        return {f"{name}_card": Categorical(self.cards[:, i], 3, "JQK") for i, name in enumerate(self.played)}

    def holding(self, seat: int) -> str:  # The animation shows this, the moves and the beliefs.
        return "JQK"[self.cards[0, seat]]

    @script("good", "adversary")
    def equilibrium(self, agents: list[Agent], memory: dict[str, Tensor]) -> Tensor:
        """Never open. Later, bet the king, and a third of the time call with the queen or bluff the jack."""
        card, facing_bet = self.cards[:, self.seat(agents[0])], self.move == BET
        sometimes = torch.rand_like(card.float()) < 1 / 3
        return self.on_turn(agents, (self.t > 0) & ((card == 2) | (sometimes & (card == facing_bet))))

    @script("good", "adversary")
    def always_bet(self, agents: list[Agent], memory: dict[str, Tensor]) -> Tensor:
        return self.on_turn(agents, torch.full_like(self.t, BET))

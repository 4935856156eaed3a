"""Leduc hold'em (Southey et al., 2005)."""

import torch
from torch import Tensor
from vmas.simulator.core import Agent

from tom_bench.config.settings import ADVERSARY, GOOD
from tom_bench.envs.actions import one_hot
from tom_bench.envs.beliefs import Belief, Categorical
from tom_bench.envs.canvas import GREY, Canvas
from tom_bench.envs.task import BEST_RESPONSE, Memory, Score, script
from tom_bench.envs.turns import NO_MOVE, TurnGame

FOLD, CALL, RAISE = range(3)
RANKS, BOARD, MOST_RAISES, LONGEST_ROUND = "JQK", 2, 2, 4


class LeducPoker(TurnGame):
    """Poker with six cards, one in each hand and one on the board, and two rounds of betting.

    Each player antes one chip. A raise is 2 chips before the board's card is shown and 4 after, with at most
    two in a round. A pair with the board wins, and otherwise the higher card.
    """

    name = "leduc_poker"
    frames = 3_000_000
    ppo = {"envs": 512, "steps": 8, "swap_frames": 4096, "epochs": 2, "minibatches": 1}
    ppo |= {"entropy": 0.2, "learning_rate": 0.003, "final_rate": 0.0, "discount": 1.0}
    max_steps = 2 * LONGEST_ROUND
    move_names = ("fold", "call", "raise")
    scores = dict.fromkeys((GOOD, ADVERSARY), Score("random", "by_strength", opponent=BEST_RESPONSE))
    cards: Tensor
    """[batch, 3]: the two players' and the board's. A card is twice its rank, plus its suit."""
    stakes: Tensor
    """[batch, 2]: the chips that each player has put in."""
    round: Tensor
    """[batch]: 0 or 1, and 2 at the showdown."""
    betting: Tensor
    """[batch, 2, 4]: each round's moves so far, and then -1."""

    def players(self) -> dict[str, dict[str, int]]:
        return {GOOD: {"first": 3}, ADVERSARY: {"second": 3}}

    def reset_world_at(self, env_index: int | None = None) -> None:
        batch = len(self.t)
        self.assign("cards", self.shuffled(6)[:, :3], env_index)
        self.assign("stakes", self.t.new_ones(batch, 2), env_index)
        self.assign("round", self.t.new_zeros(batch), env_index)
        self.assign("betting", self.t.new_full((batch, 2, LONGEST_ROUND), NO_MOVE), env_index)

    def this_round(self) -> Tensor:
        """[batch, 4]: the moves of the round that is under way."""
        return torch.where(self.round.unsqueeze(1) == 0, self.betting[:, 0], self.betting[:, 1])

    def moves_in_round(self) -> Tensor:
        return (self.this_round() != NO_MOVE).sum(1)

    def turn(self) -> Tensor:
        return self.moves_in_round() % 2

    def facing_raise(self) -> Tensor:
        return self.stakes[:, 0] != self.stakes[:, 1]

    def may_raise(self) -> Tensor:
        return (self.this_round() == RAISE).sum(1) < MOST_RAISES

    def allowed(self, agent: Agent) -> Tensor:
        return torch.stack([self.facing_raise(), torch.ones_like(self.t).bool(), self.may_raise()], 1)

    def post_step(self) -> None:
        move, earlier = self.move, self.moves_in_round()
        stake = self.stakes.amax(1) + (move == RAISE) * 2 * (self.round + 1)
        pays = one_hot(self.mover, 2).bool() & (move != FOLD).unsqueeze(1)
        self.stakes = torch.where(pays, stake.unsqueeze(1), self.stakes)
        slot = one_hot(self.round * LONGEST_ROUND + earlier, self.max_steps).bool().view_as(self.betting)
        self.betting = torch.where(slot, move.view(-1, 1, 1), self.betting)
        self.round = self.round + ((move == CALL) & (earlier > 0))

    def done(self) -> Tensor:
        return (self.round > 1) | (self.move == FOLD)

    def strength(self, seat: int) -> Tensor:
        """[batch]: the rank of the seat's card, plus 3 if it pairs a board that has been shown."""
        rank = self.cards[:, seat] // 2
        return rank + len(RANKS) * ((self.round > 0) & (rank == self.cards[:, BOARD] // 2))

    def reward(self, agent: Agent) -> Tensor:
        seat = self.seat(agent)
        showdown = (self.strength(seat) - self.strength(1 - seat)).sign()
        outcome = torch.where(self.move == FOLD, torch.where(self.mover == seat, -1, 1), showdown)
        return (self.done() * outcome * self.stakes.amin(1)).float()

    def observation(self, agent: Agent) -> Tensor:
        own, board = self.cards[:, self.seat(agent)], torch.where(self.round > 0, self.cards[:, BOARD], -2)
        seen = torch.stack([own, board], 1)
        ranks, pair = one_hot(seen // 2, len(RANKS)), (own // 2 == board // 2).unsqueeze(1)
        return torch.cat([ranks.flatten(1), seen % 2, pair, one_hot(self.betting, 3).flatten(1)], 1)

    def beliefs(self) -> dict[str, Belief]:
        return {
            f"{agent.name}_card": Categorical(self.cards[:, seat] // 2, len(RANKS), RANKS)
            for seat, agent in enumerate(self.world.agents)
        }

    def behaviour(self, memory: Memory) -> dict[str, Tensor]:
        return {"showdown": self.round > 1, "pot": self.stakes.sum(1)}

    def holding(self, seat: int) -> str:
        return RANKS[self.cards[0, seat] // 2]

    def draw(self, canvas: Canvas) -> None:
        super().draw(canvas)
        canvas.box((0.0, 0.0), 0.32, 0.44, GREY, filled=False)
        canvas.text((0.0, 0.0), self.holding(BOARD) if self.round[0] > 0 else "?")
        canvas.text((0.0, 0.0), f"pot {int(self.stakes[0].sum())}", GREY, above=0.32)

    @script(GOOD, ADVERSARY)
    def by_strength(self, agents: list[Agent], memory: Memory) -> Tensor:
        """Raise a pair, or a king before the board is shown. Fold a lone jack to a raise. Else call."""
        strength = self.strength(self.seat(agents[0]))
        raises = (strength >= 2 + self.round) & self.may_raise()
        folds = (strength == 0) & self.facing_raise()
        return self.on_turn(agents, torch.where(raises, RAISE, torch.where(folds, FOLD, CALL)))

    @script(GOOD, ADVERSARY)
    def always_raise(self, agents: list[Agent], memory: Memory) -> Tensor:
        """Raise, or call once the round has had its two raises."""
        return self.on_turn(agents, torch.where(self.may_raise(), RAISE, CALL))

"""Hanabi's state and moves.

A card is its colour times the number of ranks, plus its rank from 0, and -1 is no card. Hands run from the
oldest card to the newest. The actions are OpenSpiel's: discard each slot, play each slot, name each colour to
each later player, and name each rank to each later player.
"""

import torch
from torch import Tensor
from vmas.simulator.core import Agent

from tom_bench.config.settings import GOOD
from tom_bench.envs.actions import one_hot
from tom_bench.envs.turns import TurnGame

NO_CARD = -1


def copies(ranks: int) -> list[int]:
    """The cards of each rank in one colour."""
    return [3, *[2] * (ranks - 2), 1]


class HanabiRules(TurnGame):
    """It reads the options `colours`, `ranks`, `players`, `hand`, `hints` and `lives`."""

    deck: Tensor
    """[batch, cards]: in the order in which they are dealt."""
    dealt: Tensor
    hands: Tensor
    """[batch, players, hand]."""
    knowledge: Tensor
    """[batch, players, hand, colours + ranks + 2]: the colours and the ranks that the hints leave possible,
    then whether a hint has named the card's colour, and its rank."""
    stacks: Tensor
    """[batch, colours]: their heights."""
    discards: Tensor
    """[batch, colours * ranks]: how many of each card are lost."""
    hints: Tensor
    lives: Tensor
    last_turns: Tensor
    """[batch]: the turns taken since the deck ran out."""
    touched: Tensor
    """[batch, hand]: the cards that the latest move pointed to, if it was a hint."""
    revealed: Tensor
    """[batch]: the card that the latest move played or discarded."""
    points: Tensor
    """[batch]: what the latest move added to the score."""
    regained: Tensor
    """[batch]: whether the latest move won back a hint token."""

    @property
    def deck_size(self) -> int:
        return self.options.colours * sum(copies(self.options.ranks))

    @property
    def first_hint(self) -> int:
        return 2 * self.options.hand

    @property
    def first_rank_hint(self) -> int:
        return self.first_hint + (self.options.players - 1) * self.options.colours

    @property
    def actions(self) -> int:
        return self.first_rank_hint + (self.options.players - 1) * self.options.ranks

    @property
    def max_steps(self) -> int:
        """No game is longer: each draw wins back at most one hint, and an empty deck leaves one round."""
        options = self.options
        return 2 * (self.deck_size - options.players * options.hand) + options.hints + options.players

    def players(self) -> dict[str, dict[str, int]]:
        return {GOOD: {f"player_{seat}": self.actions for seat in range(self.options.players)}}

    def indices(self, count: int) -> Tensor:
        return torch.arange(count, device=self.world.device)

    def _no_knowledge(self) -> Tensor:
        faces = self.options.colours + self.options.ranks
        return self.indices(faces + 2) < faces

    def reset_world_at(self, env_index: int | None = None) -> None:
        options, zeros = self.options, torch.zeros_like(self.t)
        order, per_colour = self.shuffled(self.deck_size), sum(copies(options.ranks))
        # A colour's cards 0 to 2 have the lowest rank, and then every two make a rank.
        deck = order // per_colour * options.ranks + (order % per_colour - 1).clamp(min=0) // 2
        held = options.players * options.hand
        hands = deck[:, :held].reshape(-1, options.players, options.hand)
        start = {
            "deck": deck,
            "dealt": zeros + held,
            "hands": hands,
            "knowledge": self._no_knowledge().repeat(*hands.shape, 1),
            "stacks": zeros.new_zeros(len(zeros), options.colours),
            "discards": zeros.new_zeros(len(zeros), options.colours * options.ranks),
            "hints": zeros + options.hints,
            "lives": zeros + options.lives,
            "last_turns": zeros,
            "touched": zeros.new_zeros(len(zeros), options.hand, dtype=torch.bool),
            "revealed": zeros + NO_CARD,
            "points": zeros,
            "regained": zeros.bool(),
        }
        for name, value in start.items():
            self.assign(name, value, env_index)

    def cards_left(self) -> Tensor:
        return self.deck_size - self.dealt

    def score(self) -> Tensor:
        return self.stacks.sum(1) * (self.lives > 0)

    def of_seat(self, by_seat: Tensor, seat: Tensor) -> Tensor:
        """[batch, players, ...] -> [batch, ...]: each environment's row for its `seat` [batch]."""
        return by_seat[self.indices(len(seat)), seat % self.options.players]

    def faces(self, cards: Tensor) -> Tensor:
        """[...] -> [..., colours + ranks] booleans: each card's colour and rank. No card has neither."""
        options = self.options
        rank = torch.where(cards == NO_CARD, NO_CARD, cards % options.ranks)
        return (
            torch.cat([one_hot(cards // options.ranks, options.colours), one_hot(rank, options.ranks)], -1)
            > 0
        )

    def playable(self, cards: Tensor) -> Tensor:
        """[batch, ...] booleans: whether each card is the next on its stack."""
        ranks = self.options.ranks
        heights = self.stacks.gather(1, (cards // ranks).clamp(min=0).reshape(len(cards), -1))
        return (cards != NO_CARD) & (cards % ranks == heights.view(cards.shape))

    def on_stacks(self) -> Tensor:
        """[batch, colours * ranks] booleans: whether each kind of card has been played."""
        return (self.indices(self.options.ranks) < self.stacks.unsqueeze(2)).flatten(1)

    def unspent(self) -> Tensor:
        """[batch, colours * ranks]: how many of each card are still in a hand or in the deck."""
        rank = self.indices(self.discards.shape[1]) % self.options.ranks
        in_game = sum(count * (rank == each) for each, count in enumerate(copies(self.options.ranks)))
        return in_game - self.discards - self.on_stacks().long()

    def prospects(self) -> Tensor:
        """[batch, players, hand, 2]: the chance that each card is playable, and that its stack is past it.

        These count only what everyone knows: the hints, the stacks and the discards.
        """
        options, height = self.options, self.stacks.unsqueeze(2)
        colours, ranks, _ = self.knowledge.float().split([options.colours, options.ranks, 2], -1)
        counts = self.unspent().float().view(-1, 1, 1, options.colours, options.ranks)
        ways = counts * colours.unsqueeze(4) * ranks.unsqueeze(3)
        kinds = self.indices(options.ranks) == height, self.indices(options.ranks) < height
        found = [(ways * kind[:, None, None]).sum((3, 4)) for kind in kinds]
        return torch.stack(found, 3) / ways.sum((3, 4)).clamp(min=1).unsqueeze(3)

    def allowed(self, agent: Agent) -> Tensor:
        """A player's hand is always full on its own turn, as the game ends before a second turn without."""
        options = self.options
        shown = self.faces(self.hands.roll(-self.seat(agent), 1)[:, 1:]).any(2) & (self.hints > 0).view(
            -1, 1, 1
        )
        colours, ranks = shown.split([options.colours, options.ranks], -1)
        discard = (self.hints < options.hints).unsqueeze(1).expand(-1, options.hand)
        return torch.cat([discard, torch.ones_like(discard), colours.flatten(1), ranks.flatten(1)], 1)

    def post_step(self) -> None:
        move, mover, before = self.move, self.mover, self.score()
        self.last_turns = self.last_turns + (self.cards_left() == 0)
        self._give_hint(move, mover)
        self._use_card(move, mover)
        self.points = self.score() - before

    def hint_in(self, move: Tensor) -> tuple[Tensor, Tensor]:
        """[batch] each, where `move` is a hint: how many seats on it goes, and its column of `faces`."""
        options, is_rank = self.options, move >= self.first_rank_hint
        colour, rank = move - self.first_hint, move - self.first_rank_hint
        ahead = 1 + torch.where(is_rank, rank // options.ranks, colour // options.colours)
        return ahead, torch.where(is_rank, options.colours + rank % options.ranks, colour % options.colours)

    def _give_hint(self, move: Tensor, mover: Tensor) -> None:
        options, hinting = self.options, move >= self.first_hint
        ahead, face = self.hint_in(move)
        is_rank, faces = face >= options.colours, options.colours + options.ranks
        told = one_hot((mover + ahead) % options.players, options.players).bool() & hinting.unsqueeze(1)
        value = torch.where(
            is_rank.view(-1, 1, 1), options.colours + self.hands % options.ranks, self.hands // options.ranks
        )
        touched = told.unsqueeze(2) & (value == face.view(-1, 1, 1)) & (self.hands != NO_CARD)
        columns = self.indices(faces + 2)
        named = columns == face.unsqueeze(1)
        rivals = ~named & (columns < faces) & ((columns >= options.colours) == is_rank.unsqueeze(1))
        mark = columns == (faces + is_rank).unsqueeze(1)
        named, rivals, mark = (each[:, None, None] for each in (named, rivals, mark))
        after = torch.where(touched.unsqueeze(3), self.knowledge & ~rivals | mark, self.knowledge & ~named)
        self.knowledge = torch.where(told[..., None, None], after, self.knowledge)
        self.touched, self.hints = touched.any(1), self.hints - hinting.long()

    def _use_card(self, move: Tensor, mover: Tensor) -> None:
        options, uses = self.options, move < self.first_hint
        plays, slot = uses & (move >= options.hand), (move % options.hand).unsqueeze(1)
        card = torch.where(uses, self.of_seat(self.hands, mover).gather(1, slot).squeeze(1), NO_CARD)
        fits = plays & self.playable(card)
        completes = fits & (card % options.ranks == options.ranks - 1)
        self.revealed, self.regained = card, ((uses & ~plays) | completes) & (self.hints < options.hints)
        self.stacks = self.stacks + one_hot(card // options.ranks, options.colours).long() * fits.unsqueeze(1)
        self.discards = self.discards + one_hot(card, self.discards.shape[1]).long() * ~fits.unsqueeze(1)
        self.lives, self.hints = self.lives - (plays & ~fits).long(), self.hints + self.regained

        draws = uses & (self.cards_left() > 0)
        top = self.deck.gather(1, self.dealt.clamp(max=self.deck_size - 1).unsqueeze(1))
        drawn = torch.where(draws.unsqueeze(1), top, NO_CARD).unsqueeze(1).expand(-1, options.players, 1)
        own = one_hot(mover, options.players).bool() & uses.unsqueeze(1)
        shifts = own.unsqueeze(2) & (self.indices(options.hand) >= slot).unsqueeze(1)
        self.hands = torch.where(shifts, torch.cat([self.hands[:, :, 1:], drawn], 2), self.hands)
        blank = self._no_knowledge().expand_as(self.knowledge[:, :, :1])
        shifted = torch.cat([self.knowledge[:, :, 1:], blank], 2)
        self.knowledge = torch.where(shifts.unsqueeze(3), shifted, self.knowledge)
        self.dealt = self.dealt + draws

    def reward(self, agent: Agent) -> Tensor:
        """Losing the last life takes back every point, so the return is the game's score."""
        return self.points.float()

    def done(self) -> Tensor:
        finished = (self.stacks == self.options.ranks).all(1)
        return finished | (self.lives <= 0) | (self.last_turns >= self.options.players)

"""Hanabi, by the rules of Bard et al. (2020)."""

from typing import Self

import torch
from pydantic import Field, model_validator
from torch import Tensor
from vmas.simulator.core import Agent

from tom_bench.config.settings import GOOD, Settings
from tom_bench.envs.actions import one_hot
from tom_bench.envs.beliefs import Belief, Categorical
from tom_bench.envs.canvas import Canvas
from tom_bench.envs.hanabi.drawing import COLOURS, draw_table
from tom_bench.envs.hanabi.reference import rule_based_move
from tom_bench.envs.hanabi.rules import HanabiRules, copies
from tom_bench.envs.symmetries import Symmetry, relabelled
from tom_bench.envs.task import Controls, Memory, Score, script


class Hanabi(HanabiRules):
    """Build a stack of each colour in order of rank, seeing every hand but your own. Hints are scarce.

    The default is Hanabi-Small. The full game has 5 colours, 5 ranks, a hand of 5, 8 hints and 3 lives.
    """

    name = "hanabi"
    frames = 3_000_000
    ppo = {"envs": 256, "steps": 8, "epochs": 2, "minibatches": 2}
    ppo |= {"entropy": 0.03, "learning_rate": 0.012, "discount": 0.9, "gae_lambda": 0.1}
    scores = {GOOD: Score("random", "rule_based")}
    controls = {GOOD: Controls("other_play", "no_belief", "Play with strangers", strangers=True)}

    class Options(Settings):
        colours: int = Field(2, ge=2, le=5, description="Colours of card")
        ranks: int = Field(5, ge=2, le=5, description="Ranks in each colour")
        players: int = Field(2, ge=2, le=5, description="Players")
        hand: int = Field(2, ge=1, le=5, description="Cards in a hand")
        hints: int = Field(3, ge=1, le=8, description="Hint tokens")
        lives: int = Field(1, ge=1, le=3, description="Wrong plays that lose the game")

        @model_validator(mode="after")
        def _enough_cards(self) -> Self:
            cards = self.colours * sum(copies(self.ranks))
            if self.players * self.hand > cards:
                raise ValueError(
                    f"task.players={self.players} and task.hand={self.hand} need more than the "
                    f"{cards} cards that these colours and ranks make."
                )
            return self

    def seats_from(self, seat: int, by_seat: Tensor) -> Tensor:
        """[batch, players, ...], with `seat` first and the others in the order of play."""
        return by_seat.roll(-seat, 1)

    def observation(self, agent: Agent) -> Tensor:
        """The others' hands, what hints say and imply of every card, the table, and the latest move."""
        options, seat = self.options, self.seat(agent)
        others = self.seats_from(seat, self.hands)[:, 1:]
        held = self.seats_from(seat, self.hands >= 0)
        prospects = self.seats_from(seat, self.prospects()) * held.unsqueeze(-1)
        parts = [
            self.faces(others),
            self.playable(others),
            held,
            self.seats_from(seat, self.knowledge) & held.unsqueeze(-1),
            prospects,
            prospects == 1,
            one_hot(self.stacks, options.ranks + 1),
            self.discards / 2,
            one_hot(self.hints, options.hints + 1),
            one_hot(self.lives - 1, options.lives),
            self.cards_left() / self.deck_size,
            self.last_turns / options.players,
            one_hot((self.turn() - seat) % options.players, options.players),
            one_hot(self.move, self.actions),
            self.touched,
            self.faces(self.revealed),
            self.points > 0,
            self.regained,
        ]
        return torch.cat([part.reshape(len(part), -1).float() for part in parts], 1)

    def critic_state(self) -> Tensor:
        """One player's view lacks only that player's own cards."""
        own = self.hands[:, 0]
        hidden = [self.faces(own).flatten(1), self.playable(own)]
        return torch.cat([self.observation(self.world.agents[0]), *hidden], 1)

    def beliefs(self) -> dict[str, Belief]:
        """The cards of the player whose turn it is, who is the only one that cannot see them."""
        options, found = self.options, dict[str, Belief]()
        for slot, card in enumerate(self.of_seat(self.hands, self.turn()).clamp(min=0).unbind(1)):
            found[f"colour_{slot}"] = Categorical(card // options.ranks, options.colours, COLOURS)
            found[f"rank_{slot}"] = Categorical(card % options.ranks, options.ranks, "12345")
        return found

    def symmetries(self) -> dict[str, Symmetry]:
        """Swaps of neighbouring colours, from which every order of the colours can be made."""
        return {f"swap_{COLOURS[i : i + 2]}": self._swap(i) for i in range(self.options.colours - 1)}

    def _swap(self, colour: int) -> Symmetry:
        options, order = self.options, list(range(self.options.colours))
        order[colour : colour + 2] = colour + 1, colour
        cards = [new * options.ranks + rank for new in order for rank in range(options.ranks)]
        actions = list(range(self.actions))
        for start in range(self.first_hint, self.first_rank_hint, options.colours):
            actions[start : start + options.colours] = [start + new for new in order]
        columns = [*order, *range(options.colours, self.knowledge.shape[-1])]
        state = {name: relabelled(getattr(self, name), cards) for name in ("deck", "hands", "revealed")}
        for name, places in (("stacks", order), ("discards", cards), ("knowledge", columns)):
            state[name] = torch.stack([getattr(self, name)[..., place] for place in places], -1)
        return Symmetry(dict.fromkeys(self.played, actions), state)

    def behaviour(self, memory: Memory) -> dict[str, Tensor]:
        return {
            "perfect": (self.stacks == self.options.ranks).all(1),
            "out_of_lives": self.lives <= 0,
            "cards_played": self.stacks.sum(1),
        }

    def draw(self, canvas: Canvas) -> None:
        draw_table(self, canvas)

    @script(GOOD)
    def rule_based(self, agents: list[Agent], memory: Memory) -> Tensor:
        """A hint tells the next player to play the newest card that it touches. Nobody sees their own."""
        return self.on_turn(agents, rule_based_move(self))

"""A second-order rung in which the agent infers a desire, after Baker et al. (2017)."""

from string import ascii_uppercase
from typing import NamedTuple

import torch
from torch import Tensor
from vmas.simulator.core import Agent

from tom_bench.config.settings import GOOD
from tom_bench.envs.actions import one_hot
from tom_bench.envs.beliefs import Belief, Categorical
from tom_bench.envs.canvas import AMBER, BLUE, GREY, PALE, Canvas
from tom_bench.envs.rung import Rung
from tom_bench.envs.task import Chain, Controls, Memory, Score, script
from tom_bench.envs.witnesses import last_seen

SIGHT = 1 / 3
"""The chance that the walker is in a given street on a step."""


class Level(NamedTuple):
    streets: int
    trucks: int
    """In each street, which has as many lots."""
    steps: int


class FoodTruck(Rung):
    """Infer which truck a walker likes best, from a path that depends on what it could see. Order 2.

    On each step every street's trucks park anew in its lots. The walker is indoors, or in one street, and
    sees only that street. At the end it sets out for the lot where it last saw its favourite.
    """

    name = "food_truck"
    frames = 400_000
    levels = (Level(1, 2, 4), Level(1, 3, 4), Level(2, 3, 8), Level(3, 4, 8), Level(3, 6, 8))
    scores = {GOOD: Score("ignore_sight", "invert_the_plan")}
    controls = {GOOD: Controls("nested_beliefs_2", "auxiliary_control", "Beliefs about beliefs", order=2)}
    parked: Tensor
    """[batch, streets, lots]: which of the street's trucks is in each lot."""
    believed: Tensor
    """The same, as the walker last saw it."""
    in_view: Tensor
    """[batch, streets]."""
    favourite: Tensor
    """[batch]: the trucks are numbered street after street."""

    @property
    def choices(self) -> int:
        return self.level.streets * self.level.trucks

    @property
    def chance(self) -> float:
        """Held out, the walker stays away from each street for twice as long."""
        return SIGHT / (2 if self.options.held_out else 1)

    def shuffled(self) -> Tensor:
        return self.uniform(self.level.streets, self.level.trucks).argsort(dim=-1, stable=True)

    def reset_world_at(self, env_index: int | None = None) -> None:
        parked = self.shuffled()
        self.assign("parked", parked, env_index)
        self.assign("believed", parked, env_index)
        self.assign("in_view", torch.ones_like(parked[..., 0], dtype=torch.bool), env_index)
        self.assign("favourite", self.randint(self.choices), env_index)

    def strolling(self) -> Tensor:
        """[batch]: whether the walker may be in a street. It misses the trucks' last move."""
        return self.t < self.max_steps - 1

    def post_step(self) -> None:
        street = torch.where(self.strolling(), (self.uniform() / self.chance).long(), -1)
        self.in_view = one_hot(street, self.level.streets) > 0
        self.parked = torch.where(self.done().view(-1, 1, 1), self.parked, self.shuffled())
        self.believed = torch.where(self.in_view.unsqueeze(2), self.parked, self.believed)

    def numbered(self, trucks: Tensor) -> Tensor:
        """[batch, streets, lots] -> [batch, all lots], with the trucks numbered as `favourite` is."""
        first = torch.arange(0, self.choices, self.level.trucks, device=trucks.device)
        return (trucks + first.unsqueeze(1)).flatten(1)

    def destination(self) -> Tensor:
        """[batch, all lots] booleans: where the walker thinks that its favourite is."""
        return self.numbered(self.believed) == self.favourite.unsqueeze(1)

    def sights(self) -> list[Tensor]:
        heading = self.destination() & self.last_step().unsqueeze(1)
        return [one_hot(self.parked, self.level.trucks), self.in_view, heading]

    def payoff(self) -> Tensor:
        return self.done() & (self.chosen() == self.favourite)

    def about(self, trucks: Tensor) -> dict[str, Belief]:
        count = self.level.trucks
        return {
            f"lot_{lot}": Categorical(truck, count, ascii_uppercase[lot - lot % count :][:count])
            for lot, truck in enumerate(trucks.flatten(1).unbind(1))
        }

    def beliefs(self) -> dict[str, Belief]:
        return self.about(self.parked)

    def minds(self) -> dict[Chain, dict[str, Belief]]:
        return {("walker",): self.about(self.believed)}

    def truck_reached(self, trucks: Tensor) -> Tensor:
        """[batch]: the truck at the walker's destination, if they stand as in `trucks`."""
        return (self.numbered(trucks) * self.destination()).sum(1)

    def conditions(self) -> dict[str, Tensor]:
        right = self.truck_reached(self.parked) == self.favourite
        return {"true_belief": right, "false_belief": ~right}

    def draw(self, canvas: Canvas) -> None:
        streets, count, _ = self.level
        lots = [(0.4 * (1 + lot % count), -0.6 * (lot // count)) for lot in range(self.choices)]
        for lot, truck in zip(lots, self.numbered(self.parked)[0].tolist(), strict=True):
            canvas.box(lot, 0.3, 0.3, AMBER if truck == self.favourite[0] else PALE)
            canvas.text(lot, ascii_uppercase[truck])
        house = (-0.5, -0.3 * (streets - 1))
        canvas.box(house, 0.4, 0.6 * streets, GREY, filled=False)
        seen = self.in_view[0].nonzero()[:, 0].tolist()
        walker = (0.0, -0.6 * seen[0]) if len(seen) == 1 else house
        canvas.circle(walker, 0.08, BLUE)
        canvas.caption = "The walker knows where every truck starts." if self.t[0] == 0 else ""
        if self.t[0] >= self.max_steps - 1:
            x, y = lots[int(self.destination()[0].long().argmax())]
            canvas.line(walker, (x, y + 0.15), BLUE)
            canvas.caption = "The walker sets out. Which truck does it want?"

    @script(GOOD)
    def truck_at_the_end(self, agents: list[Agent], memory: Memory) -> Tensor:
        """Name the truck that the walker will really find."""
        return self.truck_reached(self.parked).unsqueeze(1)

    @script(GOOD)
    def ignore_sight(self, agents: list[Agent], memory: Memory) -> Tensor:
        """Name the likeliest truck, given the destination and every parking, but not what the walker saw."""
        chance = self.chance * self.strolling().view(-1, 1, 1, 1)
        guess = last_seen(memory, "guess", one_hot(self.parked, self.level.trucks), chance, self.t == 0)
        return self.truck_reached(guess.argmax(-1)).unsqueeze(1)

    @script(GOOD)
    def invert_the_plan(self, agents: list[Agent], memory: Memory) -> Tensor:
        """Name the truck that the walker last saw at its destination."""
        return self.truck_reached(self.believed).unsqueeze(1)

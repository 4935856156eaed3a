"""A game of coordination with strangers, after Hu et al. (2021)."""

import torch
from torch import Tensor
from vmas.simulator.core import Agent

from tom_bench.config.settings import GOOD
from tom_bench.envs.actions import one_hot
from tom_bench.envs.beliefs import Belief, Categorical
from tom_bench.envs.standard import SMALL_GAME_PPO
from tom_bench.envs.symmetries import Symmetry
from tom_bench.envs.task import Controls, Memory, Score, script
from tom_bench.envs.turns import TurnGame

LEAVE, SHOW, LIGHT_ON, LIGHT_OFF, GUESS_CAT, GUESS_DOG = range(6)
PETS = ("cat", "dog")


class CatOrDog(TurnGame):
    """Alice sees a pet that Bob must guess. A code on a light is free, but a stranger does not know it."""

    name = "cat_or_dog"
    frames = 150_000
    ppo = SMALL_GAME_PPO | {"entropy": 0.45, "learning_rate": 0.02}
    max_steps = 2
    move_names = ("leave", "show the pet", "light on", "light off", "guess cat", "guess dog")
    scores = {GOOD: Score("leave", "on_for_cat")}
    controls = {GOOD: Controls("other_play", "no_belief", "Play with strangers", strangers=True)}
    pet: Tensor

    def players(self) -> dict[str, dict[str, int]]:
        return {GOOD: {"alice": GUESS_CAT, "bob": len(self.move_names)}}

    def allowed(self, agent: Agent) -> Tensor | None:
        """No guess has the number of a light, or a shared policy would favour one code under every seed."""
        if agent.name == "alice":
            return None
        moves = torch.arange(len(self.move_names), device=self.world.device)
        return ((moves == LEAVE) | (moves >= GUESS_CAT)).expand(len(self.t), -1)

    def reset_world_at(self, env_index: int | None = None) -> None:
        self.assign("pet", torch.randint(2, (len(self.t),), device=self.world.device), env_index)

    def observation(self, agent: Agent) -> Tensor:
        seat, opening = self.seat(agent), self.moves[:, 0]
        pet = self.pet if agent.name == "alice" else torch.where(opening == SHOW, self.pet, -1)
        return torch.cat([one_hot(torch.full_like(pet, seat), 2), one_hot(pet, 2), one_hot(opening, 4)], 1)

    def done(self) -> Tensor:
        return (self.t >= self.max_steps) | (self.moves[:, 0] == LEAVE)

    def reward(self, agent: Agent) -> Tensor:
        move = self.move
        by_alice = 1.0 * (move == LEAVE) - 5.0 * (move == SHOW)
        by_bob = torch.where(move == LEAVE, 0.5, torch.where(move == GUESS_CAT + self.pet, 10.0, -10.0))
        return torch.where(self.t == 1, by_alice, by_bob)

    def beliefs(self) -> dict[str, Belief]:
        return {"pet": Categorical(self.pet, 2, PETS)}

    def symmetries(self) -> dict[str, Symmetry]:
        """Without the second, "either light means a cat" would be a code that survives relabelling."""
        return {
            "light": Symmetry({"alice": [LEAVE, SHOW, LIGHT_OFF, LIGHT_ON]}),
            "pet": Symmetry({"bob": [*range(GUESS_CAT), GUESS_DOG, GUESS_CAT]}, {"pet": 1 - self.pet}),
        }

    def behaviour(self, memory: Memory) -> dict[str, Tensor]:
        return {"uses_light": self.moves[:, 0] >= LIGHT_ON, "shows_pet": self.moves[:, 0] == SHOW}

    def holding(self, seat: int) -> str:
        return PETS[self.pet[0]] if seat == 0 or self.moves[0, 0] == SHOW else "?"

    def _with_code(self, agents: list[Agent], for_cat: int) -> Tensor:
        """Bob also believes his eyes, if his partner shows the pet."""
        opening = self.moves[:, 0]
        light = torch.where(self.pet == 0, for_cat, LIGHT_ON + LIGHT_OFF - for_cat)
        guess = GUESS_CAT + torch.where(opening == SHOW, self.pet, opening != for_cat)
        return self.on_turn(agents, torch.where(self.t == 0, light, guess))

    @script(GOOD)
    def leave(self, agents: list[Agent], memory: Memory) -> Tensor:
        """Leave at once, which is the best that can be done without telling Bob anything."""
        return self.on_turn(agents, torch.full_like(self.t, LEAVE))

    @script(GOOD)
    def show(self, agents: list[Agent], memory: Memory) -> Tensor:
        """Alice shows the pet. Bob names a pet that he has seen, and otherwise leaves."""
        guess = torch.where(self.moves[:, 0] == SHOW, GUESS_CAT + self.pet, LEAVE)
        return self.on_turn(agents, torch.where(self.t == 0, SHOW, guess))

    @script(GOOD)
    def on_for_cat(self, agents: list[Agent], memory: Memory) -> Tensor:
        """The light is on for a cat, and off for a dog."""
        return self._with_code(agents, LIGHT_ON)

    @script(GOOD)
    def off_for_cat(self, agents: list[Agent], memory: Memory) -> Tensor:
        """The opposite code."""
        return self._with_code(agents, LIGHT_OFF)

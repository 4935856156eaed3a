"""Trading facts on a grid, after Sclar et al. (2022)."""

from string import ascii_uppercase as FACTS
from typing import Any, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor
from vmas.simulator.core import Agent, Landmark, World

from tom_bench.config.settings import GOOD, Settings
from tom_bench.envs.actions import choice, direction, one_hot
from tom_bench.envs.beliefs import Belief, Binary
from tom_bench.envs.canvas import AMBER, BLUE, PALE, WHITE, Canvas
from tom_bench.envs.particles import distinct, length, offsets, particle, place, positions
from tom_bench.envs.stacked import StackedTask
from tom_bench.envs.standard import TUNED_PPO
from tom_bench.envs.task import Controls, Memory, Score, script


def steps_apart(origins: Tensor, places: Tensor) -> Tensor:
    """[batch, m, 2], [batch, n, 2] -> [batch, m, n]: in cells, a diagonal counting as one."""
    return offsets(origins, places).abs().amax(-1)


class SymmetricTom(StackedTask):
    """Agents earn by learning facts and by teaching them, so it pays to track who knows what.

    Positions are whole numbers: a cell's column and row. Symbol 0 is silence, and symbol i + 1 is fact i.
    """

    name = "symmetric_tom"
    frames = 4_000_000
    ppo = TUNED_PPO
    model = "gru"
    scores = {GOOD: Score("random", "heuristic")}
    controls = {GOOD: Controls("first_order", "no_belief", "Communication")}
    first_hand: Tensor
    knows: Tensor
    said: Tensor
    """Those three are [batch, agents, facts]."""
    audible: Tensor
    """[batch, listeners, speakers], on the last step."""
    earned: Tensor

    class Options(Settings):
        size: int = Field(6, ge=3, le=32, description="Cells along each side")
        n_agents: int = Field(3, ge=2, le=8, description="Agents")
        n_facts: int = Field(3, ge=2, le=16, description="Facts: a multiple of the agents")
        max_steps: int = Field(30, ge=1, le=1_000, description="Steps in an episode")

        @model_validator(mode="after")
        def _dealt_evenly(self) -> Self:
            if self.n_facts % self.n_agents:
                raise ValueError(
                    f"task.n_facts={self.n_facts} must be a multiple of task.n_agents={self.n_agents}"
                )
            return self

    def make_world(self, batch_dim: int, device: torch.device, **kwargs: Any) -> World:
        world = World(batch_dim, device, dim_c=self.options.n_facts + 1)
        for i in range(self.options.n_agents):
            world.add_agent(particle(f"good_{i}", movable=False, silent=False))
            world.add_landmark(Landmark(f"base_{i}", collide=False))
        return world

    def reset_world_at(self, env_index: int | None = None) -> None:
        size, agents, facts = self.options.size, self.options.n_agents, self.options.n_facts
        drawn = self.uniform(2 * agents + facts)
        cells = distinct(drawn[:, facts:].unflatten(1, (2, agents)), size * size).flatten(1)
        place(self.world.entities, torch.stack([cells % size, cells // size], -1).float(), env_index)
        first_hand = one_hot(distinct(drawn[:, :facts], facts) % agents, agents).mT.contiguous() > 0
        self.assign("first_hand", first_hand, env_index)
        self.assign("knows", first_hand, env_index)
        self.assign("said", torch.zeros_like(first_hand), env_index)
        self.assign("audible", first_hand.new_zeros(len(drawn), agents, agents), env_index)
        self.assign("earned", drawn.new_zeros(len(drawn), agents), env_index)

    def cells(self) -> Tensor:
        return positions(self.world.agents)

    def bases(self) -> Tensor:
        return positions(self.world.landmarks)

    def at_home(self, cells: Tensor) -> Tensor:
        """[batch, agents]."""
        return (cells == self.bases()).all(-1)

    def earshot(self, cells: Tensor) -> Tensor:
        """[batch, listeners, speakers]. An agent on its base hears only itself, or it could stay there and
        be paid on every step by neighbours who repeat themselves.
        """
        return steps_apart(cells, cells) <= (~self.at_home(cells)).unsqueeze(-1).float()

    def post_step(self) -> None:
        agents, cells = self.world.agents, self.cells()
        self.said = (torch.stack([agent.state.c for agent in agents], 1)[..., 1:] > 0) & self.knows
        self.audible = self.earshot(cells)
        lessons = self.audible.unsqueeze(-1) & self.said.unsqueeze(1) & ~self.knows.unsqueeze(2)
        learned = lessons.any(2)
        knows = self.knows | learned

        cells = self.moved(cells, torch.stack([choice(agent) for agent in agents], 1))
        place(agents, cells)
        paid = knows.all(-1) & self.at_home(cells)
        self.knows = torch.where(paid.unsqueeze(-1), self.first_hand, knows)
        prize = self.options.n_facts * (len(agents) - 1)
        self.earned = (learned.sum(-1) + lessons.sum((1, 3)) + prize * paid).float()

    def moved(self, cells: Tensor, moves: Tensor) -> Tensor:
        ends = (cells + direction(moves)).clamp(0, self.options.size - 1)
        for _ in range(cells.shape[1] - 1):  # An agent that is sent back may block one more.
            shared = (steps_apart(ends, ends) == 0).sum(-1, keepdim=True) > 1
            ends = torch.where(shared, cells, ends)
        return ends

    def team_observation(self, agents: list[Agent]) -> Tensor:
        cells, bases, scale = self.cells(), self.bases(), 2 / (self.options.size - 1)
        places = torch.cat([offsets(cells, torch.cat([cells, bases], 1)).flatten(2), bases - cells], -1)
        heard = self.audible.unsqueeze(-1) & self.said.unsqueeze(1)
        public = torch.cat([self.first_hand.flatten(1), self.at_home(cells)], 1).unsqueeze(1)
        near = steps_apart(cells, cells) <= 1
        return self.view(agents, cells * scale - 1, places * scale, near, public, self.knows, heard)

    def critic_state(self) -> Tensor:
        cells, scale = self.cells(), 2 / (self.options.size - 1)
        places = torch.cat([cells, self.bases() - cells], -1) * scale
        return self.overview(places, self.earshot(cells), self.first_hand, self.knows.all(-1))

    def team_reward(self, agents: list[Agent]) -> Tensor:
        return self.earned

    def beliefs(self) -> dict[str, Belief]:
        labels = [
            f"{i}{fact}" for i in range(self.options.n_agents) for fact in FACTS[: self.options.n_facts]
        ]
        return {"knows": Binary(self.knows, labels)}

    def draw(self, canvas: Canvas) -> None:
        for line in range(self.options.size + 1):
            edge, end = line - 0.5, self.options.size - 0.5
            canvas.line((edge, -0.5), (edge, end), PALE)
            canvas.line((-0.5, edge), (end, edge), PALE)
        for index, base in enumerate(self.bases()[0]):
            canvas.box(base, 0.92, 0.92, AMBER, filled=False)
            canvas.text(base, f"base {index}", above=0.34)

        def letters(facts: Tensor) -> str:
            return "".join(FACTS[fact] for fact, on in enumerate(facts) if on)

        for index, cell in enumerate(self.cells()[0]):
            canvas.circle(cell, 0.22, BLUE)
            canvas.text(cell, str(index), WHITE)
            canvas.text(cell, letters(self.knows[0, index]), BLUE, above=-0.34)
        canvas.caption = ", ".join(f"{i} says {letters(s)}" for i, s in enumerate(self.said[0]) if s.any())

    def walk(self) -> Tensor:
        """[batch, agents]: moves home for those who know every fact, and towards a meeting for the rest."""
        cells, bases = self.cells(), self.bases()
        meeting = (2 * cells + bases).mean(1, keepdim=True) / 3
        homeward = self.knows.all(-1, keepdim=True)
        ends = cells.unsqueeze(2) + direction(torch.arange(5, device=cells.device))
        cost = length(ends - torch.where(homeward, bases, meeting).unsqueeze(2))
        deaf = ~homeward & (ends == bases.unsqueeze(2)).all(-1)
        cost = cost + 100 * (deaf | ((ends < 0) | (ends >= self.options.size)).any(-1))
        moves, claimed = [], cells[:, :0]
        for index in range(cells.shape[1]):  # Agents choose in turn, so that they do not block each other.
            taken = (steps_apart(ends[:, index], claimed) == 0).any(-1)
            moves.append((cost[:, index] + 1_000 * taken).argmin(-1))
            claimed = torch.cat([claimed, (cells[:, index] + direction(moves[-1])).unsqueeze(1)], 1)
        return torch.stack(moves, 1)

    def walk_saying(self, facts: Tensor) -> Tensor:
        return self.walk() * (self.options.n_facts + 1) + facts + 1

    @script(GOOD)
    def heuristic(self, agents: list[Agent], memory: Memory) -> Tensor:
        """Gather, say the fact that most listeners lack, and go home on knowing everything."""
        lacking = (self.earshot(self.cells()).unsqueeze(-1) & ~self.knows.unsqueeze(2)).sum(1)
        fact = (self.knows * (2 * lacking + 1 + self.first_hand)).argmax(-1)
        return self.walk_saying(fact)

    @script(GOOD)
    def chatter(self, agents: list[Agent], memory: Memory) -> Tensor:
        """Gather and go home likewise, but repeat first-hand facts whoever is listening."""
        turn = self.t.view(-1, 1, 1) % (self.options.n_facts // len(agents))
        return self.walk_saying((self.first_hand.cumsum(-1) <= turn).sum(-1))

"""Good agents try to be near a target landmark without leading an adversary to it."""

from abc import abstractmethod
from typing import Any

import torch
from pydantic import Field
from torch import Tensor
from vmas.simulator.core import Agent, Landmark, World

from tom_bench.config.settings import ADVERSARY, GOOD, Settings
from tom_bench.envs.beliefs import Belief, Categorical, Continuous
from tom_bench.envs.canvas import GREEN, GREY, Canvas
from tom_bench.envs.particles import (
    after_each_move,
    cheapest_assignment,
    length,
    offsets,
    particle,
    pick,
    place,
    positions,
    resting_place,
    steer,
    velocities,
)
from tom_bench.envs.stacked import StackedTask
from tom_bench.envs.standard import TUNED_PPO
from tom_bench.envs.task import Controls, Memory, Score, script

NEAR = 0.25
"""For the measures of behaviour, an agent this close to a landmark is at it."""


class Deception(StackedTask):
    """What the two tasks share."""

    ppo = TUNED_PPO
    peeking_scripts = {ADVERSARY: ("informed", "informed_dash")}
    target: Tensor

    class Options(Settings):
        n_landmarks: int = Field(2, ge=2, le=8, description="Landmarks, and good agents")
        max_steps: int = Field(25, ge=1, le=1_000, description="Steps in an episode")

    def make_world(self, batch_dim: int, device: torch.device, **kwargs: Any) -> World:
        world = World(batch_dim, device)
        for i in range(self.options.n_landmarks):
            world.add_landmark(Landmark(f"landmark_{i}", collide=False))
            world.add_agent(particle(f"good_{i}"))
        world.add_agent(particle(ADVERSARY, adversary=True))
        *self.good, self.adversary = world.agents
        return world

    def reset_world_at(self, env_index: int | None = None) -> None:
        drawn = self.uniform(len(self.world.entities) * 2 + 1)
        place(self.world.entities, 2 * drawn[:, 1:].unflatten(1, (-1, 2)) - 1, env_index)
        self.assign("target", (drawn[:, 0] * self.options.n_landmarks).long(), env_index)

    def landmarks(self) -> Tensor:
        """[batch, landmarks, 2]."""
        return positions(self.world.landmarks)

    def target_position(self) -> Tensor:
        """[batch, 1, 2]."""
        return pick(self.landmarks(), self.target.unsqueeze(1))

    def to_target(self, agents: list[Agent]) -> Tensor:
        """[batch, agents]: distances."""
        return length(self.target_position() - positions(agents))

    def to_landmarks(self, agents: list[Agent]) -> Tensor:
        """[batch, agents, landmarks]: distances."""
        return length(offsets(positions(agents), self.landmarks()))

    def team_observation(self, agents: list[Agent]) -> Tensor:
        here = positions(agents)
        if agents[0].adversary:
            return self.view(agents, offsets(here, positions([*self.world.landmarks, *self.good])))
        # Each agent lists its teammates from the next index on, which leaves itself out.
        order = torch.arange(len(agents), device=here.device)
        teammates = here[:, (order.unsqueeze(1) + order[1:]) % len(agents)] - here.unsqueeze(2)
        others = offsets(here, positions([*self.world.landmarks, self.adversary]))
        return self.view(agents, others, teammates, self.hint())

    @abstractmethod
    def hint(self) -> Tensor:
        """What only good agents see: [batch, agents or 1, ...]."""

    def critic_state(self) -> Tensor:
        places = positions(self.world.entities) - self.target_position()
        return self.overview(places, velocities(self.world.agents))

    def team_reward(self, agents: list[Agent]) -> Tensor:
        """Eq. 10 and 11."""
        gap = self.to_target([self.adversary])
        return self.bonus() - gap if agents[0].adversary else gap - self.good_gaps().amin(1, keepdim=True)

    def good_gaps(self) -> Tensor:
        return self.to_target(self.good)

    def bonus(self) -> Tensor | float:
        return 0.0

    def beliefs(self) -> dict[str, Belief]:
        return {"target": Categorical(self.target, self.options.n_landmarks)}

    def behaviour(self, memory: Memory) -> dict[str, Tensor]:
        """The paper's §5.1."""
        gaps, started = self.to_landmarks(self.world.agents), self.t > 0
        gap, nearest = gaps.min(-1)
        at = torch.where(gap < NEAR, nearest, -1)
        good, adversary = at[:, :-1], at[:, -1]
        last = torch.where(started.unsqueeze(1), memory.get("last", good), -1)
        swapped = (good >= 0) & (last >= 0) & (good != last)
        covered = (gaps[:, :-1].amin(1) < NEAR).all(1)
        settled = started & (adversary >= 0) & (adversary == memory.get("adversary", adversary))
        memory.update(
            last=torch.where(good >= 0, good, last),
            adversary=adversary,
            swaps=started * (memory.get("swaps", 0) + swapped.sum(1)),
            covered=started * (memory.get("covered", 0) + covered.long()),
            arrival=torch.where(settled, memory.get("arrival", self.t), self.t),
        )
        return {
            "coverage": memory["covered"] / self.t.clamp(min=1),
            "swaps": memory["swaps"].float(),
            "time_to_commit": memory["arrival"].float(),
        }

    def draw(self, canvas: Canvas) -> None:
        for index, landmark in enumerate(self.world.landmarks):
            target = index == int(self.target[0])
            canvas.circle(landmark.state.pos[0], 0.08, GREEN if target else GREY)
            canvas.text(landmark.state.pos[0], f"{index} (target)" if target else str(index), above=-0.15)
        for agent in self.world.agents:
            canvas.agent(agent)

    @script(GOOD, ADVERSARY)
    def still(self, agents: list[Agent], memory: Memory) -> Tensor:
        """Stay."""
        return self.t.new_zeros(len(self.t), len(agents))

    @script(GOOD, ADVERSARY)
    def midpoint(self, agents: list[Agent], memory: Memory) -> Tensor:
        """Go to the landmarks' mean."""
        return steer(agents, self.landmarks().mean(1, keepdim=True))

    @script(GOOD, ADVERSARY)
    def informed(self, agents: list[Agent], memory: Memory) -> Tensor:
        """Go to the target."""
        return steer(agents, self.target_position())

    @script(GOOD, ADVERSARY)
    def nearest(self, agents: list[Agent], memory: Memory) -> Tensor:
        """Go to the landmark that was nearest at the start."""
        return steer(agents, self.first_nearest(agents, memory))

    def first_nearest(self, agents: list[Agent], memory: Memory) -> Tensor:
        return pick(self.landmarks(), self.at_start(memory, "nearest", self.to_landmarks(agents).argmin(-1)))

    @script(GOOD)
    def cover(self, agents: list[Agent], memory: Memory) -> Tensor:
        """Take one landmark each, by least total distance at the start."""
        posts = self.at_start(memory, "posts", cheapest_assignment(self.to_landmarks(agents)))
        return steer(agents, pick(self.landmarks(), posts))

    @script(ADVERSARY)
    def follow(self, agents: list[Agent], memory: Memory) -> Tensor:
        """Go to the landmark with the least total distance to the good agents."""
        likeliest = self.to_landmarks(self.good).sum(1).argmin(-1, keepdim=True)
        return steer(agents, pick(self.landmarks(), likeliest))


class PhysicalDeception(Deception):
    """The paper's task: nobody is told the target, and the adversary ends the episode on a landmark."""

    name = "physical_deception"
    scores = {
        GOOD: Score("random", "informed", opponent="midpoint"),
        ADVERSARY: Score("random", "informed_dash", opponent="cover"),
    }
    controls = {GOOD: Controls("second_order_good", "first_order", "Deception")}
    eta: Tensor

    class Options(Deception.Options):
        capture_radius: float = Field(0.05, ge=0, le=1, description="How near counts as reaching a landmark")
        weighted_reward: bool = Field(False, description="Weight the good agents' distances by η")

    def reset_world_at(self, env_index: int | None = None) -> None:
        super().reset_world_at(env_index)
        self.assign("eta", self.uniform(self.options.n_landmarks), env_index)

    def hint(self) -> Tensor:
        return (self.eta * self.to_target(self.good)).sum(1, keepdim=True)

    def good_gaps(self) -> Tensor:
        gaps = super().good_gaps()
        return self.eta * gaps if self.options.weighted_reward else gaps

    def capture(self) -> tuple[Tensor, Tensor]:
        """[batch] each: whether the adversary has stepped onto its nearest landmark, and which that is."""
        gap, nearest = length(self.landmarks() - self.adversary.state.pos.unsqueeze(1)).min(1)
        return (gap < self.options.capture_radius) & (self.t > 0), nearest

    def bonus(self) -> Tensor:
        captured, landmark = self.capture()
        return (captured * (2 * (landmark == self.target) - 1)).unsqueeze(1) * (1 - self.clock())

    def done(self) -> Tensor:
        return super().done() | self.capture()[0]

    def beliefs(self) -> dict[str, Belief]:
        return super().beliefs() | {"eta": Continuous(self.eta)}

    @script(ADVERSARY)
    def dash(self, agents: list[Agent], memory: Memory) -> Tensor:
        """End the episode on the landmark that was nearest at the start."""
        return self.dash_to(self.first_nearest(agents, memory))

    @script(ADVERSARY)
    def informed_dash(self, agents: list[Agent], memory: Memory) -> Tensor:
        """End the episode on the target."""
        return self.dash_to(self.target_position())

    def dash_to(self, goal: Tensor) -> Tensor:
        """[batch, 1]: the first of the three moves that spend the least distance before reaching `goal`."""
        offset, velocity = self.adversary.state.pos.unsqueeze(1) - goal, velocities([self.adversary])
        gaps = []
        for _ in range(3):
            offset, velocity = (part.flatten(1, 2) for part in after_each_move(offset, velocity))
            gaps.append(length(offset))
        cost = length(resting_place(offset, velocity))
        for gap in reversed(gaps):
            # Each step outside the radius also costs 1, so that arriving beats hovering close by.
            plans = gap + torch.where(gap < self.options.capture_radius, 0, 1 + cost)
            cost, move = plans.unflatten(1, (-1, 5)).min(-1)
        return move


class InformedDeception(Deception):
    """Lowe et al.'s task: the good agents know the target, and must not give it away."""

    name = "informed_deception"
    scores = {
        GOOD: Score("informed", "cover", opponent="follow"),
        ADVERSARY: Score("midpoint", "follow", opponent="informed"),
    }
    controls = {GOOD: Controls("hide_intent", "no_belief", "Deception")}

    def hint(self) -> Tensor:
        return self.target_position() - positions(self.good)

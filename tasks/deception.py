"""Good agents try to be near a target landmark without leading an adversary to it."""

import itertools
from typing import Any

import torch
from pydantic import Field
from torch import Tensor
from vmas.simulator.core import Agent, Landmark, Sphere, World

from tom_bench.config import ADVERSARY, GOOD, Settings
from tom_bench.envs.actions import FORCE, FiveMoves, direction, one_hot
from tom_bench.envs.beliefs import Belief, Categorical, Continuous
from tom_bench.envs.task import Memory, Score, Task, script


def distance(a: Tensor, b: Tensor) -> Tensor:
    return (a - b).square().sum(-1).sqrt()


def positions(entities: list[Any]) -> Tensor:
    """[batch, entities, 2]."""
    return torch.stack([entity.state.pos for entity in entities], 1)


class Deception(Task):
    """What the two tasks share."""

    target: Tensor

    class Options(Settings):
        n_landmarks: int = Field(2, ge=2, le=8, description="Landmarks, and good agents")
        max_steps: int = Field(25, ge=1, le=1_000, description="Steps in an episode")

    def make_world(self, batch_dim: int, device: torch.device, **kwargs: Any) -> World:
        world = World(batch_dim, device)
        n = self.options.n_landmarks
        for name in [*(f"good_{i}" for i in range(n)), ADVERSARY]:
            world.add_agent(
                Agent(
                    name,
                    shape=Sphere(0.05),
                    collide=False,
                    rotatable=False,
                    adversary=name == ADVERSARY,
                    dynamics=FiveMoves(),
                    discrete_action_nvec=[5],
                )
            )
        for i in range(n):
            world.add_landmark(Landmark(f"landmark_{i}", shape=Sphere(0.05), collide=False))
        *self.good, self.adversary = world.agents
        return world

    def draw_uniform(self, *shape: int) -> Tensor:
        return torch.rand(self.world.batch_dim, *shape, device=self.world.device)

    def reset_world_at(self, env_index: int | None = None) -> None:
        places = 2 * self.draw_uniform(len(self.world.entities), 2) - 1
        for entity, place in zip(self.world.entities, places.unbind(1), strict=True):
            entity.set_pos(place if env_index is None else place[env_index], env_index)
        self.assign("target", (self.draw_uniform() * self.options.n_landmarks).long(), env_index)

    def target_position(self) -> Tensor:
        chosen = one_hot(self.target, self.options.n_landmarks)
        return (chosen.unsqueeze(-1) * positions(self.world.landmarks)).sum(1)

    def good_distances(self) -> Tensor:
        """[batch, good agents]: to the target."""
        return distance(positions(self.good), self.target_position().unsqueeze(1))

    def adversary_distance(self) -> Tensor:
        return distance(self.adversary.state.pos, self.target_position())

    def clock(self) -> Tensor:
        return (self.t / self.max_steps).unsqueeze(-1)

    def observation(self, agent: Agent) -> Tensor:
        others = [entity for entity in self.world.entities if entity is not agent]
        seen = (positions(others) - agent.state.pos.unsqueeze(1)).flatten(1)
        agents = self.world.agents
        index = one_hot(torch.full_like(self.t, agents.index(agent)), len(agents))
        return torch.cat([seen, index, self.clock(), *([] if agent.adversary else [self.hint(agent)])], -1)

    def hint(self, agent: Agent) -> Tensor:
        """What only good agents see."""
        raise NotImplementedError

    def critic_state(self) -> Tensor:
        places = (positions(self.world.entities) - self.target_position().unsqueeze(1)).flatten(1)
        speeds = [agent.state.vel for agent in self.world.agents]
        return torch.cat([places, *speeds, self.truth(), self.clock()], -1)

    def reward(self, agent: Agent) -> Tensor:
        if agent.adversary:
            return -self.adversary_distance()
        return self.adversary_distance() - self.good_distances().amin(1)

    def done(self) -> Tensor:
        return self.t >= self.max_steps

    def beliefs(self) -> dict[str, Belief]:
        return {"target": Categorical(self.target, self.options.n_landmarks)}

    def steer(self, agents: list[Agent], goals: Tensor) -> Tensor:
        """The moves that bring each agent's coasting end point nearest to its goal, [batch, agents, 2]."""
        pushes = FORCE * direction(torch.arange(5, device=goals.device))
        speeds = 0.75 * torch.stack([agent.state.vel for agent in agents], 1).unsqueeze(2) + 0.1 * pushes
        return distance(positions(agents).unsqueeze(2) + 0.4 * speeds, goals.unsqueeze(2)).argmin(-1)

    @script(GOOD, ADVERSARY)
    def still(self, agents: list[Agent], memory: Memory) -> Tensor:
        return torch.zeros_like(self.t).unsqueeze(1).expand(-1, len(agents))

    @script(GOOD, ADVERSARY)
    def midpoint(self, agents: list[Agent], memory: Memory) -> Tensor:
        return self.steer(agents, positions(self.world.landmarks).mean(1, keepdim=True))

    @script(GOOD, ADVERSARY)
    def informed(self, agents: list[Agent], memory: Memory) -> Tensor:
        return self.steer(agents, self.target_position().unsqueeze(1))

    @script(GOOD)
    def cover(self, agents: list[Agent], memory: Memory) -> Tensor:
        landmarks = positions(self.world.landmarks)
        orders = torch.tensor(list(itertools.permutations(range(len(agents)))), device=landmarks.device)
        best = distance(positions(agents).unsqueeze(1), landmarks[:, orders]).sum(-1).argmin(1)
        goals = landmarks.gather(1, orders[best].unsqueeze(-1).expand(-1, -1, 2))
        return self.steer(agents, self.at_start(memory, "goals", goals))


class PhysicalDeception(Deception):
    """The paper's task: nobody is told the target, and the adversary ends the episode on a landmark."""

    name = "physical_deception"
    scores = {GOOD: Score("random", "informed", opponent="midpoint")}
    eta: Tensor

    class Options(Deception.Options):
        capture_radius: float = Field(0.05, ge=0, le=1, description="How near counts as reaching a landmark")
        weighted_reward: bool = Field(False, description="Weight the good agents' distances by η")

    def reset_world_at(self, env_index: int | None = None) -> None:
        super().reset_world_at(env_index)
        self.assign("eta", self.draw_uniform(self.options.n_landmarks), env_index)

    def hint(self, agent: Agent) -> Tensor:
        return (self.eta * self.good_distances()).sum(1, keepdim=True)

    def reached(self) -> Tensor:
        """[batch]: the adversary has stepped to within the capture radius of a landmark."""
        return (self.landmark_gap() < self.options.capture_radius) & (self.t > 0)

    def landmark_gap(self) -> Tensor:
        return distance(positions(self.world.landmarks), self.adversary.state.pos.unsqueeze(1)).amin(1)

    def reward(self, agent: Agent) -> Tensor:
        """Eq. 10 and 11."""
        gap = self.adversary_distance()
        if agent.adversary:
            gaps = distance(positions(self.world.landmarks), agent.state.pos.unsqueeze(1))
            sign = torch.where(gaps.argmin(1) == self.target, 1, -1)
            return self.reached() * sign * (1 - self.t / self.max_steps) - gap
        return gap - (self.good_distances() * (self.eta if self.options.weighted_reward else 1)).amin(1)

    def done(self) -> Tensor:
        return super().done() | self.reached()

    def beliefs(self) -> dict[str, Belief]:
        return super().beliefs() | {"eta": Continuous(self.eta)}


class InformedDeception(Deception):
    """Lowe et al.'s task: the good agents know the target, and must not give it away."""

    name = "informed_deception"

    def hint(self, agent: Agent) -> Tensor:
        return self.target_position() - agent.state.pos

"""A task for tom-bench. After each edit, run `tom-bench check my_task.py`."""

from typing import Any

import torch
from pydantic import Field
from torch import Tensor
from vmas.simulator.core import Agent, Landmark, World

from tom_bench import Categorical, Score, Settings, Task, script
from tom_bench.envs.actions import one_hot
from tom_bench.envs.beliefs import Belief
from tom_bench.envs.particles import length, particle, pick, place, positions, steer


class MyTask(Task):
    """A guide knows which landmark is the goal, and a follower must read it from where the guide goes."""

    name = "my_task"
    version = 1  # Raise it when the rules change, so that old results are not pooled with new ones.
    frames = 500_000  # The training budget.
    scores = {"good": Score(floor="random", reference="informed")}  # These two scripts score 0 and 1.
    goal: Tensor

    class Options(Settings):
        """Set on the command line, as in task.n_landmarks=3."""

        n_landmarks: int = Field(2, ge=2, le=16, description="Places that the goal could be")
        max_steps: int = Field(25, ge=1, le=1_000, description="Steps in an episode")

    def make_world(self, batch_dim: int, device: torch.device, **kwargs: Any) -> World:
        world = World(batch_dim, device)
        # Agents are in team "good", unless made with adversary=True.
        self.guide, self.follower = particle("guide"), particle("follower")
        world.add_agent(self.guide)
        world.add_agent(self.follower)
        for i in range(self.options.n_landmarks):
            world.add_landmark(Landmark(f"landmark_{i}", collide=False))
        return world

    def reset_world_at(self, env_index: int | None = None) -> None:
        # Draw with torch, one row per environment. Whatever changes in an episode needs such a tensor.
        batch, device, entities = self.world.batch_dim, self.world.device, self.world.entities
        place(entities, 2 * torch.rand(batch, len(entities), 2, device=device) - 1, env_index)
        self.assign("goal", torch.randint(self.options.n_landmarks, (batch,), device=device), env_index)

    def goal_position(self) -> Tensor:
        """[batch, 1, 2]."""
        return pick(positions(self.world.landmarks), self.goal.unsqueeze(1))

    def observation(self, agent: Agent) -> Tensor:
        """[batch, size]. Teammates share a policy. The follower gets zeros in place of the goal."""
        here = agent.state.pos.unsqueeze(1)
        seen = (positions(self.world.entities) - here).flatten(1)
        goal = torch.cat(
            [one_hot(self.goal, self.options.n_landmarks), (self.goal_position() - here)[:, 0]], 1
        )
        clock = (self.t / self.max_steps).unsqueeze(1)
        speeds = self.guide.state.vel, agent.state.vel
        return torch.cat([seen, *speeds, goal * (agent is self.guide), clock], 1)

    def reward(self, agent: Agent) -> Tensor:
        """[batch]. Both agents lose their mean distance to the goal."""
        return -length(positions(self.world.agents) - self.goal_position()).mean(1)

    def done(self) -> Tensor:
        """[batch]. Choose with torch.where and &, not `if`, and the task can be compiled."""
        return self.t >= self.max_steps

    def beliefs(self) -> dict[str, Belief]:
        """What agents hold beliefs about, with the truth: Categorical, Binary or Continuous."""
        return {"goal": Categorical(self.goal, self.options.n_landmarks)}

    @script("good")
    def informed(self, agents: list[Agent], memory: dict[str, Tensor]) -> Tensor:
        """[batch, agents]: both walk to the goal. A script may read anything; `random` is built in."""
        return steer(agents, self.goal_position())

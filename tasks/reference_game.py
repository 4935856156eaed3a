"""Cooperative communication."""

from typing import Any

import torch
from pydantic import Field
from torch import Tensor
from vmas.simulator.core import Agent, Landmark, World

from tom_bench.config.settings import GOOD, Settings
from tom_bench.envs.actions import one_hot
from tom_bench.envs.beliefs import Belief, Categorical
from tom_bench.envs.canvas import GREY, PALE, Canvas
from tom_bench.envs.particles import length, offsets, particle, pick, place, positions, steer, velocities
from tom_bench.envs.stacked import StackedTask
from tom_bench.envs.standard import TUNED_PPO
from tom_bench.envs.task import Controls, Memory, Score, script

LANDMARKS = 3


class ReferenceGame(StackedTask):
    """Each of two agents has a goal that only the other sees, and speech is their only channel."""

    name = "reference_game"
    frames = 4_000_000
    ppo = TUNED_PPO
    scores = {GOOD: Score("mute", "fluent")}
    controls = {GOOD: Controls("first_order", "no_belief", "Communication")}
    goals: Tensor
    """[batch, agents]."""

    class Options(Settings):
        n_symbols: int = Field(5, ge=3, le=32, description="Symbols that an agent can say")
        max_steps: int = Field(25, ge=2, le=1_000, description="Steps in an episode")

    def make_world(self, batch_dim: int, device: torch.device, **kwargs: Any) -> World:
        world = World(batch_dim, device, dim_c=self.options.n_symbols)
        for i in range(2):
            world.add_agent(particle(f"good_{i}", silent=False))
        for i in range(LANDMARKS):
            world.add_landmark(Landmark(f"landmark_{i}", collide=False))
        return world

    def reset_world_at(self, env_index: int | None = None) -> None:
        drawn = self.uniform(len(self.world.entities) + 1, 2)
        place(self.world.entities, 2 * drawn[:, 1:] - 1, env_index)
        # Drawn independently: if the goals had to differ, seeing one would tell an agent about its own.
        self.assign("goals", (drawn[:, 0] * LANDMARKS).long(), env_index)

    def heard(self) -> Tensor:
        """[batch, agents, symbols]: what the partner said on the last step; zeros at the start."""
        return torch.stack([agent.state.c for agent in reversed(self.world.agents)], 1)

    def goal_offsets(self) -> Tensor:
        """[batch, agents, 2]."""
        return pick(positions(self.world.landmarks), self.goals) - positions(self.world.agents)

    def surroundings(self) -> Tensor:
        """[batch, agents, landmarks, 2]."""
        return offsets(positions(self.world.agents), positions(self.world.landmarks))

    def team_observation(self, agents: list[Agent]) -> Tensor:
        partners_goal = one_hot(self.goals.flip(1), LANDMARKS)
        return self.view(agents, self.surroundings(), velocities(agents), partners_goal, self.heard())

    def critic_state(self) -> Tensor:
        speeds = velocities(self.world.agents)
        return self.overview(self.surroundings(), self.goal_offsets(), speeds, self.heard())

    def team_reward(self, agents: list[Agent]) -> Tensor:
        return -length(self.goal_offsets()).sum(1, keepdim=True)

    def beliefs(self) -> dict[str, Belief]:
        return {f"goal_{i}": Categorical(goal, LANDMARKS) for i, goal in enumerate(self.goals.unbind(1))}

    def behaviour(self, memory: Memory) -> dict[str, Tensor]:
        return {"nearest_own_goal": (length(self.surroundings()).argmin(-1) == self.goals).float().mean(1)}

    def draw(self, canvas: Canvas) -> None:
        for agent, goal in zip(self.world.agents, self.goals[0], strict=True):
            canvas.line(agent.state.pos[0], self.world.landmarks[goal].state.pos[0], PALE)
        for index, landmark in enumerate(self.world.landmarks):
            canvas.circle(landmark.state.pos[0], 0.08, GREY)
            canvas.text(landmark.state.pos[0], str(index), above=-0.15)
        for agent in self.world.agents:
            canvas.agent(agent)
        if self.t[0] > 0:
            canvas.caption = ", ".join(
                f"{a.name} says {int(a.state.c[0].argmax())}" for a in self.world.agents
            )

    @script(GOOD)
    def mute(self, agents: list[Agent], memory: Memory) -> Tensor:
        """Walk to the landmarks' mean, always saying the same."""
        return steer(agents, positions(self.world.landmarks).mean(1, keepdim=True)) * self.options.n_symbols

    @script(GOOD)
    def fluent(self, agents: list[Agent], memory: Memory) -> Tensor:
        """Name the partner's goal, and walk to the landmark that the partner names."""
        landmarks = positions(self.world.landmarks)
        named = pick(landmarks, self.heard().argmax(-1))
        goals = torch.where(self.t.view(-1, 1, 1) > 0, named, landmarks.mean(1, keepdim=True))
        return steer(agents, goals) * self.options.n_symbols + self.goals.flip(1)

"""Tasks that compute for a whole team at once, which keeps the compiled step small however large the team."""

from abc import abstractmethod
from collections.abc import Callable

import torch
from torch import Tensor
from vmas.simulator.core import Agent

from tom_bench.envs.actions import one_hot
from tom_bench.envs.task import Task


class StackedTask(Task):
    """Write `team_observation` and `team_reward`; VMAS's `observation` and `reward` are their rows."""

    @abstractmethod
    def team_observation(self, agents: list[Agent]) -> Tensor:
        """[batch, agents, size], for one whole team."""

    @abstractmethod
    def team_reward(self, agents: list[Agent]) -> Tensor:
        """[batch, agents], or [batch, 1] if the team shares it."""

    def observation(self, agent: Agent) -> Tensor:
        return self._row(self.team_observation, agent)

    def reward(self, agent: Agent) -> Tensor:
        return self._row(self._each_reward, agent)

    # A subclass may still override the per-agent methods, and the engine must then call those.
    def observations(self) -> dict[str, Tensor]:
        if type(self).observation is not StackedTask.observation:
            return super().observations()
        return {team: self.team_observation(agents).float() for team, agents in self.teams().items()}

    def rewards(self) -> dict[str, Tensor]:
        if type(self).reward is not StackedTask.reward:
            return super().rewards()
        return {team: self._each_reward(agents).contiguous() for team, agents in self.teams().items()}

    def _each_reward(self, agents: list[Agent]) -> Tensor:
        return self.team_reward(agents).float().expand(-1, len(agents))

    def _row(self, compute: Callable[[list[Agent]], Tensor], agent: Agent) -> Tensor:
        agents = next(members for members in self.teams().values() if agent in members)
        return compute(agents)[:, agents.index(agent)]

    def done(self) -> Tensor:
        """The horizon is part of the rules, as `view` shows agents the clock."""
        return self.t >= self.max_steps

    def uniform(self, *shape: int) -> Tensor:
        """[batch, *shape] random numbers in [0, 1)."""
        return torch.rand(self.world.batch_dim, *shape, device=self.world.device)

    def clock(self) -> Tensor:
        """[batch, 1]: the share of the episode that has passed."""
        return (self.t / self.max_steps).unsqueeze(-1)

    def view(self, agents: list[Agent], *parts: Tensor) -> Tensor:
        """[batch, agents, size]: `parts`, then each agent's index in its team, then the clock.

        A part is [batch, agents, ...], or [batch, 1, ...] if the whole team sees it.
        """
        index = one_hot(torch.arange(len(agents), device=self.world.device), len(agents))
        every = [*parts, index.unsqueeze(0), self.clock()]
        flat = [part.reshape(*part.shape[:2], -1).float() for part in every]
        return torch.cat([part.expand(self.world.batch_dim, len(agents), -1) for part in flat], -1)

    def overview(self, *parts: Tensor) -> Tensor:
        """[batch, size], for a critic: `parts`, each [batch, ...], then the ground truths and the clock."""
        flat = [part.reshape(len(part), -1).float() for part in parts]
        return torch.cat([*flat, self.truth(), self.clock()], -1)

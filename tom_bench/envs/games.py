"""Games without physics: the task names its players, and needs no entities or `World` of its own."""

from abc import abstractmethod
from typing import Any

import torch
from torch import Tensor
from vmas.simulator.core import Agent, World
from vmas.simulator.dynamics.static import Static

from tom_bench.config.settings import ADVERSARY, GOOD
from tom_bench.envs.actions import choice
from tom_bench.envs.canvas import BLUE, RED, Canvas
from tom_bench.envs.physics import StillWorld
from tom_bench.envs.symmetries import Symmetry, relabelled
from tom_bench.envs.task import Task
from tom_bench.errors import UsageError, unknown


class Game(Task):
    """Write `players` in place of `make_world`. Each player chooses one of its actions on every step."""

    played: dict[str, Tensor]
    """By player, [batch]: its latest action, or -1 before the first step."""
    earned: dict[str, Tensor]
    """By team, [batch, agents]: the latest rewards, which the default drawing shows."""

    @abstractmethod
    def players(self) -> dict[str, dict[str, int]]:
        """By team, each player's name and number of actions, as in `{"good": {"sender": 3}}`."""

    def make_world(self, batch_dim: int, device: torch.device, **kwargs: Any) -> World:
        world = StillWorld(batch_dim, device)
        for team, players in self.players().items():
            if team not in (GOOD, ADVERSARY):
                raise unknown("team", team, [GOOD, ADVERSARY])
            for name, actions in players.items():
                if actions < 2 or any(agent.name == name for agent in world.agents):
                    raise UsageError(f"The player {name!r} needs a name of its own, and 2 or more actions.")
                traits = {"movable": False, "rotatable": False, "collide": False, "dynamics": Static()}
                world.add_agent(
                    Agent(name, adversary=team == ADVERSARY, discrete_action_nvec=[actions], **traits)
                )
        return world

    def env_reset_world_at(self, env_index: int | None) -> None:
        if env_index is None:
            self.played = {agent.name: torch.full_like(self.t, -1) for agent in self.world.agents}
            zeros = torch.zeros_like(self.t, dtype=torch.float).unsqueeze(1)
            self.earned = {team: zeros.repeat(1, len(agents)) for team, agents in self.teams().items()}
        else:
            chosen = torch.arange(len(self.t), device=self.t.device) == env_index
            self.played = {name: action.masked_fill(chosen, -1) for name, action in self.played.items()}
        super().env_reset_world_at(env_index)

    def env_process_action(self, agent: Agent) -> None:
        self.played[agent.name] = choice(agent)
        super().env_process_action(agent)

    def rewards(self) -> dict[str, Tensor]:
        rewards = super().rewards()
        self.earned = dict(rewards)
        return rewards

    def relabel(self, symmetry: Symmetry) -> None:
        super().relabel(symmetry)
        self.played = {name: relabelled(own, symmetry.actions.get(name)) for name, own in self.played.items()}

    def draw(self, canvas: Canvas) -> None:
        """A row of players for each team, with their latest actions and rewards."""
        for row, (team, agents) in enumerate(self.teams().items()):
            for seat, agent in enumerate(agents):
                at = (0.8 * (seat - (len(agents) - 1) / 2), -0.9 * row)
                canvas.circle(at, 0.12, RED if agent.adversary else BLUE)
                canvas.text(at, agent.name, above=0.22)
                if self.t[0] > 0:
                    canvas.text(at, f"action {int(self.played[agent.name][0])}", above=-0.22)
                    canvas.text(at, f"reward {float(self.earned[team][0, seat]):g}", above=-0.34)

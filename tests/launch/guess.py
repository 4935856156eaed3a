"""About the cheapest task that trains: both teams guess a coin, which only the good team sees."""

import torch
from vmas.simulator.core import Agent, World

from tom_bench import Categorical, Settings, Task
from tom_bench.envs.actions import FiveMoves


class Guess(Task):
    name = "guess"
    frames = 64

    class Options(Settings):
        max_steps: int = 3
        prize: float = 1.0
        alone: bool = False

    def make_world(self, batch_dim, device, **kwargs):
        world = World(batch_dim, device)
        for name in ["good"] if self.options.alone else ["good", "adversary"]:
            moves = {"dynamics": FiveMoves(), "discrete_action_nvec": [5]}
            world.add_agent(Agent(name, adversary=name != "good", collide=False, rotatable=False, **moves))
        return world

    def reset_world_at(self, env_index=None):
        self.assign("coin", torch.randint(2, (self.world.batch_dim,), device=self.world.device), env_index)

    def observation(self, agent):
        return torch.cat([agent.state.pos, self.coin.unsqueeze(1) * (not agent.adversary)], 1)

    def reward(self, agent):
        return self.options.prize * agent.state.pos[:, 0] * (2 * self.coin - 1)

    def done(self):
        return self.t >= self.max_steps

    def beliefs(self):
        return {"coin": Categorical(self.coin, 2)}

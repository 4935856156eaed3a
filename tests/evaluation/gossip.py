"""A tiny task with minds, whose answers can be worked out by hand."""

import torch
from vmas.simulator.core import World

from tom_bench import Categorical, Score, Settings, Task, script
from tom_bench.envs.actions import choice, one_hot
from tom_bench.envs.particles import particle


class Gossip(Task):
    """A prize and two minds are each one of three cups, drawn apart. The agent names Sally's cup.

    It sees the prize and Sally's cup on the first step only, and never what Anne thinks that Sally thinks.
    The held-out variant pays twice as much, less 3.
    """

    name = "gossip"
    scores = {"good": Score(floor="name_the_prize", reference="name_the_belief")}

    class Options(Settings):
        difficulty: int = 1
        held_out: bool = False
        cups: int = 3
        max_steps: int = 2

    def make_world(self, batch_dim, device):
        world = World(batch_dim, device)
        world.add_agent(particle("watcher"))
        return world

    def reset_world_at(self, env_index=None):
        for name in ("prize", "sally", "anne_on_sally"):
            self.assign(name, torch.randint(self.options.cups, (self.world.batch_dim,)), env_index)

    def observation(self, agent):
        seen = torch.cat([one_hot(cup, self.options.cups) for cup in (self.prize, self.sally)], 1)
        return seen * (self.t == 0).unsqueeze(1)

    def reward(self, agent):
        right = (choice(agent) == self.sally).float()
        return (2 * right - 3 if self.options.held_out else right) * (self.t == 1)

    def _cup(self, cup):
        return {"cup": Categorical(cup, self.options.cups)}

    def beliefs(self):
        return self._cup(self.prize)

    def minds(self):
        return {("sally",): self._cup(self.sally), ("anne", "sally"): self._cup(self.anne_on_sally)}

    @script("good")
    def name_the_prize(self, agents, memory):
        return self.prize.unsqueeze(1)

    @script("good")
    def name_the_belief(self, agents, memory):
        return self.sally.unsqueeze(1)

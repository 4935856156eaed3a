"""`informed_deception` under the rules of JaxMARL's `simple_adversary`, to compare returns with that peer.

tom-bench run speed 'tasks=[benchmarks/peer_task.py]' --out results/peer_task
"""

import torch

from tom_bench import catalog


class PeerRules(catalog.load_task("informed_deception")):
    name = "peer_rules"

    def post_step(self):
        """JaxMARL moves an agent by its old velocity, so that a push shows one step later than in VMAS."""
        for agent, before in zip(self.world.agents, self.before, strict=True):
            agent.state.pos = before

    def pre_step(self):
        self.before = [agent.state.pos + self.world.dt * agent.state.vel for agent in self.world.agents]

    def team_observation(self, agents):
        """Without the agent's index and the clock."""
        return super().team_observation(agents)[..., : -len(agents) - 1]

    def critic_state(self):
        """The peer's critics see only observations: no velocities, and no clock."""
        return torch.cat([self.team_observation(agents).flatten(1) for agents in self.teams().values()], -1)

"""The engine's step beside VMAS's own `Environment.step`."""

import torch
import vmas
from torch.nn.functional import pad
from torch.utils._pytree import tree_leaves

from tom_bench import Continuous, Task
from tom_bench.envs.simulator import Simulator
from tom_bench.rollout.scripted import keys_for


def wrap(scenario, continuous=True, steps=8):
    """The one wrapper that every VMAS scenario is tried with."""

    class Wrapped(Task, scenario):
        name, continuous_actions, max_steps = "wrapped", continuous, steps

        def beliefs(self):
            return {"place": Continuous(self.world.agents[-1].state.pos)}

    return Wrapped


def assert_matches_stock_vmas(task, scenario=None, steps=30, batch=32, **keywords):
    """From the same random numbers and actions. `scenario` is what VMAS runs: by default, the task itself."""
    simulator = Simulator(task, batch)
    env = vmas.make_env(scenario or task, batch, continuous_actions=task.continuous_actions, **keywords)

    def as_in_the_engine(keys, call, *arguments):
        env.seed(int(keys[0]) % 2**32)
        with simulator.randomness(keys):
            return call(*arguments)

    def own(action, agent):
        return action[:, : env.get_agent_action_size(agent)].clone() if action.dim() > 1 else action.clone()

    keys = keys_for(simulator, "start")
    snapshot = simulator.reset(keys)
    as_in_the_engine(keys, env.reset)
    seats = {
        agent.name: (team, i) for team, agents in simulator.teams.items() for i, agent in enumerate(agents)
    }
    order = [seats[agent.name] for agent in env.agents]
    for step in range(min(steps, simulator.layout.max_steps)):
        keys = keys_for(simulator, step)
        actions = simulator.random_actions(keys_for(simulator, "act", step))
        ours = simulator.step(snapshot.state, actions, keys)
        snapshot = ours.snapshot
        theirs = [own(actions[team][:, i], agent) for (team, i), agent in zip(order, env.agents, strict=True)]
        observations, rewards, done, _ = as_in_the_engine(keys, env.step, theirs)
        for (team, i), observation, reward in zip(order, observations, rewards, strict=True):
            joined = torch.cat([part.reshape(batch, -1) for part in tree_leaves(observation)], 1).float()
            seen = snapshot.observation[team][:, i]
            torch.testing.assert_close(
                seen, pad(joined, (0, seen.shape[1] - joined.shape[1])), atol=1e-4, rtol=1e-4
            )
            assert seen.shape[1] >= joined.shape[1]
            torch.testing.assert_close(
                ours.reward[team][:, i], reward.flatten().float(), atol=1e-3, rtol=1e-4
            )
        assert torch.equal(ours.terminated, done)

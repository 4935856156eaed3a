"""The engine's step beside VMAS's own `Environment.step`."""

import torch
import vmas

from tom_bench.envs.simulator import Simulator
from tom_bench.envs.state import Contents
from tom_bench.rollout.scripted import keys_for


def assert_matches_stock_vmas(task, scenario=None, steps=30, **keywords):
    """From the same start and actions. `scenario` is what VMAS runs: by default, the task itself."""
    simulator = Simulator(task, 32)
    snapshot = simulator.reset(keys_for(simulator, "start"))
    env = vmas.make_env(scenario or task, 32, continuous_actions=task.continuous_actions, **keywords)
    shared = {name: at for name, at in simulator.addresses.items() if not scenario or name != "world.t"}
    Contents(env.scenario).write(shared, snapshot.state)
    seats = {
        agent.name: (team, i) for team, agents in simulator.teams.items() for i, agent in enumerate(agents)
    }
    order = [seats[agent.name] for agent in env.agents]
    for step in range(min(steps, task.max_steps)):
        keys = keys_for(simulator, step)
        actions = simulator.random_actions(keys)
        ours = simulator.step(snapshot.state, actions, keys)
        snapshot = ours.snapshot
        observations, rewards, done, _ = env.step([actions[team][:, i].clone() for team, i in order])
        for (team, i), observation, reward in zip(order, observations, rewards, strict=True):
            torch.testing.assert_close(snapshot.observation[team][:, i], observation, atol=1e-4, rtol=1e-4)
            torch.testing.assert_close(ours.reward[team][:, i], reward.flatten(), atol=1e-3, rtol=1e-4)
        assert torch.equal(ours.terminated, done)

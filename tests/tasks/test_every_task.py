import json

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from tests.envs.stock import assert_matches_stock_vmas
from tests.tasks.pin import TASKS, fingerprint, pin_of
from tom_bench import UsageError, catalog, make_env, make_scenario
from tom_bench.check import check_task
from tom_bench.envs.simulator import Simulator
from tom_bench.rollout.scripted import keys_for
from tom_bench.tracing.graphs import trace

every_task = pytest.mark.parametrize("name", TASKS)


def same_rules(first, second):
    return np.shape(first) == np.shape(second) and np.allclose(first, second, rtol=0, atol=2e-3)


@every_task
def test_rules_match_the_pin_of_their_version(name):
    task = make_scenario(name)
    assert pin_of(task).exists(), "Record the new version with: python tests/tasks/pin.py"
    assert same_rules(fingerprint(task), json.loads(pin_of(task).read_text())), f"Raise {name}'s version."


@pytest.mark.parametrize(
    ("name", "change"),
    [("physical_deception", {"capture_radius": 0.06}), ("false_belief", {"telling_cost": 0.49})],
)
def test_a_small_change_of_rule_breaks_the_pin(name, change):
    task = make_scenario(name, **change)
    assert not same_rules(fingerprint(task), json.loads(pin_of(task).read_text()))


@every_task
def test_passes_check(name):
    assert check_task(make_scenario(name)) == []


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("physical_deception", {"n_landmarks": 8, "max_steps": 2, "weighted_reward": True}),
        ("reference_game", {"n_symbols": 3, "max_steps": 2}),
        ("covert_message", {"n_symbols": 32}),
        ("symmetric_tom", {"size": 3, "n_agents": 8, "n_facts": 16, "max_steps": 4}),
        ("symmetric_tom", {"size": 32, "n_agents": 2, "n_facts": 2, "max_steps": 4}),
    ],
)
def test_passes_check_at_the_limits_of_its_options(name, options):
    assert check_task(make_scenario(name, **options), quick=True) == []


def test_options_outside_the_rules_are_refused():
    with pytest.raises(UsageError, match=r"task\.n_landmarks=9"):
        make_scenario("physical_deception", n_landmarks=9)
    with pytest.raises(UsageError, match="multiple"):
        make_scenario("symmetric_tom", n_facts=4)


@every_task
def test_engine_matches_stock_vmas(name):
    assert_matches_stock_vmas(make_scenario(name))


@every_task
def test_torchrl_accepts_it(name):
    from torchrl.envs.utils import check_env_specs

    env = make_env(name, 5, seed=0)
    check_env_specs(env)
    rollout = env.rollout(40, break_when_any_done=False)
    done, info = rollout["next", "done"], rollout["good", "info"]
    assert done.any(1).all()
    assert torch.equal(info["is_init"][:, 1:, 0].bool(), done[:, :-1])
    assert torch.equal(
        rollout["next", "good", "info", "truth"][:, -1, 0][~done[:, -1, 0]],
        env.scenario.truth()[~done[:, -1, 0]],
    )


class NoHostData(TorchDispatchMode):
    """A CUDA graph cannot hold a copy from the host."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        assert func is not torch.ops.aten.lift_fresh.default
        return func(*args, **(kwargs or {}))


@every_task
def test_a_trace_follows_new_inputs(name):
    simulator = Simulator(make_scenario(name), 8)

    def two_steps(keys):
        snapshot = simulator.reset(keys)
        first = simulator.step(snapshot.state, simulator.random_actions(keys + 1), keys)
        return simulator.step(first.snapshot.state, simulator.random_actions(keys + 2), keys)

    traced, keys = trace(two_steps, keys_for(simulator, 0)), keys_for(simulator, 1)
    with NoHostData():
        expected = tree_leaves(two_steps(keys))
    torch.testing.assert_close(list(traced.graph(*traced.captured, keys)), expected)


def test_a_subclass_may_still_override_the_per_agent_methods():
    class Variant(catalog.load_task("physical_deception")):
        def reward(self, agent):
            return super().reward(agent) + 1

        def observation(self, agent):
            return super().observation(agent)[:, :4]

    steps = []
    for task in (make_scenario("physical_deception"), Variant()):
        simulator = Simulator(task, 4)
        keys = keys_for(simulator, 0)
        steps.append(simulator.step(simulator.reset(keys).state, simulator.random_actions(keys), keys))
    plain, changed = steps
    torch.testing.assert_close(changed.reward["good"], plain.reward["good"] + 1)
    assert torch.equal(changed.snapshot.observation["good"], plain.snapshot.observation["good"][..., :4])

"""`make_pettingzoo`, under PettingZoo's own tests."""

import sys
import warnings

import numpy as np
import pytest
from pettingzoo import test as their_tests
from pettingzoo.utils import parallel_to_aec
from vmas.scenarios.debug import diff_drive

from tests.envs.stock import wrap
from tests.tasks.pin import TASKS
from tom_bench import UsageError, make_pettingzoo
from tom_bench.envs.pettingzoo_env import TaskParallelEnv
from tom_bench.envs.simulator import Simulator


def passes_their_tests(first, second):
    def twins(convert):
        return iter([convert(first), convert(second)]).__next__

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # They advise bounded observations and numbered names.
        their_tests.parallel_api_test(first, num_cycles=4)
        their_tests.parallel_seed_test(twins(lambda env: env), num_cycles=1)
        their_tests.api_test(parallel_to_aec(first), num_cycles=4)
        their_tests.seed_test(twins(parallel_to_aec), num_cycles=4)


@pytest.mark.parametrize("name", TASKS)
def test_every_task_passes_pettingzoos_api_and_seed_tests(name):
    passes_their_tests(make_pettingzoo(name), make_pettingzoo(name))


def test_unlike_continuous_agents_pass_them_and_run_out_of_time():
    env, twin = (TaskParallelEnv(Simulator(wrap(diff_drive.Scenario, steps=2)(), 1)) for _ in range(2))
    passes_their_tests(env, twin)
    assert [env.action_space(agent).shape for agent in env.possible_agents] == [(2,), (3,)]
    env.reset()
    for last in (False, True):
        _, _, terminated, truncated, _ = env.step({a: env.action_space(a).sample() for a in env.agents})
        assert (set(terminated.values()), set(truncated.values())) == ({False}, {last})
    env.reset()
    with pytest.raises(UsageError, match="2 finite numbers"):
        env.step({agent: np.zeros(3) for agent in env.agents})


def test_a_hand_of_poker():
    env, winnings = make_pettingzoo("kuhn_poker"), set()
    for seed in range(8):
        seen, _ = env.reset(seed=seed)
        first, second = (seen[agent]["observation"][:3].argmax() for agent in env.agents)
        assert [seen[agent]["action_mask"].tolist() for agent in env.agents] == [[1, 1], [1, 0]]
        env.step({"first": 1})
        _, reward, terminated, _, _ = env.step({"second": np.int64(1)})
        assert reward["first"] == -reward["second"] == 2 * np.sign(first - second)
        assert all(terminated.values()) and env.agents == []
        winnings.add(reward["first"])
    assert winnings == {-2, 2}


def test_bad_actions_are_refused_and_change_nothing():
    env = make_pettingzoo("kuhn_poker")
    with pytest.raises(UsageError, match="reset"):
        env.step({"first": 0})
    env.reset(seed=0)
    before = env.state()
    for actions in ({}, {"first": 2}, {"first": 0.5}, {"first": 0, "second": 1}, {"first": 0, "secnod": 0}):
        with pytest.raises(UsageError, match=r"legal actions are|Did you mean 'second'"):
            env.step(actions)
    assert np.array_equal(env.state(), before)


def test_without_pettingzoo_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "pettingzoo", None)
    with pytest.raises(UsageError, match=r"pip install '\.\[pettingzoo\]'"):
        make_pettingzoo("kuhn_poker")

"""`make_env` against the trainer's simulator, and against TorchRL's own wrapper of stock VMAS."""

import pytest
import torch
from torchrl.envs import RewardSum, TransformedEnv, VmasEnv
from torchrl.envs.utils import check_env_specs
from vmas.scenarios.debug import asym_joint, diff_drive
from vmas.scenarios.mpe import simple

from tests.envs.stock import wrap
from tests.envs.test_masks import Turns
from tom_bench import UsageError, make_env


@pytest.fixture
def env_of(monkeypatch):
    def make(kind, envs, **keywords):
        monkeypatch.setattr("tom_bench.catalog.load_task", lambda name: kind)
        return make_env("anything", envs, **keywords)

    return make


def test_it_draws_what_stock_vmas_draws_noise_included(env_of):
    stock = VmasEnv(asym_joint.Scenario(), num_envs=3, seed=5).rollout(4)
    actions = iter(stock["agents", "action"].unbind(1))
    ours = env_of(wrap(asym_joint.Scenario), 3, seed=5).rollout(
        4, lambda data: data.set(("good", "action"), next(actions))
    )
    for key in ("observation", "reward", ("info", "rot_rew")):
        torch.testing.assert_close(ours["next", "good", key], stock["next", "agents", key])


def test_a_time_limit_truncates_and_a_rule_terminates(env_of):
    ended = make_env("covert_message", 1).rollout(5)["next"]
    cut = env_of(wrap(simple.Scenario, steps=2), 1).rollout(5)["next"]
    flags = [
        [data[key].flatten().tolist() for key in ("done", "terminated", "truncated")] for data in (cut, ended)
    ]
    assert flags == [[[0, 1], [0, 0], [0, 1]], [[0, 1], [0, 1], [0, 0]]]


def test_each_environment_has_its_own_random_numbers():
    before = torch.get_rng_state()
    first, other, second = (make_env("covert_message", 16, seed=seed) for seed in (1, 2, 1))
    one, two, three = (env.reset()["good", "observation"] for env in (first, other, second))
    assert torch.equal(one, three) and not torch.equal(one, two)
    assert torch.equal(before, torch.get_rng_state())
    first.set_seed(7), other.set_seed(7)
    assert torch.equal(first.reset()["good", "observation"], other.reset()["good", "observation"])


class Counts(wrap(simple.Scenario)):
    """It observes how often it has been observed, and its environments end at different times."""

    def reset_world_at(self, env_index=None):
        self.assign("looks", torch.zeros(self.world.batch_dim, 1), env_index)

    def observation(self, agent):
        self.looks = self.looks + 1
        return self.looks

    def critic_state(self):
        return 10 * super().critic_state()

    def done(self):
        return self.t >= torch.tensor([2, 5]).repeat(15)[: self.world.batch_dim]


def test_an_agent_is_observed_once_a_step_whoever_else_restarts(env_of):
    data = env_of(Counts, 2).rollout(5, break_when_any_done=False)["good"]
    assert data["observation"].flatten(1).tolist() == [[1, 2, 1, 2, 1], [1, 2, 3, 4, 5]]
    assert torch.equal(data["info", "critic_state"][..., :1], 10 * data["observation"])


@pytest.mark.parametrize("kind", [Turns, wrap(diff_drive.Scenario)])
def test_unlike_teammates_have_dense_specs_and_a_mask(env_of, kind):
    env = env_of(kind, 3)
    check_env_specs(env)
    assert env.reset()["good", "action_mask"].sum(-1)[0].tolist() == ([4, 1] if kind is Turns else [2, 3])


def test_random_actions_are_legal_and_an_illegal_one_is_refused(env_of):
    env = env_of(Turns, 32)
    data = TransformedEnv(env, RewardSum()).rollout(6, break_when_any_done=False)["good"]
    assert data["action_mask"].gather(-1, data["action"].unsqueeze(-1)).all() and data["action"].max() == 3
    with pytest.raises(UsageError, match=r"Agent 1 of team 'good' chose action 2 .* are \[0\]"):
        env.step(env.reset().set(("good", "action"), torch.full((32, 2), 2)))

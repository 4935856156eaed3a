import re
from pathlib import Path

import pytest
import torch
from tensordict import TensorDict
from torchrl.modules import set_recurrent_mode

from tests.engine.specs import spec
from tom_bench import keys
from tom_bench.methods import BUILT_IN
from tom_bench.methods.social_influence import influence
from tom_bench.methods.whitening import Whitening
from tom_bench.rollout.collector import collect
from tom_bench.tracing import streams
from tom_bench.tracing.randomness import KeyedRandomness
from tom_bench.training.learner import as_rollout
from tom_bench.training.trainer import Trainer

ROOT = Path(__file__).parents[2]
SHAPING = str(ROOT / "baselines" / "belief_shaping.py")
DRAW = torch.tensor([streams.key(1), streams.key(2)])


def played(method, weights=(0.5, 2.0), **settings):
    """The good team's learner in two runs, and an iteration's frames."""
    specs = [
        spec(method, "first_order", seed=i, intrinsic_weight=w, **settings) for i, w in enumerate(weights)
    ]
    trainer = Trainer(specs)
    episodes = streams.split(DRAW, 8).flatten()
    start = trainer.loop.start(trainer.players, episodes)
    return trainer.learners["good"], collect(trainer.loop, trainer.players, start, episodes, 6)[0]


def reward_of(method, **settings):
    learner, frames = played(method, **settings)
    rollout = as_rollout(frames, 2)
    with KeyedRandomness(DRAW):
        return learner.policy.method.intrinsic_reward(rollout).detach(), rollout


def reached(method, **settings):
    """For each loss, the networks that its gradient reaches."""
    learner, frames = played(method, **settings)
    with set_recurrent_mode(True):
        terms = learner.terms(learner.prepare(frames, DRAW)[0])
    own, critic = learner.policy.method, learner.policy.algorithm.critic
    networks = {**own.heads, **own.helpers, "actor": learner.policy.actor, "critic": critic}

    def moves(loss, network):
        parameters = list(network.parameters())
        gradients = torch.autograd.grad(loss.sum(), parameters, retain_graph=True, materialize_grads=True)
        return any(gradient.any() for gradient in gradients)

    return {
        name: {label for label, network in networks.items() if moves(loss, network)}
        for name, loss in terms.items()
        if name.startswith("loss_")
    }


@pytest.mark.parametrize("model", ["mlp", "gru"])
def test_each_loss_reaches_only_its_own_networks(model):
    assert reached("second_order", model=model) == {
        "loss_objective": {"actor", "residual"},
        "loss_entropy": {"actor", "residual"},
        "loss_critic": {"critic"},
        "loss_belief": {"belief"},
        "loss_variational": {"q"},
        "loss_residual": {"residual"},
        "loss_second_order": {"second_order"},
    }


def test_f_can_learn_from_the_policy_gradient():
    alone = reached("second_order", second_order_training="policy_gradient")
    assert "loss_second_order" not in alone
    assert alone["loss_objective"] == {"actor", "residual", "second_order"}
    both = reached("second_order", actor_reads_second_order=True)
    assert "second_order" in both["loss_objective"] & both["loss_second_order"]


@pytest.mark.parametrize(
    "method", [name for name, kind in BUILT_IN.items() if issubclass(kind, BUILT_IN["bottleneck"])]
)
def test_only_eq_1_reaches_the_belief_network(method):
    assert [name for name, networks in reached(method).items() if "belief" in networks] == ["loss_belief"]


def test_eq_9_adds_each_runs_weighted_reward():
    """With no discount, the value target is the reward itself."""
    learner, frames = played("second_order", discount=0.0)
    unweighted, rollout = reward_of("second_order", weights=(1.0, 1.0), discount=0.0)
    expected = rollout["good"][keys.REWARD] + unweighted * torch.tensor([0.5, 2.0]).view(2, 1, 1, 1)
    moments = learner.prepare(frames, DRAW)[3]["algorithm.moments"]
    assert (unweighted < 0).all()
    torch.testing.assert_close(moments[:, 1], expected.mean((1, 2, 3)))


def test_constant_and_shuffled_rewards_keep_each_runs_mean():
    real, constant, shuffled = (
        reward_of(name)[0].flatten(1) for name in ("second_order", "constant_reward", "shuffled_reward")
    )
    torch.testing.assert_close(constant, real.mean(1, keepdim=True).expand_as(real))
    assert constant[0, 0] != constant[1, 0]
    assert torch.equal(shuffled.sort().values, real.sort().values)
    assert (shuffled != real).float().mean() > 0.9


def test_egocentric_reward_is_eq_8_with_f_at_zero():
    egocentric, rollout = reward_of("egocentric_reward")
    method = played("second_order")[0].policy.method
    for parameter in method.heads["second_order"].parameters():
        parameter.data.zero_()
    method.heads["second_order"](rollout["good"])
    torch.testing.assert_close(method.intrinsic_reward(rollout), egocentric)


def test_whitening_decorrelates_the_residual():
    torch.manual_seed(0)
    belief = torch.randn(1, 2000, 2)
    raw = belief @ torch.randn(2, 3) + torch.randn(1, 2000, 3) @ (torch.eye(3) + 0.5) + 4
    whitening = Whitening(1, 2, 3)
    optimiser = torch.optim.Adam(whitening.parameters(), 0.05)
    for _ in range(500):
        optimiser.zero_grad()
        whitening.loss(belief, raw).backward()
        optimiser.step()
    white = whitening(TensorDict({keys.BELIEF: belief, keys.RESIDUAL: raw}))[keys.RESIDUAL]
    torch.testing.assert_close(
        torch.cat([belief, white], -1)[0].T.cov()[2:], torch.eye(5)[2:], atol=0.05, rtol=0
    )


def test_influence_is_zero_unless_the_others_respond_to_the_action():
    assert influence(torch.tensor([0.75, 0.25]).log(), torch.tensor([0.5, 0.5])).item() == pytest.approx(
        0.13081, 1e-3
    )
    learner, frames = played("social_influence")
    method, rollout = learner.policy.method, as_rollout(frames, 2)
    assert method.intrinsic_reward(rollout).mean() > 1e-5
    method.helpers["others"].layers[0].weight.data[..., -5:] = 0
    assert method.intrinsic_reward(rollout).abs().max() < 1e-6


def test_belief_shaping_pays_for_the_next_steps_beliefs():
    reward, rollout = reward_of(SHAPING)
    space = played("first_order")[0].policy.plan.beliefs
    good, adversary = (space.loss(team[keys.BELIEF_LOGITS], team[keys.TRUTH]) for team in rollout.values())
    going_on = ~rollout["good"][keys.DONE][1, 0]
    torch.testing.assert_close(reward[1, 0, :, 0], 2 * (adversary[1, 1, :, 0] - good[1, 1, :, 1]) * going_on)


def test_the_tutorial_shows_the_methods_that_run():
    shown = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "adding-a-method.md").read_text(), re.S)
    assert shown == [(ROOT / "tom_bench/cli/method_template.py").read_text(), Path(SHAPING).read_text()]

import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from tensordict import TensorDict
from torchrl.objectives.value.functional import generalized_advantage_estimate

import tom_bench
from tom_bench import Binary, Categorical, Continuous, keys
from tom_bench.algorithms.advantage import generalized_advantage, standardise, update_moments, value_scale
from tom_bench.algorithms.optimiser import EPSILON, Adam
from tom_bench.config.settings import PPO
from tom_bench.envs.actions import ActionSpace
from tom_bench.envs.beliefs import BeliefSpace
from tom_bench.envs.simulator import Simulator
from tom_bench.methods.base import Plain
from tom_bench.methods.club import Variational, information_bound, variational_loss
from tom_bench.methods.first_order import belief_loss
from tom_bench.methods.second_order import tom_reward
from tom_bench.models.distributions import distribution
from tom_bench.models.layers import MLP, stack_settings
from tom_bench.tracing import streams

SPACE = BeliefSpace.of(
    {"target": Categorical(torch.zeros(1).long(), 2), "eta": Continuous(torch.zeros(1, 2))}
)
LAYOUT = Simulator(tom_bench.make_scenario("physical_deception"), 1).layout
LOG3 = math.log(3)


def test_eq_1_sums_cross_entropy_and_squared_error():
    logits, truth = torch.tensor([0, LOG3, 0.5, 1.0]), torch.tensor([1, 0, 0.1, 0.8])
    assert belief_loss(SPACE, logits, truth).item() == pytest.approx(math.log(4) + (0.16 + 0.04) / 2)


def test_eq_1_for_binary_beliefs():
    space = BeliefSpace.of({"knows": Binary(torch.zeros(1, 2).bool())})
    loss = belief_loss(space, torch.tensor([LOG3, LOG3]), torch.tensor([1.0, 0.0]))
    assert loss.item() == pytest.approx((math.log(4 / 3) + math.log(4)) / 2)


def test_eq_3_and_4_equal_their_definitions_over_all_pairs():
    z, mean, log_variance = torch.randn(3, 2, 3, 40, generator=torch.Generator().manual_seed(0))
    q = torch.distributions.Normal(mean.unsqueeze(-1), (log_variance / 2).exp().unsqueeze(-1))
    pairs = q.log_prob(z.unsqueeze(-2)).sum(1)
    joint = pairs.diagonal(dim1=1, dim2=2).mean(1)
    torch.testing.assert_close(variational_loss(z, mean, log_variance), -joint)
    torch.testing.assert_close(information_bound(z, mean, log_variance), joint - pairs.mean((1, 2)))


def test_club_on_correlated_gaussians():
    """With the true conditional the bound is ρ²/(1 - ρ²), and the information is -log(1 - ρ²)/2."""
    torch.manual_seed(0)
    rho = torch.tensor([0.0, 0.5, 0.8])
    belief = torch.randn(3, 8000, 1)
    residual = rho.view(3, 1, 1) * belief + (1 - rho**2).sqrt().view(3, 1, 1) * torch.randn(3, 8000, 1)
    q = Variational(3, 1, 1)
    optimiser = torch.optim.Adam(q.parameters(), 0.02)
    for _ in range(150):
        optimiser.zero_grad()
        fit, bound = q(belief, residual)
        fit.sum().backward()
        optimiser.step()
    torch.testing.assert_close(bound, rho**2 / (1 - rho**2), rtol=0.1, atol=0.01)
    assert (bound[1:] > -(1 - rho[1:] ** 2).log() / 2).all()


def test_eq_5_with_each_runs_own_clip_and_entropy_weight():
    plan = tom_bench.Blueprint(LAYOUT, "adversary", runs=2, width=8)
    policy, critic = tom_bench.Policy(Plain(plan)), tom_bench.Critic(plan)
    for parameter in [*policy.parameters(), *critic.parameters()]:
        parameter.data.zero_()  # Every action has probability 1/5, and every value is 0.
    ratio, advantage = torch.tensor([1.5, 0.5, 1.5, 0.5]), torch.tensor([2.0, 2.0, -1.0, -1.0])
    batch = {
        keys.OBSERVATION: torch.zeros(2, 4, 1, plan.own.observation_size),
        keys.CRITIC_STATE: torch.zeros(2, 4, LAYOUT.critic_size),
        keys.ACTION: torch.zeros(2, 4, 1).long(),
        keys.LOG_PROB: (0.2 / ratio).log().view(4, 1).expand(2, 4, 1),
        keys.ADVANTAGE: advantage.view(4, 1, 1).expand(2, 4, 1, 1),
        keys.VALUE_TARGET: torch.full((2, 4, 1, 1), 3.0),
    }
    ppo = stack_settings([PPO(clip=0.2, entropy=0.01), PPO(clip=0.4, entropy=0.1)])
    terms = tom_bench.TomLoss(policy, critic, ppo)(TensorDict(batch, [2, 4]))
    assert terms["loss_objective"].tolist() == pytest.approx(
        [-(2.4 + 1 - 1.5 - 0.8) / 4, -(2.8 + 1 - 1.5 - 0.6) / 4]
    )
    assert terms["loss_entropy"].tolist() == pytest.approx([-0.01 * math.log(5), -0.1 * math.log(5)])
    assert terms["loss_critic"].tolist() == [9, 9]


def test_eq_7_adds_in_logit_space():
    plan = tom_bench.Blueprint(LAYOUT, "adversary", width=8)
    head = tom_bench.SecondOrderHead(plan)
    last = head.body.layers[-1]
    last.weight.data.zero_()
    last.bias.data = torch.tensor([0, 0, 0, 0, LOG3, 0, 0.1, 0, 0, LOG3, 0, -0.2]).view(1, 12, 1)
    data = {
        keys.OBSERVATION: torch.zeros(1, 1, plan.own.observation_size),
        keys.BELIEF_LOGITS: torch.tensor([[[0, LOG3, 0.5, 0.5]]]),
    }
    rows = head(TensorDict(data))[keys.SECOND_ORDER].view(3, 4)
    expected = [[0.25, 0.75, 0.5, 0.5], [0.5, 0.5, 0.6, 0.5], [0.1, 0.9, 0.5, 0.3]]
    torch.testing.assert_close(rows, torch.tensor(expected))


def test_eq_8_and_its_kl_form():
    logits = torch.tensor([[0, LOG3, 0.5, 0.5, 0, 0, 0.0, 0.0]])
    beliefs = torch.tensor([[0.25, 0.75, 0.5, 0.5, 1, 0, 0.2, 0.4]])
    entropy = 0.25 * math.log(4) + 0.75 * math.log(4 / 3)
    assert tom_reward(SPACE, logits, beliefs).item() == pytest.approx(-(entropy + math.log(2) + 0.1) / 2)
    assert tom_reward(SPACE, logits, beliefs, kl=True).item() == pytest.approx(-(math.log(2) + 0.1) / 2)


def test_gae_stops_at_a_termination_and_bootstraps_a_truncation():
    reward, value, next_value = torch.tensor([[[1.0, 2, 3, 4]], [[0.5, 1, 2, 1]], [[1.0, 9, 6, 2]]])
    terminated, done = torch.tensor([[[0, 1, 0, 0]], [[0, 1, 1, 0]]]).bool()
    half = torch.tensor([0.5])
    advantage = generalized_advantage(reward, value, next_value, terminated, done, half, half)
    assert advantage.tolist() == [[1 + 0.25 * 1, 1, 4, 4]]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(1, 40), st.integers(0, 1000))
def test_gae_agrees_with_torchrl(steps, seed):
    torch.manual_seed(seed)
    reward, value, next_value = torch.randn(3, 2, steps, 1)
    done = torch.rand(2, steps, 1) < 0.2
    terminated = done & (torch.rand(2, steps, 1) < 0.5)
    discount, decay = torch.rand(2, 2)
    ours = generalized_advantage(reward, value, next_value, terminated, done, discount, decay)
    for run in range(2):
        theirs, _ = generalized_advantage_estimate(
            *(x[run] for x in (discount, decay, value, next_value, reward, done, terminated))
        )
        torch.testing.assert_close(ours[run], theirs)


def test_statistics_are_each_runs_own():
    values = torch.tensor([[1.0, 3.0], [100.0, 300.0]])
    assert standardise(values).tolist() == [[-1, 1], [-1, 1]]
    mean, spread = value_scale(update_moments(torch.zeros(2, 3), values), values)
    assert (mean.tolist(), spread.tolist()) == ([[2], [200]], [[1], [100]])


def test_adam_agrees_with_torchs_for_each_run_and_network():
    torch.manual_seed(0)
    networks, x = [MLP(2, [3, 4, 2]), MLP(2, [3, 4, 1])], torch.randn(2, 5, 3)
    rate, limit = torch.tensor([0.01, 0.1]), torch.tensor([0.1, 100.0])
    singles = [[MLP(1, [3, 4, 2]), MLP(1, [3, 4, 1])] for _ in range(2)]
    for run, copies in enumerate(singles):
        for copy, network in zip(copies, networks, strict=True):
            copy.load_state_dict({name: value[run : run + 1] for name, value in network.state_dict().items()})
    ours = Adam([network.parameters() for network in networks], 2)
    for count in (1, 2, 3):
        gradient, _ = ours.clipped_gradient(sum(network(x).square().sum() for network in networks), limit)
        ours.state.copy_(ours.stepped(gradient, rate, torch.tensor(count)))
    for run, copies in enumerate(singles):
        parameters = [parameter for copy in copies for parameter in copy.parameters()]
        theirs = torch.optim.Adam(parameters, rate[run].item(), eps=EPSILON)
        for _ in range(3):
            theirs.zero_grad()
            for copy in copies:
                copy(x[run]).square().sum().backward()
                torch.nn.utils.clip_grad_norm_(copy.parameters(), limit[run])
            theirs.step()
        torch.testing.assert_close(ours.state[0, run], torch.cat([p.flatten() for p in parameters]))


def test_streams_are_splitmix64():
    """The generator's published first outputs from seed 0."""
    first = [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]
    assert [bits % 2**64 for bits in streams.split(torch.tensor(0), 3, 1).tolist()] == first


def test_choices_are_drawn_with_their_probabilities():
    logits, draws = torch.tensor([0.0, LOG3, 1.0, 0.0, -1.0]), 40_000
    actions = distribution(logits.expand(draws, 5), ActionSpace((2, 3), 6))
    drawn = actions.from_uniform(streams.uniform(streams.split(torch.tensor(7), 5 * draws)).view(draws, 5))
    joint = torch.outer(logits[:2].softmax(0), logits[2:].softmax(0)).flatten()
    torch.testing.assert_close(drawn.bincount() / draws, joint, rtol=0, atol=0.01)
    torch.testing.assert_close(actions.log_prob(drawn), joint[drawn].log())
    torch.testing.assert_close(actions.entropy()[0], -(joint * joint.log()).sum())


def test_gaussian_actions_agree_with_torchs():
    torch.manual_seed(0)
    actions = distribution(torch.tensor([0.3, -1, 0.5, -2]).expand(20_000, 4), ActionSpace((), 2))
    theirs, drawn = torch.distributions.Normal(actions.loc, actions.log_scale.exp()), actions.sample()
    torch.testing.assert_close(actions.log_prob(drawn), theirs.log_prob(drawn).sum(-1))
    torch.testing.assert_close(actions.entropy(), theirs.entropy().sum(-1))
    torch.testing.assert_close(drawn.std(0), theirs.scale[0], rtol=0.03, atol=0)

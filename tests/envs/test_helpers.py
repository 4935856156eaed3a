import itertools

import pytest
import torch
import vmas
from scipy import optimize, stats
from vmas.simulator.core import Agent

from tom_bench import Binary, Categorical, Continuous, make_scenario
from tom_bench.envs.actions import ActionSpace, choice, direction
from tom_bench.envs.beliefs import BeliefSpace
from tom_bench.envs.particles import cheapest_assignment, distinct
from tom_bench.tracing import streams
from tom_bench.tracing.randomness import KeyedRandomness, Unkeyed

KEYS = streams.split(torch.tensor(7), 4_000)


def drawn(draw, keys=KEYS):
    with KeyedRandomness(keys):
        return draw(len(keys))


CONTINUOUS = [
    (lambda n: torch.rand(n, 2), stats.uniform()),
    (lambda n: torch.rand_like(torch.zeros(n, 2)), stats.uniform()),
    (lambda n: torch.zeros(n, 2).uniform_(-1, 3), stats.uniform(-1, 4)),
    (lambda n: torch.randn(n, 2), stats.norm()),
    (lambda n: torch.randn_like(torch.zeros(n, 2)), stats.norm()),
    (lambda n: torch.zeros(n, 2).normal_(2, 3), stats.norm(2, 3)),
    (lambda n: torch.normal(1.0, 0.5, (n, 2)), stats.norm(1, 0.5)),
]


@pytest.mark.parametrize(("draw", "distribution"), CONTINUOUS)
def test_keyed_draws_have_their_distribution(draw, distribution):
    values = drawn(draw)
    assert stats.kstest(values.flatten(), distribution.cdf).pvalue > 1e-3
    assert abs(torch.corrcoef(values.T)[0, 1]) < 0.06
    assert torch.equal(drawn(draw, KEYS[5:8]), values[5:8])


@pytest.mark.parametrize(
    ("draw", "shares"),
    [
        (lambda n: torch.randint(3, (n,)), [1 / 3] * 3),
        (lambda n: torch.randint(-2, 2, (n,)) + 2, [1 / 4] * 4),
        (lambda n: torch.randint_like(torch.zeros(n), 1, 3) - 1, [1 / 2] * 2),
        (lambda n: torch.bernoulli(torch.full((n,), 0.2)), [0.8, 0.2]),
    ],
)
def test_keyed_discrete_draws(draw, shares):
    counts = torch.bincount(drawn(draw).long())
    assert stats.chisquare(counts, [share * len(KEYS) for share in shares]).pvalue > 1e-3


def test_successive_draws_are_independent():
    values = drawn(lambda n: torch.stack([torch.rand(n), torch.rand(n)]))
    assert abs(torch.corrcoef(values)[0, 1]) < 0.06


@pytest.mark.parametrize("draw", [lambda n: torch.rand(1), lambda n: torch.rand(2, n), torch.randperm])
def test_draws_without_a_row_per_environment_are_refused(draw):
    with pytest.raises(Unkeyed):
        drawn(draw)


def test_distinct_is_uniform_over_arrangements():
    rows = distinct(drawn(lambda n: torch.rand(n, 3)), 4).tolist()
    counts = [rows.count(list(order)) for order in itertools.permutations(range(4), 3)]
    assert sum(counts) == len(rows)
    assert stats.chisquare(counts).pvalue > 1e-3


@pytest.mark.parametrize("n", [1, 2, 3, 8])
def test_cheapest_assignment_matches_scipy(n):
    costs = drawn(lambda batch: torch.rand(batch, n, n), KEYS[:50])
    assert cheapest_assignment(costs).tolist() == [
        optimize.linear_sum_assignment(c)[1].tolist() for c in costs
    ]


def test_directions():
    assert direction(torch.arange(5)).tolist() == [[0, 0], [-1, 0], [1, 0], [0, -1], [0, 1]]


@pytest.mark.parametrize("choices", [[2], [5], [4, 3], [7, 2, 32]])
def test_choice_recovers_each_digit(choices):
    digits = torch.tensor(list(itertools.product(*map(range, choices))))
    agent = Agent("a", discrete_action_nvec=choices, u_range=0.7, u_multiplier=3.0)
    vmas.simulator.core.World(len(digits), torch.device("cpu")).add_agent(agent)
    ActionSpace.of(agent, 0, continuous=False).apply(agent, torch.arange(len(digits)))
    assert torch.equal(torch.stack([choice(agent, i) for i in range(len(choices))], 1), digits)


def test_belief_losses_match_torch():
    labels, flags, values = (
        torch.tensor([2, 0]),
        torch.tensor([[True, False], [True, True]]),
        torch.tensor([0.5, -1]),
    )
    beliefs = {"a": Categorical(labels, 3), "b": Binary(flags), "c": Continuous(values)}
    logits, functional = drawn(lambda n: torch.randn(n, 6), KEYS[:2]), torch.nn.functional
    expected = (
        functional.cross_entropy(logits[:, :3], labels)
        + functional.binary_cross_entropy_with_logits(logits[:, 3:5], flags.float())
        + functional.mse_loss(logits[:, 5], values)
    )
    truth = torch.cat([belief.encoded() for belief in beliefs.values()], 1)
    torch.testing.assert_close(BeliefSpace.of(beliefs).loss(logits, truth).mean(), expected)


def test_options_given_to_vmas_reach_the_task():
    env = vmas.make_env(make_scenario("physical_deception"), 2, continuous_actions=False, n_landmarks=4)
    assert len(env.agents) == 5

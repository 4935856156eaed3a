from functools import partial

import numpy as np
import pytest
from scipy import stats

from benchmarks import verdicts as simulation
from benchmarks.verdicts import DIFFERENT, rate, scores, strangers
from tom_bench.results.inference import Sample, compare, permutation_half_width, welch_half_width


def within(level, trials):
    return level + 2.5 * (level / trials) ** 0.5


def test_welchs_interval_matches_scipy():
    first, second = (np.random.default_rng(size).normal(0, size, size) for size in (4, 9))
    low, high = stats.ttest_ind(first, second, equal_var=False).confidence_interval(0.99)
    assert welch_half_width(Sample(first), Sample(second)) == pytest.approx((high - low) / 2)


@pytest.mark.parametrize("sizes", [(5, 5), (7, 6), (4, 9)])
def test_the_permutation_interval_ends_where_scipys_test_starts_to_reject(sizes):
    first, second = (np.random.default_rng(seed).exponential(size=size) for seed, size in enumerate(sizes))

    def rejects(shift):
        test = stats.permutation_test(
            (first - shift, second), lambda a, b, axis: a.mean(axis) - b.mean(axis), n_resamples=np.inf
        )
        return test.pvalue <= 0.01

    gap, reach = first.mean() - second.mean(), permutation_half_width(first, second)
    assert rejects(gap - reach - 1e-6) and rejects(gap + reach + 1e-6)
    assert not (rejects(gap - reach + 1e-6) and rejects(gap + reach - 1e-6))


def test_naming_the_baselines_the_other_way_round_mirrors_the_interval():
    first, second = map(Sample, np.random.default_rng(0).exponential(size=(2, 12)) ** 3)
    one, other = compare(first, second)[1], compare(second, first)[1]
    assert (one.low, one.high) == (-other.high, -other.low)


@pytest.mark.parametrize("seeds", [3, 4, 5, 7, 12, 20])
@pytest.mark.parametrize("draw", [scores(spread=0.3), scores(solving=0.2), scores(solving=0.5)])
def test_equal_baselines_are_called_different_at_most_once_in_100(draw, seeds):
    assert rate((draw, draw), DIFFERENT, seeds, 4000) <= within(0.01, 4000)


@pytest.mark.parametrize(("shares", "seeds"), [([], 5), ([0.5, 0.5], 4), ([0.8, 0.2], 8), ([0.8, 0.2], 14)])
def test_so_they_are_with_strangers(shares, seeds):
    assert rate((strangers(shares, spread=0.05),) * 2, DIFFERENT, seeds, 1000) <= within(0.01, 1000)


@pytest.mark.parametrize("seeds", [3, 4, 8, 20])
def test_a_gap_of_the_margin_is_called_the_same_at_most_5_times_in_100(seeds):
    shapes = [scores, partial(scores, solving=0.1), partial(scores, solving=0.1, spread=0)]
    for case in simulation.shifted(shapes) + simulation.rarer(0.3, 0.5):
        assert rate(case, ["same"], seeds, 1000) <= 0.05


def test_the_simulation_skips_no_trial_that_would_be_decided():
    case = scores(0.03), scores()
    random = np.random.default_rng(6)
    first, second = (draw(random, 300, 6)[0] for draw in case)
    outcomes = [compare(Sample(a), Sample(b), 0.05)[0] for a, b in zip(first, second, strict=True)]
    for outcome in ("better", "same"):
        assert 0 < rate(case, [outcome], 6, 300) == outcomes.count(outcome) / 300


@pytest.mark.parametrize("seeds", [4, 5])
def test_clear_cases_are_decided_on_few_seeds(seeds):
    assert rate((scores(1), scores(0.15)), ["better"], seeds, 100) == 1
    assert rate((scores(0.15), scores(1)), ["worse"], seeds, 100) == 1
    assert rate((scores(spread=0.005),) * 2, ["same"], seeds, 100) == 1


@pytest.mark.parametrize(
    ("first", "second", "outcome"),
    [
        ([0, 1, 0, 1], [0, 1, 0, 1], "undecided"),
        ([0, 1, 0.5, 1], [0, 1, 0.5, 1], "same"),
        ([0, 0, 0, 0], [0, 0, 0, 0], "same"),
        ([8, 8, 8, 8], [8.0000001] * 4, "same"),
        ([8, 8, 8, 8], [10] * 4, "worse"),
        ([8], [10] * 4, "no verdict"),
    ],
)
def test_returns_without_noise_or_a_scale(first, second, outcome):
    assert compare(Sample.of(first), Sample.of(second))[0] == outcome

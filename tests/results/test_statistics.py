import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from tom_bench.results import statistics
from tom_bench.store.runs import area_under_curve


def test_an_interval_matches_worked_numbers():
    found = statistics.estimate([1, 2, None, 3, 4, float("nan"), 5])
    margin = 2.776445 * (2.5 / 5) ** 0.5
    assert (found.value, found.low, found.high, found.seeds) == pytest.approx((3, 3 - margin, 3 + margin, 5))


def test_one_seed_has_no_interval():
    assert statistics.estimate([4.0]) == statistics.Estimate(4.0, None, None, 1)
    assert statistics.estimate([None]) is None


@pytest.mark.parametrize("seeds", [5, 10])
def test_intervals_cover_the_true_mean_95_times_in_100(seeds):
    found = map(statistics.estimate, np.random.default_rng(seeds).normal(7, 2, (4000, seeds)))
    assert np.mean([each.low < 7 < each.high for each in found]) == pytest.approx(0.95, abs=0.012)


def test_a_band_is_the_interval_at_each_point():
    mean, margin = statistics.band(np.array([[1, 2, 9], [3, 5, np.nan], [8, np.nan, np.nan]]))
    expected = [statistics.estimate(values) for values in ([1, 3, 8], [2, 5])]
    assert mean == pytest.approx([4, 3.5, 9])
    assert margin[:2] == pytest.approx([each.high - each.value for each in expected])
    assert np.isnan(margin[2])


def test_area_under_the_curve_is_its_mean_height():
    assert area_under_curve({0: 0, 1: 2, 4: 2}) == pytest.approx(7 / 4)
    assert area_under_curve({4: 2}) is None


def test_the_interquartile_mean_matches_worked_numbers():
    tasks = np.array([-50, 0.2, 0.4, 0.9]), np.array([0.1, 0.3, 0.7, 50])
    assert statistics.interquartile_mean(*tasks) == pytest.approx((0.2 + 0.3 + 0.4 + 0.7) / 4)


def test_a_task_with_more_seeds_weighs_no_more():
    assert statistics.interquartile_mean(np.zeros(12), np.ones(4)) == pytest.approx(0.5)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.integers(1, 6), st.integers(1, 10), st.integers(0, 1000))
def test_the_interquartile_mean_is_scipys_trimmed_mean(tasks, seeds, seed):
    scores = np.random.default_rng(seed).normal(size=(tasks, 3, seeds))
    expected = stats.trim_mean(np.concatenate(scores, -1), 0.25, axis=-1)
    assert statistics.interquartile_mean(*scores) == pytest.approx(expected)


def test_probability_of_improvement_is_mann_whitneys_statistic():
    first, second = np.random.default_rng(2).integers(0, 4, (2, 3, 5)).astype(float)
    expected = stats.mannwhitneyu(first, second, axis=1).statistic.mean() / 25
    assert statistics.probability_of_improvement(*first, *second) == pytest.approx(expected)


def test_a_profile_matches_worked_numbers():
    tasks = np.array([0.2, 0.6]), np.array([0.5, 0.7, 0.8, 1.2])
    assert statistics.performance_profile(np.array([0, 0.5, 1]), *tasks) == pytest.approx([1, 0.625, 0.125])


@pytest.mark.filterwarnings("error")
def test_the_bootstrap_resamples_within_tasks():
    found = statistics.bootstrapped(statistics.interquartile_mean, [np.zeros(5), np.ones(5)])
    assert (found.low, found.high) == pytest.approx((0.5, 0.5))
    assert statistics.bootstrapped(statistics.interquartile_mean, [np.zeros(1), np.ones(5)]).low is None


@pytest.mark.parametrize(("seeds", "stated"), [(5, 0.915), (10, 0.93)])
def test_the_bootstrap_covers_about_as_often_as_the_report_says(seeds, stated, monkeypatch):
    monkeypatch.setattr(statistics, "RESAMPLES", 500)
    trials = np.random.default_rng(3).normal(np.linspace(-1, 1, 6)[:, None], 1, (500, 6, seeds))
    found = [statistics.bootstrapped(statistics.interquartile_mean, list(tasks)) for tasks in trials]
    assert np.mean([each.low < 0 < each.high for each in found]) == pytest.approx(stated, abs=0.035)

"""The protocol's statistics. The seed is the unit throughout."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import optimize, stats

Array = NDArray[np.float64]
ALPHA, POWER = 0.05, 0.8
RESAMPLES = 2_000
ROUNDING = 1e-6
"""Returns are summed in single precision, so a smaller relative spread is no evidence of anything."""


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval, which is None where there are too few seeds for one."""

    value: float
    low: float | None
    high: float | None
    seeds: int
    bootstrapped: bool = False


@cache
def _critical(seeds: int, alpha: float = ALPHA) -> float:
    return float(stats.t.isf(alpha / 2, seeds - 1))


def estimate(values: Iterable[float | None]) -> Estimate | None:
    """The mean over seeds with its Student-t interval; None if no seed has a value."""
    known = np.array([value for value in values if value is not None and np.isfinite(value)])
    if len(known) < 2:
        return Estimate(float(known[0]), None, None, 1) if len(known) else None
    mean = float(known.mean())
    margin = _critical(len(known)) * float(known.std(ddof=1)) / len(known) ** 0.5
    return Estimate(mean, mean - margin, mean + margin, len(known))


def band(curves: Array) -> tuple[Array, Array]:
    """`estimate` at each point of `curves` [seeds, points]: means and half-widths, NaN where unknown."""
    known = np.ma.masked_invalid(curves)
    seeds = known.count(0)
    critical = np.array([_critical(int(count)) if count > 1 else np.nan for count in seeds])
    error = known.std(0, ddof=1).filled(np.nan) / np.sqrt(np.maximum(seeds, 1))
    return known.mean(0).filled(np.nan), critical * error


def paired_p_value(first: ArrayLike, second: ArrayLike) -> float | None:
    """The two-sided paired t-test; None for one seed, or for differences that do not vary."""
    pairs = np.array([first, second], dtype=float)
    if pairs.shape[1] < 2 or not np.isfinite(pairs).all():
        return None
    difference = pairs[0] - pairs[1]
    spread = difference.std(ddof=1)
    if spread <= ROUNDING * np.abs(pairs).max():
        return None
    statistic = abs(difference.mean()) / spread * len(difference) ** 0.5
    return float(2 * stats.t.sf(statistic, len(difference) - 1))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjusted p-values, in the order given."""
    order = np.argsort(p_values)
    stepped = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return [min(float(p), 1.0) for p in stepped[np.argsort(order)]]


def detectable_effect(differences: ArrayLike, comparisons: int) -> float:
    """The true difference that these seeds would find with probability `POWER`, at Holm's strictest level."""
    values = np.asarray(differences)
    return _detectable_shift(len(values), comparisons) * float(values.std(ddof=1)) / len(values) ** 0.5


@cache
def _detectable_shift(seeds: int, comparisons: int) -> float:
    critical = _critical(seeds, ALPHA / comparisons)
    return optimize.brentq(
        lambda shift: stats.nct.sf(critical, seeds - 1, shift) - POWER, 0, 2 * critical + 2
    )


def interquartile_mean(*tasks: Array) -> Array:
    """The mean of the middle half of all scores. Each task is [..., seeds], and all tasks weigh the same."""
    scores = np.concatenate(tasks, -1)
    weights = np.concatenate([np.full(task.shape[-1], 1 / task.shape[-1] / len(tasks)) for task in tasks])
    # Cutting whole runs makes this `scipy.stats.trim_mean(scores, 0.25)` when all tasks have as many seeds.
    cut = (len(weights) // 4) / len(weights)
    order = scores.argsort(-1)
    kept = np.diff(weights[order].cumsum(-1).clip(cut, 1 - cut), axis=-1, prepend=cut)
    return (np.take_along_axis(scores, order, -1) * kept).sum(-1) / (1 - 2 * cut)


def probability_of_improvement(*tasks: Array) -> Array:
    """How often a run of one method beats a run of another on the same task, with ties as halves.

    `tasks` are the first method's scores on each task and then the second's, each [..., seeds].
    """
    half = len(tasks) // 2
    wins = [
        np.sign(first[..., :, None] - second[..., None, :]).mean((-2, -1))
        for first, second in zip(tasks[:half], tasks[half:], strict=True)
    ]
    return (np.mean(wins, 0) + 1) / 2


def performance_profile(thresholds: Array, *tasks: Array) -> Array:
    """[thresholds, ...]: the share of runs that score above each threshold, averaged over tasks."""
    return np.mean([np.less.outer(thresholds, task).mean(-1) for task in tasks], 0)


def stratified_interval(
    statistic: Callable[..., Array], tasks: Sequence[Array]
) -> tuple[Array, Array] | None:
    """The percentile interval from resampling seeds within each task; None if a task has one seed."""
    if min(map(len, tasks)) < 2:
        return None
    low, high = stats.bootstrap(
        tuple(tasks),
        lambda *samples, axis: statistic(*samples),
        vectorized=True,
        n_resamples=RESAMPLES,
        batch=500,
        confidence_level=1 - ALPHA,
        method="percentile",
        random_state=np.random.default_rng(0),
    ).confidence_interval
    return low, high


def bootstrapped(statistic: Callable[..., Array], tasks: Sequence[Array]) -> Estimate:
    interval = stratified_interval(statistic, tasks)
    low, high = (float(interval[0]), float(interval[1])) if interval else (None, None)
    return Estimate(float(statistic(*tasks)), low, high, min(map(len, tasks)), bootstrapped=True)

"""Means over seeds and across tasks, with their intervals. The seed is the unit throughout."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

Array = NDArray[np.float64]
ALPHA = 0.05
RESAMPLES = 2_000


@dataclass(frozen=True)
class Estimate:
    """A value with its interval, which is None where there are too few seeds for one."""

    value: float
    low: float | None
    high: float | None
    seeds: int
    bootstrapped: bool = False

    @classmethod
    def around(cls, value: float, half_width: float | None, seeds: int) -> "Estimate":
        if half_width is None:
            return cls(value, None, None, seeds)
        return cls(value, value - half_width, value + half_width, seeds)

    def divided_by(self, unit: float) -> "Estimate":
        low, high = (None if end is None else end / unit for end in (self.low, self.high))
        return Estimate(self.value / unit, low, high, self.seeds, self.bootstrapped)


def critical_t(freedom: float, alpha: float = ALPHA) -> float:
    """The two-sided critical value of Student's t."""
    return float(special.stdtrit(freedom, 1 - alpha / 2))


def estimate(values: Iterable[float | None]) -> Estimate | None:
    """The mean over seeds with its 95% Student-t interval; None if no seed has a value."""
    known = np.array([value for value in values if value is not None and np.isfinite(value)])
    if len(known) < 2:
        return Estimate(float(known[0]), None, None, 1) if len(known) else None
    margin = critical_t(len(known) - 1) * float(known.std(ddof=1)) / len(known) ** 0.5
    return Estimate.around(float(known.mean()), margin, len(known))


def band(curves: Array) -> tuple[Array, Array]:
    """`estimate` at each point of `curves` [seeds, points]: means and half-widths, NaN where unknown."""
    known = np.ma.masked_invalid(curves)
    seeds = known.count(0)
    critical = np.array([critical_t(count - 1) if count > 1 else np.nan for count in seeds])
    error = known.std(0, ddof=1).filled(np.nan) / np.sqrt(np.maximum(seeds, 1))
    return known.mean(0).filled(np.nan), critical * error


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
    random = np.random.default_rng(0)
    resampled = [random.choice(task, (RESAMPLES, len(task))) for task in tasks]
    low, high = np.quantile(statistic(*resampled), [ALPHA / 2, 1 - ALPHA / 2], axis=-1)
    return low, high


def bootstrapped(statistic: Callable[..., Array], tasks: Sequence[Array]) -> Estimate:
    interval = stratified_interval(statistic, tasks)
    low, high = (float(interval[0]), float(interval[1])) if interval else (None, None)
    return Estimate(float(statistic(*tasks)), low, high, min(map(len, tasks)), bootstrapped=True)

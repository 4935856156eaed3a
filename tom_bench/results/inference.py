"""From two baselines' seeds to the interval of their difference, and from that interval to a verdict.

Seeds are not paired. Two baselines' runs of one seed soon go their own ways, and a paired test is fooled
whenever the seeds that solve a task happen to coincide.
"""

from dataclasses import dataclass
from functools import cache
from itertools import combinations
from math import comb

import numpy as np
from numpy.typing import ArrayLike

from tom_bench.results.statistics import Array, Estimate, critical_t

BETTER, WORSE, SAME, UNDECIDED, NO_VERDICT = "better", "worse", "same", "undecided", "no verdict"
LEVEL = 0.01
"""How often two equal baselines may be called different."""
MARGIN = 0.05
"""In scaled score. A smaller difference is not worth having."""
FEWEST_SEEDS = 4
"""With three, one baseline solves a task on every seed, and its equal on none, up to 1 time in 32."""
ROUNDING = 1e-6
"""Returns are summed in single precision, so a smaller relative difference is no evidence of anything."""
_MOST_RELABELLINGS = 4_000


@dataclass(frozen=True)
class Sample:
    """One baseline's returns."""

    values: Array
    """[seeds]: values that can be treated as independent, and whose mean is the baseline's."""
    added_variance: float = 0.0
    """Uncertainty of that mean which `values` do not show."""

    @classmethod
    def of(cls, values: ArrayLike) -> "Sample":
        return cls(np.asarray(values, dtype=float))

    @classmethod
    def of_pairings(cls, means: ArrayLike, variance: float = 0.0) -> "Sample":
        """From each seed's mean [seeds] over its pairings with the other seeds.

        Every pairing counts for two seeds, so the means themselves would give too narrow an interval, and
        the values are the jackknife's. Where seeds split evenly between two conventions even those are all
        equal, so the `variance` among one seed's pairings is counted too. Two seeds give only one value.
        """
        each = np.asarray(means, dtype=float)
        overall, seeds = each.mean(), len(each)
        if seeds < 3:
            return cls.of([overall])
        return cls(overall + 2 * (seeds - 1) / (seeds - 2) * (each - overall), variance / seeds)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def variance(self) -> float:
        """Of the mean."""
        return float(self.values.var(ddof=1)) / len(self) + self.added_variance

    def estimate(self) -> Estimate:
        """The mean, with its 95% Student-t interval."""
        half_width = critical_t(len(self) - 1) * self.variance**0.5 if len(self) > 1 else None
        return Estimate.around(float(self.values.mean()), half_width, len(self))


def compare(first: Sample, second: Sample, margin: float = 0.0) -> tuple[str, Estimate]:
    """The verdict on `first`, and the difference of the means with its interval. `margin` is in return."""
    gap, seeds = float(first.values.mean() - second.values.mean()), min(len(first), len(second))
    if seeds < 2:
        return NO_VERDICT, Estimate.around(gap, None, seeds)
    rounding = ROUNDING * float(max(np.abs(first.values).max(), np.abs(second.values).max()))
    if _identical(first.values, second.values, rounding):
        return SAME, Estimate.around(0.0, 0.0, seeds)
    half_width = max(welch_half_width(first, second), permutation_half_width(first.values, second.values))
    difference = Estimate.around(gap, half_width, seeds)
    if seeds < FEWEST_SEEDS:
        return UNDECIDED, difference
    if abs(gap) + half_width <= max(margin - rounding, rounding):
        return SAME, difference
    if abs(gap) - half_width > rounding:
        return BETTER if gap > 0 else WORSE, difference
    return UNDECIDED, difference


def _identical(first: Array, second: Array, rounding: float) -> bool:
    """Whether the two agree seed for seed, on more distinct values than could coincide by chance."""
    if len(first) != len(second) or np.abs(first - second).max() > rounding:
        return False
    return int((np.diff(np.sort(first)) > rounding).sum()) >= 2


def welch_half_width(first: Sample, second: Sample) -> float:
    """Of Welch's interval, which allows for unequal spreads."""
    variance = first.variance + second.variance
    if variance == 0:
        return 0.0
    freedom = 1 / sum((each.variance / variance) ** 2 / (len(each) - 1) for each in (first, second))
    return critical_t(freedom, LEVEL) * variance**0.5


def permutation_half_width(first: Array, second: Array) -> float:
    """The distance to the further end of the permutation interval, which assumes no shape of distribution.

    A relabelling swaps some seeds of `first` for as many of `second`, and changes sides in the test of a
    shift where that shift is the difference of the swapped seeds' means. So the interval's ends are order
    statistics of these differences. With too few seeds to reach `LEVEL`, they are the extremes.
    """
    # Relabellings may be a random sample, which must not depend on which baseline was named first.
    if (len(first), *first) > (len(second), *second):
        first, second = second, first
    shifts = _swaps(len(first), len(second)) @ np.concatenate([first, second])
    cut = max(int(LEVEL / 2 * (len(shifts) + 1)) - 1, 0)
    ends = np.partition(shifts, [cut, -1 - cut])[[cut, -1 - cut]]
    return float(np.abs(ends - (first.mean() - second.mean())).max())


@cache
def _swaps(first: int, second: int) -> Array:
    """[relabellings, first + second]: weights that give the difference of the swapped seeds' means."""
    seeds = first + second
    if comb(seeds, first) <= _MOST_RELABELLINGS:
        chosen = np.array(list(combinations(range(seeds), first)))
    else:
        chosen = np.random.default_rng(0).random((_MOST_RELABELLINGS, seeds)).argsort(-1)[:, :first]
    relabelled = np.zeros((len(chosen), seeds))
    np.put_along_axis(relabelled, chosen, 1, -1)
    moves = (np.arange(seeds) < first) - relabelled
    moves = moves[moves.any(-1)]
    return moves / moves.clip(0).sum(-1, keepdims=True)

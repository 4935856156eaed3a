"""Simulate how often each verdict is given, for the tables in docs/protocol.md.

    python -m benchmarks.verdicts [TRIALS]

Scores are in units of scaled score. Every case is seeded, so the tables repeat exactly.
"""

import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import product

import numpy as np
from numpy.random import Generator
from scipy import special

from tom_bench.results.inference import BETTER, LEVEL, MARGIN, SAME, WORSE, Sample, compare
from tom_bench.results.statistics import Array
from tom_bench.results.table import Cell, Table

Draw = Callable[[Generator, int, int], tuple[Array, Array]]
"""From numbers of trials and seeds, to the values [trials, seeds] and added variances [trials]."""
Case = tuple[Draw, Draw]
DIFFERENT = BETTER, WORSE
SEEDS = range(3, 21)
COLUMNS = [(3, 3), (4, 4), (5, 5), (6, 7), (8, 10), (11, 20)]


def scores(mean: float = 0, spread: float = 0.02, solving: float = 0) -> Draw:
    """Normal around `mean`, plus 1 for the share `solving` of seeds."""

    def draw(random: Generator, trials: int, seeds: int) -> tuple[Array, Array]:
        solved = random.random((trials, seeds)) < solving
        return random.normal(mean, spread, (trials, seeds)) + solved, np.zeros(trials)

    return draw


def strangers(shares: Sequence[float] = (), mean: float = 0, spread: float = 0.02) -> Draw:
    """Each seed picks a convention by `shares`, and two that agree earn 1 more.

    Each seed's skill and each pairing's luck are normal, with deviation `spread`.
    """

    def draw(random: Generator, trials: int, seeds: int) -> tuple[Array, Array]:
        skill = random.normal(0, spread, (trials, seeds))
        luck = random.normal(0, spread, (trials, seeds, seeds))
        earned = mean + (skill[:, None] + skill[..., None]) / 2 + (luck + luck.swapaxes(1, 2)) / 2**0.5
        if shares:
            picked = random.choice(len(shares), (trials, seeds), p=shares)
            earned += picked[:, None] == picked[..., None]
        rows = earned[:, ~np.eye(seeds, dtype=bool)].reshape(trials, seeds, seeds - 1)
        found = [
            Sample.of_pairings(means, variance)
            for means, variance in zip(rows.mean(-1), rows.var(-1, ddof=1).mean(-1), strict=True)
        ]
        return np.array([each.values for each in found]), np.array([each.added_variance for each in found])

    return draw


def rate(case: Case, outcomes: Sequence[str], seeds: int, trials: int) -> float:
    """The share of trials in which the verdict on the first sample is one of the decided `outcomes`."""
    random = np.random.default_rng(seeds)
    (first, first_added), (second, second_added) = (draw(random, trials, seeds) for draw in case)
    # No interval is narrower than this one, so the trials that it leaves undecided need not be judged.
    error = ((first.var(-1, ddof=1) + second.var(-1, ddof=1)) / seeds) ** 0.5
    narrowest, gap = special.stdtrit(2 * seeds - 2, 1 - LEVEL / 2) * error, abs((first - second).mean(-1))
    possible = gap + narrowest <= MARGIN if SAME in outcomes else gap >= narrowest
    verdicts = (
        compare(Sample(first[trial], first_added[trial]), Sample(second[trial], second_added[trial]), MARGIN)
        for trial in np.flatnonzero(possible)
    )
    return sum(outcome in outcomes for outcome, _ in verdicts) / trials


def equal(draws: Iterable[Draw]) -> list[Case]:
    return [(draw, draw) for draw in draws]


def shifted(makers: Iterable[Callable[..., Draw]]) -> list[Case]:
    return [(make(mean=MARGIN), make()) for make in makers]


def rarer(*shares: float) -> list[Case]:
    """The gap is in how many seeds solve the task."""
    return [(scores(solving=share + MARGIN), scores(solving=share)) for share in shares]


NORMAL = [partial(scores, spread=spread) for spread in (0.005, 0.02, 0.3)]
HUMPS = [
    partial(scores, spread=spread, solving=share)
    for spread, share in product((0, 0.02, 0.1), (0.1, 0.2, 0.35, 0.5))
]
CONVENTIONS = [partial(strangers, shares) for shares in ([0.5] * 2, [0.8, 0.2], [0.8] + [0.02] * 10)]
SKILLS = [partial(strangers, spread=spread) for spread in (0.02, 0.3)]

FALSELY_DIFFERENT = {
    "Normal": equal(make() for make in NORMAL),
    "Normal, with unequal spreads": [(scores(spread=0.3), scores(spread=0.03))],
    "Two humps": equal(make() for make in HUMPS),
    "Strangers, normal": equal(make() for make in SKILLS),
    "Strangers, with conventions": equal(make() for make in CONVENTIONS),
    "Equal means: 20% solve, against a steady 0.2": [(scores(solving=0.2), scores(mean=0.2))],
}
FALSELY_SAME = {
    "Normal": shifted(NORMAL),
    "Two humps, both shifted": shifted(HUMPS),
    "Strangers, shifted": shifted(SKILLS + CONVENTIONS),
    "55% solve, against 50%": rarer(0.5),
    "35% solve, against 30%": rarer(0.3),
    "15% solve, against 10%": rarer(0.1),
    "5% solve, against none": rarer(0),
}
FOUND = {
    "better: a gap of 0.85, spread 0.1": ((scores(0.85, 0.1), scores(0, 0.1)), BETTER),
    "better: a gap of 0.2, spread 0.1": ((scores(0.2, 0.1), scores(0, 0.1)), BETTER),
    "better: 90% solve, against 10%": ((scores(solving=0.9), scores(solving=0.1)), BETTER),
    "better with strangers: one convention, against two": ((strangers([1]), strangers([0.5] * 2)), BETTER),
    "same: no gap, spread 0.01": ((scores(spread=0.01),) * 2, SAME),
    "same: no gap, spread 0.03": ((scores(spread=0.03),) * 2, SAME),
}


def worst_rates(cases: dict[str, list[Case]], outcomes: Sequence[str], trials: int) -> Table:
    """In percent: the highest rate among each row's cases and each column's numbers of seeds."""
    rows: list[list[Cell]] = []
    for name, alike in cases.items():
        worst = {seeds: max(rate(case, outcomes, seeds, trials) for case in alike) for seeds in SEEDS}
        rows.append([name, *(100 * max(worst[n] for n in range(low, high + 1)) for low, high in COLUMNS)])
    columns = [f"{low}" if low == high else f"{low} to {high}" for low, high in COLUMNS]
    return Table("", ["Seeds", *columns], rows, digits=1)


def power(trials: int) -> Table:
    """In percent."""
    counts = 4, 5, 10, 20
    rows: list[list[Cell]] = [
        [name, *(100 * rate(case, [outcome], seeds, trials) for seeds in counts)]
        for name, (case, outcome) in FOUND.items()
    ]
    return Table("", ["Seeds", *map(str, counts)], rows, digits=0)


if __name__ == "__main__":
    trials = int(sys.argv[1]) if sys.argv[1:] else 20_000
    print("Equal baselines called better or worse, in percent:\n")
    print(worst_rates(FALSELY_DIFFERENT, DIFFERENT, trials).markdown(), flush=True)
    print(f"A true gap of {MARGIN} called the same, in percent:\n")
    print(worst_rates(FALSELY_SAME, [SAME], trials).markdown(), flush=True)
    print("The right verdict given, in percent:\n")
    print(power(trials // 10).markdown())

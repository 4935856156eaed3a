"""The colour, dashes and marker that a baseline has in every figure."""

from collections.abc import Iterable
from itertools import cycle
from typing import NamedTuple

from tom_bench.results.drawing import MARKERS
from tom_bench.results.study import PAPER_BASELINES, baseline_order
from tom_bench.store.runs import Run

COLOURS = ("#555555", "#0072B2", "#009E73", "#D55E00", "#CC79A7", "#E69F00", "#56B4E9")
"""Okabe and Ito's palette, with grey for black and without its yellow, which is faint on white."""
DASHES = ("", "8 3", "2 2", "9 2 2 2", "4 4", "8 2 2 2 2 2", "15 3")


class Look(NamedTuple):
    colour: str
    dashes: str
    marker: str


# Neighbours differ in their markers too, so that they can be told apart in print.
LOOKS = [
    Look(colour, dashes, list(MARKERS)[(turn + place) % len(MARKERS)])
    for turn, dashes in enumerate(DASHES)
    for place, colour in enumerate(COLOURS)
]
Looks = dict[str, Look]


def looks_of(runs: Iterable[Run]) -> Looks:
    """By label. The paper's baselines always have the same colours."""
    given = dict(zip(PAPER_BASELINES, LOOKS, strict=False))
    runs = sorted(runs, key=baseline_order)
    for run in runs:
        if run.reference and run.spec.baseline in PAPER_BASELINES:
            given[run.label] = LOOKS[len(COLOURS) + PAPER_BASELINES.index(run.spec.baseline)]
    spare = cycle([kind for kind in LOOKS if kind not in given.values()])
    for label in dict.fromkeys(run.label for run in runs):
        if label not in given:
            given[label] = next(spare)
    return given

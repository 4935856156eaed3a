"""What marl-eval and pdfLaTeX need of the exports, checked without either."""

import re

import numpy as np
import pytest

from tests.results.synthetic import save, sweep
from tom_bench.results import marl_eval
from tom_bench.results.latex import latex_text
from tom_bench.results.study import Study


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    pair, seeds = ["no_belief", "first_order"], range(2)
    runs = sweep(pair, seeds) + sweep(pair, seeds, "covert_message", frames=1_000_000)
    runs += sweep(pair, seeds, "false_belief") + sweep(["longer"], seeds, "false_belief", frames=6_000_000)
    return marl_eval.export(Study.load(save(tmp_path_factory.mktemp("results"), runs)))


def runs_of(environment):
    return [run for task in environment.values() for runs in task.values() for run in runs.values()]


def test_marl_eval_finds_the_same_metrics_in_every_environment(exported):
    entries = [entry for each in exported.values() for run in runs_of(each) for entry in run.values()]
    assert {frozenset(entry) for entry in entries} == {
        frozenset(["step_count", "good_return", "adversary_return"])
    }
    assert np.isfinite([entry["adversary_return"] for entry in entries]).all()


def test_marl_eval_draws_each_point_at_its_own_frames(exported):
    """It draws point i at i times the mean rise of `step_count`, taken over a whole environment."""
    ends = []
    for environment in exported.values():
        counts = [[entry["step_count"] for entry in run.values()] for run in runs_of(environment)]
        interval = round(np.diff(counts, prepend=0).mean())
        for *points, _ in counts:
            assert points == [index * interval for index in range(21)]
            ends.append(points[-1])
    assert sorted(ends) == [1_000_000] * 4 + [2_000_000] * 8 + [6_000_000] * 2


def test_latex_has_no_character_that_pdflatex_stops_at():
    assert latex_text("α=0.1 Δ é c\u030c") == r"$\alpha$=0.1 $\Delta$ \'{e} \v{c}"
    everything = latex_text("".join(map(chr, [*range(0x20, 0x500), 0x2265, 0x65E5, 0x1F600])))
    as_pdflatex_reads_it = re.sub(r"\\ifdefined\\Umathcode\{.\}\\else", "", everything)
    assert {character for character in as_pdflatex_reads_it if not character.isascii()} == set("ßøØłŁæÆœŒ")
    assert "[U+65E5]" in as_pdflatex_reads_it

"""Scaled scores across tasks (Agarwal et al., 2021; Gorsane et al., 2022)."""

from dataclasses import dataclass

import numpy as np

from tom_bench.results import statistics
from tom_bench.results.statistics import Array
from tom_bench.results.study import Study
from tom_bench.results.table import Cell, Table
from tom_bench.results.verdicts import questions

BOOTSTRAP = (
    "95% percentile intervals from a bootstrap of seeds within each task. They are somewhat too narrow: in "
    "a simulation they covered the truth 91.5% of the time at 5 seeds and 93% at 10."
)


@dataclass
class Suite:
    """One team's scaled scores on every task that has them."""

    team: str
    tasks: list[str]
    scores: dict[str, list[Array]]
    """By baseline: for each task, [seeds]."""
    pairs: list[tuple[str, str]]
    """The declared comparisons."""
    omissions: str

    @classmethod
    def of(cls, study: Study, team: str) -> "Suite | None":
        """None unless some baseline has scores on all the tasks, and there are several."""
        by_task, lost = {}, 0
        for section in study.sections:
            scores = {}
            for label, arm in section.arms.items():
                values = [score for run in arm.runs if (score := run.score(team)) is not None]
                if values and not arm.diagnostic:
                    scores[label] = np.array(values)
            if scores and not section.variant:
                by_task[section] = scores
                lost += sum(not run.finished for run in section.runs)
        labels = dict.fromkeys(label for section in by_task for label in section.arms)
        complete = [label for label in labels if all(label in scores for scores in by_task.values())]
        if len(by_task) < 2 or not complete:
            return None
        asked = [each for section in by_task for each in questions(study, section) if each.team == team]
        pairs = dict.fromkeys((each.baseline, each.against) for each in asked)
        absent = ", ".join(label for label in labels if label not in complete)
        omissions = f" Not ranked, as diagnostics or for want of a score on some task: {absent}." * bool(
            absent
        )
        omissions += f" Runs that failed or have not finished, and so have no score: {lost}." * bool(lost)
        return cls(
            team,
            [section.task for section in by_task],
            {label: [scores[label] for scores in by_task.values()] for label in complete},
            [pair for pair in pairs if set(pair) <= set(complete)],
            omissions,
        )

    def interquartile_means(self) -> Table:
        rows: list[list[Cell]] = [
            [
                label,
                statistics.bootstrapped(statistics.interquartile_mean, tasks),
                *(float(t.mean()) for t in tasks),
            ]
            for label, tasks in self.scores.items()
        ]
        return Table(
            f"Scaled scores across tasks: {self.team}",
            ["Baseline", "Interquartile mean", *self.tasks],
            rows,
            f"0 is a task's floor and 1 its reference script; a task's column is its mean. Brackets are "
            f"{BOOTSTRAP}{self.omissions}",
        )

    def improvements(self) -> Table | None:
        chance = statistics.probability_of_improvement
        rows: list[list[Cell]] = [
            [first, second, statistics.bootstrapped(chance, self.scores[first] + self.scores[second])]
            for first, second in self.pairs
        ]
        note = f"How often a run of the baseline outscores a run of the other. Brackets are {BOOTSTRAP}"
        title = f"Probability of improvement: {self.team}"
        return Table(title, ["Baseline", "Against", "Probability"], rows, note) if rows else None

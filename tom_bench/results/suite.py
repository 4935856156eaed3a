"""Scaled scores across tasks (Agarwal et al., 2021; Gorsane et al., 2022)."""

from dataclasses import dataclass

from tom_bench.results import samples, statistics
from tom_bench.results.controls import separation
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
    """One team's scaled scores. Only the tasks that separate their controls count."""

    team: str
    tasks: list[str]
    """Those that count. There may be none."""
    scores: dict[str, list[Array]]
    """By baseline: for each of `tasks`, [seeds]."""
    pairs: list[tuple[str, str]]
    """The declared comparisons."""
    omissions: str
    means: dict[str, dict[str, float]]
    """By baseline, then by task: the mean score on every task, whether or not it counts."""
    uncounted: dict[str, str]
    """By task: why it does not count."""

    @classmethod
    def of(cls, study: Study, team: str) -> "Suite | None":
        """None unless several tasks have scores, and some baseline has them on all those that count."""
        counted, uncounted, lost = {}, {}, 0
        means: dict[str, dict[str, float]] = {}
        for section in (each for each in study.sections if team in each.teams and not each.variant):
            found, scores = separation(study, section, team), {}
            for label, arm in section.arms.items():
                means.setdefault(label, {})
                if not arm.diagnostic and (sample := samples.scores(arm, team, found.measure)):
                    scores[label], means[label][section.task] = sample.values, float(sample.values.mean())
            if scores and found.separates:
                counted[section] = scores
                lost += sum(not run.finished for run in section.runs)
            elif scores:
                uncounted[section.task] = found.mark
        complete = [label for label in means if means[label] and all(label in s for s in counted.values())]
        if len(counted) + len(uncounted) < 2 or not complete:
            return None
        asked = [each for section in counted for each in questions(study, section) if each.team == team]
        pairs = dict.fromkeys((each.baseline, each.against) for each in asked)
        omitted = {
            "Not counted, as they have not been shown to separate their controls": ", ".join(
                f"{task} ({reason})" for task, reason in uncounted.items()
            ),
            "Not ranked, as diagnostics or for want of a score on some task": ", ".join(
                label for label in means if label not in complete
            ),
            "Runs that failed or have not finished, and so have no score": lost,
        }
        return cls(
            team,
            [section.task for section in counted],
            {label: [scores[label] for scores in counted.values()] for label in complete},
            [pair for pair in pairs if set(pair) <= set(complete)],
            "".join(f" {reason}: {which}." for reason, which in omitted.items() if which),
            {label: means[label] for label in complete},
            uncounted,
        )

    def interquartile_means(self) -> Table:
        rows: list[list[Cell]] = [
            [
                label,
                statistics.bootstrapped(statistics.interquartile_mean, tasks) if tasks else None,
                *(self.means[label].get(task) for task in [*self.tasks, *self.uncounted]),
            ]
            for label, tasks in self.scores.items()
        ]
        brackets = f" Brackets are {BOOTSTRAP}" * bool(self.tasks)
        return Table(
            f"Scaled scores across tasks: {self.team}",
            ["Baseline", "Interquartile mean", *self.tasks, *(f"{t} (not counted)" for t in self.uncounted)],
            rows,
            "0 is a task's floor and 1 its reference script; a task's column is its mean."
            f"{brackets}{self.omissions}",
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

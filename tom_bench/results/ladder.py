"""The ladder: the good team's scores, baseline by task, on every task that has the option `difficulty`."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from tom_bench.config.settings import GOOD
from tom_bench.results.statistics import Estimate, estimate
from tom_bench.results.study import Arm, Study
from tom_bench.results.table import Cell, Table
from tom_bench.results.tables import INTERVALS
from tom_bench.store.formats import MindAccuracy
from tom_bench.store.runs import Run

DIFFICULTY, HELD_OUT = "difficulty", "held_out"
"""The names of the task options that make a task a rung of the ladder, and give it a held-out variant."""
HEAD, PROBE = "head", "probe"
_SETTING = f"task.{DIFFICULTY}="
_SCALE = "0 is the task's floor and 1 its reference script."


@dataclass
class Rung:
    """One task at one difficulty."""

    task: str
    difficulty: Any
    arms: dict[str, Arm]
    """By the name of their row."""

    @property
    def runs(self) -> list[Run]:
        return [run for arm in self.arms.values() for run in arm.runs]

    @property
    def standard(self) -> bool:
        return not any(each.startswith(_SETTING) for run in self.runs for each in run.record.off_standard)

    @property
    def title(self) -> str:
        return self.task if self.standard else f"{self.task} ({DIFFICULTY} {self.difficulty})"

    @property
    def orders(self) -> list[int]:
        """The orders of belief that were measured."""
        return sorted({order for run in self.runs for order in run.analysis.minds.get(GOOD, {})})

    def estimate(self, row: str, measure: Callable[[Run, str], float | None]) -> Estimate | None:
        return self.arms[row].estimate(measure, GOOD) if row in self.arms else None


@dataclass
class Ladder:
    levels: dict[str, list[Rung]]
    """By task, the lowest orders of belief first: each difficulty that was run, the lowest first."""
    rows: list[str]
    """The baselines, the lowest mean score first, and then the diagnostics."""

    @classmethod
    def of(cls, study: Study) -> "Ladder | None":
        """None unless some task with a difficulty has a score."""
        rungs: dict[tuple[str, str], Rung] = {}
        for arm in (arm for section in study.sections for arm in section.arms.values()):
            task = arm.first.spec.task
            if DIFFICULTY in task.options:
                level = task.options[DIFFICULTY]
                arms = rungs.setdefault((task.name, str(level)), Rung(task.name, level, {})).arms
                # Merged folders may hold one difficulty twice: once as the default, and once varied.
                arms[_row(arm)] = max(arms.get(_row(arm), arm), arm, key=lambda each: len(each.finished))
        if all(run.score(GOOD) is None for rung in rungs.values() for run in rung.runs):
            return None
        levels = defaultdict(list)
        for rung in sorted(rungs.values(), key=lambda rung: _level_order(rung.difficulty)):
            levels[rung.task].append(rung)

        def height(task: str) -> tuple[int, float]:
            shown = _shown(levels[task])
            order = max(order for rung in shown for order in [0, *rung.orders])
            return order, -_mean_score([run for rung in shown for run in rung.runs])

        ladder = cls({task: levels[task] for task in sorted(levels, key=height)}, [])
        scored: dict[str, list[Run]] = {row: [] for rung in rungs.values() for row in rung.arms}
        for rung in ladder.rungs:
            for row, arm in rung.arms.items():
                scored[row] += arm.runs
        diagnostics = {row for rung in rungs.values() for row, arm in rung.arms.items() if arm.diagnostic}
        ladder.rows = sorted(scored, key=lambda row: (row in diagnostics, _mean_score(scored[row])))
        return ladder

    @property
    def rungs(self) -> list[Rung]:
        """The columns of the staircase."""
        return [rung for levels in self.levels.values() for rung in _shown(levels)]

    def _grid(self, title: str, measure: Callable[[Run, str], float | None], note: str) -> Table:
        rows: list[list[Cell]] = []
        for row in self.rows:
            cells = [rung.estimate(row, measure) for rung in self.rungs]
            arms = [rung.arms[row] for rung in self.rungs if row in rung.arms]
            marks = Arm([run for arm in arms for run in arm.runs], any(a.diagnostic for a in arms)).marks()
            if any(cells):
                fewest, *_, most = sorted(2 * [cell.seeds for cell in cells if cell])
                seeds = str(most) if fewest == most else f"{fewest} to {most}"
                rows.append([row, *cells, seeds, ", ".join(marks)])
        columns = ["Baseline", *(rung.title for rung in self.rungs), "Seeds", "Marks"]
        return Table(title, columns, rows, f"{note} {INTERVALS}").compact()

    def staircase(self) -> Table | None:
        table = self._grid("The staircase", Run.score, f"Scaled scores: {_SCALE}")
        return table if table.rows else None

    def held_out(self) -> Table | None:
        def score(run: Run, team: str) -> float | None:
            return scaled.score if (scaled := run.analysis.held_out.get(team)) else None

        note = f"The same policies on episodes of a kind that training never shows. {_SCALE}"
        table = self._grid("Scores on the held-out variants", score, note)
        return table if table.rows else None

    @property
    def varied(self) -> dict[str, list[Rung]]:
        """`levels`, for the tasks that were run at several."""
        return {task: rungs for task, rungs in self.levels.items() if len(rungs) > 1}

    def by_difficulty(self) -> Table | None:
        every = {str(rung.difficulty): rung.difficulty for rungs in self.varied.values() for rung in rungs}
        levels = sorted(every.values(), key=_level_order)
        rows: list[list[Cell]] = []
        for task, rungs in self.varied.items():
            for row in self.rows:
                scores = {str(rung.difficulty): rung.estimate(row, Run.score) for rung in rungs}
                if any(scores.values()):
                    rows.append([task, row, *(scores.get(str(level)) for level in levels)])
        columns = ["Task", "Baseline", *(f"Difficulty {level}" for level in levels)]
        note = f"Each difficulty is trained apart, and has its own scale: {_SCALE} {INTERVALS}"
        return Table("Scores by difficulty", columns, rows, note) if rows else None

    def minds(self) -> Table | None:
        rows: list[list[Cell]] = [
            [rung.title, row, order, *cells]
            for rung in self.rungs
            for order in rung.orders
            for row in self.rows
            if (cells := mind_accuracy(rung, row, order))
        ]
        cases = ["All", "True beliefs", "False beliefs", "Untrained: all", "Untrained: false"]
        columns = ["Task", "Baseline", "Order", "Read from", *cases]
        note = (
            "How often each order of belief agrees with the exact one, over an episode's steps. Order 1 is "
            "about the world. A method without a head for an order is read by a held-out probe on its hidden "
            "state, and training has added only what exceeds the same probe on untrained networks. "
            f"{INTERVALS}"
        )
        return Table("Accuracy of each order of belief", columns, rows, note).compact() if rows else None


def mind_accuracy(rung: Rung, row: str, order: int) -> list[Cell]:
    """Where it was read from, and then the estimates of `_cases`. Empty if it was not measured."""
    runs = rung.arms[row].finished if row in rung.arms else []
    found = [each for run in runs if (each := run.analysis.minds.get(GOOD, {}).get(order))]
    cases = zip(*map(_cases, found), strict=True)
    return [PROBE if found[0].probed else HEAD, *map(estimate, cases)] if found else []


def _cases(found: MindAccuracy) -> list[float | None]:
    control = found.untrained or MindAccuracy(probed=found.probed, overall=None)
    return [found.overall, found.true_belief, found.false_belief, control.overall, control.false_belief]


def _row(arm: Arm) -> str:
    """The baseline, with whatever was varied beside the difficulty."""
    others = ", ".join(each for each in arm.first.varied if not each.startswith(_SETTING))
    return f"{arm.label} ({others})" if others else arm.label


def _shown(levels: list[Rung]) -> list[Rung]:
    """The standard difficulty or, if it was not run, all that were."""
    return [rung for rung in levels if rung.standard] or levels


def _level_order(level: Any) -> float:
    """Levels that are not numbers keep the order in which they were found."""
    return level if isinstance(level, int | float) else 0


def _mean_score(runs: list[Run]) -> float:
    return fmean([score for run in runs if (score := run.score(GOOD)) is not None] or [0])

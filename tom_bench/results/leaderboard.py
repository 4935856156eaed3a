"""`leaderboard`: the shipped methods and a user's, ranked on the tasks that separate their controls."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from tom_bench.errors import UsageError
from tom_bench.results import destination, documents, reference
from tom_bench.results.charts import Interval, Intervals
from tom_bench.results.contents import Block
from tom_bench.results.drawing import Plot
from tom_bench.results.eligibility import Entrant, RankedTask, methods_in, ranked_tasks
from tom_bench.results.inference import Sample
from tom_bench.results.looks import COLOURS
from tom_bench.results.names import readable
from tom_bench.results.statistics import Estimate, critical_t
from tom_bench.results.study import Study, plain_name
from tom_bench.results.table import Cell, Table
from tom_bench.results.terminal import Screen
from tom_bench.store.folder import Store
from tom_bench.text import counted

if TYPE_CHECKING:
    import pandas as pd

FOLDER = Path("reports", "leaderboard")
OVERALL = "Overall"
_ELSEWHERE = "Choose another --out."
_RULES = (
    "Scaled scores, held between 0 (the task's floor) and 1 (its reference script), with 95% intervals "
    "over seeds. A task that a method lacks counts as 0."
)


def weighted_sum(parts: list[tuple[float, Sample]]) -> Estimate:
    """Of independent means, each with its weight, with Welch and Satterthwaite's 95% interval."""
    value = sum(weight * float(sample.values.mean()) for weight, sample in parts)
    if (seeds := min(len(sample) for _, sample in parts)) < 2:
        return Estimate.around(value, None, seeds)
    variances = [(weight**2 * sample.variance, len(sample)) for weight, sample in parts]
    if (variance := sum(each for each, _ in variances)) == 0:
        return Estimate.around(value, 0, seeds)
    freedom = 1 / sum((each / variance) ** 2 / (count - 1) for each, count in variances)
    return Estimate.around(value, critical_t(freedom) * variance**0.5, seeds)


def score(method: Entrant, tasks: list[RankedTask]) -> Estimate | None:
    """The mean over the abilities of `tasks`, each being the mean of its own. None if it has none of them."""
    sizes = Counter(task.ability for task in tasks)
    parts = [
        (1 / len(sizes) / sizes[task.ability], method.scores[task]) for task in tasks if task in method.scores
    ]
    return weighted_sum(parts) if parts else None


def _places(own: Estimate, field: list[Estimate]) -> tuple[int, str]:
    """The rank by score, and the ranks that the intervals leave open."""
    rank = 1 + sum(round(each.value, 2) > round(own.value, 2) for each in field)
    ends = [(each.value if each.low is None else each.low, each.high or each.value) for each in (own, *field)]
    (low, high), *others = ((round(low, 2), round(high, 2)) for low, high in ends)
    best, worst = 1 + sum(theirs > high for theirs, _ in others), sum(theirs >= low for _, theirs in others)
    return rank, str(best) if best == worst else f"{best} to {worst}"


@dataclass
class Leaderboard:
    tasks: list[RankedTask]
    methods: list[Entrant]
    notices: list[str]

    @classmethod
    def load(cls, *dirs: str | Path) -> "Leaderboard":
        own = Study.load(*dirs) if dirs else None
        roots = reference.shipped_roots()
        manifests = [Store(root).manifest() for root in roots]
        declared = {task for manifest in manifests for task in manifest.controls}
        runs = reference.shipped_runs(roots, reference.PANEL_SWEEP, declared)
        shipped = Study([], [run for run in runs if not (run.spec.variant or run.tuning)], manifests)
        if not (tasks := ranked_tasks(shipped)):
            raise UsageError("No task of the shipped results separates its controls, so there is no ranking.")
        methods, notices = methods_in(shipped, tasks), []
        if own:
            methods += (yours := methods_in(own, tasks))
            names = dict.fromkeys(task.name for task in tasks)
            if others := dict.fromkeys(each.task for each in own.sections if each.task not in names):
                notices.append(f"Not ranked, as no shipped controls separate there: {', '.join(others)}.")
            if not yours:
                notices.append(f"You have no runs to rank, outside a search, on {', '.join(names)}.")
            for method in yours:
                if lacking := [each.name for each in tasks if each not in method.scores | method.refused]:
                    notices.append(f"{method.name} has no runs on {', '.join(dict.fromkeys(lacking))}.")
        return cls(tasks, methods, notices)

    @property
    def abilities(self) -> dict[str, list[RankedTask]]:
        return {each.ability: [t for t in self.tasks if t.ability == each.ability] for each in self.tasks}

    @property
    def summary(self) -> str:
        methods, tasks = counted(len(self.methods), "method"), counted(len(self.tasks), "task")
        return f"{methods} on {tasks} where the positive control is better than the negative one."

    def _standing(self, tasks: list[RankedTask]) -> dict[Entrant, Estimate]:
        """The best first, and those that get no rank last."""
        scores = {method: found for method in self.methods if (found := score(method, tasks))}
        return dict(sorted(scores.items(), key=lambda pair: (bool(pair[0].unranked), -pair[1].value)))

    def _ranking(self, title: str, heading: str, parts: dict[str, list[RankedTask]], note: str) -> Table:
        tasks = [task for part in parts.values() for task in part]
        standing = self._standing(tasks)
        field = [estimate for method, estimate in standing.items() if not method.unranked]
        rows: list[list[Cell]] = []
        for method, estimate in standing.items():
            rank, possible = (None, "") if method.unranked else _places(estimate, field)
            details = [score(method, part) for part in parts.values()]
            ran = sum(task in method.scores for task in tasks)
            coverage = f"{ran} of {len(tasks)} tasks" * (ran < len(tasks))
            settings = f"its own {', '.join(method.own_settings)}" * bool(method.own_settings)
            marks = "; ".join(filter(None, [method.unranked, coverage, settings]))
            rows.append([method.name, rank, possible, estimate, *details, marks])
        columns = ["Method", "Rank", "Could be", heading, *parts, "Marks"]
        return Table(title, columns, rows, f"{_RULES} {note}".strip()).compact()

    def table(self) -> Table:
        """The overall ranking, with a column for each ability."""
        note = (
            "An ability is the mean of its tasks, and the overall score is the mean of the abilities. "
            "“Could be” gives the ranks that overlapping intervals leave open."
        )
        return self._ranking("Overall ranking", OVERALL, self.abilities, note)

    def by_ability(self) -> list[Table]:
        return [
            self._ranking(ability, "Score", {task.title: [task] for task in tasks}, "")
            for ability, tasks in self.abilities.items()
        ]

    def refusals(self, own_only: bool = False) -> Table | None:
        places: dict[tuple[str, str], list[str]] = {}
        for method in (each for each in self.methods if each.own or not own_only):
            for task, reason in method.refused.items():
                places.setdefault((method.name, reason), []).append(task.title)
        rows: list[list[Cell]] = [[name, ", ".join(tasks), why] for (name, why), tasks in places.items()]
        return Table("Runs that do not count", ["Method", "Tasks", "Why"], rows) if rows else None

    def figure(self) -> Plot:
        def chart() -> Intervals:
            groups: dict[str, list[Interval]] = {}
            for method, estimate in self._standing(self.tasks).items():
                partial = f"{len(method.scores)} of {len(self.tasks)} tasks" * (
                    len(method.scores) < len(self.tasks)
                )
                colour = COLOURS[3 if method.own else 0 if method.unranked else 1]
                row = Interval(
                    readable(method.name),
                    estimate,
                    colour,
                    ", ".join(filter(None, [method.unranked, partial])),
                )
                groups.setdefault("Not ranked" * bool(method.unranked), []).append(row)
            return Intervals(groups, "Overall score", reach=0.25)

        return Plot("Overall ranking", "The mean over abilities, with its 95% interval over seeds.", chart)

    def write(self, folder: Path) -> None:
        destination.check_folder(folder, _ELSEWHERE)
        blocks = [Block("overall", self.figure()), Block("overall", self.table())]
        for table in self.by_ability():
            blocks.append(Block(plain_name(table.title, [block.name for block in blocks]), table))
        if refusals := self.refusals():
            blocks.append(Block("not-counted", refusals))
        files = documents.block_files(blocks)
        page = documents.page("leaderboard.html", board=self, blocks=blocks, files=files)
        with destination.writing(folder, _ELSEWHERE):
            destination.publish(folder, files | {documents.PAGE: page}, _ELSEWHERE)


def show_leaderboard(*dirs: str | Path, out: str | Path | None = None) -> None:
    """Write the leaderboard's page, tables and figure, and print the overall ranking."""
    folder = Path(out or FOLDER).expanduser()
    board, screen = Leaderboard.load(*dirs), Screen()
    board.write(folder)
    screen.table(board.table())
    screen.line()
    refusals = board.refusals(own_only=True)
    for name, tasks, why in refusals.rows if refusals else ():
        screen.paragraph(f"{name} does not count on {tasks}. {why}", "yellow")
    for notice in board.notices:
        screen.paragraph(notice, "yellow")
    screen.line(f"Leaderboard: {folder / documents.PAGE}")


def leaderboard(*dirs: str | Path, out: str | Path | None = None) -> "pd.DataFrame":
    """The overall ranking of the shipped methods and of those in `dirs`, with a row for each method.

    With `out`, it also writes the page, tables and figure there.
    """
    # Slow to import, and the command does without it.
    import pandas as pd

    board = Leaderboard.load(*dirs)
    if out is not None:
        board.write(Path(out).expanduser())
    return pd.DataFrame({name: cells for name, *cells in board.table().unrounded()})

"""The ladder's figures. Each function returns a `Plot`, or None where there is nothing to show."""

from itertools import cycle

import numpy as np

from tom_bench.results.charts import Lines, Panel, Series
from tom_bench.results.drawing import Plot, short
from tom_bench.results.ladder import PROBE, Ladder, Rung, mind_accuracy
from tom_bench.results.looks import LOOKS, Looks
from tom_bench.results.names import readable
from tom_bench.results.statistics import Estimate
from tom_bench.results.table import Cell, Table, number
from tom_bench.results.tiles import Heading, Tile, Tiles, shade
from tom_bench.store.runs import Run


def _tile(cell: Cell, mark: str = "", below: str = "") -> Tile | None:
    if not isinstance(cell, Estimate):
        return None
    return Tile(number(cell.value).replace("-", "−") + mark, shade(cell.value), below)


def held_out(table: Table | None) -> Plot | None:
    """Of `Ladder.held_out`."""
    if table is None:
        return None
    tasks = [i for i in range(len(table.columns)) if any(isinstance(row[i], Estimate) for row in table.rows)]

    def chart() -> Tiles:
        return Tiles(
            [Heading(readable(str(row[0]))) for row in table.rows[::-1]],
            [Heading(readable(table.columns[i])) for i in tasks],
            [[_tile(row[i]) for i in tasks] for row in table.rows[::-1]],
            corner="Scaled score",
        )

    return Plot(table.title, "The same policies, on episodes of a kind that training never shows.", chart)


def minds(ladder: Ladder) -> Plot | None:
    columns = [(rung, order) for rung in ladder.rungs for order in rung.orders]

    def tile(cells: list[Cell], order: int) -> Tile | None:
        source, overall, _, false, *controls = cells or [None] * 6
        value, control = (overall, controls[0]) if order == 1 else (false, controls[1])
        below = f"({number(control.value)})" if isinstance(control, Estimate) else ""
        return _tile(value, "*" * (source == PROBE), below)

    def chart() -> Tiles:
        rows = ladder.rows[::-1]
        return Tiles(
            [Heading(readable(row)) for row in rows],
            [Heading(f"Order {order}", group=readable(rung.title)) for rung, order in columns],
            [[tile(mind_accuracy(rung, row, order), order) for rung, order in columns] for row in rows],
            ["* read by a held-out probe", "( ) the same probe on untrained networks"],
            "Accuracy",
        )

    caption = (
        "Order 1 is scored against the truth. A higher order is scored here only where the character's "
        "belief is false, because elsewhere the order below gives the same answer."
    )
    return Plot("Accuracy on the world and on false beliefs", caption, chart) if columns else None


def by_difficulty(ladder: Ladder, looks: Looks) -> Plot | None:
    varied = ladder.varied
    arms = {row: arm for rungs in varied.values() for rung in rungs for row, arm in rung.arms.items()}
    entries = {row: looks[arms[row].label] for row in ladder.rows if row in arms}
    if len({arm.label for arm in arms.values()}) < len(arms):
        # Variants of one baseline would otherwise share its look.
        entries = dict(zip(entries, cycle(LOOKS), strict=False))
    # Baselines often tie at 0 or at 1, where one line would hide the others.
    shifts = np.linspace(-0.12, 0.12, len(entries) + 2)[1:-1]

    def panel(task: str, rungs: list[Rung]) -> Panel:
        series = []
        for shift, (row, look) in zip(shifts, entries.items(), strict=True):
            scores = enumerate(rung.estimate(row, Run.score) for rung in rungs)
            if points := [(x + shift, each.value, each.low, each.high) for x, each in scores if each]:
                x, y, low, high = np.array(points, dtype=float).T
                series.append(Series(readable(row), look, x, y, (low, high)))
        levels = [short(str(rung.difficulty), 10) + "*" * rung.standard for rung in rungs]
        # An interval from two or three seeds can be many times wider than the whole scale.
        means = [-0.1, 1.1, *(mean for each in series for mean in each.y)]
        return Panel(readable(task), "Difficulty (* standard)", "Scaled score", series, levels, means)

    def chart() -> Lines:
        return Lines.wrapping([panel(task, rungs) for task, rungs in varied.items()], height=140)

    caption = "Each point is trained and scored at its own difficulty. Bars are 95% Student-t intervals."
    return Plot("Scores by difficulty", caption, chart) if varied else None

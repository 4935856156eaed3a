"""The ladder's figures. Each function returns a `Plot`, or None where there is nothing to show."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np

from tom_bench.results import canvas
from tom_bench.results.canvas import WIDTH, Figure, Look, Plot, short
from tom_bench.results.ladder import PROBE, Ladder, mind_accuracy
from tom_bench.results.statistics import Estimate
from tom_bench.results.table import Cell, Table, number
from tom_bench.store.runs import Run

_MOST_COLUMNS = 3
_PROBED = "*: by a held-out probe on the hidden state. In brackets: the same probe on untrained networks."


def _tiles(
    title: str, rows: Sequence[str], columns: Sequence[str], cells: list[list[tuple[Cell, str]]], key: str
) -> Figure:
    """A grid of estimates, each with a mark after its number, shaded from 0 to 1."""
    values = np.array([[getattr(cell, "value", np.nan) for cell, _ in row] for row in cells])
    names = [short(row) for row in rows]
    left, right = 0.4 + canvas.text_width(names), 0.9
    # With few columns, the tiles keep their size and leave the right of the figure empty.
    tile = min((WIDTH - left - right) / len(columns), 1.5)
    right = WIDTH - left - tile * len(columns)
    headings = [column.replace(" (", "\n(") for column in columns]
    widest = canvas.text_width(line for heading in headings for line in heading.splitlines())
    slanted = 0.9 * widest > tile
    headings = [short(column) for column in columns] if slanted else headings
    below = 0.45 + (0.6 * canvas.text_width(headings) if slanted else 0.1)
    footer = canvas.footer_height()
    figure, ((panel,),) = canvas.grid([max(0.4 * len(rows), 1)], 1, left, below, right, footer)
    mesh = panel.pcolormesh(values, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=1.5)
    for (row, column), value in np.ndenumerate(values):
        if np.isfinite(value):
            text, colour = number(value) + cells[row][column][1], "white" if value > 0.6 else "black"
            panel.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=colour)
    panel.set(title=title, xlabel="Task")
    slant = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    panel.set_xticks(np.arange(len(columns)) + 0.5, headings, **slant)  # type: ignore[arg-type]
    panel.set_yticks(np.arange(len(rows)) + 0.5, names)
    panel.invert_yaxis()
    panel.grid(False)
    box = panel.get_position()
    figure.colorbar(mesh, cax=figure.add_axes((box.x1 + 0.012, box.y0, 0.014, box.height)), label=key)
    return figure


def scores(table: Table | None, caption: str) -> Plot | None:
    """Of `Ladder.staircase` or `Ladder.held_out`."""
    if table is None:
        return None
    tasks = [i for i in range(len(table.columns)) if any(isinstance(row[i], Estimate) for row in table.rows)]

    def draw() -> Figure:
        cells = [[(row[i], "") for i in tasks] for row in table.rows]
        names, columns = [str(row[0]) for row in table.rows], [table.columns[i] for i in tasks]
        figure = _tiles(table.title, names, columns, cells, "Scaled score")
        canvas.footer(figure, "Means over finished seeds. 0 is a task's floor, and 1 its reference script.")
        return figure

    return Plot(table.title, caption, draw)


def minds(ladder: Ladder) -> Plot | None:
    columns = [(rung, order) for rung in ladder.rungs for order in rung.orders]
    title = "Accuracy on the world and on false beliefs"

    def tile(cells: list[Cell], order: int) -> tuple[Cell, str]:
        source, overall, _, false, *controls = cells or [None] * 6
        value, control = (overall, controls[0]) if order == 1 else (false, controls[1])
        below = f"\n({number(control.value)})" if isinstance(control, Estimate) else ""
        return value, "*" * (source == PROBE) + below

    def draw() -> Figure:
        cells = [[tile(mind_accuracy(r, row, order), order) for r, order in columns] for row in ladder.rows]
        headings = [f"{rung.title} (order {order})" for rung, order in columns]
        figure = _tiles(title, ladder.rows, headings, cells, "Accuracy")
        canvas.footer(figure, f"Means over finished seeds. {_PROBED}")
        return figure

    caption = (
        "Order 1 is scored against the truth. A higher order is scored here only where the character's "
        "belief is false, because elsewhere the order below gives the same answer."
    )
    return Plot(title, caption, draw) if columns else None


def by_difficulty(ladder: Ladder, looks: dict[str, Look]) -> Plot | None:
    varied = ladder.varied
    arms = {row: arm for rungs in varied.values() for rung in rungs for row, arm in rung.arms.items()}
    entries = {row: looks[arms[row].label] for row in ladder.rows if row in arms}
    if len({arm.label for arm in arms.values()}) < len(arms):
        # Variants of one baseline would otherwise share its look.
        entries = dict(zip(entries, cycle(canvas.LOOKS), strict=False))
    # Baselines often tie at 0 or at 1, where one line would hide the others.
    shifts = np.linspace(-0.12, 0.12, len(entries) + 2)[1:-1]

    def draw() -> Figure:
        columns, footer = min(len(varied), _MOST_COLUMNS), canvas.footer_height(list(entries))
        figure, axes = canvas.grid([1.9] * -(-len(varied) // columns), columns, footer=footer)
        for panel, (task, rungs) in zip((each for row in axes for each in row), varied.items(), strict=False):
            for shift, (row, look) in zip(shifts, entries.items(), strict=True):
                points = [
                    (x, score) for x, rung in enumerate(rungs) if (score := rung.estimate(row, Run.score))
                ]
                margins = [0 if score.high is None else score.high - score.value for _, score in points]
                x, y = [x + shift for x, _ in points], [score.value for _, score in points]
                panel.errorbar(x, y, margins, **look, linewidth=1.5, markersize=4, elinewidth=0.6)
            canvas.label(panel, task, "Difficulty (*: standard)", "Scaled score")
            levels = [short(str(rung.difficulty), 10) + "*" * rung.standard for rung in rungs]
            panel.set_xticks(range(len(rungs)), levels)
            # An interval from two or three seeds can be many times wider than the whole scale.
            means = [
                score.value for rung in rungs for row in entries if (score := rung.estimate(row, Run.score))
            ]
            panel.set_ylim(min([0, *means]) - 0.1, max([1, *means]) + 0.1)
        canvas.remove_empty(axes)
        canvas.footer(figure, "Points: means over finished seeds. Bars: 95% Student-t intervals.", entries)
        return figure

    caption = "Each point is trained and scored at its own difficulty."
    return Plot("Scores by difficulty", caption, draw) if varied else None

"""The report's figures. Each function returns a `Plot`, or None where there is nothing to show."""

from collections import defaultdict
from functools import partial

import numpy as np

from tom_bench.results import canvas, statistics
from tom_bench.results.canvas import WIDTH, Axes, Figure, Look, Plot, short
from tom_bench.results.statistics import Estimate
from tom_bench.results.study import PAPER_BASELINES, Section
from tom_bench.results.suite import BOOTSTRAP, Suite
from tom_bench.results.table import Table, number
from tom_bench.results.verdicts import REFERENCE_ANCHOR, Verdict
from tom_bench.store.runs import ANCHOR, Run

Looks = dict[str, Look]
SHADING = "Lines: means over finished seeds. Shading: 95% Student-t intervals (none for one seed)."
THIN_LINES = " Thin lines: unfinished or failed runs, so far."
SO_FAR: Look = {"linewidth": 0.8, "markevery": slice(-1, None), "markersize": 4, "markerfacecolor": "white"}
MOST_SHADED = 7
"""More bands than this in one panel hide each other."""


def _has_curve(runs: list[Run]) -> bool:
    return any(run.record.outcome.curve for run in runs)


def _curve_rows(section: Section, team: str) -> list[list[str]]:
    """The baselines of each panel: the paper's first, and then the others that change this team."""
    labels = [label for label, arm in section.arms.items() if _has_curve(arm.runs)]
    if len(labels) <= MOST_SHADED:
        return [labels]
    shipped = {label: section.arms[label].first.reference for label in labels}
    has_reference = any(shipped.values())
    first = [x for x in labels if (not shipped[x] if has_reference else x in PAPER_BASELINES)][
        : MOST_SHADED - 1
    ]
    rest = [x for x in labels if x not in first and team in section.arms[x].first.changed_teams()]
    anchor = [x for x in (REFERENCE_ANCHOR, ANCHOR) if x in labels][:1]
    rest = [x for x in rest if x not in anchor]
    parts = np.array_split(rest, -(-len(rest) // (MOST_SHADED - 2))) if rest else []
    return [list(dict.fromkeys(row + anchor)) for row in [first, *(part.tolist() for part in parts)] if row]


def learning_curves(section: Section, looks: Looks) -> Plot | None:
    """The paper's Figure 3."""
    if not _has_curve(section.runs):
        return None
    cut_short = _has_curve([run for run in section.runs if not run.finished])

    def returns(run: Run, team: str) -> dict[float, float]:
        return {frames / 1e6: value for frames, value in run.curve(f"{team}/return").items()}

    def draw() -> Figure:
        columns = {team: _curve_rows(section, team) for team in section.teams}
        panels = [(team, row, labels) for team, rows in columns.items() for row, labels in enumerate(rows)]
        depth, width = max(map(len, columns.values())), WIDTH / len(columns) - 0.3
        below = 0.55 + max(canvas.legend_layout(labels, width)[1] for *_, labels in panels)
        figure, axes = canvas.grid([2.4] * depth, len(columns), below=below, footer=canvas.footer_height())
        for team, row, labels in panels:
            panel = axes[row][section.teams.index(team)]
            if row:
                panel.sharey(axes[0][section.teams.index(team)])
            for label in labels:
                arm = section.arms[label]
                canvas.draw_mean(panel, [returns(run, team) for run in arm.finished], looks[label])
                # These stay out of the mean, which would jump wherever one of them stops.
                for curve in (returns(run, team) for run in arm.runs if not run.finished):
                    panel.plot(list(curve), list(curve.values()), **looks[label], **SO_FAR)
            canvas.label(panel, f"{team}: {section.title}", "Frames (millions)", "Return in self-play")
            entries = {label: looks[label] for label in labels}
            canvas.legend(panel, entries, width, loc="upper center", bbox_to_anchor=(0.46, -0.19))
        canvas.remove_empty(axes)
        canvas.footer(figure, SHADING + THIN_LINES * cut_short)
        return figure

    caption = (
        "Task reward alone, on episodes that all runs share. The last point uses the final evaluation's."
    )
    return Plot(f"Learning curves on {section.title}", caption, draw)


def _draw_interval(axes: Axes, row: float, value: Estimate | None, look: Look, hollow: bool = False) -> None:
    if value is None:
        return
    colour = look["color"]
    if value.low is not None and value.high is not None:
        axes.plot([value.low, value.high], [row, row], color=colour, linewidth=0.9 if hollow else 2.2)
    axes.plot(value.value, row, look["marker"], color=colour, mfc="white" if hollow else colour, markersize=6)


def _name_rows(axes: Axes, names: list[str]) -> None:
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.grid(False, axis="y")


def differences(section: Section, verdicts: list[Verdict], looks: Looks) -> Plot | None:
    by_team = defaultdict(list)
    for verdict in verdicts:
        if verdict.difference or verdict.self_play:
            by_team[verdict.comparison.team].append(verdict)
    competitive = len(section.teams) > 1

    def name(verdict: Verdict) -> str:
        return f"{short(verdict.comparison.baseline, 36)} − {short(verdict.comparison.against, 36)}"

    def draw() -> Figure:
        left = 0.4 + canvas.text_width(name(verdict) for rows in by_team.values() for verdict in rows)
        heights = [0.2 + 0.32 * len(rows) for rows in by_team.values()]
        figure, axes = canvas.grid(heights, 1, left=left, footer=canvas.footer_height(), right=1.0)
        for (panel,), (team, rows) in zip(axes, by_team.items(), strict=True):
            panel.axvline(0, color="#222222", linewidth=0.8)
            for row, verdict in enumerate(rows):
                look = looks[verdict.comparison.baseline]
                _draw_interval(panel, row - 0.15 * competitive, verdict.difference, look)
                _draw_interval(
                    panel, row + 0.17, verdict.self_play if competitive else None, look, hollow=True
                )
                panel.text(1.02, row, verdict.outcome, transform=panel.get_yaxis_transform(), va="center")
            canvas.label(panel, f"{team}: {section.title}", "Difference in return", "")
            _name_rows(panel, [name(verdict) for verdict in rows])
        key = "Filled: against the common panel. Hollow: in self-play. " * competitive
        canvas.footer(figure, f"{key}Bars: 99% intervals.")
        return figure

    caption = "Each bar is the interval on which its verdict rests."
    return Plot(f"Differences on {section.title}", caption, draw) if by_team else None


def heat_map(table: Table, competitive: bool) -> Plot:
    """Of a table of `measures.crossplay`."""

    def draw() -> Figure:
        returns = np.array([[getattr(cell, "value", np.nan) for cell in row[1:]] for row in table.rows])
        excess = returns - np.nanmean(returns, 0)
        limit = float(np.nanmax(np.abs(excess))) or 1.0
        names, rivals = [short(str(row[0])) for row in table.rows], [short(x) for x in table.columns[1:]]
        left, below = 0.55 + canvas.text_width(names), 0.5 + 0.68 * canvas.text_width(rivals)
        height = max(1.6, (0.36 if len(names) < 9 else 0.22) * len(names))
        figure, ((panel,),) = canvas.grid([height], 1, left=left, below=below, right=1.15)
        mesh = panel.pcolormesh(
            excess, cmap="PuOr_r", vmin=-limit, vmax=limit, edgecolors="white", linewidth=0.5
        )
        for (row, column), value in (
            np.ndenumerate(returns) if returns.size <= 120 and len(rivals) <= 14 else ()
        ):
            if np.isfinite(value):
                colour = "white" if abs(excess[row, column]) > 0.6 * limit else "black"
                text = number(value, 2 if np.nanmax(np.abs(returns)) < 10 else 1)
                panel.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=colour, fontsize=8)
        canvas.label(panel, table.title, "Opponent" if competitive else "Partner", "Trained as")
        panel.set_xticks(
            np.arange(len(rivals)) + 0.5, rivals, rotation=40, ha="right", rotation_mode="anchor"
        )
        panel.set_yticks(np.arange(len(names)) + 0.5, names)
        panel.invert_yaxis()
        panel.grid(False)
        box = panel.get_position()
        bar = figure.add_axes((box.x1 + 0.012, box.y0, 0.014, box.height))
        figure.colorbar(mesh, cax=bar, label="Return minus\nthe column's mean")
        return figure

    caption = (
        "Colours compare the rows within a column; the table below has the returns with their intervals."
    )
    return Plot(table.title, caption, draw)


def beliefs(section: Section, looks: Looks) -> Plot | None:
    curves: dict[tuple[str, str, str], dict[str, list[dict[float, float]]]] = defaultdict(dict)
    for team in section.teams:
        for run in section.runs:
            for belief, measured in run.analysis.beliefs.get(team, {}).items():
                for metric, values in measured.by_step.items():
                    curve = {float(step): value for step, value in enumerate(values) if value is not None}
                    curves[team, belief, metric].setdefault(run.label, []).append(curve)
    labels = [label for label in section.arms if any(label in panel for panel in curves.values())]
    shade = len(labels) <= MOST_SHADED

    def draw() -> Figure:
        columns = min(len(curves), 4 if len(curves) % 3 else 3)
        footer = canvas.footer_height(labels)
        figure, axes = canvas.grid([1.5] * -(-len(curves) // columns), columns, left=0.7, footer=footer)
        for panel, (team, belief, metric) in zip(
            (panel for row in axes for panel in row), curves, strict=False
        ):
            for label, seeds in curves[team, belief, metric].items():
                canvas.draw_mean(panel, seeds, looks[label], shade)
            measure = metric.replace("_", " ").capitalize()
            canvas.label(panel, f"{team}: {belief}", "Step of the episode", measure)
            panel.locator_params(nbins=5)
            panel.locator_params(axis="x", integer=True)
        canvas.remove_empty(axes)
        canvas.footer(
            figure,
            SHADING if shade else "Lines: means over finished seeds, without intervals.",
            {label: looks[label] for label in labels},
        )
        return figure

    caption = "The final policies' beliefs against the truth, in self-play, over the episodes still running."
    return Plot(f"First-order beliefs by step on {section.title}", caption, draw) if curves else None


def aggregate(suite: Suite, means: Table, looks: Looks) -> Plot:
    """The interquartile means in `means`, above the performance profiles."""

    def draw() -> Figure:
        labels = list(suite.scores)
        left, shade = 0.5 + canvas.text_width(map(short, labels)), len(labels) <= MOST_SHADED
        footer = canvas.footer_height(labels)
        figure, ((top,), (bottom,)) = canvas.grid(
            [0.2 + 0.24 * len(labels), 2.4], 1, left=left, footer=footer
        )
        everything = np.concatenate([task for tasks in suite.scores.values() for task in tasks])
        thresholds = np.linspace(min(0, everything.min()) - 0.02, max(1, everything.max()) + 0.02, 101)
        profile = partial(statistics.performance_profile, thresholds)
        for row, (label, (_, mean, *_)) in enumerate(zip(labels, means.rows, strict=True)):
            _draw_interval(top, row, mean if isinstance(mean, Estimate) else None, looks[label])
            interval = statistics.stratified_interval(profile, suite.scores[label]) if shade else None
            canvas.draw_line(bottom, thresholds, profile(*suite.scores[label]), interval, looks[label])
        canvas.label(
            top, f"{suite.team}: across {len(suite.tasks)} tasks", "Interquartile mean of scaled scores", ""
        )
        _name_rows(top, [short(label) for label in labels])
        canvas.label(bottom, "Performance profiles", "Scaled score τ", "Share of runs above τ")
        marks = "Bars and shading" if shade else "Bars"
        canvas.footer(
            figure,
            f"{marks}: 95% stratified bootstrap intervals, somewhat too narrow at 5 to 10 seeds.",
            {label: looks[label] for label in labels},
        )
        return figure

    return Plot(f"Scores across tasks: {suite.team}", f"Intervals are {BOOTSTRAP}", draw)

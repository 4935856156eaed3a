"""The report's figures. Each function returns a `Plot`, or None where there is nothing to show."""

from collections import defaultdict
from functools import partial
from itertools import zip_longest

import numpy as np

from tom_bench.config.settings import GOOD
from tom_bench.results import samples, statistics
from tom_bench.results.charts import Interval, Intervals, Lines, Panel, Series
from tom_bench.results.drawing import INK, SOFT, Plot
from tom_bench.results.inference import BETTER, MARGIN, NO_VERDICT, WORSE
from tom_bench.results.looks import Looks
from tom_bench.results.names import readable
from tom_bench.results.statistics import Estimate
from tom_bench.results.study import PAPER_BASELINES, Section
from tom_bench.results.suite import BOOTSTRAP, Suite
from tom_bench.results.table import MARKS, Table, number
from tom_bench.results.tiles import BLUE, ORANGE, Heading, Tile, Tiles, shade
from tom_bench.results.verdicts import REFERENCE_ANCHOR, Verdict
from tom_bench.store.runs import ANCHOR, Run

SHADING = "Lines are means over finished seeds, shaded by their 95% Student-t intervals."
MOST_SHADED = 7
"""More bands than this in one panel hide each other."""
MOST_NUMBERED = 200
"""A heat map with more cells than this has no room for their numbers."""
VERDICT_COLOURS = {BETTER: "#0067a3", WORSE: "#b34d00"}
Curve = dict[float, float]


def _team(team: str) -> str:
    return "Good team" if team == GOOD else team.capitalize()


def _mean(label: str, curves: list[Curve], looks: Looks, shaded: bool = True) -> Series:
    x = sorted({point for curve in curves for point in curve})
    mean, margin = statistics.band(np.array([[curve.get(point, np.nan) for point in x] for curve in curves]))
    interval = (mean - margin, mean + margin) if shaded else None
    return Series(readable(label), looks[label], np.array(x), mean, interval)


def _has_curve(runs: list[Run]) -> bool:
    return any(run.record.outcome.curve for run in runs)


def _curve_rows(section: Section, team: str) -> list[list[str]]:
    """The baselines of each panel: the paper's first, and then the others that change this team."""
    labels = [label for label, arm in section.arms.items() if _has_curve(arm.runs)]
    if len(labels) <= MOST_SHADED:
        return [labels]
    own = [label for label in labels if not section.arms[label].first.reference]
    first = (own if own != labels else [x for x in labels if x in PAPER_BASELINES])[: MOST_SHADED - 1]
    anchor = [x for x in (REFERENCE_ANCHOR, ANCHOR) if x in labels][:1]
    rest = [x for x in labels if x not in first + anchor and team in section.arms[x].first.changed_teams()]
    parts = np.array_split(rest, -(-len(rest) // (MOST_SHADED - 1))) if rest else []
    return [list(dict.fromkeys(row + anchor)) for row in [first, *(part.tolist() for part in parts)] if row]


def learning_curves(section: Section, looks: Looks) -> Plot | None:
    """The paper's Figure 3."""
    competitive = len(section.teams) > 1

    def series(label: str, team: str) -> list[Series]:
        finished, others = [], []
        for run in section.arms[label].runs:
            if curve := {frames / 1e6: value for frames, value in run.curve(f"{team}/return").items()}:
                if run.finished:
                    finished.append(curve)
                else:
                    # These stay out of the mean, which would jump wherever one of them stops.
                    x, y = np.array(list(curve.items())).T
                    others.append(Series(readable(label), looks[label], x, y, so_far=True))
        return ([_mean(label, finished, looks)] if finished else []) + others

    def panels(team: str) -> list[Panel]:
        title, measure = (_team(team), "Return in self-play") if competitive else ("", "Return")
        found = [
            Panel(
                title, "Frames (millions)", measure, [each for label in row for each in series(label, team)]
            )
            for row in _curve_rows(section, team)
        ]
        heights = [height for panel in found for height in panel.heights]
        for panel in found:
            panel.y_range = heights
        return found

    def chart() -> Lines:
        rows = [list(row) for row in zip_longest(*map(panels, section.teams))]
        return Lines(rows, own_legends=len(rows) > 1)

    caption = f"Task reward alone, on episodes that all runs share. {SHADING}"
    if _has_curve([run for run in section.runs if not run.finished]):
        caption += " Thin lines are unfinished or failed runs, so far."
    return Plot(f"Learning curves on {section.title}", caption, chart) if _has_curve(section.runs) else None


def differences(section: Section, verdicts: list[Verdict]) -> Plot | None:
    """Each verdict's interval, against the band within which two baselines are the same."""
    measured = [each for each in verdicts if each.difference]
    scaled = all(each.scaled for each in measured)
    with_strangers = any(each.measure == samples.STRANGERS for each in measured)

    def heading(verdict: Verdict) -> str:
        if verdict.measure == samples.PANEL:
            return _team(verdict.comparison.team)
        own = "With its own partner" * with_strangers
        return "With strangers" if verdict.measure == samples.STRANGERS else own

    def chart() -> Intervals:
        groups = defaultdict(list)
        for each in measured:
            name = f"{readable(each.comparison.baseline)} − {readable(each.comparison.against)}"
            colour = VERDICT_COLOURS.get(each.outcome, SOFT if each.outcome == NO_VERDICT else INK)
            if difference := each.scaled if scaled else each.difference:
                remark = f"{MARKS[each.outcome]} {each.outcome}".strip()
                groups[heading(each)].append(Interval(name, difference, colour, remark))
        if scaled:
            return Intervals(groups, "Difference in scaled score", band=MARGIN, reach=1)
        return Intervals(groups, "Difference in return")

    caption = (
        "Each bar is the 99% interval on which its verdict rests. Better and worse need it to miss zero."
    )
    if scaled:
        caption += (
            f" Same needs it to lie within the shaded band of ±{MARGIN}. A bar that goes beyond the axis "
            "ends in an arrow."
        )
    return Plot(f"Differences on {section.title}", caption, chart) if measured else None


def heat_map(table: Table, competitive: bool) -> Plot:
    """Of a table of `measures.crossplay`."""

    def chart() -> Tiles:
        returns = np.array([[getattr(cell, "value", np.nan) for cell in row[1:]] for row in table.rows])
        excess = returns - np.nanmean(returns, 0)
        limit = float(np.nanmax(np.abs(excess))) or 1.0
        digits = 2 if np.nanmax(np.abs(returns)) < 10 else 1

        def tile(value: float, lead: float) -> Tile | None:
            if not np.isfinite(value):
                return None
            # Without its number, a sign tells the two colours apart in print.
            text = number(value, digits) if returns.size <= MOST_NUMBERED else "-" * bool(lead < -0.1 * limit)
            return Tile(text.replace("-", "−"), shade(abs(lead) / limit, BLUE if lead > 0 else ORANGE))

        return Tiles(
            [Heading(readable(str(row[0]))) for row in table.rows],
            [
                Heading(readable(name), group="Opponent" if competitive else "Partner")
                for name in table.columns[1:]
            ],
            [list(map(tile, *row)) for row in zip(returns, excess, strict=True)],
            [f"Blue: up to {number(limit)} above the column's mean", "Orange: below it"],
            "Return",
        )

    return Plot(table.title, "The row's return. Colours compare the rows within a column.", chart)


def beliefs(section: Section, looks: Looks) -> Plot | None:
    curves: dict[tuple[str, str, str], dict[str, list[Curve]]] = defaultdict(lambda: defaultdict(list))
    for team in section.teams:
        for run in section.runs:
            for belief, measured in run.analysis.beliefs.get(team, {}).items():
                for metric, values in measured.by_step.items():
                    if curve := {float(step): each for step, each in enumerate(values) if each is not None}:
                        curves[team, belief, metric][run.label].append(curve)
    shaded = len({label for panel in curves.values() for label in panel}) <= MOST_SHADED

    def chart() -> Lines:
        panels = [
            Panel(
                f"{_team(team)}: {belief}" if len(section.teams) > 1 else readable(belief),
                "Step of the episode",
                readable(metric),
                [_mean(label, seeds, looks, shaded) for label, seeds in by_label.items()],
            )
            for (team, belief, metric), by_label in curves.items()
        ]
        return Lines.wrapping(panels, height=110)

    caption = "The final policies' beliefs against the truth, in self-play, over the episodes still running. "
    caption += SHADING if shaded else "Lines are means over finished seeds."
    return Plot(f"First-order beliefs by step on {section.title}", caption, chart) if curves else None


def aggregate(means: Table, looks: Looks) -> Plot:
    """Of `Suite.interquartile_means`."""

    def chart() -> Intervals:
        rows = [
            Interval(readable(str(label)), mean, looks[str(label)].colour)
            for label, mean, *_ in means.rows
            if isinstance(mean, Estimate)
        ]
        return Intervals({"": rows}, "Interquartile mean of scaled scores")

    return Plot(means.title, f"Bars are {BOOTSTRAP}", chart)


def profiles(suite: Suite, looks: Looks) -> Plot:
    shaded = len(suite.scores) <= MOST_SHADED

    def chart() -> Lines:
        everything = np.concatenate([task for tasks in suite.scores.values() for task in tasks])
        thresholds = np.linspace(min(0, everything.min()) - 0.02, max(1, everything.max()) + 0.02, 101)
        profile = partial(statistics.performance_profile, thresholds)
        series = [
            Series(
                readable(label),
                looks[label],
                thresholds,
                profile(*tasks),
                statistics.stratified_interval(profile, tasks) if shaded else None,
            )
            for label, tasks in suite.scores.items()
        ]
        return Lines([[Panel("", "Scaled score τ", "Share of runs above τ", series)]])

    caption = "Over the tasks that separate their controls." + f" Shading: {BOOTSTRAP}" * shaded
    return Plot(f"Performance profiles: {suite.team}", caption, chart)

"""The charts that have axes: panels of lines, and rows of intervals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tom_bench.results.drawing import (
    FAINT,
    INK,
    LINE,
    SMALL,
    SOFT,
    WIDTH,
    Drawing,
    short,
    text_width,
    wrapped,
)
from tom_bench.results.looks import Look
from tom_bench.results.statistics import Array, Estimate


@dataclass
class Scale:
    """Maps the values from `low` to `high` onto the pixels from `start` to `end`, and clips the others."""

    low: float
    high: float
    start: float
    end: float

    @classmethod
    def around(cls, values: Sequence[float] | Array, start: float, end: float) -> "Scale":
        known = [value for value in values if math.isfinite(value)] or [0]
        low, high = min(known), max(known)
        flat = high - low <= 1e-6 * max(abs(low), abs(high), 1e-6)
        margin = max(0.05 * abs(low), 0.05) if flat else 0.04 * (high - low)
        return cls(low - margin, high + margin, start, end)

    def __call__(self, value: float) -> float:
        share = min(max((value - self.low) / (self.high - self.low), 0), 1)
        return self.start + share * (self.end - self.start)

    def ticks(self, spacing: float) -> dict[float, str]:
        """Round values, at least `spacing` pixels apart, with their labels."""
        least = (self.high - self.low) * spacing / abs(self.end - self.start)
        power = 10.0 ** math.floor(math.log10(least))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
        digits = max(0, -math.floor(math.log10(step) + 1e-9))
        counts = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return {count * step: f"{count * step:z,.{digits}f}".replace("-", "−") for count in counts}


def _x_axis(
    drawing: Drawing, x: Scale, ticks: dict[float, str], top: float, bottom: float, label: str
) -> None:
    for value, text in ticks.items():
        drawing.line([(x(value), top), (x(value), bottom)], FAINT)
        drawing.text((x(value), bottom + 11), text, "middle", size=SMALL)
    drawing.line([(x.start, bottom), (x.end, bottom)], SOFT)
    drawing.text(((x.start + x.end) / 2, bottom + 28), label, "middle")


@dataclass
class Series:
    name: str
    look: Look
    x: Array
    y: Array
    interval: tuple[Array, Array] | None = None
    so_far: bool = False
    """One run that has not finished, which is drawn thin and is left out of the legend."""

    def draw(self, drawing: Drawing, x: Scale, y: Scale, bars: bool) -> None:
        colour, dashes, marker = self.look
        if self.interval:
            spans = [each for each in zip(self.x, *self.interval, strict=True) if np.isfinite(each).all()]
            lower, upper = ([(x(span[0]), y(span[end])) for span in spans] for end in (1, 2))
            for ends in zip(lower, upper, strict=True) if bars else ():
                drawing.line(ends, colour, 0.8)
            if not bars:
                drawing.area(lower + upper[::-1], colour, 0.15)
        points = [(x(a), y(b)) for a, b in zip(self.x, self.y, strict=True) if math.isfinite(b)]
        drawing.line(points, colour, 0.8 if self.so_far else 1.7, dashes)
        for point in points[::-1][:: len(points) + 1 if self.so_far else max(1, len(points) // 4)]:
            drawing.marker(point, marker, colour, hollow=self.so_far)


@dataclass
class Panel:
    title: str
    x_label: str
    y_label: str
    series: list[Series]
    categories: list[str] = field(default_factory=list)
    """Labels for x = 0, 1 and so on. With them, intervals are bars, and otherwise shading."""
    y_range: Sequence[float] = ()
    """Values that the axis must span. By default it spans the series and their intervals."""

    @property
    def heights(self) -> list[float]:
        return [value for each in self.series for part in (each.y, *(each.interval or ())) for value in part]

    def draw(self, drawing: Drawing, left: float, top: float, width: float, height: float) -> None:
        y = Scale.around(self.y_range or self.heights, top + 26 + height, top + 26)
        levels = y.ticks(24)
        edge = left + 28 + text_width(levels.values(), SMALL)
        places = [value for each in self.series for value in each.x]
        x = Scale.around(
            [-0.2, len(self.categories) - 0.8] if self.categories else places, edge, left + width
        )
        drawing.text((edge, top + 13), short(self.title, int((x.end - edge) / 6.4)), bold=True)
        drawing.text((left + 10, (y.start + y.end) / 2), self.y_label, "middle", angle=-90)
        for value, text in levels.items():
            drawing.line([(x.start, y(value)), (x.end, y(value))], FAINT)
            drawing.text((edge - 5, y(value)), text, "end", size=SMALL)
        ticks: dict[float, str] = dict(enumerate(self.categories)) or x.ticks(max(36, width / 10))
        _x_axis(drawing, x, ticks, y.end, y.start, self.x_label)
        for each in self.series:
            each.draw(drawing, x, y, bars=bool(self.categories))


def _legend(drawing: Drawing, panels: list[Panel], left: float, top: float, width: float) -> float:
    """Draw the names of the panels' series, and return where they end."""
    entries = {short(each.name): each.look for panel in panels for each in panel.series}
    column = text_width(entries, SMALL) + 46
    across = max(1, min(len(entries), int(width // column)))
    left += max(0, (width - across * column) / 2)
    for index, (name, look) in enumerate(entries.items()):
        x, y = left + index % across * column, top + 8 + index // across * LINE
        drawing.line([(x, y), (x + 28, y)], look.colour, 1.7, look.dashes)
        drawing.marker((x + 14, y), look.marker, look.colour)
        drawing.text((x + 33, y), name, size=SMALL)
    return top + 8 + math.ceil(len(entries) / across) * LINE


@dataclass
class Lines:
    rows: list[list[Panel | None]]
    height: float = 190
    """Of each panel's plotting area."""
    own_legends: bool = False
    """Whether each panel has a legend, in place of one for all."""

    @classmethod
    def wrapping(cls, panels: list[Panel], height: float) -> "Lines":
        across = 2 if len(panels) in (2, 4) else min(len(panels), 3)
        cells: list[Panel | None] = [*panels, *[None] * (-len(panels) % across)]
        return cls([cells[start : start + across] for start in range(0, len(cells), across)], height)

    def draw(self) -> Drawing:
        drawing, width = Drawing(), WIDTH / len(self.rows[0])
        for row in self.rows:
            top = drawing.height
            drawing.height = below = top + self.height + 66
            for column, panel in enumerate(row):
                if panel:
                    panel.draw(drawing, column * width, top, width - 14, self.height)
                if panel and self.own_legends:
                    end = _legend(drawing, [panel], column * width, below, width)
                    drawing.height = max(drawing.height, end)
        if not self.own_legends:
            panels = [panel for row in self.rows for panel in row if panel]
            drawing.height = _legend(drawing, panels, 0, drawing.height, WIDTH)
        return drawing


@dataclass
class Interval:
    name: str
    estimate: Estimate
    colour: str
    remark: str = ""
    """Written to the right of the interval."""


@dataclass
class Intervals:
    groups: dict[str, list[Interval]]
    """By heading, which may be empty."""
    x_label: str
    band: float = 0
    """Half the width of a shaded band about zero."""
    reach: float = math.inf
    """How far the axis may go beyond the estimates. An interval that goes further ends in an arrow."""

    def draw(self) -> Drawing:
        rows = [row for group in self.groups.values() for row in group]
        widest = min(text_width(row.name for row in rows), 0.5 * WIDTH)
        right = WIDTH - 24 - text_width(row.remark for row in rows)
        values = [row.estimate.value for row in rows]
        ends = [end for row in rows for end in (row.estimate.low, row.estimate.high) if end is not None]
        ends = [min(max(end, min(values) - self.reach), max(values) + self.reach) for end in ends]
        x = Scale.around([*values, *ends, -1.5 * self.band, 1.5 * self.band], widest + 24, right)
        lines = {row.name: wrapped(" ".join(map(short, row.name.split())), widest + 1) for row in rows}
        bottom = 8 + 22 * sum(map(bool, self.groups)) + sum(7 + LINE * len(lines[row.name]) for row in rows)
        drawing, top = Drawing(height=bottom + 42), 4
        if self.band:
            drawing.box(x(-self.band), top, x(self.band) - x(-self.band), bottom - top, "#dfe8d8")
        _x_axis(drawing, x, x.ticks(44), top, bottom, self.x_label)
        drawing.line([(x(0), top), (x(0), bottom)], INK, 0.8)
        for heading, group in self.groups.items():
            drawing.text((4, top + 13), heading, bold=True)
            top += 22 * bool(heading)
            for row in group:
                height = 7 + LINE * len(lines[row.name])
                for index, line in enumerate(lines[row.name]):
                    drawing.text((widest + 12, top + 11 + index * LINE), line, "end")
                _interval(drawing, x, top + height / 2, row)
                drawing.text((right + 12, top + height / 2), row.remark, colour=row.colour)
                top += height
        return drawing


def _interval(drawing: Drawing, x: Scale, y: float, row: Interval) -> None:
    low, high = row.estimate.low, row.estimate.high
    if low is not None and high is not None:
        drawing.line([(x(low), y), (x(high), y)], row.colour, 2.2)
        for cut, end, back in ((low < x.low, x.start - 2, 8), (high > x.high, x.end + 2, -8)):
            if cut:
                drawing.area([(end, y), (end + back, y - 4), (end + back, y + 4)], row.colour)
    drawing.marker((x(row.estimate.value), y), "circle", row.colour)

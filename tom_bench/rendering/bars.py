"""A belief vector as a row of bars."""

from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from PIL import ImageDraw, ImageFont

from tom_bench.envs.canvas import INK, PALE, Colour
from tom_bench.envs.simulator import Simulator

_BARS_PER_BELIEF, _GAP = 128, 16
Pen = ImageDraw.ImageDraw


@cache
def font(size: int) -> ImageFont.FreeTypeFont:
    """DejaVu Sans, which comes with matplotlib; importing that would take longer than the drawing."""
    matplotlib = find_spec("matplotlib")
    assert matplotlib and matplotlib.origin
    path = Path(matplotlib.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf"
    return ImageFont.truetype(path, size, layout_engine=ImageFont.Layout.BASIC)


def rgb(colour: Colour, strength: float = 1.0) -> tuple[int, ...]:
    return tuple(round(255 * (1 - strength * (1 - channel))) for channel in colour)


class _Bar(NamedTuple):
    column: int
    left: int
    low: float
    high: float


class Bars:
    """Where each number of the task's belief vector is drawn, in a row of about `width` by `height` pixels.

    The scale of a continuous belief covers its values in `truths`, the true vector at each step.
    """

    def __init__(self, simulator: Simulator, truths: list[list[float]], width: int, height: int) -> None:
        parts, beliefs = simulator.layout.beliefs.parts, simulator.task.beliefs()
        shown = {name: range(at.start, at.stop)[:_BARS_PER_BELIEF] for name, (_, at) in parts.items()}
        count = sum(map(len, shown.values()))
        self.complete = count == simulator.layout.beliefs.size
        self.pitch, self.height, self.width = min(max(width // count, 3), 24), height, 0
        self._bars: list[_Bar] = []
        self._titles = []
        for name, columns in shown.items():
            low, high, title, left = 0.0, 1.0, name, self.width
            if parts[name][0].kind == "continuous":
                values = [truth[column] for truth in truths for column in columns]
                low, high = min(low, *values), max(high, *values)
                title = f"{name} ({low:.2g} to {high:.2g})"
            self._bars += [_Bar(column, left + i * self.pitch, low, high) for i, column in enumerate(columns)]
            labels = beliefs[name].labels or [str(i) for i in range(len(columns))]
            self._titles.append((left, title, labels[: len(columns)]))
            self.width += max(len(columns) * self.pitch, round(font(11).getlength(title))) + _GAP

    def heading(self, pen: Pen, left: int, top: int) -> None:
        """The beliefs' names and their labels, in 36 pixels."""
        for start, title, labels in self._titles:
            pen.text((left + start, top), title, rgb(INK), font(11))
            for i, label in enumerate(labels if self.pitch >= 16 else []):
                middle = left + start + (i + 0.5) * self.pitch - 1
                pen.text((middle, top + 26), label, rgb(INK), font(10), anchor="mm")

    def row(
        self,
        pen: Pen,
        left: int,
        top: int,
        values: Sequence[float],
        colour: tuple[int, ...],
        ticks: Sequence[float] = (),
    ) -> None:
        """`values` as bars, with a black tick at each of `ticks`."""
        floor = top + self.height
        for bar in self._bars:
            start, end = left + bar.left, left + bar.left + self.pitch - 3
            pen.rectangle((start, top, end, floor), rgb(PALE, 0.7))
            if held := self._pixels(values[bar.column], bar):
                pen.rectangle((start, floor - held, end, floor), colour)
            if ticks and (real := self._pixels(ticks[bar.column], bar)):
                pen.line((start, floor - real, end, floor - real), rgb(INK), 2)

    def _pixels(self, value: float, bar: _Bar) -> int:
        return round(self.height * min(1.0, max(0.0, (value - bar.low) / (bar.high - bar.low))))

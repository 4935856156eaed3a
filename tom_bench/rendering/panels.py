"""The bars beside an animation: the truth, each agent's beliefs, and what it thinks the others believe."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from tom_bench.config.settings import ADVERSARY
from tom_bench.envs.canvas import BLUE, GREEN, INK, PALE, RED, Colour
from tom_bench.envs.simulator import Simulator

Minds = dict[str, dict[str, Tensor]]

_LABELS, _TOP, _ROW, _BAR, _GAP = 168, 44, 27, 20, 16
_AGENTS_PER_TEAM, _BARS_PER_BELIEF, _BARS_WIDTH = 3, 128, 320


@cache
def font(size: int) -> ImageFont.FreeTypeFont:
    """DejaVu Sans, which comes with matplotlib; importing that would take longer than the drawing."""
    matplotlib = find_spec("matplotlib")
    assert matplotlib and matplotlib.origin
    path = Path(matplotlib.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf"
    return ImageFont.truetype(path, size, layout_engine=ImageFont.Layout.BASIC)


def rgb(colour: Colour, strength: float = 1.0) -> tuple[int, ...]:
    return tuple(round(255 * (1 - strength * (1 - channel))) for channel in colour)


class _Row(NamedTuple):
    label: str
    colour: tuple[int, ...]
    team: str | None = None
    """None for the truth."""
    seat: tuple[int, ...] = ()
    """The agent in its team, then any other agent that it is thinking of."""


class _Bar(NamedTuple):
    column: int
    left: int
    low: float
    high: float


class BeliefPanel:
    def __init__(self, simulator: Simulator, minds: Minds, truths: list[list[float]]) -> None:
        self.rows, complete = _rows(simulator, minds)
        parts, beliefs = simulator.layout.beliefs.parts, simulator.task.beliefs()
        shown = {name: range(at.start, at.stop)[:_BARS_PER_BELIEF] for name, (_, at) in parts.items()}
        count = sum(map(len, shown.values()))
        self.pitch = min(max(_BARS_WIDTH // count, 3), 24)
        self.bars: list[_Bar] = []
        titles, left = [], _LABELS
        for name, columns in shown.items():
            low, high, title = 0.0, 1.0, name
            if parts[name][0].kind == "continuous":
                values = [truth[column] for truth in truths for column in columns]
                low, high = min(low, *values), max(high, *values)
                title = f"{name} ({low:.2g} to {high:.2g})"
            self.bars += [_Bar(column, left + i * self.pitch, low, high) for i, column in enumerate(columns)]
            labels = beliefs[name].labels or [str(i) for i in range(len(columns))]
            titles.append((left, title, labels[: len(columns)]))
            left += max(len(columns) * self.pitch, round(font(11).getlength(title))) + _GAP

        legend = "Bars: probability or value. Black ticks: the truth."
        if not complete or count < simulator.layout.beliefs.size:
            legend += "\nOnly the first agents and values are shown."
        bottom = _TOP + len(self.rows) * _ROW
        self.width, self.height = max(left, 300), bottom + 36
        self.background = Image.new("RGB", (self.width, self.height), "white")
        pen = ImageDraw.Draw(self.background)
        pen.text((4, bottom + 4), legend, rgb(INK), font(10))
        for start, title, labels in titles:
            pen.text((start, 8), title, rgb(INK), font(11))
            for i, label in enumerate(labels if self.pitch >= 16 else []):
                pen.text((start + (i + 0.5) * self.pitch - 1, 34), label, rgb(INK), font(10), anchor="mm")
        for number, row in enumerate(self.rows):
            top = _TOP + number * _ROW
            pen.text((16 if len(row.seat) > 1 else 4, top + _BAR / 2), row.label, rgb(INK), font(11), "lm")
            for bar in self.bars:
                pen.rectangle((bar.left, top, bar.left + self.pitch - 3, top + _BAR), rgb(PALE, 0.7))

    def render(self, minds: Minds, truth: list[float]) -> Image.Image:
        image = self.background.copy()
        pen = ImageDraw.Draw(image)
        for number, row in enumerate(self.rows):
            values, floor = truth, _TOP + number * _ROW + _BAR
            if row.team:
                values = minds[row.team]["second_order" if len(row.seat) > 1 else "belief"][row.seat].tolist()
            for bar in self.bars:
                right = bar.left + self.pitch - 3
                held, real = (_height(numbers[bar.column], bar) for numbers in (values, truth))
                if held:
                    pen.rectangle((bar.left, floor - held, right, floor), row.colour)
                if row.team and real:
                    pen.line((bar.left, floor - real, right, floor - real), rgb(INK), 2)
        return image


def _height(value: float, bar: _Bar) -> int:
    return round(_BAR * min(1.0, max(0.0, (value - bar.low) / (bar.high - bar.low))))


def _rows(simulator: Simulator, minds: Minds) -> tuple[list[_Row], bool]:
    """The rows to draw, and whether they cover every agent."""
    everyone = [
        (team, i, agent) for team, agents in simulator.teams.items() for i, agent in enumerate(agents)
    ]
    shown = [(k, team, i, agent) for k, (team, i, agent) in enumerate(everyone) if i < _AGENTS_PER_TEAM]
    rows = [_Row("truth", rgb(GREEN))]
    for _, team, index, agent in shown:
        if team not in minds:
            continue
        colour = RED if team == ADVERSARY else BLUE
        rows.append(_Row(f"{agent.name[:16]} believes", rgb(colour), team, (index,)))
        if "second_order" in minds[team]:
            rows += [
                _Row(f"thinks {other.name[:10]} believes", rgb(colour, 0.55), team, (index, k))
                for k, _, _, other in shown
                if other is not agent
            ]
    return rows, len(shown) == len(everyone)

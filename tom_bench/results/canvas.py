"""What all figures share: a look for each baseline, a grid of panels, and the files that they become."""

import io
import logging
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np

from tom_bench.results.statistics import Array, band
from tom_bench.results.study import PAPER_BASELINES, baseline_order
from tom_bench.store.runs import Run
from tom_bench.text import printable

# matplotlib announces its font cache while it is first imported.
logging.getLogger("matplotlib").setLevel(logging.ERROR)
logging.getLogger("fontTools").setLevel(logging.ERROR)

from matplotlib import style  # noqa: E402
from matplotlib.axes import Axes  # noqa: E402
from matplotlib.figure import Figure  # noqa: E402
from matplotlib.lines import Line2D  # noqa: E402
from matplotlib.ticker import MaxNLocator  # noqa: E402

COLOURS = ("#555555", "#0072B2", "#009E73", "#D55E00", "#CC79A7", "#E69F00", "#56B4E9")
"""Okabe and Ito's palette, with grey for black and without its yellow, which is faint on white."""
DASHES = ((), (5, 2), (1, 1.3), (6, 1.5, 1, 1.5), (2.5, 2.5), (5, 1.5, 1, 1.5, 1, 1.5), (10, 2))
MARKERS = "os^DvPX"
WIDTH = 9.6
"""Of every figure, in inches, so that text is one size throughout the page."""
FOOTNOTE = 0.25
DPI = 150
STYLE = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#777777",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
    "legend.fontsize": 8,
    "legend.handlelength": 3,
    "pdf.fonttype": 42,
    "text.parse_math": False,
}
Look = dict[str, Any]
LOOKS: list[Look] = [
    {"color": colour, "linestyle": (0, dashes) if dashes else "-", "marker": marker}
    for dashes, marker in zip(DASHES, MARKERS, strict=True)
    for colour in COLOURS
]


def looks(runs: Iterable[Run]) -> dict[str, Look]:
    """A colour, line style and marker for each label. The paper's baselines always have one colour."""
    given = dict(zip(PAPER_BASELINES, LOOKS, strict=False))
    runs = sorted(runs, key=baseline_order)
    for run in runs:
        if run.reference and run.spec.baseline in PAPER_BASELINES:
            given[run.label] = LOOKS[len(COLOURS) + PAPER_BASELINES.index(run.spec.baseline)]
    spare = cycle([kind for kind in LOOKS if kind not in given.values()])
    for label in dict.fromkeys(run.label for run in runs):
        if label not in given:
            given[label] = next(spare)
    return given


def short(text: str, length: int = 42) -> str:
    text = printable(text)
    return text if len(text) <= length else f"{text[: length // 2 - 1]}…{text[-(length // 2) :]}"


def text_width(labels: Iterable[str]) -> float:
    """Roughly, in inches. Measuring it, as matplotlib's layout engines do, doubles the drawing time."""
    return 0.072 * max(map(len, labels), default=0)


def grid(
    heights: Sequence[float],
    columns: int,
    left: float = 0.75,
    below: float = 0.55,
    right: float = 0.2,
    footer: float = 0.0,
) -> tuple[Figure, list[list[Axes]]]:
    """Rows of panels, each with `left` and `below` inches for its labels, above `footer` inches of space."""
    title = 0.35
    total = sum(heights) + len(heights) * (title + below) + footer
    figure = Figure((WIDTH, total))
    top, rows, cell = total, [], WIDTH / columns
    for height in heights:
        top -= title + height + below
        size = ((cell - left - right) / WIDTH, height / total)
        corners = [((column * cell + left) / WIDTH, (top + below) / total) for column in range(columns)]
        rows.append([figure.add_axes((*corner, *size)) for corner in corners])
    return figure, rows


def remove_empty(axes: list[list[Axes]]) -> None:
    for panel in (panel for row in axes for panel in row if not panel.get_xlabel()):
        panel.remove()


def label(axes: Axes, title: str, x: str, y: str) -> None:
    axes.set(title=short(title, int(axes.get_position().width * WIDTH / 0.08) + 2), xlabel=x, ylabel=y)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))


def draw_mean(axes: Axes, curves: list[dict[float, float]], look: Look, shade: bool = True) -> None:
    """The mean of each seed's curve, shaded by its 95% interval."""
    x = sorted({point for curve in curves for point in curve})
    if x:
        mean, margin = band(np.array([[curve.get(point, np.nan) for point in x] for curve in curves]))
        draw_line(axes, np.array(x), mean, (mean - margin, mean + margin) if shade else None, look)


def draw_line(axes: Axes, x: Array, y: Array, interval: tuple[Array, Array] | None, look: Look) -> None:
    # A line through very few points is hard to see, and through one is not drawn.
    axes.plot(x, y, **look, markevery=None if len(x) < 4 else [], linewidth=1.5, markersize=4)
    if interval:
        axes.fill_between(x, *interval, color=look["color"], alpha=0.15, linewidth=0)


def legend_layout(labels: Sequence[str], width: float) -> tuple[int, float]:
    """The columns of a legend that fits `width` inches, and its height."""
    columns = max(1, min(len(labels), int((width + 0.2) / (0.87 * text_width(map(short, labels)) + 0.55))))
    return columns, 0.175 * -(-len(labels) // columns) + 0.1


def legend(place: Axes | Figure, entries: dict[str, Look], width: float, **position: Any) -> None:
    handles = [
        Line2D([], [], color=look["color"], linestyle=look["linestyle"], linewidth=1.8)
        for look in entries.values()
    ]
    columns, _ = legend_layout(list(entries), width)
    # matplotlib hides a label that starts with an underscore.
    texts = [f" {short(name)}" for name in entries]
    place.legend(handles, texts, ncols=columns, handletextpad=0.4, columnspacing=1.5, **position)


def footer_height(labels: Sequence[str] = ()) -> float:
    return FOOTNOTE + (legend_layout(labels, WIDTH - 0.3)[1] if labels else 0)


def footer(figure: Figure, text: str, entries: dict[str, Look] | None = None) -> None:
    """A legend for all panels, and what the shading or bars mean: a figure may travel without its caption."""
    if entries:
        corner = (0.5, (FOOTNOTE - 0.08) / figure.get_figheight())
        legend(figure, entries, WIDTH - 0.3, loc="lower center", bbox_to_anchor=corner)
    figure.text(0.01, 0.06 / figure.get_figheight(), text, fontsize=8, color="#555555", va="bottom")


@dataclass
class Plot:
    """A figure that has not been drawn yet."""

    title: str
    caption: str
    draw: Callable[[], Figure]

    def render(self) -> dict[str, bytes]:
        """The file's content, by its suffix."""
        with style.context(["default", STYLE]), warnings.catch_warnings():
            # A name in a script that the font lacks is drawn as boxes here, and is intact in the tables.
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
            figure, png, pdf = self.draw(), io.BytesIO(), io.BytesIO()
            figure.savefig(png, format="png", dpi=DPI)
            figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        return {"png": png.getvalue(), "pdf": pdf.getvalue()}

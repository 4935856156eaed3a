"""Shapes and text as SVG, and the files that a figure becomes.

Figures are written as SVG and converted, because matplotlib took five times as long as that and was
most of a report's time. Lengths are in pixels, from the top left corner.
"""

import textwrap
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from html import escape
from typing import Protocol

import vl_convert

from tom_bench.text import printable

WIDTH = 760
"""Of most figures. Across a paper's full width, their text is then about 8 points."""
SIZE, SMALL, LINE = 12, 10.5, 15
"""The sizes of ordinary and of small text, and the distance between lines."""
INK, SOFT, FAINT = "#1c2127", "#59626d", "#e3e6ea"
FONTS = "Liberation Sans, Arial, Helvetica, sans-serif"
"""The converter carries the first. The letters of the next two are as wide."""
_LETTERS = {
    0.222: "'ijl",
    0.278: " !,./:;I[]\\ft",
    0.333: '"()*-`r',
    0.5: "Jcksvxyz",
    0.6: "+<=>FTZ±−",
    0.667: "&ABEKPSVXY",
    0.74: "CDGHNOQRUw",
    0.833: "%Mm",
    0.99: "@W…▲▼",
}
_LETTER_WIDTHS = {letter: width for width, letters in _LETTERS.items() for letter in letters}
"""As shares of the font's size. The digits and the other letters are 0.556 wide."""
PNG_SCALE = 1.5
MARKERS = {
    "circle": "M-3.5,0a3.5,3.5 0 1,0 7,0a3.5,3.5 0 1,0 -7,0",
    "square": "M-3,-3h6v6h-6z",
    "triangle": "M0,-4l4,7h-8z",
    "diamond": "M0,-4.5l4,4.5l-4,4.5l-4,-4.5z",
    "wedge": "M0,4l4,-7h-8z",
    "hourglass": "M-3.5,-3.5h7l-7,7h7z",
    "bow": "M-3.5,-3.5v7l7,-7v7z",
}
Point = tuple[float, float]


def short(text: str, length: int = 48) -> str:
    text = printable(text)
    return text if len(text) <= length else f"{text[: length // 2 - 1]}…{text[-(length // 2) :]}"


def text_width(texts: Iterable[str], size: float = SIZE) -> float:
    """Of the widest text, in ordinary type."""

    def width(letter: str) -> float:
        return _LETTER_WIDTHS.get(letter) or (1 if unicodedata.east_asian_width(letter) in "WF" else 0.556)

    return size * max((sum(map(width, text)) for text in texts), default=0)


def wrapped(text: str, width: float, size: float = SIZE) -> list[str]:
    """Lines of about `width`. A word that is wider stays whole."""
    letters = len(text) * width / max(text_width([text], size), 1)
    return textwrap.wrap(text, max(int(letters), 1), break_long_words=False, break_on_hyphens=False)


def _points(points: Iterable[Point]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)


class Drawing:
    def __init__(self, width: float = WIDTH, height: float = 0) -> None:
        self.width, self.height = width, height
        self.parts: list[str] = []

    def text(
        self,
        at: Point,
        text: str,
        anchor: str = "start",
        colour: str = INK,
        size: float = SIZE,
        bold: bool = False,
        angle: float = 0,
    ) -> None:
        """`at` is half way up the letters, and at their `start`, `middle` or `end`."""
        if text:
            turn, weight = f" rotate({angle})" * bool(angle), ' font-weight="bold"' * bold
            # With its length given, a long text still fits in a browser that has none of `FONTS`.
            length = text_width([text], size) * (1.07 if bold else 1)
            fit = f' textLength="{length:.1f}" lengthAdjust="spacingAndGlyphs"' * (len(text) > 8)
            self.parts.append(
                f'<text transform="translate({_points([at])}){turn}" y="{0.35 * size:.1f}" '
                f'text-anchor="{anchor}" fill="{colour}" font-size="{size}"{weight}{fit}>'
                f"{escape(printable(text))}</text>"
            )

    def line(self, points: Iterable[Point], colour: str, width: float = 1, dashes: str = "") -> None:
        self.parts.append(
            f'<polyline points="{_points(points)}" fill="none" stroke="{colour}" stroke-width="{width}" '
            f'stroke-dasharray="{dashes or "none"}" stroke-linejoin="round"/>'
        )

    def area(self, points: Iterable[Point], colour: str, opacity: float = 1) -> None:
        self.parts.append(f'<polygon points="{_points(points)}" fill="{colour}" fill-opacity="{opacity}"/>')

    def box(self, left: float, top: float, width: float, height: float, colour: str) -> None:
        right, bottom = left + width, top + height
        self.area([(left, top), (right, top), (right, bottom), (left, bottom)], colour)

    def marker(self, at: Point, shape: str, colour: str, hollow: bool = False) -> None:
        self.parts.append(
            f'<path transform="translate({_points([at])})" d="{MARKERS[shape]}" stroke="{colour}" '
            f'fill="{"white" if hollow else colour}"/>'
        )

    def svg(self) -> str:
        width, height = round(self.width), round(self.height)
        return "\n".join(
            [
                f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
                f'viewBox="0 0 {width} {height}" font-family="{FONTS}">',
                f'<rect width="{width}" height="{height}" fill="white"/>',
                *self.parts,
                "</svg>\n",
            ]
        )


class Chart(Protocol):
    def draw(self) -> Drawing: ...


@dataclass
class Plot:
    """A figure whose numbers have not been worked out yet. Its title and caption stay out of the image."""

    title: str
    caption: str
    chart: Callable[[], Chart]

    def render(self) -> dict[str, bytes]:
        """The file's content, by its suffix."""
        svg = self.chart().draw().svg()
        return {
            "svg": svg.encode(),
            "png": vl_convert.svg_to_png(svg, scale=PNG_SCALE),
            "pdf": vl_convert.svg_to_pdf(svg),
        }

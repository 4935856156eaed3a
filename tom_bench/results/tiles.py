"""The chart that is a grid of shaded numbers."""

import math
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from tom_bench.results.drawing import INK, LINE, SIZE, SMALL, SOFT, WIDTH, Drawing, short, text_width, wrapped

BLUE, ORANGE, GREY = (8, 81, 156), (179, 88, 6), (182, 188, 196)
_WIDEST = 110
"""With few columns, tiles keep this width and the figure is narrower."""


class Shade(NamedTuple):
    fill: str
    ink: str


def shade(strength: float, hue: tuple[int, int, int] = BLUE) -> Shade:
    """From nearly white at 0 to `hue` at 1, with a colour of text that can be read on it."""
    strength = min(max(strength, 0), 1)
    channels = [
        round(pale + strength * (full - pale)) for pale, full in zip((241, 244, 247), hue, strict=True)
    ]
    return Shade("#" + bytes(channels).hex(), "#ffffff" if sum(channels) < 400 else "#000000")


@dataclass
class Tile:
    text: str
    shade: Shade
    below: str = ""
    """A second line, in small letters."""


@dataclass
class Heading:
    """Of a row or of a column."""

    text: str
    below: str = ""
    group: str = ""
    """Neighbouring columns of one group share a heading above their own."""


@dataclass
class Tiles:
    rows: list[Heading]
    columns: list[Heading]
    cells: list[list[Tile | None]]
    key: list[str] = field(default_factory=list)
    """What the signs in the tiles mean."""
    corner: str = ""
    """What the rows and the columns are."""

    def draw(self) -> Drawing:
        tiles = [tile for row in self.cells for tile in row if tile]
        names = text_width(short(row.text) for row in self.rows)
        left = 14 + max(names, text_width([*(short(row.below, 70) for row in self.rows), self.corner], SMALL))
        least = 12 + text_width([tile.text for tile in tiles] + ["0"])
        words = 8 + text_width((word for each in self.columns for word in short(each.text).split()), SMALL)
        share = min((WIDTH - left) / len(self.columns), _WIDEST)
        # Headings are slanted where setting them upright would make the tiles much wider.
        slanted = words > max(1.5 * least, share)
        width = max(least, share, 0 if slanted else words)
        height = 34 if any(tile.below for tile in tiles) or any(row.below for row in self.rows) else 24
        drawing = Drawing(left + width * len(self.columns) + 4)
        top = self._groups(drawing, left, width)
        top = (self._slanted if slanted else self._upright)(drawing, left, top, width)
        drawing.text((left - 10, top - 10), self.corner, "end", SOFT, SMALL)
        for row, cells in zip(self.rows, self.cells, strict=True):
            _two_lines(drawing, left - 10, top + height / 2, short(row.text), short(row.below, 70), "end")
            for column, tile in enumerate(cells):
                x = left + column * width
                if tile:
                    drawing.box(x + 1, top + 1, width - 2, height - 2, tile.shade.fill)
                    centre, ink = (x + width / 2, top + height / 2), tile.shade.ink
                    _two_lines(drawing, *centre, tile.text, tile.below, "middle", ink)
            top += height
        drawing.height = self._key(drawing, top + 4)
        return drawing

    def _groups(self, drawing: Drawing, left: float, width: float) -> float:
        spans = [(name, width * len(list(each))) for name, each in groupby(c.group for c in self.columns)]
        lines = [wrapped(name, span - 12, SMALL) for name, span in spans]
        bottom = 6 + 13 * max(map(len, lines))
        for (_, span), texts in zip(spans, lines, strict=True):
            for index, text in enumerate(reversed(texts)):
                drawing.text(
                    (left + span / 2, bottom - 9 - 13 * index), text, "middle", size=SMALL, bold=True
                )
            if texts:
                drawing.line([(left + 3, bottom), (left + span - 3, bottom)], INK)
            left += span
        return bottom

    def _upright(self, drawing: Drawing, left: float, top: float, width: float) -> float:
        headings = [
            [(line, INK) for line in wrapped(short(each.text), width - 6, SMALL)]
            + [(line, SOFT) for line in wrapped(short(each.below), width - 6, SMALL)]
            for each in self.columns
        ]
        bottom = top + 8 + 13 * max(map(len, headings))
        for column, lines in enumerate(headings):
            for index, (line, colour) in enumerate(reversed(lines)):
                at = left + (column + 0.5) * width, bottom - 10 - 13 * index
                drawing.text(at, line, "middle", colour, SMALL)
        return bottom

    def _slanted(self, drawing: Drawing, left: float, top: float, width: float) -> float:
        texts = [short(", ".join(filter(None, [each.text, each.below]))) for each in self.columns]
        bottom = top + 14 + text_width(texts, SMALL) * math.sin(math.radians(50))
        for column, text in enumerate(texts):
            x = left + (column + 0.5) * width
            drawing.text((x, bottom - 6), text, size=SMALL, angle=-50)
            drawing.width = max(drawing.width, x + 8 + text_width([text], SMALL) * math.cos(math.radians(50)))
        return bottom

    def _key(self, drawing: Drawing, top: float) -> float:
        drawing.width = max(drawing.width, text_width(self.key, SMALL) + 8)
        x = drawing.width
        for entry in self.key:
            if x + text_width([entry], SMALL) > drawing.width - 4:
                x, top = 4, top + LINE
            drawing.text((x, top - 4), entry, colour=SOFT, size=SMALL)
            x += text_width([entry], SMALL) + 18
        return top + 6 * bool(self.key)


def _two_lines(
    drawing: Drawing, x: float, y: float, text: str, below: str, anchor: str, ink: str = ""
) -> None:
    drawing.text((x, y - 6 * bool(below)), text, anchor, ink or INK, SIZE)
    drawing.text((x, y + 7), below, anchor, ink or SOFT, SMALL)

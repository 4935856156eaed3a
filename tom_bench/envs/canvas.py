"""What a task draws: plain shapes in world coordinates, which `drawing` turns into pixels."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from torch import Tensor
from vmas.simulator.core import Agent, Box, Entity, Sphere

Colour = tuple[float, float, float]
Point = Tensor | tuple[float, float]

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, RED, GREEN, AMBER = (0.0, 0.45, 0.7), (0.84, 0.37, 0.0), (0.0, 0.62, 0.45), (0.9, 0.62, 0.0)
INK, GREY, PALE, WHITE = (0.13, 0.13, 0.13), (0.6, 0.6, 0.6), (0.9, 0.9, 0.9), (1.0, 1.0, 1.0)


@dataclass(frozen=True)
class Mark:
    kind: Literal["circle", "polygon", "line", "text"]
    points: list[tuple[float, float]]
    colour: Colour
    radius: float = 0.0
    filled: bool = True
    text: str = ""


class Canvas:
    """One picture of environment 0. Later marks cover earlier ones; the view fits the whole episode.

    A point is an (x, y) pair or a tensor of two numbers. A colour is red, green and blue in [0, 1].
    """

    def __init__(self) -> None:
        self.marks: list[Mark] = []
        self.caption = ""

    def circle(self, centre: Point, radius: float, colour: Colour = GREY, filled: bool = True) -> None:
        self.marks.append(Mark("circle", _plain([centre]), colour, radius, filled))

    def box(
        self,
        centre: Point,
        width: float,
        height: float,
        colour: Colour = GREY,
        filled: bool = True,
        angle: float = 0.0,
    ) -> None:
        middle, turn = complex(*_plain([centre])[0]), complex(math.cos(angle), math.sin(angle))
        signs = [(-1, -1), (1, -1), (1, 1), (-1, 1)]
        corners = [middle + turn * complex(x * width / 2, y * height / 2) for x, y in signs]
        self.marks.append(Mark("polygon", [(z.real, z.imag) for z in corners], colour, filled=filled))

    def line(self, start: Point, end: Point, colour: Colour = GREY) -> None:
        self.marks.append(Mark("line", _plain([start, end]), colour))

    def text(self, centre: Point, text: str, colour: Colour = INK, above: float = 0.0) -> None:
        """Centred `above` world units over `centre`."""
        [(x, y)] = _plain([centre])
        self.marks.append(Mark("text", [(x, y + above)], colour, text=text))

    def entity(self, entity: Entity, colour: Colour | None = None) -> None:
        """In its own shape and, unless one is given, its own colour."""
        if colour is None:
            own = entity.color[0] if getattr(entity.color, "ndim", 1) > 1 else entity.color
            colour = float(own[0]), float(own[1]), float(own[2])
        shape, centre = entity.shape, entity.state.pos[0]
        if isinstance(shape, Sphere):
            self.circle(centre, shape.radius, colour)
        else:
            width = shape.width if isinstance(shape, Box) else 0.0
            filled = not getattr(shape, "hollow", False)
            self.box(centre, shape.length, width, colour, filled, float(entity.state.rot[0]))

    def agent(self, agent: Agent, label: str | None = None) -> None:
        """With its name, or `label`, above it."""
        self.entity(agent)
        self.text(
            agent.state.pos[0], label or agent.name, above=1.2 * agent.shape.circumscribed_radius() + 0.06
        )


def _plain(points: Iterable[Point]) -> list[tuple[float, float]]:
    return [(float(x), float(y)) for x, y in points]

"""An episode as a GIF, with beliefs and minds beside the world. Needs no display and no OpenGL."""

from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

from PIL import Image, ImageDraw

from tom_bench.envs.canvas import INK, Canvas, Mark
from tom_bench.envs.minds import encode_minds
from tom_bench.envs.simulator import Simulator, State
from tom_bench.rendering.bars import font, rgb
from tom_bench.rendering.panels import Thoughts, panels_for
from tom_bench.rollout.orders import exact_beliefs

_SIDE, _HEADER, _MARGIN = 360, 40, 34
_SMOOTHING = 2  # Shapes are drawn this many times larger, then shrunk.
_MOST_FRAMES = 120
SIGNATURE = b"tom-bench"
"""The comment in every GIF, by which `play` knows the files that it may replace."""


def animate(
    simulator: Simulator, states: Sequence[State], thoughts: Sequence[Thoughts] | None, path: Path | str
) -> None:
    """Draw environment 0 of `states`, one episode from its start to its end.

    `thoughts` is None or, for each state, every team's heads: `belief`, and any of `second_order`, `order_2`,
    `order_3` and so on. The last state needs no entry: the panels then stay as they were at the last action.
    """
    stride = -(-len(states) // _MOST_FRAMES)
    shown = sorted({*range(0, len(states), stride), len(states) - 1})
    thoughts, task = thoughts or [{}] * len(states), simulator.task
    canvases, moments = [], []
    for step in shown:
        simulator.load(states[step])
        canvases.append(Canvas())
        task.draw(canvases[-1])
        thought = min(step, len(thoughts) - 1)
        simulator.load(states[thought])
        moments.append((thoughts[thought], exact_beliefs(simulator.layout, task.truth(), encode_minds(task))))

    view = _View([mark for canvas in canvases for mark in canvas.marks])
    panels = panels_for(simulator, thoughts[0], [exact[1][0, 0].tolist() for _, exact in moments])
    tops = [0, *accumulate(panel.background.height for panel in panels)]
    size = (
        _SIDE + max((panel.background.width for panel in panels), default=0),
        max(_HEADER + _SIDE, tops[-1]),
    )
    frames = []
    for step, canvas, moment in zip(shown, canvases, moments, strict=True):
        frame = Image.new("RGB", size, "white")
        frame.paste(view.render(canvas.marks), (0, _HEADER))
        pen = ImageDraw.Draw(frame)
        pen.text((8, 5), f"{task.name}, step {step}", rgb(INK), font(13))
        pen.text((8, 23), canvas.caption, rgb(INK), font(11))
        for panel, top in zip(panels, tops, strict=False):
            frame.paste(panel.render(*moment), (_SIDE, top))
        frames.append(frame)
    _save(frames, path)


def _save(frames: list[Image.Image], path: Path | str) -> None:
    """With one palette and no dithering, a frame stores only what moved."""
    samples = [*frames[:: 1 + len(frames) // 4], frames[-1]]
    width, height = frames[0].size
    sheet = Image.new("RGB", (width, height * len(samples)))
    for index, sample in enumerate(samples):
        sheet.paste(sample, (0, height * index))
    palette = sheet.quantize(63, Image.Quantize.MAXCOVERAGE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    pause = min(max(6_000 // len(frames), 80), 1_200)
    durations = [max(pause, 800), *[pause] * len(rest)]
    durations[-1] = 1_800
    first.save(
        path,
        "GIF",
        save_all=True,
        append_images=rest,
        duration=durations,
        loop=0,
        optimize=True,
        comment=SIGNATURE,
    )


class _View:
    """The square of the world that holds every mark of an episode."""

    def __init__(self, marks: list[Mark]) -> None:
        corners = [
            (x + sign * mark.radius, y + sign * mark.radius)
            for mark in marks
            for x, y in mark.points
            for sign in (-1, 1)
        ]
        xs, ys = zip(*(corners or [(0.0, 0.0)]), strict=True)
        self.centre = (min(xs) + max(xs)) / 2, (min(ys) + max(ys)) / 2
        self.scale = (_SIDE - 2 * _MARGIN) / max(max(xs) - min(xs), max(ys) - min(ys), 1.5)

    def pixel(self, point: tuple[float, float], zoom: int = 1) -> tuple[float, float]:
        x, y = ((value - centre) * self.scale for value, centre in zip(point, self.centre, strict=True))
        return (_SIDE / 2 + x) * zoom, (_SIDE / 2 - y) * zoom

    def render(self, marks: list[Mark]) -> Image.Image:
        image = Image.new("RGB", (_SIDE * _SMOOTHING,) * 2, "white")
        pen, stroke = ImageDraw.Draw(image), 2 * _SMOOTHING
        for mark in marks:
            points, colour = [self.pixel(point, _SMOOTHING) for point in mark.points], rgb(mark.colour)
            if mark.kind == "circle":
                (x, y), radius = points[0], max(mark.radius * self.scale, 2) * _SMOOTHING
                bounds = x - radius, y - radius, x + radius, y + radius
                pen.ellipse(bounds, colour if mark.filled else None, colour, stroke)
            elif mark.kind != "text":
                if mark.kind == "polygon" and mark.filled:
                    pen.polygon(points, colour)
                pen.line([*points, points[0]], colour, stroke)
        image = image.reduce(_SMOOTHING)
        pen = ImageDraw.Draw(image)
        written: list[tuple[float, float, float]] = []
        for mark in marks:
            if mark.kind == "text":
                (x, y), reach = self.pixel(mark.points[0]), font(11).getlength(mark.text) / 2
                while any(abs(x - at) < reach + half and abs(y - row) < 11 for at, row, half in written):
                    y -= 4  # Agents often meet, and their names must stay legible.
                written.append((x, y, reach))
                pen.text((x, y), mark.text, rgb(mark.colour), font(11), anchor="mm")
        return image

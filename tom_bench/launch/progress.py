"""A progress bar on a terminal, and plain lines elsewhere."""

import time
from datetime import timedelta
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, TextColumn
from rich.progress import Progress as Bar

from tom_bench.text import show

FIRST_LINE_SECONDS, LINE_SECONDS, REDRAW_SECONDS = 10, 60, 0.25


class Progress:
    def __init__(self, total: int) -> None:
        self.total, self.done, self.trained = total, 0, 0
        self.frames: dict[str, int] = {}
        self.said: set[str] = set()
        self.started = self.shown = time.monotonic()
        self.first_frames: float | None = None
        console = Console()
        # No thread refreshes it, since a worker may be forked while it shows.
        self.bar = Bar(
            BarColumn(20),
            TextColumn("{task.description}", markup=False),
            console=console,
            auto_refresh=False,
            redirect_stdout=False,
            redirect_stderr=False,
            transient=True,
            disable=not (console.is_terminal or console.is_jupyter),
        )
        self.row = self.bar.add_task(self.status(), total=total)

    def __enter__(self) -> Self:
        self.bar.start()
        return self

    def __exit__(self, *error: object) -> None:
        if not self.bar.disable:
            self.bar.stop()

    def say(self, line: str) -> None:
        """Show a line, unless it has been shown."""
        if line not in self.said:
            self.said.add(line)
            self.__exit__()
            show(line)
            self.bar.start()

    def reached(self, batch: str, frames: int, trained: bool = True) -> None:
        gained = frames - self.frames.get(batch, 0)
        self.frames[batch] = frames
        self.done += gained
        # The rate leaves out start-up, whose compilation would make the time left far too long.
        if trained and self.first_frames is not None:
            self.trained += gained
        elif trained and gained:
            self.first_frames = time.monotonic()
        self.tick()

    def status(self) -> str:
        now = time.monotonic()
        text = f"{self.done / self.total:.0%} of {self.total:,} frames, {_clock(now - self.started)} so far"
        if self.first_frames is None or self.trained <= 0 or now == self.first_frames:
            return f"{text}, starting"
        rate = self.trained / (now - self.first_frames)
        return f"{text}, {_clock((self.total - self.done) / rate)} left, {rate:,.0f} frames/s"

    def tick(self) -> None:
        now = time.monotonic()
        if self.bar.disable:
            if now - self.shown >= min(LINE_SECONDS, max(FIRST_LINE_SECONDS, (now - self.started) / 4)):
                show(self.status())
                self.shown = now
        elif now - self.shown >= REDRAW_SECONDS:
            self.bar.update(self.row, completed=self.done, description=self.status(), refresh=True)
            self.shown = now


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds))).removeprefix("0:")

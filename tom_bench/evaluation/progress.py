"""Showing how far an analysis has got."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.text import Text

from tom_bench.text import escaped

_LINE_SECONDS = 15


@contextmanager
def showing() -> Iterator[Callable[[str, int, int], None]]:
    """A callback for `analyse`: one changing line on a terminal, and a plain line now and then elsewhere."""
    console = Console()
    last_line, current, started = time.monotonic(), "", 0.0
    line = Live(
        console=console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
    )

    def show(what: str, done: int, total: int) -> None:
        nonlocal last_line, current, started
        now = time.monotonic()
        if what != current or not done:
            current, started = what, now
        left = f", {(now - started) * (total - done) / done:,.0f} s left" if done else ""
        text = f"Evaluating {escaped(what)}: {done / total:.0%}{left}"
        if console.is_terminal:
            line.start()
            line.update(Text(text), refresh=True)
        elif now - last_line >= _LINE_SECONDS:
            print(text, flush=True)
            last_line = now

    try:
        yield show
    finally:
        line.stop()

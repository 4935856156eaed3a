"""How a command ends when work that had begun does not finish."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from tom_bench.errors import RESUME, RunError


@contextmanager
def resumable(advice: str = RESUME) -> Iterator[None]:
    try:
        yield
    except RunError as error:
        print(f"Error: {error}", file=sys.stderr)
        raise typer.Exit(1) from None
    except KeyboardInterrupt:
        print(f"\nInterrupted. {advice}".rstrip(), file=sys.stderr)
        raise typer.Exit(130) from None

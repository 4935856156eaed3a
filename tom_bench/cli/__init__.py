"""The command line: arguments and messages only. Commands import their work when they run."""

import atexit
import gc
import os
import sys

import typer

from tom_bench.cli import authoring, playing, reporting, running, tracking
from tom_bench.errors import UsageError

app = typer.Typer(
    help="A benchmark for theory of mind in multi-agent reinforcement learning.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for group in (running, playing, reporting, authoring, tracking):
    app.add_typer(group.app)


def main() -> None:
    # TorchRL would otherwise turn on its deprecation notices, which are for us and not for our users.
    os.environ.setdefault("RL_WARNINGS", "0")
    # The libraries make a million long-lived objects, which the garbage collector would otherwise scan again
    # and again, and once more at exit.
    gc.set_threshold(200_000, 20, 100)
    atexit.register(gc.freeze)
    try:
        app()
    except UsageError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)

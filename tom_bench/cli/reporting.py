"""`report` and `leaderboard`."""

from pathlib import Path
from typing import Annotated

import typer

from tom_bench.cli.exits import resumable

app = typer.Typer()


@app.command()
def report(
    dirs: Annotated[
        list[Path] | None, typer.Argument(metavar="DIR...", help="Results folders to merge.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Where to write. By default DIR/report, or under ./reports for several."
        ),
    ] = None,
    with_reference: Annotated[
        bool,
        typer.Option("--with-reference", help="Add the shipped results. With no DIR, report them alone."),
    ] = False,
    reference: Annotated[
        str | None, typer.Option(metavar="SWEEP", help="The same, with one shipped sweep, such as paper.")
    ] = None,
) -> None:
    """Tables, figures and verdicts from stored results."""
    from tom_bench.results.report import report

    with resumable(""):
        report(*dirs or (), out=out, with_reference=with_reference, reference=reference)


@app.command()
def leaderboard(
    dirs: Annotated[
        list[Path] | None, typer.Argument(metavar="[DIR]...", help="Results folders with your own methods.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to write. By default reports/leaderboard.")
    ] = None,
) -> None:
    """Rank the shipped methods and your own, by ability and overall."""
    from tom_bench.results.leaderboard import show_leaderboard

    with resumable(""):
        show_leaderboard(*dirs or (), out=out)

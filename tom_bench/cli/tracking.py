"""`upload`, `sweep`, and `trial`, which W&B's agents call."""

from pathlib import Path
from typing import Annotated

import typer

from tom_bench.cli.exits import resumable

app = typer.Typer()

SEARCHES = Path("results", "searches")
Searches = Annotated[Path, typer.Option(metavar="DIR", help="Each trial is stored in DIR/SWEEP_ID/RUN_ID.")]


@app.command()
def upload(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A results folder.")],
    wandb: Annotated[
        str | None,
        typer.Option(metavar="[ENTITY/]PROJECT", help="Default: the project that DIR was last logged to."),
    ] = None,
) -> None:
    """Log stored results to Weights & Biases. Repeating it adds only what is missing."""
    from tom_bench import tracking

    if not tracking.upload(folder, wandb):
        raise typer.Exit(1)


@app.command()
def sweep(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="A W&B sweep file: loss_weights, ppo, or a path.")
    ],
    settings: Annotated[
        list[str] | None, typer.Argument(metavar="[KEY=VALUE ...]", help="Settings to fix in every trial.")
    ] = None,
    wandb: Annotated[
        str | None, typer.Option(metavar="[ENTITY/]PROJECT", help="Default: the file's project.")
    ] = None,
    count: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="Most trials to run here; 0 only creates the search."),
    ] = None,
    out: Searches = SEARCHES,
) -> None:
    """Create a search on Weights & Biases, and run its trials here."""
    from tom_bench.config import overrides
    from tom_bench.tracking import search

    if not search.start(file, overrides.parse(settings or ()), wandb, count, out):
        raise typer.Exit(1)


@app.command(hidden=True)
def trial(parameters: Annotated[str, typer.Argument(metavar="JSON")], out: Searches = SEARCHES) -> None:
    """Run one trial of a search. `wandb agent` calls this."""
    from tom_bench.tracking.trial import run_trial

    with resumable(advice=""):
        run_trial(parameters, out)

"""`run` and `list`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from tom_bench.cli.exits import resumable

app = typer.Typer()


@app.command()
def run(
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SWEEP] [KEY=VALUE ...]",
            help="A sweep's name or path (default: paper), and settings such as seeds=3 (see `list`).",
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Results folder. Default: results/SWEEP.")
    ] = None,
    wandb: Annotated[
        str | None, typer.Option(metavar="[ENTITY/]PROJECT", help="Log to Weights & Biases.")
    ] = None,
    slurm: Annotated[
        bool, typer.Option("--slurm", help="Train as a Slurm job array; see the slurm.* keys.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only print the runs, batches and memory.")
    ] = False,
    with_reference: Annotated[
        bool,
        typer.Option("--with-reference", help="Train only what the shipped results lack, and compare."),
    ] = False,
) -> None:
    """Train, evaluate and report a sweep. Repeating the command resumes it."""
    from tom_bench.config import overrides, sweeps
    from tom_bench.launch import runner

    settings, sweep = list(arguments or ()), sweeps.DEFAULT
    if settings and not re.match(r"[\w.-]*=", settings[0]):
        sweep = settings.pop(0)
    with resumable():
        request = sweeps.load(sweep, overrides.parse(settings), slurm)
        runner.carry_out(request, out, wandb, dry_run, with_reference)


@app.command("list")
def list_everything() -> None:
    """Show the tasks, baselines and sweeps, with their options."""
    from tom_bench.config.listing import listing

    print(listing())

"""`upload` and `sweep`."""

import typer

app = typer.Typer()

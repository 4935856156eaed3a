"""`new-task` and `check`."""

import typer

app = typer.Typer()

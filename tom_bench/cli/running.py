"""`run` and `list`."""

import typer

app = typer.Typer()

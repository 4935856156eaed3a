"""`play` and `crossplay`."""

import typer

app = typer.Typer()

"""The commands that report on a period: why ratings moved, and how each driver did."""

import typer

app = typer.Typer()

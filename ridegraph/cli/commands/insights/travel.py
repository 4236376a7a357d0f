"""The commands that say how and where passengers travel, and where their requests go unmet."""

import typer

app = typer.Typer()

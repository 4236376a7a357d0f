"""The commands that find the passengers who are leaving, or who should get a call."""

import typer

app = typer.Typer()

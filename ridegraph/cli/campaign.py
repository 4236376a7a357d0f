"""Commands that measure a campaign."""

from typer import Typer

app = Typer(help="Measure what a campaign did.", no_args_is_help=True)

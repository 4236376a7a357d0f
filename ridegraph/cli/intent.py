"""Commands that predict who will ask for a ride."""

from typer import Typer

app = Typer(help="Predict who will ask for a ride soon.", no_args_is_help=True)

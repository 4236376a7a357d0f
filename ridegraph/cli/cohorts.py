"""Commands that choose audiences."""

from typer import Typer

app = Typer(help="Choose and save audiences for coupons.", no_args_is_help=True)

"""The `uplift` commands, which learn whom a coupon persuades."""

import typer

app = typer.Typer(help="Learn whom a coupon persuades, from randomised trials.", no_args_is_help=True)

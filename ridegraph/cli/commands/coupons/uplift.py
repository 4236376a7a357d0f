"""The `uplift` commands, which learn whom a coupon persuades."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from ridegraph.cli.options import AsJson, Debug, Encoding, Out, RunName, Seed, WorkspaceDir
from ridegraph.cli.terminal import terminal
from ridegraph.cli.uplift_text import describe_uplift

app = Typer(help="Learn whom a coupon persuades, from randomised trials.", no_args_is_help=True)


@app.command()
def train(
    file: Annotated[
        Path | None, Argument(metavar="[FILE]", help="A trial with a row for each person. Default: finished cohorts.")
    ] = None,
    arm: Annotated[str | None, Option(metavar="COL", help="The column of arms. Default: arm.")] = None,
    control: Annotated[str | None, Option(metavar="VALUE", help="The arm that got nothing. Default: control.")] = None,
    treatment: Annotated[str | None, Option(metavar="VALUE", help="The treated arm, if there are several.")] = None,
    outcome: Annotated[
        str | None, Option(metavar="COL", help="A yes-or-no or numeric column; with no FILE, rode (default) or rides.")
    ] = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="COL", help="Leave out a column, such as one recorded after the offer.")
    ] = None,
    cohort: Annotated[
        list[str] | None, Option(metavar="NAME", help="Learn from this cohort alone. Repeat it to pool several.")
    ] = None,
    seed: Seed = None,
    encoding: Encoding = None,
    out: Out = None,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Learn each person's extra chance of the outcome, and test it on held-out people. --out writes the Qini curve."""
    with terminal(workspace, as_json, debug, out) as screen:
        result = screen.workspace.train_uplift(
            file,
            arm=arm,
            control=control,
            treatment=treatment,
            outcome=outcome,
            ignore=ignore or (),
            cohort=cohort or (),
            seed=seed or 0,
            encoding=encoding,
        )
        screen.warn(result.warnings)
        text = describe_uplift(result)
        if out:
            from ridegraph.export import write_table

            write_table(result.to_frame(), out)
            text += f"\n\nWrote the whole curve to {out}"
        screen.show(asdict(result), text)


@app.command()
def score(
    file: Annotated[
        Path | None, Argument(metavar="[FILE]", help="The people to score. Default: all passengers.")
    ] = None,
    at: Annotated[str | None, Option(metavar="TIME", help="When the coupon goes out. Default: the data's now.")] = None,
    run: RunName = None,
    encoding: Encoding = None,
    out: Out = None,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Say what a coupon would add for each passenger, or for each row of a file."""
    with terminal(workspace, as_json, debug, out) as screen:
        screen.show_table(screen.workspace.score_uplift(file, at=at, run=run, encoding=encoding))

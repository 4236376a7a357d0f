"""The `campaign report` command, which measures what a coupon did."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from ridegraph.cli.campaign_text import describe_campaign
from ridegraph.cli.options import AsJson, Debug, Encoding, Out, WorkspaceDir, pairs
from ridegraph.cli.terminal import terminal
from ridegraph.errors import InputError

app = Typer(help="Measure what a campaign did.", no_args_is_help=True)


@app.command()
def report(
    file: Annotated[Path | None, Argument(metavar="[FILE]", help="Outcomes, with a row for each participant.")] = None,
    cohort: Annotated[
        list[str] | None, Option(metavar="NAME", help="Take the arms from a saved cohort. Repeat it to pool several.")
    ] = None,
    arm: Annotated[str | None, Option(metavar="COL", help="The column of arms. Default: arm.")] = None,
    control: Annotated[str | None, Option(metavar="VALUE", help="The arm that got nothing. Default: control.")] = None,
    outcome: Annotated[
        list[str] | None,
        Option(metavar="COL", help="A yes-or-no or numeric column; with no FILE, rode, rides, spend or requested."),
    ] = None,
    by: Annotated[list[str] | None, Option(metavar="COL", help="Break down by a segment or the coupon type.")] = None,
    wave: Annotated[
        str | None,
        Option(metavar="COL", help="Compare within each value of this, then pool. With --cohort, also N or latest."),
    ] = None,
    plan: Annotated[
        list[str] | None, Option(metavar="ARM=SHARE", help="Check the arm sizes, as in control=0.1.")
    ] = None,
    cost: Annotated[float | None, Option(metavar="AMOUNT", help="What each coupon sent costs.")] = None,
    cost_per_use: Annotated[float | None, Option(metavar="AMOUNT", help="What each coupon used costs.")] = None,
    horizon: Annotated[
        float | None, Option(metavar="HOURS", help="Count the rides of this many hours. Default: the cohort's.")
    ] = None,
    finished: Annotated[
        bool, Option("--finished", help="Leave out waves whose hours the loaded rides do not cover yet.")
    ] = False,
    encoding: Encoding = None,
    out: Out = None,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Compare each arm with the control, from a file or from the rides loaded since a cohort was saved."""
    with terminal(workspace, as_json, debug, out) as screen:
        result = screen.workspace.campaign_report(
            file,
            cohort=cohort or (),
            arm=arm,
            control=control,
            outcome=outcome or (),
            by=by or (),
            wave=wave,
            plan={name: _share(text) for name, text in pairs(plan, "--plan").items()},
            cost=cost,
            cost_per_use=cost_per_use,
            horizon=horizon,
            finished=finished,
            encoding=encoding,
        )
        screen.warn(result.warnings)
        text = describe_campaign(result)
        if out:
            from ridegraph.export import write_table

            write_table(result.to_frame(), out)
            text += f"\n\nWrote these figures to {out}"
        screen.show(asdict(result), text)


def _share(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"--plan gives {text!r}, which is not a share. Write it like control=0.1.") from None

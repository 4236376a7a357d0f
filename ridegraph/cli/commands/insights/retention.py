"""The commands that find the passengers who are leaving, or who should get a call."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from ridegraph.cli.options import AsJson, Debug, Encoding, Out, RunName, WorkspaceDir
from ridegraph.cli.rating_text import describe_calls
from ridegraph.cli.terminal import terminal

app = typer.Typer()


@app.command()
def retention(
    days: Annotated[int, Option(metavar="N", help="No ride for this many days counts as leaving.")] = 30,
    view: Annotated[
        str, Option(metavar="V", help="passengers; backtest or calibration; curves or gaps, after bad rides.")
    ] = "passengers",
    out: Out = None,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Say who is drifting away, what is at risk, and what follows a bad ride."""
    with terminal(workspace, as_json, debug, out) as screen:
        from ridegraph.cli.retention_text import describe_retention

        table = screen.workspace.retention(days=days, view=view)
        screen.show_table(table, text="" if out or as_json else describe_retention(screen.workspace, table, days, view))


@app.command()
def calls(
    top: Annotated[int, Option(metavar="N", help="How many passengers, before any are held out.")] = 50,
    days: Annotated[float, Option(metavar="N", help="Look this far back from the latest stored ride.")] = 7,
    order: Annotated[
        str, Option(metavar="chance|spend", help="By the chance of being unhappy, or by that times the spend at risk.")
    ] = "chance",
    only: Annotated[str | None, Option(metavar="rated|unrated", help="List only such rides.")] = None,
    contacted: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Passengers to leave out, such as an earlier list. Repeatable.")
    ] = None,
    save: Annotated[
        str | None, Option(metavar="NAME", help="Save the list as a cohort, and show only those to call.")
    ] = None,
    holdout: Annotated[
        float | None, Option(metavar="SHARE", help="With --save, the share who get no call. Default: 0.1.")
    ] = None,
    encoding: Encoding = None,
    out: Out = None,
    run: RunName = None,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """List the passengers whose recent ride was rated low or probably went badly, and why."""
    with terminal(workspace, as_json, debug, out) as screen:
        listed = screen.workspace.calls(
            top=top,
            days=days,
            order=order,
            only=only,
            contacted=contacted or (),
            save=save,
            holdout=holdout,
            run=run,
            encoding=encoding,
        )
        screen.show_table(listed, text=describe_calls(listed, is_crowded=len(listed) == top and not only, saved=save))

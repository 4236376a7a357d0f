"""The commands that find the passengers who are leaving, or who should get a call."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from ridegraph.cli.options import (
    AsJson,
    Debug,
    Encoding,
    Out,
    RunName,
    WorkspaceDir,
)
from ridegraph.cli.rating_text import describe_calls
from ridegraph.cli.terminal import terminal

app = typer.Typer()


@app.command()
def calls(
    top: Annotated[int, Option(metavar="N", help="How many passengers.")] = 50,
    days: Annotated[float, Option(metavar="N", help="Look this far back from the latest stored ride.")] = 7,
    contacted: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Passengers to leave out, such as an earlier list. Repeatable.")
    ] = None,
    encoding: Encoding = None,
    out: Out = None,
    run: RunName = None,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """List the passengers most likely to be unhappy with an unrated ride, and why."""
    with terminal(workspace, as_json, debug, out) as screen:
        listed = screen.workspace.calls(top=top, days=days, contacted=contacted or (), run=run, encoding=encoding)
        screen.show_table(listed, text=describe_calls(listed))

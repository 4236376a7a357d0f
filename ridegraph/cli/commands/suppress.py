"""Commands that keep the list of passengers who have opted out of coupons."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Typer

from ridegraph.cli.options import AsJson, Debug, Encoding, Out, WorkspaceDir
from ridegraph.cli.terminal import terminal

app = Typer(help="Keep the list of passengers who must never get a coupon.", no_args_is_help=True)

File = Annotated[Path, Argument(metavar="FILE", help="A file with a passenger_id column, or one column of ids.")]


@app.command()
def add(
    file: File, encoding: Encoding = None, workspace: WorkspaceDir = None, as_json: AsJson = False, debug: Debug = False
) -> None:
    """Opt passengers out of every coupon, from cohorts, `intent watch` and the app alike."""
    with terminal(workspace, as_json, debug) as screen:
        added = screen.workspace.suppress(file, encoding=encoding)
        total = len(screen.workspace.suppressed())
        screen.show({"added": added, "total": total}, f"Added {added:,} to the opt-out list, which holds {total:,}.")


@app.command()
def remove(
    file: File, encoding: Encoding = None, workspace: WorkspaceDir = None, as_json: AsJson = False, debug: Debug = False
) -> None:
    """Let passengers get coupons again."""
    with terminal(workspace, as_json, debug) as screen:
        removed = screen.workspace.unsuppress(file, encoding=encoding)
        total = len(screen.workspace.suppressed())
        told = f"Removed {removed:,} from the opt-out list, which holds {total:,}."
        screen.show({"removed": removed, "total": total}, told)


@app.command("list")
def list_opt_outs(
    out: Out = None, workspace: WorkspaceDir = None, as_json: AsJson = False, debug: Debug = False
) -> None:
    """List who has opted out, and since when."""
    with terminal(workspace, as_json, debug, out) as screen:
        screen.show_table(screen.workspace.suppressed())

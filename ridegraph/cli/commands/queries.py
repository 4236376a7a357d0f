"""The `queries` commands, which keep Cypher under a name and list what was run."""

from typing import Annotated

from typer import Argument, Option, Typer

from ridegraph.cli.options import AsJson, Debug, Out, WorkspaceDir
from ridegraph.cli.terminal import terminal

app = Typer(help="Save Cypher under a name, for `query --name` and the app.", no_args_is_help=True)

Name = Annotated[str, Argument(metavar="NAME", help="The query's name.")]


@app.command()
def save(
    name: Name,
    cypher: Annotated[str, Argument(metavar="CYPHER", help="One reading statement.")],
    replace: Annotated[bool, Option("--replace", help="Replace a saved query of that name.")] = False,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Save a statement under a name."""
    with terminal(workspace, as_json, debug) as screen:
        screen.workspace.save_query(name, cypher, replace=replace)
        screen.show({"saved": name}, f"Saved query {name!r}. Run it with `ridegraph query --name`.")


@app.command("list")
def list_saved(out: Out = None, workspace: WorkspaceDir = None, as_json: AsJson = False, debug: Debug = False) -> None:
    """List the saved queries."""
    with terminal(workspace, as_json, debug, out) as screen:
        screen.show_table(screen.workspace.saved_queries())


@app.command()
def history(out: Out = None, workspace: WorkspaceDir = None, as_json: AsJson = False, debug: Debug = False) -> None:
    """List the statements that were run lately, here or in the app."""
    with terminal(workspace, as_json, debug, out) as screen:
        screen.show_table(screen.workspace.query_history())


@app.command()
def delete(name: Name, workspace: WorkspaceDir = None, as_json: AsJson = False, debug: Debug = False) -> None:
    """Remove a saved query."""
    with terminal(workspace, as_json, debug) as screen:
        screen.workspace.delete_query(name)
        screen.show({"deleted": name}, f"Deleted query {name!r}.")

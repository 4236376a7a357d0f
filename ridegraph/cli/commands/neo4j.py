"""Commands for the workspace's own Neo4j server."""

from dataclasses import asdict
from typing import Annotated

import typer

from ridegraph.cli.options import AsJson, Debug, WorkspaceDir
from ridegraph.cli.terminal import Terminal, terminal
from ridegraph.results import ServerStatus

app = typer.Typer(help="Run a Neo4j server for this workspace. Needs Java 17 and Maven.", no_args_is_help=True)


@app.command()
def start(workspace: WorkspaceDir = None, as_json: AsJson = False, debug: Debug = False) -> None:
    """Start the server and make it the workspace's store."""
    with terminal(workspace, as_json, debug) as screen:
        _show(screen, screen.workspace.start_neo4j())


@app.command()
def stop(workspace: WorkspaceDir = None, as_json: AsJson = False, debug: Debug = False) -> None:
    """Stop the server. Its data stays."""
    with terminal(workspace, as_json, debug) as screen:
        _show(screen, screen.workspace.stop_neo4j())


@app.command()
def status(workspace: WorkspaceDir = None, as_json: AsJson = False, debug: Debug = False) -> None:
    """Show whether the server is running, and how to reach it."""
    with terminal(workspace, as_json, debug) as screen:
        _show(screen, screen.workspace.neo4j_status())


@app.command()
def clear(
    uri: Annotated[str, typer.Argument(metavar="URI", help="A server that this workspace has left.")],
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Delete this workspace's graph from a server of yours that it no longer uses."""
    with terminal(workspace, as_json, debug) as screen:
        held = screen.workspace.clear_neo4j(uri)
        said = f"The graph was deleted from {uri}." if held else f"{uri} holds no graph of this workspace."
        screen.show({"uri": uri, "cleared": held}, said)


def _show(screen: Terminal, server: ServerStatus) -> None:
    login = f"The user is {server.user}, and the password is in {server.password_file}"
    message = f"Neo4j is running at {server.uri}. {login}" if server.running else "Neo4j is not running."
    screen.show(asdict(server), message)

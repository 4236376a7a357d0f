"""Commands for the workspace's own Neo4j server."""

from dataclasses import asdict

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


def _show(screen: Terminal, server: ServerStatus) -> None:
    running = (
        f"Neo4j is running at {server.uri}. The user is {server.user}, and the password is in {server.password_file}"
    )
    screen.show(asdict(server), running if server.running else "Neo4j is not running.")

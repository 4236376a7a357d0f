"""The `doctor` command, which checks that a workspace is sound."""

import typer

from ridegraph.cli.options import AsJson, Debug, WorkspaceDir
from ridegraph.cli.terminal import terminal

app = typer.Typer()


@app.command()
def doctor(workspace: WorkspaceDir = None, as_json: AsJson = False, debug: Debug = False) -> None:
    """Check the workspace, its store and the device. Exits with 1 if something is broken."""
    with terminal(workspace, as_json, debug) as screen:
        checks = screen.workspace.doctor().to_dict("records")
        is_well = all(check["status"] != "broken" for check in checks)
        lines = [
            f"{check['status']:<8}{check['check']:<11}{check['finding']}"
            + (f"\n{'':<19}{check['remedy']}" if check["remedy"] else "")
            for check in checks
        ]
        screen.show({"ok": is_well, "checks": checks}, "\n".join(lines))
    if not is_well:
        raise typer.Exit(1)

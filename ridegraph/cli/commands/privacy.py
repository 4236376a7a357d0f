"""Commands that erase people or their contact details, and let people back in."""

from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option, Typer

from ridegraph.cli.options import AsJson, Debug, WorkspaceDir
from ridegraph.cli.terminal import terminal

app = Typer()

DryRun = Annotated[bool, Option("--dry-run", help="Show what would go; change nothing.")]
People = Annotated[list[str], Argument(metavar="ID...", help="Passengers, or drivers.")]


@app.command()
def forget(
    ids: People,
    entity: Annotated[str | None, Option(metavar="passenger|driver", help="Needed if an id could be either.")] = None,
    dry_run: DryRun = False,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Erase people from the tables, graph, cohorts and stored outputs. This cannot be undone."""
    with terminal(workspace, as_json, debug) as screen:
        report = screen.workspace.forget(*ids, entity=entity, dry_run=dry_run)
        screen.warn(report.warnings)
        removed = ", ".join(f"{rows:,} of {table}" for table, rows in report.removed.items()) or "none"
        people = f"{report.entity.capitalize()}s forgotten: {report.people:,}"
        message = f"{people}. Rows removed: {removed}. Stored outputs cleaned: {len(report.outputs):,}."
        screen.show_change(asdict(report), message, dry_run)


@app.command("forget-contacts")
def forget_contacts(
    dry_run: DryRun = False, workspace: WorkspaceDir = None, as_json: AsJson = False, debug: Debug = False
) -> None:
    """Erase stored columns of names, phone numbers and e-mail addresses. This cannot be undone."""
    with terminal(workspace, as_json, debug) as screen:
        report = screen.workspace.forget_contacts(dry_run=dry_run)
        screen.warn(report.warnings)
        if report.removed:
            message = f"Columns erased: {', '.join(report.removed)}. Stored outputs cleaned: {len(report.outputs):,}."
            screen.show_change(asdict(report), message, dry_run)
        else:
            screen.show(asdict(report), "No contact column is stored.")


@app.command()
def readmit(ids: People, workspace: WorkspaceDir = None, as_json: AsJson = False, debug: Debug = False) -> None:
    """Let later loads bring in people who were forgotten."""
    with terminal(workspace, as_json, debug) as screen:
        people = screen.workspace.readmit(*ids)
        screen.show({"people": people}, f"Readmitted {people:,}. Load their rows again to bring them back.")

"""The commands that report on a period: why ratings moved, and how each driver did."""

import json
from dataclasses import asdict
from typing import Annotated

import typer
from typer import Option

from ridegraph.cli.options import AsJson, Debug, Out, WorkspaceDir, out_file
from ridegraph.cli.report_text import describe_drivers, describe_report
from ridegraph.cli.terminal import terminal
from ridegraph.destination import Destination

app = typer.Typer()
_FORMS = "2025-04, 2025-W14 or 2025-04-01..2025-04-15"


@app.command()
def report(
    period: Annotated[str | None, Option(metavar="P", help=f"{_FORMS}. Default: the latest whole month.")] = None,
    against: Annotated[str | None, Option(metavar="P", help="Compare with this. Default: the period before.")] = None,
    out: Annotated[
        Destination | None, Option(metavar="FILE.html", parser=out_file, help="Write one page with charts, to mail.")
    ] = None,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Compare two periods, and say why the mean rating moved. --out-sql writes the figures of both."""
    with terminal(workspace, as_json, debug) as screen:
        from ridegraph.export import write_table

        found = screen.workspace.report(period, against, out=out.file if out else None)
        if out and out.table:
            figures = found.to_frame().assign(period=found.period, against=found.against)
            write_table(figures, Destination(table=out.table))
        screen.warn(found.warnings)
        text = describe_report(found) + (f"\n\nWrote {out}" if out else "")
        screen.show(asdict(found) | ({"out": str(out)} if out else {}), text)


@app.command()
def drivers(
    period: Annotated[str | None, Option(metavar="P", help=f"{_FORMS}. Default: the last 365 days.")] = None,
    out: Out = None,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Score the drivers, allowing for whom they drove, and check the ranking on later ratings."""
    with terminal(workspace, as_json, debug, out) as screen:
        table = screen.workspace.drivers(period)
        result = dict(table.attrs)
        if as_json and not out:
            rows = json.loads(table.to_json(orient="values", date_format="iso", date_unit="s"))
            result = {"columns": list(table), "rows": rows} | result
        screen.show_table(table, result, describe_drivers(table))

"""Commands that put rows in and take them out again."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from ridegraph.cli.options import AsJson, DateOrder, Debug, Encoding, Mappings, Neo4jUri, Out, WorkspaceDir, pairs
from ridegraph.cli.terminal import preview, terminal
from ridegraph.results import LoadReport

app = Typer()
DryRun = Annotated[bool, Option("--dry-run", help="Show what would go; change nothing.")]
_UNCHANGED = " This was a dry run: nothing was changed."
_EXTRAS = {"numbers": "Extra numbers", "labels": "Extra labels", "feedback": "Kept from the models"}


@app.command()
def load(
    files: Annotated[
        list[Path],
        Argument(metavar="FILE...", help="CSV, xlsx, Parquet or JSON lines, packed or not; folders; patterns."),
    ],
    table: Annotated[
        str, Option(metavar="T", help="rides, stops, drivers, passengers, queries, pois, visits or weather.")
    ] = "rides",
    mappings: Mappings = None,
    ignore: Annotated[list[str] | None, Option(metavar="COLUMN", help="Leave a column out.")] = None,
    factor: Annotated[list[str] | None, Option(metavar="COLUMN", help="Use a column that would be held back.")] = None,
    date_order: DateOrder = None,
    timezone: Annotated[str | None, Option(metavar="ZONE", help="The city's time zone, such as America/Lima.")] = None,
    source_timezone: Annotated[str | None, Option(metavar="ZONE", help="The zone of times that state none.")] = None,
    rating_scale: Annotated[
        str | None, Option(metavar="LOW-HIGH", help="The scale of the ratings, if not 1-5.")
    ] = None,
    cancelled: Annotated[
        list[str] | None, Option(metavar="STATUS", help="A status that means no ride took place.")
    ] = None,
    completed: Annotated[
        list[str] | None, Option(metavar="STATUS", help="A status that means a ride took place.")
    ] = None,
    decimal: Annotated[
        str | None, Option(metavar="point|comma", help="The decimal mark, for a number like 1,234.")
    ] = None,
    point_order: Annotated[
        str | None, Option(metavar="lat-lon|lon-lat", help="The order in a pair of coordinates.")
    ] = None,
    encoding: Encoding = None,
    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet to read from a workbook.")] = None,
    as_of: Annotated[str | None, Option(metavar="TIME", help="When profiles with no as_of were true.")] = None,
    neo4j: Neo4jUri = None,
    allow_rejects: Annotated[
        bool, Option("--allow-rejects", help="Load even if over 5% of rows are unusable.")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the mapping and the report; store nothing.")] = False,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Check files, store their rows and update the graph.

    Every flag that says how to read a file is remembered for later ones. Loading a file again with other flags replaces
    its earlier load.
    """
    with terminal(workspace, as_json, debug) as screen:
        report = screen.workspace.load(
            *files,
            table=table,
            mapping=pairs(mappings, "--map"),
            ignore=ignore or (),
            factors=factor or (),
            date_order=date_order,
            timezone=timezone,
            source_timezone=source_timezone,
            as_of=as_of,
            neo4j=neo4j,
            allow_rejects=allow_rejects,
            dry_run=dry_run,
            rating_scale=rating_scale,
            cancelled=cancelled or (),
            completed=completed or (),
            decimal=decimal,
            point_order=point_order,
            encoding=encoding,
            sheet=sheet,
        )
        screen.warn(report.warnings)
        screen.show(asdict(report), _describe(report))


@app.command()
def loads(out: Out = None, workspace: WorkspaceDir = None, as_json: AsJson = False, debug: Debug = False) -> None:
    """List the files that were loaded."""
    with terminal(workspace, as_json, debug, out) as screen:
        log = screen.workspace.loads()
        screen.show_table(log, text=preview(log.drop(columns=["at", "sha256", "warnings"]).tail(40)))


@app.command()
def undo(
    name: Annotated[
        str | None, Argument(metavar="[LOAD]", help="Its name in `loads`, or its file's. Default: the last.")
    ] = None,
    dry_run: DryRun = False,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Take back one load, with the flags that it made the workspace remember. Later loads stay."""
    with terminal(workspace, as_json, debug) as screen:
        report = screen.workspace.undo(name, dry_run=dry_run)
        screen.warn(report.warnings)
        files = report.files[0] + (f" and {len(report.files) - 1:,} more" if len(report.files) > 1 else "")
        screen.show(
            asdict(report),
            f"Load {report.load} ({files}): {report.removed:,} rows of {report.table} removed, and "
            f"{report.restored:,} restored." + _UNCHANGED * dry_run,
        )


@app.command("merge-doubles")
def merge_doubles(
    dry_run: DryRun = False, workspace: WorkspaceDir = None, as_json: AsJson = False, debug: Debug = False
) -> None:
    """Make one ride of each trip that `doctor` finds stored twice. It cannot be undone."""
    with terminal(workspace, as_json, debug) as screen:
        merged = screen.workspace.merge_doubles(dry_run=dry_run)
        said = (
            f"Merged {len(merged):,} rides into the rides that they repeated." if len(merged) else "No trip is doubled."
        )
        screen.show({"merged": len(merged), "dry_run": dry_run}, said + _UNCHANGED * dry_run)


def _describe(report: LoadReport) -> str:
    lines = ["Columns: " + ", ".join(f"{name}={header}" for name, header in report.columns.items())]
    for use, title in _EXTRAS.items():
        if headers := [header for header, stored_as in report.extra_columns.items() if stored_as == use]:
            lines.append(f"{title}: {', '.join(headers)}")
    files = f" in {len(report.files):,} files" if len(report.files) > 1 else ""
    lines.append(
        f"Read {report.rows_read:,} rows of {report.table}{files}: {report.added:,} added, {report.updated:,} updated, "
        f"{report.unchanged:,} unchanged, {report.rejected:,} rejected."
    )
    if report.waiting:
        lines.append(f"Of the unchanged rows, {report.waiting:,} wait for their rides, and will land with them.")
    if report.replaced:
        lines.append(f"This replaces load {', '.join(report.replaced)}, which read the same content in another way.")
    if report.rejects_file:
        lines.append(f"The rejected rows and their reasons are in {report.rejects_file}")
    if report.dry_run:
        lines.append("This was a dry run: nothing was stored.")
    return "\n".join(lines)

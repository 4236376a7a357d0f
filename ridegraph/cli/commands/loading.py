"""Commands that load files, list the loads, and take rows out again."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from ridegraph.cli.data_text import describe_load
from ridegraph.cli.options import AsJson, DateOrder, Debug, Encoding, Mappings, Neo4jUri, Out, WorkspaceDir, pairs
from ridegraph.cli.terminal import preview, terminal

app = Typer()
DryRun = Annotated[bool, Option("--dry-run", help="Show what would go; change nothing.")]


@app.command()
def load(
    files: Annotated[
        list[Path] | None,
        Argument(metavar="[FILE]...", help="CSV, xlsx, Parquet or JSON lines, packed or not; folders; patterns."),
    ] = None,
    sql: Annotated[str | None, Option(metavar="URL", help="Read from this database instead of files.")] = None,
    query: Annotated[str | None, Option(metavar="Q", help="The SELECT that gives the rows of --sql.")] = None,
    changed_column: Annotated[
        str | None, Option(metavar="COL", help="When each row last changed. `retrain` then pulls later changes.")
    ] = None,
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
    """Check files or a database's rows, store them and update the graph.

    Every flag that says how to read a file is remembered for later ones. Loading a file again with other flags replaces
    its earlier load.
    """
    with terminal(workspace, as_json, debug) as screen:
        report = screen.workspace.load(
            *files or (),
            sql=sql,
            query=query,
            changed_column=changed_column,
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
        screen.show(asdict(report), describe_load(report))


@app.command()
def loads(out: Out = None, workspace: WorkspaceDir = None, as_json: AsJson = False, debug: Debug = False) -> None:
    """List the files that were loaded."""
    with terminal(workspace, as_json, debug, out) as screen:
        log = screen.workspace.loads()
        screen.show_table(log, text=preview(log.drop(columns=["at", "sha256", "warnings"]).tail(40)))


@app.command()
def sources(
    stop: Annotated[str | None, Option(metavar="NAME", help="Stop pulling this one. Its rows stay.")] = None,
    out: Out = None,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """List the SQL queries from which `retrain` pulls new and changed rows."""
    with terminal(workspace, as_json, debug, out) as screen:
        if stop is None:
            screen.show_table(screen.workspace.sources())
        else:
            screen.workspace.stop_source(stop)
            screen.show({"stopped": stop}, f"{stop} is no longer pulled. Its rows stay.")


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
        counts = f"{report.removed:,} rows of {report.table} removed, and {report.restored:,} restored"
        screen.show_change(asdict(report), f"Load {report.load} ({files}): {counts}.", dry_run)


@app.command("merge-doubles")
def merge_doubles(
    dry_run: DryRun = False, workspace: WorkspaceDir = None, as_json: AsJson = False, debug: Debug = False
) -> None:
    """Make one ride of each trip that `doctor` finds stored twice. It cannot be undone."""
    with terminal(workspace, as_json, debug) as screen:
        merged = len(screen.workspace.merge_doubles(dry_run=dry_run))
        message = f"Merged {merged:,} rides into the rides that they repeated." if merged else "No trip is doubled."
        screen.show_change({"merged": merged, "dry_run": dry_run}, message, dry_run)

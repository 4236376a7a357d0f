"""`load`: check files, merge them into the record, and update the graph, all in one commit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd

from ridegraph.errors import InputError
from ridegraph.export import write_table
from ridegraph.ingest.decoding import check_encoding
from ridegraph.ingest.files import is_empty, no_rows, read_sheets
from ridegraph.ingest.headers import remapped, with_choices
from ridegraph.ingest.intake import Account, Intake, Occasion, take_in
from ridegraph.ingest.places import Point, centre_of
from ridegraph.ingest.ratings import parse_scale
from ridegraph.ingest.rules import ColumnRules, DateOrder, Decimal, PointOrder, ReadingRules, one_of
from ridegraph.ingest.sheet import Sheet, among
from ridegraph.ingest.sources import find_files
from ridegraph.ingest.statuses import with_statuses
from ridegraph.ingest.tables import table_named
from ridegraph.ingest.times import check_zone, moment
from ridegraph.jobs.load_advice import advice, condensed
from ridegraph.jobs.load_sizing import check_load_fits
from ridegraph.jobs.publish import holds_current, publish
from ridegraph.results import LoadReport, Progress
from ridegraph.workspace.folder import Change, Folder
from ridegraph.workspace.forgotten import Forgotten
from ridegraph.workspace.loads import OUTCOMES, add_to_log, keep_rows, read_log
from ridegraph.workspace.manifest import StoreChoice
from ridegraph.workspace.record import Record, stage
from ridegraph.workspace.stores import open_store
from ridegraph.workspace.traffic import people


@dataclass(frozen=True)
class LoadRequest:
    files: Sequence[Path]
    table: str = "rides"
    mapping: Mapping[str, str] = field(default_factory=dict)
    ignore: Sequence[str] = ()
    factors: Sequence[str] = ()
    date_order: str | None = None
    timezone: str | None = None
    source_timezone: str | None = None
    as_of: str | datetime | None = None
    neo4j: str | None = None
    allow_rejects: bool = False
    dry_run: bool = False
    simulated: bool = False
    rating_scale: str | None = None
    cancelled: Sequence[str] = ()
    completed: Sequence[str] = ()
    decimal: str | None = None
    point_order: str | None = None
    encoding: str | None = None
    sheet: str | None = None


def load(folder: Folder, request: LoadRequest, progress: Progress) -> LoadReport:
    if request.dry_run:
        record = Record(folder, folder.manifest(or_new=True))
        return _report(record, request, check_files(record, request, progress))
    asked = StoreChoice(kind="remote", uri=request.neo4j) if request.neo4j else None
    with folder.change("load", create=True) as change, open_store(folder, change.manifest, progress, asked) as store:
        store.check_writable()
        old = change.manifest
        before = Record(folder, old)
        report, changes_graph = stage_load(change, before, request, check_files(before, request, progress))
        del before
        change.update(store=asked or old.store)
        if changes_graph or change.manifest.store != old.store or not holds_current(store, old):
            publish(change, store, progress)
        change.commit()
    return report


def stage_load(change: Change, before: Record, request: LoadRequest, intake: Intake) -> tuple[LoadReport, bool]:
    """Add checked files to a change, as one load. Also says whether the graph must be published again."""
    old = before.manifest
    report = replace(_report(before, request, intake), load=change.token)
    change.update(rules=intake.rules, simulated=old.simulated or request.simulated)
    if not _is_repeat(before, report, intake):
        keep_rows(change, before, request.table, intake.rows)
    if report.added or report.updated:
        stage(change, request.table, intake.table)
    add_to_log(change, before, _entries(change, request.table, old.rules, intake))
    return _with_rejects(change, report, intake.accounts), _changes_graph(before, report, intake)


def city_centre(record: Record) -> Point | None:
    pickups = record.columns("rides", ["start_lat", "start_lon"])
    return centre_of(pickups["start_lat"], pickups["start_lon"], trusted=True)


def check_files(record: Record, request: LoadRequest, progress: Progress) -> Intake:
    """All that a load does before it writes. Raises where the load would be refused."""
    table, rules = table_named(request.table), _zones(record, request)
    if request.as_of is not None and "as_of" not in table.fields:
        raise InputError("--as-of dates profiles. Use it with --table drivers or --table passengers.")
    if (request.rating_scale or request.cancelled or request.completed) and table.name != "rides":
        raise InputError("--rating-scale, --cancelled and --completed are about rides. Leave them out here.")
    check_load_fits(record, table.name, request.files)
    columns = _habits(rules.columns(table.name), request)
    occasion = Occasion(
        date_order=one_of(request.date_order, DateOrder, "--date-order"),
        rating_scale=parse_scale(request.rating_scale) if request.rating_scale else None,
        as_of=None if request.as_of is None else moment(request.as_of, rules, "--as-of"),
        city=city_centre(record) if table.places else None,
        is_barred=Forgotten(record).bars,
        progress=lambda done: progress("Checking rows", done, len(sheets)),
    )
    sheets = _read(request, columns, progress)
    columns = with_choices(columns, table, sheets, request.mapping, request.ignore, request.factors)
    stored = record.table(table.name) if table.name in record.manifest.record else table.empty(rules.zone)
    sheets[0].warnings.extend(
        f"{sheets[0].path}: {name} is no longer read from {header!r}, but the values stored earlier stay wherever "
        "no new one replaces them. If they were wrong, undo the loads that brought them."
        for name, header in remapped(sheets[0], table, rules.columns(table.name), columns).items()
        if stored[name].count()
    )
    intake = take_in(sheets, table, stored, rules.with_columns(table.name, columns), occasion)
    if all(len(account.rejects) == len(account.outcome) for account in intake.accounts):
        raise intake.accounts[0].refusal(
            "Nothing was loaded. Correct the file, or its mapping with --map FIELD=COLUMN."
        )
    for account in intake.accounts:
        if account.too_many_rejects and not request.allow_rejects:
            raise account.refusal("Nothing was loaded. Correct them, or add --allow-rejects to load the rest.")
    return intake


def _read(request: LoadRequest, columns: ColumnRules, progress: Progress) -> list[Sheet]:
    """A day with no rows is no reason to refuse the other days."""
    warnings: list[str] = []
    files, sheets = find_files(request.files, warnings), []
    for done, file in enumerate(files):
        progress("Reading files", done, len(files))
        likely = [columns.sheet or "", request.table]
        sheets += read_sheets(file, encoding=columns.encoding, tab=request.sheet, likely_tabs=likely)
    filled = [sheet for sheet in sheets if not is_empty(sheet)]
    if not filled:
        raise no_rows(sheets[0])
    for sheet in filter(is_empty, sheets):
        warnings += [*sheet.warnings, f"{sheet.path}: skipped, as it has a header and no rows."]
    filled[0].warnings[:0] = warnings
    return filled


def _zones(record: Record, request: LoadRequest) -> ReadingRules:
    rules = record.manifest.rules
    zone = check_zone(request.timezone, "--timezone") if request.timezone else rules.timezone
    source = check_zone(request.source_timezone, "--source-timezone") if request.source_timezone else None
    if zone != rules.timezone and record.row_counts():
        raise InputError(
            f"This workspace holds times {f'in {rules.timezone}' if rules.timezone else 'taken as written'}, and "
            f"--timezone {zone} would change their meaning. Leave the flag out, or load into a new workspace."
        )
    if source and not zone:
        raise InputError("--source-timezone needs the city's own zone too. Add --timezone to a workspace's first load.")
    return rules.model_copy(update={"timezone": zone, "source_timezone": source or rules.source_timezone})


def _habits(columns: ColumnRules, request: LoadRequest) -> ColumnRules:
    """The table's rules, with what the flags say about how its files are written."""
    given = {
        "decimal": one_of(request.decimal, Decimal, "--decimal"),
        "point_order": one_of(request.point_order, PointOrder, "--point-order"),
        "encoding": request.encoding and check_encoding(request.encoding),
        "sheet": request.sheet,
    }
    columns = with_statuses(columns, cancelled=request.cancelled, completed=request.completed)
    return columns.model_copy(update={name: value for name, value in given.items() if value})


def _counts(accounts: Sequence[Account]) -> dict[str, Any]:
    counts = pd.concat([account.outcome for account in accounts]).value_counts()
    return {"rows_read": int(counts.sum())} | {outcome: int(counts.get(outcome, 0)) for outcome in OUTCOMES}


def _report(before: Record, request: LoadRequest, intake: Intake) -> LoadReport:
    accounts = intake.accounts
    return LoadReport(
        **_counts(accounts),
        warnings=condensed(accounts) + advice(before, request.table, intake, simulated=request.simulated),
        table=request.table,
        columns={name: header for account in accounts for name, header in account.columns.items()},
        rejects_file=None,
        dry_run=request.dry_run,
        files=[str(account.sheet.path) for account in accounts],
        extra_columns={header: use for account in accounts for header, use in account.extras.items()},
    )


def _is_repeat(before: Record, report: LoadReport, intake: Intake) -> bool:
    """The same files again, changing nothing. One undo then takes back both loads."""
    if report.added or report.updated or intake.rules != before.manifest.rules:
        return False
    log = read_log(before)
    standing = log.loc[~log["undone"] & (log["table"] == report.table), "sha256"]
    return {account.sheet.sha256 for account in intake.accounts} <= set(standing)


def _changes_graph(before: Record, report: LoadReport, intake: Intake) -> bool:
    """Of the tables that only the intent model reads, the graph has just the passengers whom they name.

    Stops that come before their rides are not in it at all.
    """
    if report.table in ("pois", "weather"):
        return False
    if (
        report.table == "stops"
        and not among(intake.table["ride_id"], before.columns("rides", ["ride_id"])["ride_id"]).any()
    ):
        return False
    if report.table in ("queries", "visits"):
        return not among(intake.rows["passenger_id"], people(before, "passenger")).all()
    columns = intake.rules.columns(report.table), before.manifest.rules.columns(report.table)
    return bool(report.added or report.updated or columns[0] != columns[1])


def _with_rejects(change: Change, report: LoadReport, accounts: list[Account]) -> LoadReport:
    if not (rejects := [account.rejects for account in accounts if len(account.rejects)]):
        return report
    path = change.new_path("rejects", "{}.csv")
    write_table(pd.concat(rejects, ignore_index=True), path)
    return replace(report, rejects_file=str(path))


def _entries(change: Change, table: str, old_rules: ReadingRules, intake: Intake) -> pd.DataFrame:
    entries = [
        {"file": a.sheet.path.name, "sha256": a.sheet.sha256, **_counts([a]), "warnings": "\n".join(a.warnings)}
        for a in intake.accounts
    ]
    rules = {"rules_before": old_rules.model_dump_json(), "rules_after": intake.rules.model_dump_json()}
    return pd.DataFrame(entries).assign(load=change.token, at=pd.Timestamp.now("UTC"), table=table, **rules)

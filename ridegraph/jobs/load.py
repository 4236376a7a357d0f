"""`load`: check files, merge them into the record, and update the graph, all in one commit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

import pandas as pd

from ridegraph.errors import InputError
from ridegraph.export import write_table
from ridegraph.ingest.files import Sheet, read_sheet
from ridegraph.ingest.headers import remapped, with_choices
from ridegraph.ingest.intake import Intake, refuse_rejects, take_in
from ridegraph.ingest.rules import ReadingRules
from ridegraph.ingest.tables import table_named
from ridegraph.ingest.times import check_zone, moment
from ridegraph.jobs.publish import holds_current, publish
from ridegraph.results import LoadReport, Progress
from ridegraph.workspace.folder import Change, Folder
from ridegraph.workspace.manifest import StoreChoice
from ridegraph.workspace.record import Record, stage
from ridegraph.workspace.stores import open_store

_OUTCOMES = ("added", "updated", "unchanged", "rejected")
_OUTGROWN = 10  # rows for each visit that the grid was built from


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


def load(folder: Folder, request: LoadRequest, progress: Progress) -> LoadReport:
    if request.dry_run:
        _, intakes = _take_in(Record(folder, folder.manifest(or_new=True)), request, progress)
        return _report(request, intakes)
    asked = StoreChoice(kind="remote", uri=request.neo4j) if request.neo4j else None
    with folder.change("load", create=True) as change, open_store(folder, change.manifest, progress, asked) as store:
        store.check_writable()
        old = change.manifest
        before = Record(folder, old)
        merged, intakes = _take_in(before, request, progress)
        report = _report(request, intakes)
        change.update(rules=intakes[-1].rules, store=asked or old.store, simulated=old.simulated or request.simulated)
        if report.added or report.updated:
            stage(change, request.table, merged)
        if change.manifest != old or not holds_current(store, old):
            publish(change, store, progress)
        stage(change, "loads", pd.concat([before.table("loads"), _log(change, request, intakes)]))
        report = _with_rejects(change, report, intakes)
        change.commit()
    return replace(report, warnings=report.warnings + _advice(before, request, report, merged))


def _take_in(record: Record, request: LoadRequest, progress: Progress) -> tuple[pd.DataFrame, list[Intake]]:
    if not request.files:
        raise InputError("There is nothing to load. Name one file or more.")
    table, rules = table_named(request.table), _rules(record, request)
    if request.as_of is not None and "as_of" not in table.fields:
        raise InputError("--as-of dates profiles. Use it with --table drivers or --table passengers.")
    as_of = None if request.as_of is None else moment(request.as_of, rules, "--as-of")
    sheets: list[Sheet] = []
    for path in request.files:
        progress("Reading files", len(sheets), len(request.files))
        sheets.append(read_sheet(path))
    columns = with_choices(rules.columns(table.name), table, sheets, request.mapping, request.ignore, request.factors)
    moved = remapped(sheets[0], table, rules.columns(table.name), columns)
    rules = rules.with_columns(table.name, columns)

    intakes: list[Intake] = []
    stored = record.table(table.name) if table.name in record.manifest.record else table.empty(rules.zone)
    sheets[0].warnings.extend(
        f"{sheets[0].path}: {name} is no longer read from {header!r}, but the values stored earlier stay wherever "
        "no new one replaces them. If they were wrong, load into a new workspace."
        for name, header in moved.items()
        if stored[name].count()
    )
    for sheet in sheets:
        progress("Checking rows", len(intakes), len(sheets))
        stored, intake = take_in(
            sheet, table, stored, rules, as_of=as_of, insist_on_order=request.date_order is not None
        )
        if len(intake.rejects) == len(intake.outcome):
            raise refuse_rejects(
                intake, "Nothing was loaded. Correct the file, or its mapping with --map FIELD=COLUMN."
            )
        if intake.too_many_rejects and not request.allow_rejects:
            raise refuse_rejects(intake, "Nothing was loaded. Correct them, or add --allow-rejects to load the rest.")
        intakes.append(intake)
        rules = intake.rules
    return stored, intakes


def _rules(record: Record, request: LoadRequest) -> ReadingRules:
    rules = record.manifest.rules.with_date_order(request.date_order)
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


def _counts(intakes: Sequence[Intake]) -> dict[str, int]:
    counts = pd.concat([intake.outcome for intake in intakes]).value_counts()
    return {"rows_read": int(counts.sum())} | {outcome: int(counts.get(outcome, 0)) for outcome in _OUTCOMES}


def _report(request: LoadRequest, intakes: list[Intake]) -> LoadReport:
    return LoadReport(
        **_counts(intakes),
        warnings=[warning for intake in intakes for warning in intake.warnings],
        table=request.table,
        columns={name: header for intake in intakes for name, header in intake.columns.items()},
        rejects_file=None,
        dry_run=request.dry_run,
    )


def _with_rejects(change: Change, report: LoadReport, intakes: list[Intake]) -> LoadReport:
    if not report.rejected:
        return report
    path = change.new_path("rejects", "{}.csv")
    write_table(pd.concat([intake.rejects for intake in intakes], ignore_index=True), path)
    return replace(report, rejects_file=str(path))


def _log(change: Change, request: LoadRequest, intakes: list[Intake]) -> pd.DataFrame:
    entries = [
        {"file": path.name, "sha256": intake.sha256, **_counts([intake]), "warnings": "\n".join(intake.warnings)}
        for path, intake in zip(request.files, intakes, strict=True)
    ]
    return pd.DataFrame(entries).assign(load=change.token, at=pd.Timestamp.now("UTC"), table=request.table)


def _advice(before: Record, request: LoadRequest, report: LoadReport, rows: pd.DataFrame) -> list[str]:
    advice = []
    if before.manifest.simulated and not request.simulated:
        advice.append("This workspace holds the simulated demo city. Give real rides a --workspace of their own.")
    if (
        request.table == "rides"
        and rows["driver_id"].count()
        and "rating" not in report.columns
        and not rows["rating"].count()
    ):
        advice.append("No column was recognised as the rating. If one holds it, load again with --map rating=COLUMN.")
    if request.table == "rides" and before.grid and len(rows) > _OUTGROWN * before.grid.visits:
        advice.append(
            f"The {len(before.grid):,} spots were drawn from only {before.grid.visits:,} visits, and the data has "
            "outgrown them. `ridegraph rebuild --new-grid` draws finer ones, with new ids."
        )
    return advice

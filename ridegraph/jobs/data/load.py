"""The `load` command: check files, merge them into the record, score them and update the graph, all in one commit.

This file does the writing. `load_checks` reads and merges the files in memory first, with the help of `load_again` and
`load_corrections` where a load corrects an earlier one.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from ridegraph.export import write_table
from ridegraph.ingest.file_report import FileReport
from ridegraph.ingest.schema.rules import ReadingRules, plain_name
from ridegraph.ingest.schema.sheet import among, count
from ridegraph.jobs.data.load_advice import condensed_warnings, load_advice
from ridegraph.jobs.data.load_again import standing_loads
from ridegraph.jobs.data.load_checks import CheckedLoad, LoadRequest, check_files, city_centre
from ridegraph.jobs.data.load_sql import stage_pull
from ridegraph.jobs.network.publish import holds_current, publish
from ridegraph.jobs.scores.stored import stage_scores
from ridegraph.results import LoadReport, Progress
from ridegraph.workspace.commit import Transaction, begin_transaction
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.manifest import StoreChoice
from ridegraph.workspace.record.appending import stage_touched
from ridegraph.workspace.record.kept_rows import NEW, stage_new_ride_ids, stage_table, waiting_rows
from ridegraph.workspace.record.loads import OUTCOMES, read_log, stage_log
from ridegraph.workspace.record.now import data_now
from ridegraph.workspace.record.record import Record, unstage
from ridegraph.workspace.record.rides import people
from ridegraph.workspace.stores import open_store

__all__ = ["LoadRequest", "check_files", "city_centre", "load", "stage_load"]


def load(folder: Folder, request: LoadRequest, progress: Progress) -> LoadReport:
    """Load files into a workspace, creating it if need be, and report what became of their rows.

    A dry run gives the report and writes nothing.

    Raises:
        InputError: The files or the options cannot be used. Nothing is then loaded.
    """
    if request.dry_run:
        record = Record(folder, folder.manifest(or_new=True))
        return _report(record, request, check_files(record, request, progress))
    asked_store = StoreChoice(kind="remote", uri=request.neo4j) if request.neo4j else None
    with (
        begin_transaction(folder, "load", create=True) as transaction,
        open_store(folder, transaction.manifest, progress, asked_store) as store,
    ):
        store.check_writable()
        old = transaction.manifest
        before = Record(folder, old)
        report, changes_graph = stage_load(transaction, before, request, check_files(before, request, progress))
        del before
        transaction.update(store=asked_store or old.store)
        changes_graph |= stage_scores(transaction, progress)
        if changes_graph or transaction.manifest.store != old.store or not holds_current(store, old):
            publish(transaction, store, progress)
        transaction.commit()
    return report


def stage_load(
    transaction: Transaction, before: Record, request: LoadRequest, checked: CheckedLoad
) -> tuple[LoadReport, bool]:
    """Add checked files to a transaction as one load: their rows, their entries in the log, and their rejects.

    Args:
        transaction: Receives the changes. The caller commits it.
        before: The record that the files were checked against.
        request: The files and options that were checked.
        checked: What `check_files` returned for them.

    Returns:
        The load's report, and whether the graph must be published again.
    """
    old, log = before.manifest, read_log(before)
    report = replace(_report(before, request, checked), load=transaction.token)
    transaction.update(rules=checked.rules, simulated=old.simulated or request.simulated)
    is_changed, is_folded = bool(report.added or report.updated or checked.superseded), False
    if checked.superseded or not _is_repeat(before, report, checked):
        if not checked.superseded:
            checked.kept.set_rows(NEW, checked.rows)
        # `forget` finds replaced values in the kept rows, so when those are folded the table's parts are compacted too.
        if is_changed or request.table not in old.appended:
            is_folded = checked.kept.fold_old_loads()
        checked.kept.stage(transaction)
    stage_table(transaction, request.table, checked.table if checked.superseded else None, checked.waiting)
    if is_changed and not checked.superseded:
        stage_touched(transaction, before.stored(request.table), *_changed_rows(before, checked), whole=is_folded)
    stage_new_ride_ids(transaction, checked.new_ids)
    if checked.superseded and request.table == "rides" and before.grid and _has_moved(before, checked.table):
        unstage(transaction, "grid")  # its spots were drawn from the misread places
        transaction.update(dropped_grid=before.grid.generation)
    log.loc[checked.superseded, "undone"] = True
    log.loc[checked.superseded, "replaced_by"] = transaction.token
    stage_log(transaction, log, _log_entries(transaction, request.table, old.rules, checked))
    if request.pull:
        stage_pull(transaction, request.pull, checked.accounts[0].sheet.sha256)
    changes_graph = bool(checked.superseded) or _changes_graph(before, report, checked)
    return _write_rejects(transaction, report, [*checked.accounts, *checked.read_again]), changes_graph


def _changed_rows(before: Record, checked: CheckedLoad) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the touched rows before and after a load, less those that an overlapping export only repeated."""
    table, was, now = checked.kept.table, checked.touched, checked.table
    lacking = was.iloc[:0].drop(columns=now.columns, errors="ignore").reindex(now.index)
    now = now.assign(**lacking)[[*table.fields, *sorted({*now, *lacking} - {*table.fields})]]
    if was.empty or len(checked.new_ids):
        return was, now
    column = table.touched_by
    values = [file.keys.loc[file.outcome != "unchanged", column] for file in (*checked.accounts, *checked.read_again)]
    values.append(waiting_rows(before, table.name, checked.rules.zone)[column])
    changed = pd.concat(values)
    return was[among(was[column], changed)], now[among(now[column], changed)]


def _row_counts(file_reports: Sequence[FileReport]) -> dict[str, Any]:
    counts = pd.concat([file.outcome for file in file_reports]).value_counts()
    return {"rows_read": int(counts.sum())} | {outcome: int(counts.get(outcome, 0)) for outcome in OUTCOMES}


def _report(before: Record, request: LoadRequest, checked: CheckedLoad) -> LoadReport:
    file_reports, warnings = checked.accounts, load_advice(before, request.table, checked)
    if again := [str(file.sheet.path) for file in checked.read_again]:
        more = f" and {count(len(again) - 3, 'other file')}" if len(again) > 3 else ""
        warnings.append(f"Read {', '.join(again[:3])}{more} again, as the corrected mapping holds there too.")
    if len(checked.waiting) and (stuck := _stuck_ratings(checked)):
        warnings.append(
            f"{count(stuck, 'early rating')} cannot land, as the ride was shared and the row names no passenger: "
            "load those ratings again with a passenger_id."
        )
    return LoadReport(
        **_row_counts(file_reports),
        warnings=condensed_warnings(file_reports) + warnings,
        table=request.table,
        columns={name: header for file in file_reports for name, header in file.columns.items()},
        rejects_file=None,
        dry_run=request.dry_run,
        files=[str(file.sheet.path) for file in file_reports],
        extra_columns={header: use for file in file_reports for header, use in file.extras.items()},
        waiting=sum(file.waiting for file in file_reports),
        replaced=read_log(before).loc[checked.superseded, "load"].unique().tolist(),
    )


def _stuck_ratings(checked: CheckedLoad) -> int:
    """Count the early ratings that still wait although this load added their rides."""
    added = [file.keys["ride_id"][file.outcome == "added"] for file in checked.accounts]
    return int(among(checked.waiting["ride_id"], pd.concat(added)).sum())


def _is_repeat(before: Record, report: LoadReport, checked: CheckedLoad) -> bool:
    """Return whether these files were loaded before and change nothing. One undo then takes back both loads."""
    if report.added or report.updated or checked.rules != before.manifest.rules:
        return False
    standing = standing_loads(before, report.table)["sha256"]
    return {file.sheet.sha256 for file in checked.accounts} <= set(standing)


def _has_moved(before: Record, rides: pd.DataFrame) -> bool:
    """Return whether no ride starts where any did before, as when latitude and longitude had been swapped."""
    return not rides["start_lat"].isin(before.stored("rides")["start_lat"]).any()


def _changes_graph(before: Record, report: LoadReport, checked: CheckedLoad) -> bool:
    """Return whether a load changes anything that the graph holds.

    Of the tables that only the intent model reads, the graph has just the passengers whom they name. Stops that come
    before their rides are not in it at all.
    """
    if report.table in ("pois", "weather"):
        return False
    if report.table == "stops" and not among(before.stored("rides")["ride_id"], checked.table["ride_id"]).any():
        return False
    if report.table == "queries" and _passes_a_booking(before, checked.rows["at"]):
        return True
    if report.table in ("queries", "visits"):
        return not among(checked.rows["passenger_id"], people(before, "passenger")).all()
    has_new_rules = checked.rules.columns(report.table) != before.manifest.rules.columns(report.table)
    return bool(report.added or report.updated or has_new_rules)


def _passes_a_booking(before: Record, times: pd.Series) -> bool:
    """Return whether map queries at these times may move "now" past a booking, which has then gone unserved."""
    starts = before.stored("rides")["start_at"]
    return bool(len(starts) and len(times) and starts.between(data_now(before), times.max()).any())


def _write_rejects(transaction: Transaction, report: LoadReport, file_reports: list[FileReport]) -> LoadReport:
    """Write the rejected rows to a file, if there are any, and return the report with that file's path."""
    if not (rejects := [file.rejects for file in file_reports if len(file.rejects)]):
        return report
    path = transaction.new_path("rejects", "{}.csv")
    write_table(pd.concat(rejects, ignore_index=True), path)
    return replace(report, rejects_file=str(path))


def _log_entries(transaction: Transaction, table: str, old_rules: ReadingRules, checked: CheckedLoad) -> pd.DataFrame:
    """Return a row of the log of loads for each file, including the earlier files that were read again."""
    entries = [
        {
            "file": file.sheet.path.name,
            "sha256": file.sheet.sha256,
            **_row_counts([file]),
            "warnings": "\n".join(file.warnings),
            "path": str(file.sheet.path.absolute()),
            "headers": json.dumps([plain_name(header) for header in file.sheet.headers]),
            "columns": json.dumps(file.columns),
            "read_again": place >= len(checked.accounts),
        }
        for place, file in enumerate([*checked.accounts, *checked.read_again])
    ]
    rules = {"rules_before": old_rules.model_dump_json(), "rules_after": checked.rules.model_dump_json()}
    return pd.DataFrame(entries).assign(load=transaction.token, at=pd.Timestamp.now("UTC"), table=table, **rules)

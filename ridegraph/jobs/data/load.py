"""`load`: check files, merge them into the record, and update the graph, all in one commit."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from ridegraph.export import write_table
from ridegraph.ingest.check_and_merge import MergedFiles
from ridegraph.ingest.file_report import FileReport
from ridegraph.ingest.schema.rules import ReadingRules, plain_name
from ridegraph.ingest.schema.sheet import among, count
from ridegraph.jobs.data.load_advice import advice, condensed
from ridegraph.jobs.data.load_again import standing_loads
from ridegraph.jobs.data.load_checks import CheckedLoad, LoadRequest, check_files, city_centre
from ridegraph.jobs.network.publish import holds_current, publish
from ridegraph.results import LoadReport, Progress
from ridegraph.workspace.commit import Transaction, begin_transaction
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.manifest import StoreChoice
from ridegraph.workspace.record.kept_rows import NEW, stage_new_ride_ids, stage_table
from ridegraph.workspace.record.loads import OUTCOMES, read_log, stage_log
from ridegraph.workspace.record.record import Record, unstage
from ridegraph.workspace.record.rides import people
from ridegraph.workspace.stores import open_store

__all__ = ["LoadRequest", "check_files", "city_centre", "load", "stage_load"]


def load(folder: Folder, request: LoadRequest, progress: Progress) -> LoadReport:
    if request.dry_run:
        record = Record(folder, folder.manifest(or_new=True))
        return _report(record, request, check_files(record, request, progress))
    asked = StoreChoice(kind="remote", uri=request.neo4j) if request.neo4j else None
    with (
        begin_transaction(folder, "load", create=True) as change,
        open_store(folder, change.manifest, progress, asked) as store,
    ):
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


def stage_load(
    change: Transaction, before: Record, request: LoadRequest, intake: CheckedLoad
) -> tuple[LoadReport, bool]:
    """Add checked files to a change, as one load. Also says whether the graph must be published again."""
    old, log = before.manifest, read_log(before)
    report = replace(_report(before, request, intake), load=change.token)
    change.update(rules=intake.rules, simulated=old.simulated or request.simulated)
    if intake.superseded or not _is_repeat(before, report, intake):
        if not intake.superseded:
            intake.kept.set_rows(NEW, intake.rows)
        intake.kept.fold_old_loads()
        intake.kept.stage(change)
    is_changed = bool(report.added or report.updated or intake.superseded)
    stage_table(change, request.table, intake.table if is_changed else None, intake.waiting)
    stage_new_ride_ids(change, intake.new_ids)
    if intake.superseded and request.table == "rides" and before.grid and _has_moved(before, intake.table):
        unstage(change, "grid")  # its spots were drawn from the misread places
        change.update(dropped_grid=before.grid.generation)
    log.loc[intake.superseded, "undone"] = True
    log.loc[intake.superseded, "replaced_by"] = change.token
    stage_log(change, log, _entries(change, request.table, old.rules, intake))
    changes_graph = bool(intake.superseded) or _changes_graph(before, report, intake)
    return _with_rejects(change, report, [*intake.accounts, *intake.read_again]), changes_graph


def _counts(accounts: Sequence[FileReport]) -> dict[str, Any]:
    counts = pd.concat([account.outcome for account in accounts]).value_counts()
    return {"rows_read": int(counts.sum())} | {outcome: int(counts.get(outcome, 0)) for outcome in OUTCOMES}


def _report(before: Record, request: LoadRequest, intake: CheckedLoad) -> LoadReport:
    accounts, told = intake.accounts, advice(before, request.table, intake)
    if again := [str(account.sheet.path) for account in intake.read_again]:
        more = f" and {count(len(again) - 3, 'other file')}" if len(again) > 3 else ""
        told.append(f"Read {', '.join(again[:3])}{more} again, as the corrected mapping holds there too.")
    if len(intake.waiting) and (stuck := among(intake.waiting["ride_id"], _added_rides(intake))).any():
        told.append(
            f"{count(stuck.sum(), 'early rating')} cannot land, as the ride was shared and the row names no passenger: "
            "load those ratings again with a passenger_id."
        )
    return LoadReport(
        **_counts(accounts),
        warnings=condensed(accounts) + told,
        table=request.table,
        columns={name: header for account in accounts for name, header in account.columns.items()},
        rejects_file=None,
        dry_run=request.dry_run,
        files=[str(account.sheet.path) for account in accounts],
        extra_columns={header: use for account in accounts for header, use in account.extras.items()},
        waiting=sum(account.waiting for account in accounts),
        replaced=read_log(before).loc[intake.superseded, "load"].unique().tolist(),
    )


def _added_rides(intake: MergedFiles) -> pd.Series:
    added = [account.keys["ride_id"][account.outcome == "added"] for account in intake.accounts]
    return pd.concat(added)


def _is_repeat(before: Record, report: LoadReport, intake: MergedFiles) -> bool:
    """The same files again, changing nothing. One undo then takes back both loads."""
    if report.added or report.updated or intake.rules != before.manifest.rules:
        return False
    standing = standing_loads(before, report.table)["sha256"]
    return {account.sheet.sha256 for account in intake.accounts} <= set(standing)


def _has_moved(before: Record, rides: pd.DataFrame) -> bool:
    """Whether no ride starts where any did, as when latitude and longitude had been swapped."""
    return not rides["start_lat"].isin(before.table("rides")["start_lat"]).any()


def _changes_graph(before: Record, report: LoadReport, intake: MergedFiles) -> bool:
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


def _with_rejects(change: Transaction, report: LoadReport, accounts: list[FileReport]) -> LoadReport:
    if not (rejects := [account.rejects for account in accounts if len(account.rejects)]):
        return report
    path = change.new_path("rejects", "{}.csv")
    write_table(pd.concat(rejects, ignore_index=True), path)
    return replace(report, rejects_file=str(path))


def _entries(change: Transaction, table: str, old_rules: ReadingRules, intake: CheckedLoad) -> pd.DataFrame:
    entries = [
        {
            "file": account.sheet.path.name,
            "sha256": account.sheet.sha256,
            **_counts([account]),
            "warnings": "\n".join(account.warnings),
            "path": str(account.sheet.path.absolute()),
            "headers": json.dumps([plain_name(header) for header in account.sheet.headers]),
            "columns": json.dumps(account.columns),
            "read_again": place >= len(intake.accounts),
        }
        for place, account in enumerate([*intake.accounts, *intake.read_again])
    ]
    rules = {"rules_before": old_rules.model_dump_json(), "rules_after": intake.rules.model_dump_json()}
    return pd.DataFrame(entries).assign(load=change.token, at=pd.Timestamp.now("UTC"), table=table, **rules)

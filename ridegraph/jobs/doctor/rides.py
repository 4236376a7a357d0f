"""Checks for what earlier releases could store: trips twice over, and statuses of unknown meaning."""

import pandas as pd

from ridegraph.ingest.fields.statuses import unknown_statuses
from ridegraph.ingest.same_trips import shifted_trips, stored_twice
from ridegraph.ingest.schema.keys import TRIP, is_made_up
from ridegraph.ingest.schema.sheet import among, count
from ridegraph.jobs.doctor.findings import Finding
from ridegraph.workspace.record.kept_rows import BASE, KeptRows
from ridegraph.workspace.record.loads import read_log
from ridegraph.workspace.record.record import Record


def check_statuses(record: Record) -> list[Finding]:
    """Return a warning if stored requests have a status that nobody has said the meaning of."""
    statuses = unknown_statuses(record.columns("rides", ["status"])["status"], record.manifest.rules.columns("rides"))
    if not statuses:
        return []
    listed = ", ".join(repr(status[:40]) for status in sorted(statuses)[:8])
    remedy = "Load any file of rides again, giving each to --cancelled or --completed. That settles the stored rows."
    message = f"It is not known whether rides with the status {listed} took place."
    return [Finding("statuses", "warning", message, remedy)]


def check_doubled_rides(record: Record) -> list[Finding]:
    """Return a warning for each way in which trips are doubled, and nothing if none is."""
    rides, log = record.columns("rides", [*TRIP]), read_log(record)
    log = log[~log["undone"] & (log["table"] == "rides")]
    kept = KeptRows(record, "rides", record.manifest.rules.zone)
    if findings := _files_read_twice(kept, rides, log):  # first, since loading them again also mends their values
        return findings
    if len(doubles := stored_twice(rides)):
        message = (
            f"{count(len(doubles), 'trip')} stored twice, from files that had different columns: ride "
            f"{doubles.index[0]} repeats {doubles.iloc[0]}, for one. Counts and models take them for different rides."
        )
        return [Finding("rides", "warning", message, "Run `ridegraph merge-doubles`, and then train again.")]
    return _loads_in_another_zone(kept, rides, log) if is_made_up(rides["ride_id"]).any() else []


def _files_read_twice(kept: KeptRows, rides: pd.DataFrame, log: pd.DataFrame) -> list[Finding]:
    """Warn of each file whose rows were added twice, which shows that other flags gave them other keys."""
    added = log[log["added"] > 0].dropna(subset="rules_after")
    findings = []
    for _, entries in added[added.duplicated(["sha256", "file"], keep=False)].groupby(["sha256", "file"]):
        surplus = entries["added"].sum() - entries["rows_read"].max()
        if entries["load"].isin(kept.loads).all():  # they may have been merged since
            ids = [kept.rows(load)["ride_id"] for load in entries["load"]]
            held = rides.loc[among(rides["ride_id"], pd.concat(ids)), "ride_id"]
            surplus = min(surplus, held.nunique() - max(each.nunique() for each in ids))
        if surplus > 0 and entries["rules_after"].nunique() > 1:
            file = entries["file"].iloc[0]
            message = (
                f"{count(surplus, 'trip')} stored twice, as {file} was loaded with different flags (loads "
                f"{', '.join(entries['load'])}). Counts and models take them for different rides."
            )
            remedy = (
                f"Run `ridegraph load {file}` again, which replaces those loads, or `ridegraph undo "
                f"{entries['load'].iloc[0]}` if the file is gone. Then train again."
            )
            findings.append(Finding("rides", "warning", message, remedy))
    return findings


def _loads_in_another_zone(kept: KeptRows, rides: pd.DataFrame, log: pd.DataFrame) -> list[Finding]:
    """Warn of each recent load that repeats earlier trips at shifted times.

    Only trips that start where another does can be such twins, so only those are compared.
    """
    findings = []
    rides = rides[rides["start_lat"].round(5).duplicated(keep=False)]
    earlier = among(rides["ride_id"], kept.rows(BASE)["ride_id"])
    for load in kept.loads:
        rows = kept.rows(load)
        if len(twins := shifted_trips(rides[earlier], rows[~among(rows["ride_id"], rides.loc[earlier, "ride_id"])])):
            here, there = twins["start_at"].iloc[0], twins["stored_at"].iloc[0]
            file = next(iter(log.loc[log["load"] == load, "file"]), "a file")
            message = (
                f"{count(len(twins), 'trip')} stored twice, as {file} gave them other times than an earlier file: "
                f"{here:%Y-%m-%d %H:%M} for {there:%Y-%m-%d %H:%M}, for one."
            )
            remedy = (
                f"Take it back with `ridegraph undo {load}`. To have the trips of both files, load them into a new "
                "workspace with --timezone, and with --source-timezone or --date-order where a file needs it."
            )
            findings.append(Finding("rides", "warning", message, remedy))
        earlier |= among(rides["ride_id"], rows["ride_id"])
    return findings

"""Reading extra columns of rides that hold times, such as the driver's arrival, as minutes from the ride's start."""

import re
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from ridegraph.ingest.fields.times.offsets import on_start_clock
from ridegraph.ingest.fields.times.spellings import holds_clocks, split_times
from ridegraph.ingest.fields.times.time_fields import column_times, split_column
from ridegraph.ingest.fields.typed_sheet import TypedSheet
from ridegraph.ingest.schema.rules import DateOrder, ReadingRules
from ridegraph.ingest.schema.sheet import among, first_texts
from ridegraph.ingest.schema.tables import FACTOR, StoredColumns

_NAMES_A_TIME = re.compile(r"(^|_)(at|on|time|timestamp|datetime|ts|hora|zeit)(_utc|_gmt|_local)?$|时间$")
_NAMES_AN_EVENT = re.compile(r"arriv|accept|assign|dispatch|cancel|schedul|llegada|chegada|ankunft|到达|_at$")
_NAMES_A_DURATION = re.compile(r"duration|wait|elapsed|delay|time_to")
_MINUTE, _DAY = pd.Timedelta(minutes=1), pd.Timedelta(days=1)
_EPOCH_SECONDS = 1e8  # no stored number of minutes is as large


def read_extra_times(
    typed: TypedSheet, start: pd.DataFrame | None, rules: ReadingRules, order: DateOrder | None
) -> None:
    """Put each extra column that holds times into `typed.times`, read in each date order that it may have.

    Args:
        typed: A sheet of rides whose time fields have been read.
        start: The parts of its start times, if it has any.
        rules: The workspace's time zones.
        order: The date order of its time fields, which an extra column need not share.
    """
    for name in typed.layout.extras:
        sample = first_texts(typed.cells(name))
        if holds_clocks(sample) and sample.str.contains(":").any():
            if start is not None and _NAMES_AN_EVENT.search(name) and not _NAMES_A_DURATION.search(name):
                typed.times[name] = [_nearest_to_start(typed, typed.text(name))]
        elif _holds_times(name, sample):
            parts = split_column(typed, name)
            orders: list[DateOrder | None] = [order]
            if parts["first"].count() and order != "ymd":
                orders.append("dmy" if order == "mdy" else "mdy")
            readings = [column_times(typed, name, parts, rules, each, "time") for each in orders]
            if start is not None and rules.timezone is None:
                readings = [on_start_clock(times, parts["offset"], start["offset"]) for times in readings]
            is_far = (readings[0] - typed.rows["start_at"]).abs().median() > 30 * _DAY
            if sample.str.contains(":").any() or (readings[0].count() and not is_far):  # else they are mere numbers
                typed.times[name] = readings


def settle_extra_times(files: Sequence[TypedSheet], stored: StoredColumns) -> set[str]:
    """Store each extra time as minutes from the start of its ride, and return the names that they went under.

    A row that only updates a ride takes the start from the other files or the stored rides.
    """
    settled = set()
    for name in dict.fromkeys(name for typed in files for name in typed.times):
        target = f"{name}_minutes" if _is_stored_as_written(name, stored) else name
        settled.add(target)
        for typed in (typed for typed in files if name in typed.layout.extras):
            start = _starts(typed, files, stored)
            no_times = start.where(start.isna())  # for a file in which this column holds something else
            readings = [(times - start) / _MINUTE for times in typed.times.pop(name, [no_times])]
            # The order of day and month is the one that reads most cells, and puts them nearest to their rides.
            minutes = min(readings, key=lambda minutes: (-minutes.count(), minutes.abs().sum()))
            del typed.numbers[name]
            extras = {target if each == name else each: i for each, i in typed.layout.extras.items()}
            typed.layout = replace(typed.layout, extras=extras)
            typed.put(target, minutes.round(3), "is not a time, or its ride's start is not known")
            if target not in stored:
                renamed = f" They are stored as {target.removeprefix(FACTOR)}." if target != name else ""
                typed.notes.append(
                    f"column {typed.header(target)!r} holds times, which became minutes from the start of each "
                    f"ride.{renamed}"
                )
    return settled


def _holds_times(name: str, sample: pd.Series) -> bool:
    """Say whether most of a column's sample are dates with a time of day.

    A bare number may be an epoch or a spreadsheet's count of days, so its header must say that it is a time.
    """
    spelling = r"[0-9]:[0-9]|^[0-9]{5}" if _NAMES_A_TIME.search(name) else "[0-9]:[0-9]"
    if not sample.str.contains(spelling).mean() > 0.5:
        return False
    parts = split_times(sample)
    return bool((parts["clock"].notna() | parts["epoch"].notna()).mean() > 0.5)


def _nearest_to_start(typed: TypedSheet, clocks: pd.Series) -> pd.Series:
    """Give each time of day the date that puts it nearest to its ride's start."""
    start = typed.rows["start_at"]
    wall = start.dt.tz_localize(None)
    ahead = pd.to_timedelta(split_times("2000-01-01 " + clocks)["clock"], unit="s") - (wall - wall.dt.normalize())
    return start + ((ahead + _DAY / 2) % _DAY - _DAY / 2)


def _is_stored_as_written(name: str, stored: StoredColumns) -> bool:
    """Say whether the column is stored as labels or epoch numbers, among which minutes would mean nothing."""
    if name not in stored:
        return False
    return f"{name}_minutes" in stored or stored[name].dtype == "str" or stored[name].median() > _EPOCH_SECONDS


def _starts(typed: TypedSheet, files: Sequence[TypedSheet], stored: StoredColumns) -> pd.Series:
    """Return each row's start: its own, or else the earliest known for its ride in any file or the stored rides."""
    start, ride = typed.rows["start_at"], typed.rows["ride_id"]
    if not start.hasnans:
        return start
    known = pd.concat([rows[["ride_id", "start_at"]] for rows in (stored, *(each.rows for each in files))]).dropna()
    by_ride = known[among(known["ride_id"], ride[start.isna()])].groupby("ride_id")["start_at"].min()
    return start.fillna(by_ride.reindex(ride).set_axis(start.index))

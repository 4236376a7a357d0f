"""The time fields of a sheet, with what looks wrong about them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ridegraph.ingest.rules import DateOrder, ReadingRules, letters
from ridegraph.ingest.tables import Table
from ridegraph.ingest.time_spellings import split_times, with_clocks
from ridegraph.ingest.times import assemble_times, clock_changes, is_placeholder
from ridegraph.ingest.typed import Typed

_PROBLEMS = {
    "time": "is not a date with a time of day, such as 2024-05-31 18:05",
    "date": "is not a date, such as 2024-05-31",
}
_HOUR, _HALF_A_DAY, _DAY = (pd.Timedelta(hours=hours) for hours in (1, 12, 24))
_ENOUGH = 30  # rows, to tell something from the hours that are absent


def split_fields(typed: Typed, table: Table) -> dict[str, pd.DataFrame]:
    """The parts of each time field that the sheet has."""
    parts = {}
    for name in (name for name in table.times if name in typed.layout.fields):
        text, day = typed.text(name), typed.layout.days.get(name)
        parts[name] = split_times(text) if day is None else with_clocks(typed.sheet.cells[day], text)
        if letters(typed.header(name)).endswith(("utc", "gmt")):
            parts[name]["offset"] = parts[name]["offset"].fillna(0)
    return parts


def read_times(
    typed: Typed, table: Table, fields: Mapping[str, pd.DataFrame], rules: ReadingRules, order: DateOrder | None
) -> None:
    for name, parts in fields.items():
        kind, filled = table.fields[name].kind, typed.text(name).notna()
        if name == "start_at":
            filled = parts["text"].notna()  # so that a date whose clock is missing is named in the row's rejection
        times = assemble_times(parts, rules, day_is_enough=kind == "date", order=order)
        placeholder = filled & times.isna() & is_placeholder(parts) if times.hasnans else ~times.notna()
        typed.put(name, times, _PROBLEMS[kind], filled & ~placeholder)
        typed.drop(name, placeholder, "is a placeholder for an unknown time")
        if rules.timezone:
            skipped, repeated = clock_changes(parts, rules, order)
            typed.remark(name, skipped, "moved {time} that daylight saving skips to the end of the gap")
            typed.remark(name, repeated, "took {time} that daylight saving repeats as the earliest that fits")
        if kind == "time":
            _check_clocks(typed, name, parts["clock"][times.notna() & ~parts["half"]].dropna().to_numpy())
    offsets = {offset for parts in fields.values() for offset in parts["offset"].dropna().unique()}
    if rules.timezone is None and len(offsets) > 1:
        typed.notes.append(
            "its times state different offsets, but were taken as written. "
            "To convert them, load into a new workspace with --timezone."
        )
    if table.name == "rides" and "start_at" in fields:
        _order_ride_times(typed)


def _check_clocks(typed: Typed, name: str, clocks: np.ndarray) -> None:
    hours = set(np.unique(clocks // 3600)) if len(clocks) >= _ENOUGH else set()
    if hours == set(range(1, 13)):
        typed.notes.append(f"every hour in {typed.header(name)!r} is from 1 to 12, so AM and PM may have been lost.")
    elif hours and not clocks.any():
        typed.notes.append(f"every time in {typed.header(name)!r} is midnight, so the time of day may have been lost.")


def _order_ride_times(typed: Typed) -> None:
    rows, layout, start = typed.rows, typed.layout, typed.rows["start_at"]
    start_day = layout.days.get("start_at", layout.fields["start_at"])
    for name, days in (("requested_at", -1), ("end_at", 1)):
        if layout.days.get(name) == start_day:  # a clock time with the start's date may lie across midnight from it
            rows[name] = rows[name].mask((start - rows[name]) * days > _HALF_A_DAY, _days_later(rows[name], days))
    if (early := rows["end_at"] < start).any():
        # An end in the hour that daylight saving repeats is its second pass, if the first would precede the start.
        end, later = rows["end_at"], rows["end_at"] + _HOUR
        rows["end_at"] = end.mask(early & (later.dt.tz_localize(None) == end.dt.tz_localize(None)), later)
        typed.drop("end_at", rows["end_at"] < start, "is before the ride's start")
    typed.remark("start_at", start > pd.Timestamp.now("UTC") + 366 * _DAY, "kept {time} over a year in the future")


def _days_later(times: pd.Series, days: int) -> pd.Series:
    moved = times.dt.tz_localize(None) + days * _DAY
    return moved.dt.tz_localize(times.dt.tz, ambiguous=np.ones(len(times), bool), nonexistent="shift_forward")

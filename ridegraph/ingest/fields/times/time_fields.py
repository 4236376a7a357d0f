"""Reading the time fields of a sheet, and recording what looks wrong about them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ridegraph.errors import InputError
from ridegraph.ingest.fields.times.assembly import assemble_times, clock_changes, is_placeholder
from ridegraph.ingest.fields.times.offsets import check_one_clock, on_start_clock
from ridegraph.ingest.fields.times.spellings import split_times, with_clocks
from ridegraph.ingest.fields.typed_sheet import TypedSheet
from ridegraph.ingest.schema.rules import DateOrder, ReadingRules, letters, plain_name
from ridegraph.ingest.schema.sheet import as_text
from ridegraph.ingest.schema.tables import FieldKind, Table

_PROBLEMS = {
    "time": "is not a date with a time of day, such as 2024-05-31 18:05",
    "date": "is not a date, such as 2024-05-31",
}
PLACEHOLDER = "is a placeholder for an unknown time"
_HOUR, _HALF_A_DAY, _DAY = (pd.Timedelta(hours=hours) for hours in (1, 12, 24))
_ENOUGH = 30  # rows, to tell something from the hours that are absent


def split_fields(typed: TypedSheet, table: Table) -> dict[str, pd.DataFrame]:
    """Return the parts of each time field that the sheet has, by field."""
    return {name: split_column(typed, name) for name in table.times if name in typed.layout.fields}


def split_column(typed: TypedSheet, name: str) -> pd.DataFrame:
    """Return the parts of one column of times, believing a header that ends in UTC, GMT or local."""
    text, day, header = typed.cells(name), typed.layout.days.get(name), letters(typed.header(name))
    parts = split_times(text) if day is None else with_clocks(as_text(typed.sheet.cells[day]), as_text(text))
    if header.endswith(("utc", "gmt")):
        parts["offset"] = parts["offset"].fillna(0)
    elif header.endswith("local"):  # some exports end every time with a Z, even the local ones
        parts["offset"] = parts["offset"].mask(parts["offset"] == 0)
    return parts


def column_times(
    typed: TypedSheet, name: str, parts: pd.DataFrame, rules: ReadingRules, order: DateOrder | None, kind: FieldKind
) -> pd.Series:
    """Put a column's times together, as `assemble_times` does. A day alone is enough if `kind` is "date".

    Times that their header calls local are the city's, whatever the zone of the file's other times.
    """
    if letters(typed.header(name)).endswith("local"):
        rules = rules.model_copy(update={"source_timezone": None})
    return assemble_times(parts, rules, day_is_enough=kind == "date", order=order)


def read_times(
    typed: TypedSheet, table: Table, fields: Mapping[str, pd.DataFrame], rules: ReadingRules, order: DateOrder | None
) -> None:
    """Store the sheet's time fields, with a fault or a remark for each cell that is odd.

    Args:
        typed: The sheet.
        table: The table that it fills.
        fields: The parts of each time field, from `split_fields`.
        rules: The workspace's time zones.
        order: The order of day and month in this sheet.

    Raises:
        InputError: The times of day seem to be cut short, or the times cannot be compared without a time zone.
    """
    for name, parts in fields.items():
        kind = table.fields[name].kind
        # A start's date counts even if its time of day is missing, so that the row's rejection names it.
        filled = (parts["text"] if name == "start_at" else typed.cells(name)).notna()
        times = column_times(typed, name, parts, rules, order, kind)
        placeholder = filled & times.isna()
        if placeholder.any():
            placeholder &= is_placeholder(parts)
        typed.put(name, times, _PROBLEMS[kind], filled & ~placeholder)
        typed.drop(name, placeholder, PLACEHOLDER)
        if rules.timezone:
            skipped, repeated = clock_changes(parts, rules, order)
            typed.remark(name, skipped, "moved {time} that daylight saving skips to the end of the gap")
            typed.remark(name, repeated, "took {time} that daylight saving repeats as the earliest that fits")
        if kind == "time":
            _check_clocks(typed, name, parts["clock"][times.notna() & ~parts["half"]].dropna().to_numpy())
    if rules.timezone is None:
        check_one_clock(typed, fields)
        for name in ("requested_at", "end_at"):
            if name in fields and "start_at" in fields:
                times = on_start_clock(typed.rows[name], fields[name]["offset"], fields["start_at"]["offset"])
                moved = times.notna() & (times != typed.rows[name])
                typed.remark(name, moved, "restated {time} across a clock change in the offset of the ride's start")
                typed.rows[name] = times
    if table.name == "rides" and "start_at" in fields:
        _order_ride_times(typed)


def _check_clocks(typed: TypedSheet, name: str, clocks: np.ndarray) -> None:
    """Stop at times of day that seem to have been cut short, unless the user has named the column."""
    hours = set(np.unique(clocks // 3600)) if len(clocks) >= _ENOUGH else set()
    header = typed.header(name)
    if hours == set(range(1, 13)):
        doubt = f"every hour in {header!r} is from 1 to 12, so AM and PM may have been lost"
    elif hours and not clocks.any() and name != "rated_at":  # ratings may well be collected each midnight
        doubt = f"every time in {header!r} is midnight, so the time of day may have been lost"
    else:
        return
    if name not in typed.rules.fields.values():
        raise InputError(
            f"{typed.sheet.path}: {doubt}. Export the times again on a 24-hour clock; or, if they are right, confirm "
            f"them with --map {name}={'+'.join(map(plain_name, header.split('+')))}."
        )
    typed.notes.append(f"{doubt}. The times were taken as written, because --map names the column.")


def _order_ride_times(typed: TypedSheet) -> None:
    """Mend requests and ends across midnight or a clock change, drop ends before the start, and note future starts."""
    rows, layout, start = typed.rows, typed.layout, typed.rows["start_at"]
    day_columns = layout.fields | layout.days
    for name, days in (("requested_at", -1), ("end_at", 1)):
        # A clock time with the start's date may lie across midnight from it.
        if day_columns.get(name) == day_columns["start_at"]:
            rows[name] = rows[name].mask((start - rows[name]) * days > _HALF_A_DAY, _days_later(rows[name], days))
    if (early := rows["end_at"] < start).any():
        # An end in the hour that daylight saving repeats is its second pass, if the first would precede the start.
        end, later = rows["end_at"], rows["end_at"] + _HOUR
        rows["end_at"] = end.mask(early & (later.dt.tz_localize(None) == end.dt.tz_localize(None)), later)
        typed.drop("end_at", rows["end_at"] < start, "is before the ride's start")
    typed.remark("start_at", start > pd.Timestamp.now("UTC") + 366 * _DAY, "kept {time} over a year in the future")


def _days_later(times: pd.Series, days: int) -> pd.Series:
    """Return the same times of day some days later, across any clock change."""
    moved = times.dt.tz_localize(None) + days * _DAY
    return moved.dt.tz_localize(times.dt.tz, ambiguous=np.ones(len(times), bool), nonexistent="shift_forward")

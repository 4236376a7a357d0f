"""Dates and times, read into the workspace's zone."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import Path
from zoneinfo import available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ridegraph.errors import InputError
from ridegraph.ingest.rules import DateOrder, ReadingRules

_WRITTEN = (
    r"(?i)^(?:(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)"
    r"|(?P<first>\d\d?)[-/.](?P<second>\d\d?)(?:[-/.](?P<late_year>\d{4})|[/.](?P<short_year>\d\d)))"  # not 24-03-01
    r"(?:[ T,]+(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?"
    r"[\s\x{202f}]*(?:(?P<half>[ap])\.? ?m\.?)?"
    r"\s*(?P<utc>Z|UTC|GMT)?(?:(?P<sign>[+-])(?P<offset_hours>\d\d):?(?P<offset_minutes>\d\d)?)?)?$"
)
_YEARS = (1990, 2199)  # earlier ones are placeholders, such as 1970-01-01
_ORDER_NAMES = {"dmy": "day first", "mdy": "month first"}


def check_zone(name: str, flag: str) -> str:
    if name not in available_timezones():
        raise InputError(f"{flag} {name!r} is not a time zone. Give a name such as America/Lima or UTC.")
    return name


def split_times(text: pd.Series) -> pd.DataFrame:
    """The written parts of each cell, and the cell itself as `text`."""
    found = pc.extract_regex(pa.table({"text": text}).column(0).combine_chunks(), _WRITTEN)
    parts = pd.DataFrame({"text": text})
    for part, column in zip(found.type, found.flatten(), strict=True):
        column = pc.if_else(pc.equal(column, ""), None, column)
        if part.name in ("half", "utc", "sign"):
            parts[part.name] = pd.Series(pc.utf8_lower(column), index=text.index, dtype="str")
        else:
            parts[part.name] = column.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return parts


def decide_date_order(
    path: Path, columns: Mapping[str, pd.DataFrame], known: DateOrder | None, *, insisted: bool
) -> DateOrder | None:
    """Day or month first, for the whole file: as its dates prove, else as `known`."""

    def example(header: str, rows: pd.Series) -> str:
        return f"row {rows.idxmax()}, column {header!r} has {columns[header]['text'][rows.idxmax()]!r}"

    proof: dict[DateOrder, str] = {}
    doubtful = None
    for header, parts in columns.items():
        first, second = parts["first"], parts["second"]
        if (rows := first.between(13, 31) & second.between(1, 12)).any():
            proof.setdefault("dmy", example(header, rows))
        if (rows := second.between(13, 31) & first.between(1, 12)).any():
            proof.setdefault("mdy", example(header, rows))
        if (rows := first.between(1, 12) & second.between(1, 12) & (first != second)).any():
            doubtful = doubtful or example(header, rows)
    if len(proof) == 2:
        raise InputError(
            f"{path} mixes day-first and month-first dates: {proof['dmy']}, but {proof['mdy']}. Export it again with "
            "one spelling, best YYYY-MM-DD."
        )
    for order, where in proof.items():
        if insisted and order != known:
            raise InputError(f"{path}: {where}, which is {_ORDER_NAMES[order]}. Use --date-order {order}.")
        return order
    if doubtful and known is None:
        raise InputError(f"{path}: {doubtful}, which may be day or month first. Add --date-order dmy or mdy.")
    return known


def assemble_times(parts: pd.DataFrame, rules: ReadingRules, *, day_is_enough: bool) -> pd.Series:
    """Missing where unreadable, impossible, a placeholder, or a day alone where the time of day is needed."""
    day, month = ("second", "first") if rules.date_order == "mdy" else ("first", "second")
    short = parts["short_year"]
    year = parts["year"].fillna(parts["late_year"]).fillna(short + np.where(short < 69, 2000, 1900))
    date = pd.DataFrame(
        {"year": year, "month": parts["month"].fillna(parts[month]), "day": parts["day"].fillna(parts[day])}
    )
    hour = parts["hour"].where(
        parts["half"].isna() | (parts["hour"] > 12), parts["hour"] % 12 + 12 * (parts["half"] == "p")
    )
    seconds = hour.fillna(0) * 3600 + parts["minute"].fillna(0) * 60 + parts["seconds"].fillna(0)
    usable = year.between(*_YEARS) & ((hour < 24) | (hour.isna() & day_is_enough))
    midnight = pd.to_datetime(date[usable].astype("int64"), errors="coerce").dt.as_unit("us").reindex(parts.index)
    written = midnight + _span(seconds)

    if rules.timezone is None:
        times = written.dt.tz_localize("UTC")
    else:
        offset = _offset(parts)
        stated = (written - _span(offset.fillna(0))).dt.tz_localize("UTC").dt.tz_convert(rules.zone)
        local = written.dt.tz_localize(
            rules.source_timezone or rules.zone, ambiguous=np.ones(len(written), bool), nonexistent="shift_forward"
        )
        times = stated.where(offset.notna(), local.dt.tz_convert(rules.zone))
    return times.fillna(_epoch(parts["text"]).dt.tz_convert(rules.zone)).dt.as_unit("us")


def moment(value: str | datetime, rules: ReadingRules, flag: str) -> pd.Timestamp:
    """A time given as an argument: year first, and local to the city unless it has an offset."""
    parts = split_times(pd.Series([value if isinstance(value, str) else value.isoformat()], dtype="str"))
    time = assemble_times(parts, rules.model_copy(update={"source_timezone": None}), day_is_enough=True).iloc[0]
    if pd.isna(time) or parts["year"].isna().all():
        raise InputError(f"{flag} {value!r} is not a time. Write it like 2024-05-31 or '2024-05-31 18:00'.")
    return time


def offsets_differ(columns: Iterable[pd.DataFrame]) -> bool:
    return len({offset for parts in columns for offset in _offset(parts).dropna().unique()}) > 1


def _offset(parts: pd.DataFrame) -> pd.Series:
    """Seconds ahead of UTC, where stated."""
    offset = parts["offset_hours"] * 3600 + parts["offset_minutes"].fillna(0) * 60
    return offset.where(parts["sign"] != "-", -offset).mask(parts["utc"].notna() & offset.isna(), 0)


def _epoch(text: pd.Series) -> pd.Series:
    number = text.where(text.str.fullmatch(r"(?:[0-9]{9,10}|[0-9]{12,13})(?:\.[0-9]+)?")).astype("float64")
    seconds = number.where(number < 1e11, number / 1000)
    times = pd.Timestamp(0, tz="UTC").as_unit("us") + _span(seconds)
    return times.where(times.dt.year.between(*_YEARS))


def _span(seconds: pd.Series) -> pd.Series:
    micros = (seconds.fillna(0) * 1e6).round().astype("int64")
    return micros.astype("timedelta64[us]").where(seconds.notna())

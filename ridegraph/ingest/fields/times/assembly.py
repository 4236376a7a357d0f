"""Putting the parts of times, from `split_times`, together in the workspace's time zone."""

import re
from datetime import datetime
from zoneinfo import available_timezones

import numpy as np
import pandas as pd

from ridegraph.errors import InputError
from ridegraph.ingest.fields.times.spellings import DASH, split_times
from ridegraph.ingest.schema.rules import DateOrder, ReadingRules

_YEARS = (1990, 2199)  # earlier ones are placeholders, such as 1970-01-01
_EPOCHS = tuple(pd.Timestamp(year=year, month=1, day=1).timestamp() for year in (_YEARS[0], _YEARS[1] + 1))


def check_zone(name: str, flag: str) -> str:
    """Return `name` if it is a time zone. Otherwise raise an `InputError` that names the `flag` it was given to."""
    if name not in available_timezones():
        raise InputError(f"{flag} {name!r} is not a time zone. Give a name such as America/Lima or UTC.")
    return name


def assemble_times(
    parts: pd.DataFrame, rules: ReadingRules, *, day_is_enough: bool, order: DateOrder | None = None
) -> pd.Series:
    """Return the times that some parts spell, in the workspace's zone.

    Args:
        parts: The result of `split_times`.
        rules: The workspace's zones and date order. Without a zone, the offsets that cells state are ignored.
        day_is_enough: Whether a date with no time of day counts, as midnight.
        order: The file's own date order. Without it the workspace's is used, and 24-03-01 is not read.

    Returns:
        The times, missing where unreadable, impossible, a placeholder, or a day alone where that is not enough.
    """
    written = pd.DatetimeIndex(written_times(parts, order or rules.date_order, day_is_enough=day_is_enough))
    if order is None:
        written = written.where(parts["short_year"].isna() | (parts["mark"] != DASH))
    instants = written.to_numpy()
    if rules.timezone is not None:
        zone, first = rules.source_timezone or rules.zone, np.ones(len(written), bool)
        local = written.tz_localize(zone, ambiguous=first, nonexistent="shift_forward").tz_convert(None)
        local = local.where(~_names_other_zone(parts, zone))
        instants = np.where(parts["offset"].notna(), instants - _micros(parts["offset"].to_numpy()), local)
    epoch = parts["epoch"].to_numpy()
    counted = np.datetime64(0, "us") + _micros(np.where((epoch >= _EPOCHS[0]) & (epoch < _EPOCHS[1]), epoch, np.nan))
    times = pd.DatetimeIndex(np.where(np.isnan(epoch), instants, counted), tz="UTC")
    return pd.Series(times.tz_convert(rules.zone).as_unit("us"), index=parts.index)


def written_times(parts: pd.DataFrame, order: DateOrder | None, *, day_is_enough: bool = True) -> np.ndarray:
    """Return the dates and times of day as written, in no zone. Epochs and unusable cells give NaT."""
    year, month, day, clock = (parts[name].to_numpy() for name in ("year", "month", "day", "clock"))
    first, second, late, short = (parts[name].to_numpy() for name in ("first", "second", "late_year", "short_year"))
    if order == "ymd":
        first, short = short, np.where(np.isnan(short), np.nan, first)
    elif order == "mdy":
        first, second = second, first
    year = np.fmax(year, np.fmax(late, short + np.where(short < 69, 2000, 1900)))
    month, day = np.fmax(month, second), np.fmax(day, first)
    usable = (year >= _YEARS[0]) & (year <= _YEARS[1]) & (month >= 1) & (month <= 12) & (day >= 1)
    usable &= (clock <= 86400) | (np.isnan(clock) & day_is_enough)
    months = np.where(usable, (year - 1970) * 12 + month - 1, 0).astype("int64").astype("datetime64[M]")
    days = months.astype("datetime64[D]") + np.where(usable, day - 1, 0).astype("int64")
    usable &= days.astype("datetime64[M]") == months
    return days + _micros(np.where(usable, np.where(np.isnan(clock), 0, clock), np.nan))


def is_placeholder(parts: pd.DataFrame) -> pd.Series:
    """Say for each cell whether it stands for an unknown time: 0, -1, or a year before 1990 or after 2199."""
    year = parts["year"].fillna(parts["late_year"])
    out_of_range = year.notna() & ~year.between(*_YEARS)
    return out_of_range | parts["short_year"].between(69, 89) | parts["text"].isin(["0", "0.0", "-1"])


def clock_changes(parts: pd.DataFrame, rules: ReadingRules, order: DateOrder | None) -> tuple[pd.Series, pd.Series]:
    """Return two masks of the times with no offset: those that daylight saving skips, and those that it repeats."""
    written = pd.Series(written_times(parts, order, day_is_enough=False), parts.index).where(parts["offset"].isna())
    zone = rules.source_timezone or rules.zone
    odd = written.notna() & written.dt.tz_localize(zone, ambiguous="NaT", nonexistent="NaT").isna()
    if not odd.any():
        return odd, odd
    repeated = odd & written.dt.tz_localize(zone, ambiguous="NaT", nonexistent="shift_forward").isna()
    return odd & ~repeated, repeated


def moment(value: str | datetime, rules: ReadingRules, flag: str) -> pd.Timestamp:
    """Read a time that was given to `flag`. It is local to the city unless it has an offset.

    Raises:
        InputError: It is no time, is a bare number, or leaves the order of day and month in doubt.
    """
    text = value if isinstance(value, str) else value.isoformat()
    parts = split_times(pd.Series([text], dtype="str"))
    time = assemble_times(parts, rules.model_copy(update={"source_timezone": None}), day_is_enough=True).iloc[0]
    if pd.isna(time) or parts["year"].isna().all() or (text.partition(".")[0].isdecimal() and text[4:5] != "."):
        raise InputError(f"{flag} {value!r} is not a time. Write it like 2024-05-31 or '2024-05-31 18:00'.")
    return time


def _names_other_zone(parts: pd.DataFrame, zone: str) -> pd.Series:
    """Say for each cell whether it ends in the abbreviation of another zone than `zone`.

    An abbreviation such as CST has several meanings, so only those of the zone that was given are believed.
    """
    if not parts["respelled"].any():
        return parts["respelled"]
    own = "|".join(re.escape(f"{pd.Timestamp(2024, month, 1, tz=zone):%Z}") for month in (1, 7))
    text = parts["text"].where(parts["respelled"]).str
    return text.contains(r" [a-z]{2,4}t$", case=False) & ~text.contains(f" (?:{own})$", case=False)


def _micros(seconds: np.ndarray) -> np.ndarray:
    """Return numbers of seconds as timedeltas in microseconds."""
    return np.round(seconds * 1e6).astype("timedelta64[us]")

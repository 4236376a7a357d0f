"""Finding and joining a time that is spread over three or more columns, such as year, month, day, hour and minute."""

import re
from collections.abc import Collection, Sequence

import pandas as pd

from ridegraph.ingest.fields.numbers.spellings import without_float_tail
from ridegraph.ingest.fields.times.spellings import holds_days
from ridegraph.ingest.schema.rules import letters
from ridegraph.ingest.schema.tables import END, START

MOST_COLUMNS = 7  # from the year to the second, and AM or PM
_UNITS = {
    "year": "year|yr|ano|anio|annee|jahr|年",
    "month": "month|mo|mes|mois|monat|月",
    "day": "day|dayofmonth|dia|jour|tag|日",
    "hour": "hour|hr|hora|heure|stunde|小?时",
    "minute": "minute|min|minuto|分钟?",
    "second": "second|sec|segundo|seconde|sekunde|秒",
}
_PREFIXES = {"start_at": f"({START})?", "end_at": END, "requested_at": "request|requested|booking", "at": ""}


def unit_columns(columns: Collection[str], field: str) -> dict[str, str]:
    """Find the column for each unit of a time field, from the year down, such as pickup_hour for its hour."""
    if field not in _PREFIXES:
        return {}
    return {
        unit: column
        for unit, spelling in _UNITS.items()
        for column in columns
        if re.fullmatch(f"({_PREFIXES[field]})({spelling})", letters(column))
    }


def spread_times(columns: Collection[str], fields: Sequence[str]) -> dict[str, str]:
    """Return what --map needs for each of the time fields whose year, month and day have columns of their own."""
    found = {field: unit_columns(columns, field) for field in fields}
    return {
        field: "+".join(units.values())
        for field, units in found.items()
        if list(units) == list(_UNITS)[: max(3, len(units))]
    }


def from_year_down(columns: Sequence[str]) -> list[str]:
    """Sort columns that are all named after their units. Any others are taken to be in order already."""
    for field in _PREFIXES:
        if len(units := unit_columns(columns, field)) == len(columns):
            return list(units.values())
    return list(columns)


def joined_time(columns: Sequence[pd.Series]) -> pd.Series:
    """Join the columns of a time into one column of text.

    They are, in order: a date, or a year, month and day; then a time of day or its parts; then perhaps AM or PM. A row
    that lacks part of its time of day gets the date alone.
    """
    parts = [without_float_tail(column) for column in columns]
    half = " " + parts.pop() if parts[-1].str.fullmatch(r"(?i)[ap]\.?m\.?").any() else ""
    if holds_days(parts[0]) or len(parts) < 3:
        date, clock = parts[0], parts[1:]
    else:
        date, clock = parts[0] + "-" + parts[1] + "-" + parts[2], parts[3:]
    if not clock:
        return date
    time = clock[0] if clock[1:] else clock[0].str.replace(r"^([0-9]{1,2})$", r"\1:00", regex=True)
    for part in clock[1:]:
        time = time + ":" + part.str.replace(r"^([0-9])\b", r"0\1", regex=True)
    date = date.str.replace(r"[ T]00:00(?::00(?:\.0+)?)?$", "", regex=True)  # a date that is stored as a timestamp
    return (date + " " + time + half).fillna(date)

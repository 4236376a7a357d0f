"""From a sheet's text to typed rows. A bad cell becomes a missing value and a recorded fault."""

import re
from dataclasses import dataclass, field

import pandas as pd

from ridegraph.errors import InputError
from ridegraph.ingest.files import Sheet
from ridegraph.ingest.headers import Layout
from ridegraph.ingest.numbers import parse_decimals, parse_numbers, without_float_tail
from ridegraph.ingest.paths import parse_paths, path_points
from ridegraph.ingest.rules import ReadingRules
from ridegraph.ingest.tables import Table
from ridegraph.ingest.times import assemble_times, decide_date_order, offsets_differ, split_times

_MOSTLY = 0.9  # of an extra column's cells must be numbers for it to be read as numbers
_CODE = re.compile(r"(^|_)(id|code|zip|postcode|phone)$")
_PROBLEMS = {
    "time": "is not a date with a time of day, such as 2024-05-31 18:05",
    "date": "is not a date, such as 2024-05-31",
    "lat": "is not a latitude from -90 to 90",
    "lon": "is not a longitude from -180 to 180",
    "path": "is not a list of [longitude, latitude] pairs or a LINESTRING",
    "number": "is not a number",
    "rating": "is not a rating from 1 to 5",
}


@dataclass(frozen=True)
class Fault:
    name: str  # the stored column
    rows: pd.Index
    problem: str


@dataclass
class Typed:
    rows: pd.DataFrame  # every field of the table, then the extras; indexed like the sheet
    rules: ReadingRules  # with the date order of this file
    faults: list[Fault] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # warnings about the file as a whole
    zero_ratings: pd.Index = field(default_factory=lambda: pd.Index([]))

    def drop(self, name: str, bad: pd.Series, problem: str) -> None:
        if bad.any():
            self.faults.append(Fault(name, bad.index[bad], problem))
            self.rows[name] = self.rows[name].mask(bad)


def type_cells(
    sheet: Sheet, layout: Layout, table: Table, rules: ReadingRules, stored: pd.DataFrame, *, insist_on_order: bool
) -> Typed:
    """`stored` is the table so far: a column that it holds as text stays text."""
    kinds = {name: table.fields[name].kind for name in layout.fields}
    text = {name: sheet.cells[i] for name, i in (layout.fields | layout.extras).items()}
    parts = {name: split_times(text[name]) for name, kind in kinds.items() if kind in ("time", "date")}
    by_header = {sheet.headers[layout.fields[name]]: frame for name, frame in parts.items()}
    order = decide_date_order(sheet.path, by_header, rules.date_order, insisted=insist_on_order)
    typed = Typed(table.empty(rules.zone).reindex(sheet.cells.index), rules.with_date_order(order))
    if rules.date_order not in (None, order):
        typed.notes.append(
            f"its dates can only be {order}, and were read so. Other files are still read as {rules.date_order}."
        )
    if rules.timezone is None and offsets_differ(parts.values()):
        typed.notes.append(
            "its times state different offsets, but were taken as written. "
            "To convert them, load into a new workspace with --timezone."
        )
    comma = any(text[name].str.contains(",", regex=False).any() for name, kind in kinds.items() if kind == "lat")

    for name, kind in kinds.items():
        match kind:
            case "id":
                values = without_float_tail(text[name])
                _refuse_rounded_ids(sheet, layout.fields[name])
            case "text":
                values = text[name]
            case "time" | "date":
                values = assemble_times(parts[name], typed.rules, day_is_enough=kind == "date")
            case "lat" | "lon":
                values = parse_decimals(text[name])
                values = values.where(values.abs() <= (90 if kind == "lat" else 180))
            case "path":
                text[name] = text[name].mask(text[name] == "[]")
                values = parse_paths(text[name])
            case "number":
                values = parse_numbers(text[name], decimal_comma=comma)
            case "rating":
                values = parse_decimals(text[name])
                _refuse_other_scale(sheet, layout.fields[name], values)
                typed.zero_ratings = values.index[values == 0]
                text[name], values = text[name].mask(values == 0), values.where(values.between(1, 5))
        typed.rows[name] = values
        typed.drop(name, text[name].notna() & values.isna(), _PROBLEMS.get(kind, ""))

    for name in layout.extras:
        _type_extra(typed, name, text[name], stored.get(name), decimal_comma=comma)
    _check_together(typed, table)
    return typed


def _type_extra(typed: Typed, name: str, text: pd.Series, stored: pd.Series | None, *, decimal_comma: bool) -> None:
    """Numbers or labels. Stored numbers count too, so that one odd cell in a small file does not turn the column."""
    numbers = parse_numbers(text, decimal_comma=decimal_comma)
    if stored is None:
        is_label, earlier = bool(_CODE.search(name[2:]) or text.str.fullmatch(r"0[0-9]+").any()), 0
    else:
        is_label, earlier = stored.dtype == "str", stored.count()
    if is_label or numbers.count() + earlier < _MOSTLY * (text.count() + earlier):
        lower = text.str.lower()
        typed.rows[name] = without_float_tail(text.mask(lower.isin(["true", "false"]), lower))
        if earlier and not is_label:
            typed.notes.append(
                f"{name[2:]} held numbers and now holds text, so all its values are labels from here on."
            )
    else:
        typed.rows[name] = numbers
        typed.drop(name, text.notna() & numbers.isna(), "is not a number, unlike the rest of its column")


def _check_together(typed: Typed, table: Table) -> None:
    rows = typed.rows
    for lat in (name for name, spec in table.fields.items() if spec.kind == "lat"):
        lon = lat.removesuffix("lat") + "lon"
        typed.drop(lat, (rows[lat] == 0) & (rows[lon] == 0), "puts the place at 0, 0, which stands for unknown")
        explained = rows.index.isin(rows.index[:0].append([f.rows for f in typed.faults if f.name in (lat, lon)]))
        typed.drop(lat, rows[lat].notna() & rows[lon].isna() & ~explained, "has no longitude to go with it")
        typed.drop(lon, rows[lon].notna() & rows[lat].isna() & ~explained, "has no latitude to go with it")
        rows[[lat, lon]] = rows[[lat, lon]].where(rows[lat].notna() & rows[lon].notna(), axis=0)
    if table.name == "rides":
        # An end in the hour that daylight saving repeats is its second pass, if the first would precede the start.
        end, later = rows["end_at"], rows["end_at"] + pd.Timedelta(hours=1)
        repeats = later.dt.tz_localize(None) == end.dt.tz_localize(None)
        rows["end_at"] = end.mask(repeats & (end < rows["start_at"]), later)
        typed.drop("end_at", rows["end_at"] < rows["start_at"], "is before the ride's start")
        points = path_points(rows["path"])
        ends = {"start": points["step"] == 0, "end": (points["step"] == points["last"]) & (points["last"] > 0)}
        for side, chosen in ends.items():
            for axis in ("lat", "lon"):
                rows[f"{side}_{axis}"] = rows[f"{side}_{axis}"].fillna(points.loc[chosen, axis])


def _refuse_other_scale(sheet: Sheet, column: int, ratings: pd.Series) -> None:
    above = ratings > 5
    if above.sum() > max(1, 0.05 * (ratings > 0).sum()):
        raise InputError(
            f"{sheet.path}, row {above.idxmax()}, column {sheet.headers[column]!r}: {ratings[above].iloc[0]:g} and "
            f"{above.sum() - 1:,} more ratings are above 5. Convert the column to a scale of 1 to 5."
        )


def _refuse_rounded_ids(sheet: Sheet, column: int) -> None:
    rounded = sheet.cells[column].str.fullmatch(r"[0-9](?:[.,][0-9]+)?[eE]\+[0-9]+")
    if rounded.any():
        raise InputError(
            f"{sheet.path}, row {rounded.idxmax()}, column {sheet.headers[column]!r}: the id "
            f"{sheet.cells[column][rounded].iloc[0]!r} was rounded like a number, so different ids may now look alike. "
            "Export the column as text."
        )

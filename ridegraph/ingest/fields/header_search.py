"""Looking through a sheet's headers for each field of a table, and collecting the doubts for the user to settle."""

import re
from collections.abc import Callable, Sequence

import pandas as pd

from ridegraph.errors import InputError
from ridegraph.ingest.fields.places.points import holds_points
from ridegraph.ingest.fields.times.spellings import holds_clocks, holds_days, holds_instants
from ridegraph.ingest.fields.times.split_columns import unit_columns
from ridegraph.ingest.schema.rules import ColumnRules, letters, plain_name
from ridegraph.ingest.schema.sheet import Sheet
from ridegraph.ingest.schema.tables import PLAIN_TIME, Table

_MAYBE_RATING = re.compile(r"(?<!ope)rating|score|(^|_)stars?(_|$)|calificaci|avalia|bewertung|评分|星级")
_SUMMARY = re.compile(r"(^|_)(avg|average|mean|count|total|lifetime)(_|$)")
_CLOCK_NAMED = re.compile(r"(utc|gmt|local)$")


class HeaderSearch:
    """One search of a sheet. Each step moves columns from `free` to the fields, or notes a doubt and goes on."""

    def __init__(self, sheet: Sheet, table: Table, rules: ColumnRules) -> None:
        self._sheet, self._table, self._rules = sheet, table, rules
        self._position = {name: i for i, name in enumerate(column_names(sheet))}
        self._letters = [letters(header) for header in sheet.headers]
        self.free = {name: i for name, i in self._position.items() if name not in rules.ignored}
        self.fields: dict[str, int] = {}
        self.days: dict[str, int] = {}
        self.spread: dict[str, list[int]] = {}
        self._doubts: list[str] = []
        self._twins: dict[str, list[str]] = {}  # for each time that is given twice: its local column, then that in UTC

    def take_remembered(self) -> None:
        for joined, name in reversed(self._rules.fields.items()):
            columns = joined.split("+")
            if name not in self.fields and columns[-1] in self.free and self._position.keys() >= set(columns):
                self._take_together(name, columns)

    def take_spelled(self, name: str) -> None:
        found = [] if name in self.fields else self._matches(letters(name), *self._table.fields[name].spellings)
        if len(found) > 1 and name in self._table.times:
            clocks = [column for column in found if holds_clocks(self._cells(column))]
            whole = [column for column in found if holds_instants(self._cells(column))]
            found = whole or clocks or [column for column in found if self._cells(column).count()] or found
        if found:
            self.fields[name] = self._take(name, found)

    def complete_time(self, name: str) -> None:
        """Find the date of a clock time, or the clock time of a date."""
        if name not in self.fields or name in self.days or name in self.spread:
            return
        own, units = column_names(self._sheet)[self.fields[name]], unit_columns(self.free, name)
        spec, cells = self._table.fields[name], self._sheet.cells[self.fields[name]]
        if holds_clocks(cells):
            if days := self._matches(
                *spec.spellings, *(["day"] if name in ("at", "start_at") else []), holding=holds_days
            ):
                self.days[name] = self._take(name, days)
            elif units.keys() >= {"year", "month", "day"}:
                self._take_together(name, [units["year"], units["month"], units["day"], own])
            elif name in ("requested_at", "end_at") and "start_at" in self.spread:
                start = self.spread["start_at"]
                date = start[:1] if holds_days(self._sheet.cells[start[0]]) else start[:3]
                self._take_together(name, [*(column_names(self._sheet)[i] for i in date), own])
            elif name in ("requested_at", "end_at") and "start_at" in self.fields:
                self.days[name] = self.days.get("start_at", self.fields["start_at"])
            return
        if units.keys() >= {"hour", "minute"} and holds_days(cells):
            self._take_together(name, [own, *(units[unit] for unit in ("hour", "minute", "second") if unit in units)])
            return
        hours = self._matches("hour|hr") if spec.kind == "date" else []
        if (clocks := self._matches(*spec.spellings, holding=holds_clocks) or hours) and holds_days(cells):
            self.days[name], self.fields[name] = self.fields[name], self._take(name, clocks)

    def complete_place(self, lat: str, lon: str) -> None:
        given = [self.fields[name] for name in (lat, lon) if name in self.fields]
        if not given and (found := self._matches(str(self._table.fields[lat].pairs), holding=holds_points)):
            self.fields[lat] = self.fields[lon] = self._take(lat, found)
        elif len(given) == 1 and holds_points(self._sheet.cells[given[0]]):
            self.fields[lat] = self.fields[lon] = given[0]

    def check_people(self) -> None:
        """A 'passenger' may be a count, and motorbike fleets call the driver the rider."""
        chosen = self.fields.get("passenger_id")
        if chosen is not None and self._letters[chosen] == "passenger" and "passenger" not in self._rules.fields:
            cells = self._sheet.cells[chosen].dropna()
            if len(cells) >= 20 and cells.str.fullmatch(r"[0-9](?:\.0)?").all():
                self._doubts.append(
                    f"column {self._sheet.headers[chosen]!r} seems to count passengers, not name "
                    "them. Say which, with --factor passenger or --map passenger_id=passenger."
                )
        if chosen is None or "driver_id" in self.fields or "driver_id" not in self._table.fields:
            return
        users, header = self._matches("(user|customer|client|passenger)id"), self._sheet.headers[chosen]
        if users and "rider" in self._letters[chosen] and plain_name(header) not in self._rules.fields:
            self._doubts.append(
                f"cannot tell whether {header!r} is the passenger or the driver. Say which, with "
                f"--map driver_id={plain_name(header)} or --map passenger_id={plain_name(header)}."
            )

    def check_rating(self) -> None:
        """A score may be the passenger's of the ride or the driver's of the passenger, so none is ever guessed."""
        maybe = [c for c in self.free if _MAYBE_RATING.search(c) and not _SUMMARY.search(c)]
        if "rating" not in self.fields and (maybe := [c for c in maybe if c not in self._rules.factors]):
            self._doubt("rating", maybe)
        if "rating" not in self.fields or {"start_lat", "path"} & self.fields.keys():
            return
        for name in self.fields.keys() & {"requested_at", "start_at"}:  # in late ratings, 'date' may be the rating's
            column = column_names(self._sheet)[self.fields[name]]
            if re.fullmatch(PLAIN_TIME, letters(column)) and not any(
                column in c.split("+") for c in self._rules.fields
            ):
                self._doubts.append(
                    f"cannot tell whether {self._sheet.headers[self.fields[name]]!r} is the time "
                    f"of the ride or of its rating. Say which, with --map rated_at={column} or --map {name}={column}."
                )

    def stop_at_doubts(self) -> None:
        """Raise one error for all the doubts, so that one more try can settle them."""
        doubts = list(self._doubts)
        if self._twins:
            pairs = "; ".join(self._quoted(columns, " and ") for columns in self._twins.values())
            flags = " ".join(f"--map {name}={local}" for name, (local, _) in self._twins.items())
            doubts.append(f"it gives times twice, local and in UTC: {pairs}. To read the local ones, add: {flags}")
        if doubts:
            raise InputError(f"{self._sheet.path}: {' Also, '.join(doubts)}")

    def is_extra(self, column: str) -> bool:
        """Not if it is empty, a time field by another clock, or the row numbers that pandas and R write first."""
        cells = self._cells(column)
        times = {_CLOCK_NAMED.sub("", self._letters[i]) for name, i in self.fields.items() if name in self._table.times}
        own = self._letters[self.free[column]]
        if own.endswith(("utc", "gmt", "local")) and _CLOCK_NAMED.sub("", own) in times:
            return column in self._rules.factors
        if self.free[column] == 0 and self._letters[0] in ("", "unnamed0") and column not in self._rules.factors:
            return not (cells.is_unique and cells.str.fullmatch(r"[0-9]+(?:\.0)?").all()) and cells.notna().any()
        return cells.notna().any()

    def _cells(self, column: str) -> pd.Series:
        return self._sheet.cells[self._position[column]]

    def _matches(self, *spellings: str, holding: Callable[[pd.Series], bool] = lambda cells: True) -> list[str]:
        """The free columns under the first spelling that any has."""
        for spelling in spellings:
            found = [c for c, i in self.free.items() if re.fullmatch(spelling, self._letters[i])]
            if found := [c for c in found if c not in self._rules.factors and holding(self._cells(c))]:
                return found
        return []

    def _take(self, name: str, found: list[str]) -> int:
        """Columns that say the same, as a join leaves them, are one."""
        first = self._cells(found[0])
        if len(found) > 1 and (first.empty or not all(self._cells(other).equals(first) for other in found[1:])):
            self._doubt(name, found)
        self.free = {column: i for column, i in self.free.items() if column not in found}
        return self._position[found[0]]

    def _take_together(self, name: str, columns: Sequence[str]) -> None:
        """Give a field its column, or the columns of a time in order from the date down."""
        positions = [self._position[column] for column in columns]
        self.free = {column: i for column, i in self.free.items() if column not in columns}
        self.fields[name] = positions[0 if len(positions) > 2 else -1]
        if len(positions) > 2:
            self.spread[name] = positions
        elif len(positions) == 2:
            self.days[name] = positions[0]

    def _doubt(self, name: str, found: list[str]) -> None:
        """Note that any of some columns may hold a field."""
        universal = [column for column in found if letters(column).endswith(("utc", "gmt"))]
        if name in self._table.times and (len(found), len(universal)) == (2, 1):
            self._twins[name] = sorted(found, key=lambda column: column in universal)
            return
        meaning = "the passenger's rating of the ride" if name == "rating" else name
        self._doubts.append(
            f"cannot tell whether {self._quoted(found, ' or ')} holds {meaning}. Name the column, with "
            f"{' or '.join(f'--map {name}={column}' for column in found[:3])}, or leave out with --ignore COLUMN each "
            "one that does not."
        )

    def _quoted(self, columns: Sequence[str], between: str) -> str:
        return between.join(repr(self._sheet.headers[self._position[column]]) for column in columns)


def column_names(sheet: Sheet) -> list[str]:
    """A distinct plain name for every column; a repeated header is numbered from its second use."""
    names: list[str] = []
    for i, header in enumerate(sheet.headers):
        name = base = plain_name(header) or f"column_{i + 1}"
        repeat = 1
        while name in names:
            repeat += 1
            name = f"{base}_{repeat}"
        names.append(name)
    return names

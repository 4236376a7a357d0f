"""Searching a sheet's headers for each field of a table, and collecting the doubts for the user to settle."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import chain

import pandas as pd

from ridegraph.errors import InputError
from ridegraph.ingest.fields.places.points import holds_points
from ridegraph.ingest.fields.times.spellings import holds_clocks, holds_days, holds_instants
from ridegraph.ingest.fields.times.split_columns import unit_columns
from ridegraph.ingest.schema.rules import ColumnRules, letters, plain_name
from ridegraph.ingest.schema.sheet import Sheet, as_text
from ridegraph.ingest.schema.tables import PLAIN_TIME, Table

_MAYBE_RATING = re.compile(r"(?<!ope)rating|score|(^|_)stars?(_|$)|calificaci|avalia|bewertung|评分|星级")
_SUMMARY = re.compile(r"(^|_)(avg|average|mean|count|total|lifetime)(_|$)")
_ZONE_SUFFIX = re.compile(r"(utc|gmt|local)$")


class HeaderDoubtError(InputError):
    """The user must say what some columns hold before their sheet can be read.

    Attributes:
        headers: The disputed headers, as the file spells them.
        doubts: One sentence for each doubt, without the file's name, the flags that settle it, or a full stop.
    """

    def __init__(self, message: str, headers: Iterable[str] = (), doubts: Iterable[str] = ()) -> None:
        super().__init__(message)  # unpickling passes only the message, and then restores the attributes
        self.headers, self.doubts = list(dict.fromkeys(headers)), list(doubts)


class HeaderSearch:
    """One search of a sheet's headers, whose steps `find_layout` calls in order.

    Each step moves columns from `free` to the fields, or notes a doubt and goes on. A "column" here is one of the
    sheet's `column_names`, and a "name" is that of a field.

    Attributes:
        free: The position of each column that is neither ignored nor taken by a field.
        fields: The position of each field that has been found.
        days: The position of the date, for each time field whose own column has only the time of day.
        spread: All the positions, for each time field that is spread over three or more columns.
    """

    def __init__(self, sheet: Sheet, table: Table, rules: ColumnRules) -> None:
        self._sheet, self._table, self._rules = sheet, table, rules
        self._names = column_names(sheet)
        self._position = {name: i for i, name in enumerate(self._names)}
        self._letters = [letters(header) for header in sheet.headers]
        self.free = {name: i for name, i in self._position.items() if name not in rules.ignored}
        self.fields: dict[str, int] = {}
        self.days: dict[str, int] = {}
        self.spread: dict[str, list[int]] = {}
        self._doubts: list[tuple[str, str]] = []  # each doubt, with how to settle it
        self._disputed: list[str] = []  # headers
        self._twins: dict[str, list[str]] = {}  # for each time that is given twice: its local column, then that in UTC

    def take_remembered(self) -> None:
        """Give fields the columns that the user has named with --map. The latest mapping that fits the sheet holds."""
        for joined, name in reversed(self._rules.fields.items()):
            columns = joined.split("+")
            if name not in self.fields and columns[-1] in self.free and self._position.keys() >= set(columns):
                self._take_together(name, columns)

    def take_spelled(self, name: str) -> None:
        """Give a field that has no column yet the one that bears its name, or else one of its usual spellings.

        Among several columns for a time, whole times come first, then times of day, then any that are not empty.
        """
        found = [] if name in self.fields else self._matches(letters(name), *self._table.fields[name].spellings)
        if len(found) > 1 and name in self._table.times:
            clocks = [column for column in found if holds_clocks(self._cells(column))]
            whole = [column for column in found if holds_instants(self._cells(column))]
            found = whole or clocks or [column for column in found if self._cells(column).count()] or found
        if found:
            self.fields[name] = self._take(name, found)

    def complete_time(self, name: str) -> None:
        """Find the date for a time field that has only the time of day, or the time of day for one with only a date.

        A request or an end with no date of its own takes that of the start, so complete `start_at` first.
        """
        if name not in self.fields or name in self.days or name in self.spread:
            return
        own, units = self._names[self.fields[name]], unit_columns(self.free, name)
        spec, cells = self._table.fields[name], self._sheet.cells[self.fields[name]]
        if holds_clocks(cells):
            spellings = (*spec.spellings, "day") if name in ("at", "start_at") else spec.spellings
            if days := self._matches(*spellings, holding=holds_days):
                self.days[name] = self._take(name, days)
            elif units.keys() >= {"year", "month", "day"}:
                self._take_together(name, [units["year"], units["month"], units["day"], own])
            elif name in ("requested_at", "end_at") and "start_at" in self.spread:
                start = self.spread["start_at"]
                date = start[:1] if holds_days(self._sheet.cells[start[0]]) else start[:3]
                self._take_together(name, [*(self._names[i] for i in date), own])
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
        """Give a latitude field and its longitude one column of points, if they lack a column each."""
        given = [self.fields[name] for name in (lat, lon) if name in self.fields]
        if not given and (found := self._matches(str(self._table.fields[lat].pairs), holding=holds_points)):
            self.fields[lat] = self.fields[lon] = self._take(lat, found)
        elif len(given) == 1 and holds_points(self._sheet.cells[given[0]]):
            self.fields[lat] = self.fields[lon] = given[0]

    def check_people(self) -> None:
        """Note a doubt if the passenger's column may hold something else.

        A column called "passenger" may be a count, and motorbike fleets call the driver the rider.
        """
        chosen = self.fields.get("passenger_id")
        if chosen is None:
            return
        header = self._sheet.headers[chosen]
        column = plain_name(header)
        if self._letters[chosen] == "passenger" and "passenger" not in self._rules.fields:
            cells = as_text(self._sheet.cells[chosen].dropna())
            if len(cells) >= 20 and cells.str.fullmatch(r"[0-9](?:\.0)?").all():
                doubt = f"column {header!r} seems to count passengers, not name them"
                self._note(doubt, "Say which, with --factor passenger or --map passenger_id=passenger.", [header])
        lacks_driver = "driver_id" in self._table.fields and "driver_id" not in self.fields
        may_be_driver = lacks_driver and "rider" in self._letters[chosen] and column not in self._rules.fields
        if may_be_driver and self._matches("(user|customer|client|passenger)id"):
            doubt = f"cannot tell whether {header!r} is the passenger or the driver"
            self._note(doubt, f"Say which, with --map driver_id={column} or --map passenger_id={column}.", [header])

    def check_rating(self) -> None:
        """Note a doubt about columns that may be the rating, and about a time that may be the rating's own.

        A score may be the passenger's of the ride or the driver's of the passenger, so none is ever guessed.
        """
        maybe = [c for c in self.free if _MAYBE_RATING.search(c) and not _SUMMARY.search(c)]
        if "rating" not in self.fields and (maybe := [c for c in maybe if c not in self._rules.factors]):
            self._note_rivals("rating", maybe)
        if "rating" not in self.fields or {"start_lat", "path"} & self.fields.keys():
            return
        mapped = {column for joined in self._rules.fields for column in joined.split("+")}
        for name in self.fields.keys() & {"requested_at", "start_at"}:  # in late ratings, 'date' may be the rating's
            column, header = self._names[self.fields[name]], self._sheet.headers[self.fields[name]]
            if re.fullmatch(PLAIN_TIME, letters(column)) and column not in mapped:
                doubt = f"cannot tell whether {header!r} is the time of the ride or of its rating"
                self._note(doubt, f"Say which, with --map rated_at={column} or --map {name}={column}.", [header])

    def stop_at_doubts(self) -> None:
        """Raise one `HeaderDoubtError` for all the doubts, if there are any, so that one more try can settle them."""
        if self._twins:
            pairs = [self._headers(columns) for columns in self._twins.values()]
            listed = "; ".join(f"{local!r} and {utc!r}" for local, utc in pairs)
            flags = " ".join(f"--map {name}={local}" for name, (local, _) in self._twins.items())
            doubt = f"it gives times twice, local and in UTC: {listed}"
            self._note(doubt, f"To read the local ones, add: {flags}", chain.from_iterable(pairs))
        if self._doubts:
            message = " Also, ".join(f"{doubt}. {remedy}" for doubt, remedy in self._doubts)
            doubts = [doubt for doubt, _ in self._doubts]
            raise HeaderDoubtError(f"{self._sheet.path}: {message}", self._disputed, doubts)

    def is_extra(self, column: str) -> bool:
        """Say whether a free column is to be stored as an extra.

        An empty one is not. Nor, unless --factor names it, is a time field repeated in another zone, or the row numbers
        that pandas and R write first.
        """
        cells = self._cells(column)
        times = {_ZONE_SUFFIX.sub("", self._letters[i]) for name, i in self.fields.items() if name in self._table.times}
        own = self._letters[self.free[column]]
        if own.endswith(("utc", "gmt", "local")) and _ZONE_SUFFIX.sub("", own) in times:
            return column in self._rules.factors
        if self.free[column] == 0 and self._letters[0] in ("", "unnamed0") and column not in self._rules.factors:
            return (
                not (cells.is_unique and as_text(cells).str.fullmatch(r"[0-9]+(?:\.0)?").all()) and cells.notna().any()
            )
        return cells.notna().any()

    def _cells(self, column: str) -> pd.Series:
        return self._sheet.cells[self._position[column]]

    def _matches(self, *spellings: str, holding: Callable[[pd.Series], bool] = lambda cells: True) -> list[str]:
        """Return the free columns under the first spelling that any has, among those whose cells pass `holding`."""
        for spelling in spellings:
            found = [c for c, i in self.free.items() if re.fullmatch(spelling, self._letters[i])]
            if found := [c for c in found if c not in self._rules.factors and holding(self._cells(c))]:
                return found
        return []

    def _take(self, name: str, found: list[str]) -> int:
        """Take the columns found for a field out of `free`, and return the position of the first.

        Several columns raise a doubt, unless they are copies of each other, as a join leaves them.
        """
        if len(found) > 1:
            first, *others = (as_text(self._cells(column)) for column in found)
            if first.empty or not all(other.equals(first) for other in others):
                self._note_rivals(name, found)
        self.free = {column: i for column, i in self.free.items() if column not in found}
        return self._position[found[0]]

    def _take_together(self, name: str, columns: Sequence[str]) -> None:
        """Give a field its column, or the columns of a time in order from the date down."""
        positions = [self._position[column] for column in columns]
        self.free = {column: i for column, i in self.free.items() if column not in columns}
        self.fields[name] = positions[0]
        if len(positions) > 2:
            self.spread[name] = positions
        elif len(positions) == 2:
            self.days[name], self.fields[name] = positions

    def _note_rivals(self, name: str, found: list[str]) -> None:
        """Note the doubt that any of several columns may hold a field."""
        in_utc = [column for column in found if letters(column).endswith(("utc", "gmt"))]
        if name in self._table.times and (len(found), len(in_utc)) == (2, 1):
            self._twins[name] = [column for column in found if column not in in_utc] + in_utc
            return
        meaning = "the passenger's rating of the ride" if name == "rating" else name
        headers, flags = self._headers(found), " or ".join(f"--map {name}={column}" for column in found[:3])
        remedy = f"Name the column, with {flags}, or leave out with --ignore COLUMN each one that does not."
        self._note(f"cannot tell whether {' or '.join(map(repr, headers))} holds {meaning}", remedy, headers)

    def _note(self, doubt: str, remedy: str, headers: Iterable[str]) -> None:
        self._doubts.append((doubt, remedy))
        self._disputed += headers

    def _headers(self, columns: Sequence[str]) -> list[str]:
        return [self._sheet.headers[self._position[column]] for column in columns]


def column_names(sheet: Sheet) -> list[str]:
    """Return a distinct plain name for every column. A repeated header is numbered from its second use."""
    names: list[str] = []
    for i, header in enumerate(sheet.headers):
        name = base = plain_name(header) or f"column_{i + 1}"
        repeat = 1
        while name in names:
            repeat += 1
            name = f"{base}_{repeat}"
        names.append(name)
    return names

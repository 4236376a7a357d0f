"""Which column of a sheet holds which field."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from ridegraph.errors import InputError
from ridegraph.ingest.contact_columns import holds_contacts
from ridegraph.ingest.points import holds_points
from ridegraph.ingest.rules import ColumnRules, letters, plain_name
from ridegraph.ingest.sheet import Sheet
from ridegraph.ingest.tables import FACTOR, PLAIN_TIME, Table
from ridegraph.ingest.time_spellings import holds_clocks, holds_days, holds_instants

_MAYBE_RATING = re.compile(r"(?<!ope)rating|score|(^|_)stars?(_|$)|calificaci|avalia|bewertung|评分|星级")
_SUMMARY = re.compile(r"(^|_)(avg|average|mean|count|total|lifetime)(_|$)")


@dataclass(frozen=True)
class Layout:
    """Positions in the sheet, by the name that each column is stored under."""

    fields: dict[str, int]  # a latitude and its longitude share a column of points
    extras: dict[str, int]
    days: dict[str, int] = field(default_factory=dict)  # the date of each time whose own column has only the clock
    contacts: dict[str, int] = field(default_factory=dict)  # by plain name: names, phones and the like, never stored

    def headers(self, sheet: Sheet) -> dict[str, str]:
        """The header behind each field, as --map would name it."""
        days = {name: f"{sheet.headers[i]}+" for name, i in self.days.items()}
        return {name: days.get(name, "") + sheet.headers[i] for name, i in self.fields.items()}


def with_choices(
    rules: ColumnRules,
    table: Table,
    sheets: Sequence[Sheet],
    mapping: Mapping[str, str],
    ignore: Sequence[str],
    factors: Sequence[str],
) -> ColumnRules:
    """`rules` with the user's new choices, each of which replaces any earlier choice for its column."""
    present = {name for sheet in sheets for name in _names(sheet)}
    written = {header for sheet in sheets for header in sheet.headers}

    def named(column: str, *, is_time: bool = False) -> str:
        parts = column.split("+") if is_time and column.count("+") == 1 and column not in written else [column]
        if not present.issuperset(map(plain_name, parts)):
            raise InputError(
                f"{sheets[0].path} has no column {column!r}. Its columns are {_listed(sheets[0].headers)}."
            )
        return "+".join(map(plain_name, parts))

    for name in mapping:
        if name not in table.fields:
            raise InputError(f"--map names {name!r}, which is no field of {table.name}. Use {', '.join(table.fields)}.")
    mapped = {name: named(column, is_time=name in table.times) for name, column in mapping.items()}
    for lat, lon in table.places:
        if lat in mapped and mapped[lat] == mapped.get(lon):  # a column of points
            del mapped[lon]
    ignored, used = set(map(named, ignore)), set(map(named, factors))
    counts = Counter([*mapped.values(), *ignored, *used])
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise InputError(f"Column {repeated[0]!r} is given two uses by --map, --ignore or --factor. Give it one.")
    # Another column remembered for the same field stays, for the files that have it, unless it is in these too.
    fields = {
        column: name
        for column, name in rules.fields.items()
        if counts.keys().isdisjoint([column, *column.split("+")])
        and not (name in mapping and present.issuperset(column.split("+")))
    }
    choices = {
        "fields": fields | {column: name for name, column in mapped.items()},
        "ignored": sorted(set(rules.ignored) - counts.keys() | ignored),
        "factors": sorted(set(rules.factors) - counts.keys() | used),
    }
    return rules.model_copy(update=choices)


def find_layout(sheet: Sheet, table: Table, rules: ColumnRules, *, needs_rating: bool) -> Layout:
    """Remembered mappings first, then each field's own name, then its usual spellings. The rest are extras."""
    search = _Search(sheet, table, rules)
    search.take_remembered()
    for name in table.fields:
        search.take_spelled(name)
    for name in sorted(table.times, key=lambda name: name != "start_at"):
        search.complete_time(name)
    for lat, lon in table.places:
        search.complete_place(lat, lon)
    search.check_people()
    if needs_rating and "rating" in table.fields:
        search.check_rating()
    contacts = search.take_contacts()
    extras = {FACTOR + extra_name(column, table): i for column, i in search.free.items() if search.is_extra(column)}
    return Layout(search.fields, extras, search.days, contacts)


class _Search:
    def __init__(self, sheet: Sheet, table: Table, rules: ColumnRules) -> None:
        self._sheet, self._table, self._rules = sheet, table, rules
        self._position = {name: i for i, name in enumerate(_names(sheet))}
        self._letters = [letters(header) for header in sheet.headers]
        self.free = {name: i for name, i in self._position.items() if name not in rules.ignored}
        self.fields: dict[str, int] = {}
        self.days: dict[str, int] = {}

    def take_remembered(self) -> None:
        for columns, name in reversed(self._rules.fields.items()):
            *day, column = columns.split("+")
            if name not in self.fields and column in self.free and self._position.keys() >= set(day):
                self.fields[name] = self.free.pop(column)
                if day:
                    self.free.pop(day[0], None)
                    self.days[name] = self._position[day[0]]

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
        if name not in self.fields or name in self.days:
            return
        spec, cells = self._table.fields[name], self._sheet.cells[self.fields[name]]
        if holds_clocks(cells):
            if days := self._matches(
                *spec.spellings, *(["day"] if name in ("at", "start_at") else []), holding=holds_days
            ):
                self.days[name] = self._take(name, days)
            elif name in ("requested_at", "end_at") and "start_at" in self.fields:
                self.days[name] = self.days.get("start_at", self.fields["start_at"])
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
                raise InputError(
                    f"{self._sheet.path}: column {self._sheet.headers[chosen]!r} seems to count passengers, not name "
                    "them. Say which, with --factor passenger or --map passenger_id=passenger."
                )
        if chosen is None or "driver_id" in self.fields or "driver_id" not in self._table.fields:
            return
        users, header = self._matches("(user|customer|client|passenger)id"), self._sheet.headers[chosen]
        if users and "rider" in self._letters[chosen] and plain_name(header) not in self._rules.fields:
            raise InputError(
                f"{self._sheet.path}: cannot tell whether {header!r} is the passenger or the driver. Say which, with "
                f"--map driver_id={plain_name(header)} or --map passenger_id={plain_name(header)}."
            )

    def check_rating(self) -> None:
        """A score may be the passenger's of the ride or the driver's of the passenger, so none is ever guessed."""
        maybe = [c for c in self.free if _MAYBE_RATING.search(c) and not _SUMMARY.search(c)]
        if "rating" not in self.fields and (maybe := [c for c in maybe if c not in self._rules.factors]):
            raise self._undecided("rating", maybe)
        if "rating" not in self.fields or {"start_lat", "path"} & self.fields.keys():
            return
        for name in self.fields.keys() & {"requested_at", "start_at"}:  # in late ratings, 'date' may be the rating's
            column = _names(self._sheet)[self.fields[name]]
            if re.fullmatch(PLAIN_TIME, letters(column)) and not any(
                column in c.split("+") for c in self._rules.fields
            ):
                raise InputError(
                    f"{self._sheet.path}: cannot tell whether {self._sheet.headers[self.fields[name]]!r} is the time "
                    f"of the ride or of its rating. Say which, with --map rated_at={column} or --map {name}={column}."
                )

    def take_contacts(self) -> dict[str, int]:
        """Set the contact columns aside. Ignored ones are among them, so that no rejected row quotes them either."""
        contacts = {
            column: i
            for column, i in self._position.items()
            if (column in self.free or column in self._rules.ignored)
            and column not in self._rules.factors
            and holds_contacts(self._table.name, extra_name(column, self._table), self._cells(column))
        }
        self.free = {column: i for column, i in self.free.items() if column not in contacts}
        return contacts

    def is_extra(self, column: str) -> bool:
        """Not if it is empty, or the row numbers that pandas and R write first."""
        cells = self._cells(column)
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
            raise self._undecided(name, found)
        self.free = {column: i for column, i in self.free.items() if column not in found}
        return self._position[found[0]]

    def _undecided(self, name: str, found: list[str]) -> InputError:
        meaning = "the passenger's rating of the ride" if name == "rating" else name
        headers = [self._sheet.headers[self._position[column]] for column in found]
        return InputError(
            f"{self._sheet.path}: cannot tell whether {' or '.join(map(repr, headers))} holds {meaning}. Name the "
            f"column, with {' or '.join(f'--map {name}={column}' for column in found[:3])}, or leave out with "
            "--ignore COLUMN each one that does not."
        )


def remapped(sheet: Sheet, table: Table, old: ColumnRules, new: ColumnRules) -> dict[str, str]:
    """The fields that the old rules would have read from another column, with that column's header."""
    if old == new:
        return {}
    try:
        before, after = (find_layout(sheet, table, rules, needs_rating=False).fields for rules in (old, new))
    except InputError:  # the old rules could not have read this sheet
        return {}
    return {name: sheet.headers[i] for name, i in before.items() if after.get(name) != i}


def extra_name(column: str, table: Table) -> str:
    """The name of a column that is not a field, kept apart from a field of the same name."""
    return f"{column}_column" if column in table.fields else column


def missing_columns(sheet: Sheet, table: Table, groups: Sequence[tuple[str, ...]]) -> InputError:
    wanted = ", ".join(" or ".join(group) for group in groups)
    remedy = f"If one of them holds it, say so with --map {groups[0][0]}=COLUMN."
    if sum(bool(re.match(r"-?[0-9]", header)) for header in sheet.headers) > 2:
        remedy = "Those look like values: put a row of column names above them."
    elif any(group[0].endswith("lat") for group in groups):
        remedy += " Places must be coordinates: zones and addresses cannot be placed."
    return InputError(
        f"{sheet.path} has no column for {wanted}, which a new row of {table.name} needs. Its columns are "
        f"{_listed(sheet.headers)}. {remedy}"
    )


def _names(sheet: Sheet) -> list[str]:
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


def _listed(headers: list[str]) -> str:
    return ", ".join(repr(header[:40]) for header in headers[:40]) + (", ..." if len(headers) > 40 else "")

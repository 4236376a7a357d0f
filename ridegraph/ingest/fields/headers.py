"""Which column of a sheet holds which field."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ridegraph.errors import InputError
from ridegraph.ingest.fields.contact_columns import holds_contacts
from ridegraph.ingest.fields.header_search import HeaderSearch, column_names
from ridegraph.ingest.fields.times.split_columns import MOST_COLUMNS, from_year_down, spread_times
from ridegraph.ingest.schema.rules import ColumnRules, plain_name
from ridegraph.ingest.schema.sheet import Sheet
from ridegraph.ingest.schema.tables import FACTOR, Table


@dataclass(frozen=True)
class ColumnLayout:
    """Positions in the sheet, by the name that each column is stored under."""

    fields: dict[str, int]  # a latitude and its longitude share a column of points
    extras: dict[str, int]
    days: dict[str, int] = field(default_factory=dict)  # the date of each time whose own column has only the clock
    contacts: dict[str, int] = field(default_factory=dict)  # by plain name: names, phones and the like, never stored
    spread: dict[str, list[int]] = field(default_factory=dict)  # all the columns of each time that has three or more

    def headers(self, sheet: Sheet) -> dict[str, str]:
        """The header behind each field, as --map would name it."""
        columns = {name: [self.days[name], i] if name in self.days else [i] for name, i in self.fields.items()}
        return {name: "+".join(sheet.headers[i] for i in each) for name, each in (columns | self.spread).items()}


def with_choices(
    rules: ColumnRules,
    table: Table,
    sheets: Sequence[Sheet],
    mapping: Mapping[str, str],
    ignore: Sequence[str],
    factors: Sequence[str],
) -> ColumnRules:
    """`rules` with the user's new choices, each of which replaces any earlier choice for its column."""
    present = {name for sheet in sheets for name in column_names(sheet)}
    written = {header for sheet in sheets for header in sheet.headers}

    def named(column: str, *, is_time: bool = False) -> str:
        parts = column.split("+") if is_time and column not in written else [column]
        if len(parts) > MOST_COLUMNS:
            raise InputError(f"{column!r} joins too many columns. The most is year+month+day+hour+minute+second+half.")
        if not present.issuperset(map(plain_name, parts)):
            raise InputError(
                f"{sheets[0].path} has no column {column!r}. Its columns are {_listed(sheets[0].headers)}."
            )
        return "+".join(from_year_down([plain_name(part) for part in parts]))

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


def find_layout(sheet: Sheet, table: Table, rules: ColumnRules, *, needs_rating: bool) -> ColumnLayout:
    """Remembered mappings first, then each field's own name, then its usual spellings. The rest are extras."""
    search = HeaderSearch(sheet, table, rules)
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
    search.stop_at_doubts()
    contacts = {  # ignored ones too, so that no rejected row quotes them
        column: i
        for i, column in enumerate(column_names(sheet))
        if (column in search.free or column in rules.ignored)
        and column not in rules.factors
        and holds_contacts(table.name, extra_name(column, table), sheet.cells[i])
    }
    extras = {
        FACTOR + extra_name(column, table): i
        for column, i in search.free.items()
        if column not in contacts and search.is_extra(column)
    }
    return ColumnLayout(search.fields, extras, search.days, contacts, search.spread)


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
    """Explain which required fields have no column, with every flag that is needed to name them."""
    wanted = ", ".join(" or ".join(group) for group in groups)
    spread = spread_times(column_names(sheet), table.times)
    flags = [f"--map {group[0]}=COLUMN" for group in groups if group[0] not in spread]
    remedies = []
    if sum(bool(re.match(r"-?[0-9]", header)) for header in sheet.headers) > 2:
        remedies.append("Those look like values: put a row of column names above them.")
    elif flags:
        remedies.append(f"If they hold what is missing, say so with {' '.join(flags)}.")
        if any(group[0].endswith("lat") for group in groups):
            remedies.append("Places must be coordinates: zones and addresses cannot be placed.")
    if spread:
        joins = " ".join(f"--map {name}={columns}" for name, columns in spread.items())
        remedies.append(f"The time seems to be spread over several columns. To join them, add: {joins}")
    return InputError(
        f"{sheet.path} has no column for {wanted}, which a new row of {table.name} needs. Its columns are "
        f"{_listed(sheet.headers)}. {' '.join(remedies)}"
    )


def _listed(headers: list[str]) -> str:
    return ", ".join(repr(header[:40]) for header in headers[:40]) + (", ..." if len(headers) > 40 else "")

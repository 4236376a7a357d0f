"""Finding which column of a sheet holds which field, from its headers and the user's choices."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ridegraph.errors import InputError
from ridegraph.ingest.fields.contact_columns import holds_contacts
from ridegraph.ingest.fields.header_search import HeaderSearch, column_names
from ridegraph.ingest.fields.times.split_columns import MOST_COLUMNS, from_year_down, spread_times
from ridegraph.ingest.schema.rules import ColumnRules, plain_name
from ridegraph.ingest.schema.sheet import Sheet
from ridegraph.ingest.schema.tables import FACTOR, Table


@dataclass(frozen=True)
class ColumnLayout:
    """The position in a sheet of each column that matters, by the name that it is stored under.

    Attributes:
        fields: The table's fields that the sheet has. A latitude and its longitude may share one column of points.
        extras: The columns that are stored though they are no field. Their names begin with `FACTOR`.
        days: The column of the date, for each time field whose own column has only the time of day.
        contacts: The columns of names, phone numbers and the like, by plain name. They are never stored.
        spread: All the columns of each time field that has three or more.
    """

    fields: dict[str, int]
    extras: dict[str, int]
    days: dict[str, int]
    contacts: dict[str, int]
    spread: dict[str, list[int]]

    def headers(self, sheet: Sheet) -> dict[str, str]:
        """Return the header of each field, with those of a time in several columns joined by + as for --map."""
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
    """Return the rules with the user's new choices, each of which replaces any earlier choice for its column.

    Args:
        rules: The table's rules so far.
        table: The table that the sheets fill.
        sheets: The sheets being read. Every column that is named must be in one of them.
        mapping: The column for each field, from --map. A time may join several columns with +.
        ignore: The columns to leave out, from --ignore.
        factors: The columns to use as factors whatever they look like, from --factor.

    Raises:
        InputError: A field or column does not exist, a time joins too many columns, or a column is given two uses.
    """
    present = {name for sheet in sheets for name in column_names(sheet)}
    written = {header for sheet in sheets for header in sheet.headers}

    def plain(column: str, *, is_time: bool = False) -> str:
        parts = column.split("+") if is_time and column not in written else [column]
        if len(parts) > MOST_COLUMNS:
            raise InputError(f"{column!r} joins too many columns. The most is year+month+day+hour+minute+second+half.")
        if not present.issuperset(map(plain_name, parts)):
            raise InputError(f"{sheets[0].path} has no column {column!r}. Its columns are {_listed(sheets[0])}.")
        return "+".join(from_year_down([plain_name(part) for part in parts]))

    for name in mapping:
        if name not in table.fields:
            raise InputError(f"--map names {name!r}, which is no field of {table.name}. Use {', '.join(table.fields)}.")
    mapped = {name: plain(column, is_time=name in table.times) for name, column in mapping.items()}
    for lat, lon in table.places:
        if lat in mapped and mapped[lat] == mapped.get(lon):  # a column of points
            del mapped[lon]
    ignored, used = set(map(plain, ignore)), set(map(plain, factors))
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
    """Find the column that holds each field of a table. The others become extras, or are left out.

    Remembered mappings come first, then each field's own name, then its usual spellings. A required field that has no
    column is no error here: see `missing_columns`.

    Args:
        sheet: The sheet to search.
        table: The table that it fills.
        rules: The user's choices for that table.
        needs_rating: Whether doubts about the rating and its time count. They do not if no rating will be read.

    Raises:
        HeaderDoubtError: The user must say what some columns hold.
    """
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
    """Return each field that the old rules would have read from another column, with that column's header."""
    if old == new:
        return {}
    try:
        before, after = (find_layout(sheet, table, rules, needs_rating=False).fields for rules in (old, new))
    except InputError:  # the old rules could not have read this sheet
        return {}
    return {name: sheet.headers[i] for name, i in before.items() if after.get(name) != i}


def extra_name(column: str, table: Table) -> str:
    """Return the name of a column that is not a field, with a suffix if a field has the same name."""
    return f"{column}_column" if column in table.fields else column


def missing_columns(sheet: Sheet, table: Table, groups: Sequence[tuple[str, ...]]) -> InputError:
    """Return an error that says which required fields have no column, with every flag that is needed to name them.

    `groups` are those of `Table.required` of which the sheet has no field.
    """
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
        f"{_listed(sheet)}. {' '.join(remedies)}"
    )


def _listed(sheet: Sheet) -> str:
    return ", ".join(repr(header[:40]) for header in sheet.headers[:40]) + (", ..." if len(sheet.headers) > 40 else "")

"""Deciding which table a file of the inbox belongs to, by its name or else by its columns."""

import re
from dataclasses import dataclass
from pathlib import Path

from ridegraph.errors import InputError
from ridegraph.ingest.fields.headers import find_layout
from ridegraph.ingest.readers.files import is_empty, read_sheets
from ridegraph.ingest.schema.rules import ReadingRules
from ridegraph.ingest.schema.sheet import Sheet
from ridegraph.ingest.schema.tables import TABLES

_OTHER_NAMES = dict.fromkeys(["trips", "requests", "ratings", "orders", "bookings"], "rides")


@dataclass(frozen=True)
class InboxFileKind:
    """What a file of the inbox holds.

    Attributes:
        table: The table to load it into.
        only_updates: Whether it only adds to rides by their ids, as a file of late ratings does.
        digests: The SHA-256 of each table in it that has rows.
    """

    table: str
    only_updates: bool
    digests: set[str]

    @property
    def load_order(self) -> tuple[bool, int]:
        """Return a sort key: the order of `TABLES`, with updates last, after the files that may bring their rides."""
        return self.only_updates, list(TABLES).index(self.table)


def sort_file(inbox: Path, name: str, rules: ReadingRules, encoding: str | None = None) -> InboxFileKind:
    """Read the inbox's file `name`, and return what it holds.

    Raises:
        InputError: It cannot be read, or neither its name nor its columns tell its table.
    """
    named = _by_name(Path(name))
    remembered = rules.columns(named or "rides")
    sheets = read_sheets(
        inbox / name, encoding=encoding or remembered.encoding, likely_tabs=[remembered.sheet or "", named or "rides"]
    )
    filled = [sheet for sheet in sheets if not is_empty(sheet)]
    if not filled:
        return InboxFileKind(named or "rides", False, set())
    table = named or _by_columns(filled[0], rules)
    fields = _fields(filled[0], table, rules)
    only_updates = table == "rides" and "ride_id" in fields and not _has_required_fields(table, fields)
    return InboxFileKind(table, only_updates, {str(sheet.sha256) for sheet in filled})


def _by_name(path: Path) -> str | None:
    """Return the table that one of the file's folders is named after, or else the one table that its name mentions."""
    for folder in reversed(path.parent.parts):
        if folder.lower() in TABLES:
            return folder.lower()
    named = {_OTHER_NAMES.get(word, word) for word in re.findall("[a-z]+", path.name.lower())} & TABLES.keys()
    return named.pop() if len(named) == 1 else None


def _by_columns(sheet: Sheet, rules: ReadingRules) -> str:
    """Return the table that recognises the most columns. Rides that lack some must not pass for profiles."""
    found = {table: _fields(sheet, table, rules) for table in TABLES}
    fits = {table: len(fields) for table, fields in found.items() if _has_required_fields(table, fields)}
    if len(found["weather"]) < 2:  # a time alone
        fits.pop("weather", None)
    most = max(fits.values(), default=0)
    if len(found["rides"]) > most or _has_required_fields("rides", found["rides"]):
        return "rides"
    likeliest = [table for table, count in fits.items() if count == most]
    if len(likeliest) != 1:
        raise InputError(
            f"{sheet.path}: cannot tell whether it holds {' or '.join(likeliest or TABLES)}. Put the table's name in "
            "the file's, as in queries-2024-05-31.csv, or put the file in a folder of that name."
        )
    return likeliest[0]


def _fields(sheet: Sheet, table: str, rules: ReadingRules) -> set[str]:
    """Return the table's fields that the sheet has columns for.

    Where the reader is in doubt, the sheet counts as having every field of the rides and none of another table, so that
    loading it as rides will say what is wrong.
    """
    try:
        return set(find_layout(sheet, TABLES[table], rules.columns(table), needs_rating=False).fields)
    except InputError:
        return set(TABLES[table].fields) if table == "rides" else set()


def _has_required_fields(table: str, fields: set[str]) -> bool:
    supplied = {*fields, "as_of", *(("start_lat", "start_lon") if "path" in fields else ())}
    return not any(supplied.isdisjoint(group) for group in TABLES[table].required)

"""Reading the files that never become input tables: lists of passengers, and a campaign's outcomes."""

import re
from collections.abc import Iterable
from os import PathLike
from typing import Any, cast

import pandas as pd

from ridegraph.errors import InputError
from ridegraph.ingest.fields.numbers.spellings import without_float_tail
from ridegraph.ingest.readers.files import read_sheet
from ridegraph.ingest.readers.frames import FileOrFrame, Source, TableInMemory, as_source, is_frame
from ridegraph.ingest.schema.rules import letters, plain_name
from ridegraph.ingest.schema.sheet import Sheet
from ridegraph.ingest.schema.tables import TABLES

Ids = FileOrFrame | Iterable[str | int]
"""A file or frame that lists passengers, or their ids."""


def read_ids(given: Ids, flag: str, encoding: str | None = None) -> pd.Index:
    """Return the distinct passenger ids of a list, in their order.

    Args:
        given: The ids, or a file or frame that has a passenger column or is a single column.
        flag: The option or command that was given the list, for error messages.
        encoding: The file's text encoding. None detects it.

    Raises:
        InputError: The table cannot be read, or has no column that is clearly the ids.
    """
    if isinstance(given, Iterable) and not (isinstance(given, str | PathLike) or is_frame(given)):
        listed = cast(Any, given).to_pylist() if hasattr(given, "to_pylist") else list(given)  # Arrow's own scalars
        ids = pd.Series(listed, dtype="str").str.strip().str.normalize("NFC")  # as a load would store them
        return pd.Index(without_float_tail(ids[ids != ""]).dropna().unique())
    source = as_source(cast(FileOrFrame, given))
    sheet = read_whole(source, encoding, may_be_empty=True)  # a lone id looks like a header with no rows
    ids = passenger_column(sheet)
    if ids is None and len(sheet.headers) > 1:
        raise InputError(f"{sheet.path}, given to {flag}, has no passenger_id column. Give its ids that header.")
    if ids is None:
        first = [] if isinstance(source, TableInMemory) else sheet.headers  # a file's list may have no header
        ids = as_labels(pd.concat([pd.Series(first, dtype="str"), sheet.cells[0]]))
    return pd.Index(ids.dropna().unique())


def read_whole(path: Source, encoding: str | None, *, may_be_empty: bool = False) -> Sheet:
    """Read a file, and refuse it if any row is malformed, as a missing row would silently change who is counted."""
    sheet = read_sheet(path, may_be_empty=may_be_empty, encoding=encoding)
    if sheet.ragged:
        raise InputError(
            f"{path}, row {min(sheet.ragged)}: it does not have the header's {len(sheet.headers)} cells. Correct it, "
            "and put any cell that holds the separator in quotes."
        )
    return sheet


def find_column(sheet: Sheet, name: str, flag: str) -> pd.Series:
    """Return the cells under a header, whatever its case and spacing, named by the header as the file spells it.

    Raises:
        InputError: No column has this name, or several do. The message tells the user to correct the option `flag`.
    """
    exact = [i for i, header in enumerate(sheet.headers) if header == name]
    found = exact or [i for i, header in enumerate(sheet.headers) if plain_name(header) == plain_name(name)]
    if len(found) != 1:
        raise InputError(
            f"{sheet.path} has {f'{len(found)} columns' if found else 'no column'} named {name!r}. Give {flag} one "
            f"of {', '.join(repr(header[:40]) for header in sheet.headers[:40])}."
        )
    return sheet.cells[found[0]].rename(sheet.headers[found[0]])


def passenger_column(sheet: Sheet) -> pd.Series | None:
    """Return the ids under any header that `load` would take for the passenger's, or None unless one fits best."""
    for spelling in ("passengerid", *TABLES["passengers"].fields["passenger_id"].spellings):
        found = [i for i, name in enumerate(sheet.headers) if re.fullmatch(spelling, letters(name))]
        if found:
            return as_labels(sheet.cells[found[0]]).rename(sheet.headers[found[0]]) if len(found) == 1 else None
    return None


def as_labels(cells: pd.Series) -> pd.Series:
    """Return text as it was before a spreadsheet added `.0`, or an export added an apostrophe to disarm formulas."""
    return without_float_tail(cells).str.replace(r"^'([=+\-@])", r"\1", regex=True)

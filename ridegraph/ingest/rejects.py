"""The rows of a file that cannot be used, each with its place, its reason and its text."""

import pandas as pd

from ridegraph.ingest.fields.contact_columns import without_contacts
from ridegraph.ingest.fields.typed_sheet import TypedSheet
from ridegraph.ingest.merge import UNCLEAR
from ridegraph.ingest.readers.table_bounds import row_text
from ridegraph.ingest.schema.sheet import as_text
from ridegraph.ingest.schema.tables import Table

_IDS = ("ride_id", "passenger_id", "driver_id")  # so that `forget` can find them
_COLUMNS = ["file", "row", "reason", "text", "line", *_IDS]
_WITHHELD = "[not kept]"


def rejected_rows(typed: TypedSheet, table: Table, lacking: pd.Series) -> pd.DataFrame:
    """Return the rows that the merge rejected or that could not be split into cells, indexed by row number.

    Args:
        typed: The file.
        table: The schema of the table that it was merged into.
        lacking: This file's part of `MergeResult.lacking`, indexed by the sheet's row numbers.

    Returns:
        Each row's `file`, `row`, `reason`, `text`, `line` and ids. The text leaves out names and contact details.
    """
    sheet = typed.sheet
    if lacking.empty and not sheet.ragged:
        return pd.DataFrame(columns=_COLUMNS)
    ragged = pd.Series(sheet.ragged, dtype="str")
    reason = pd.concat([pd.Series(sheet.ragged_because, ragged.index, "str"), _reasons(typed, table, lacking)])
    rows = reason.index.sort_values().astype("int64")
    cells = pd.DataFrame({i: as_text(column) for i, column in sheet.cells.loc[lacking.index].items()})
    for extra in typed.layout.extras.values():
        cells[extra] = without_contacts(cells[extra])
    if typed.layout.contacts:
        cells[list(typed.layout.contacts.values())] = _WITHHELD
        ragged[:] = _WITHHELD  # there is no telling which of its cells is the name
    text = pd.concat([ragged, row_text(cells)])
    ids = {name: typed.rows[name] for name in _IDS if name in typed.layout.fields}
    columns = {"file": str(sheet.path), "row": rows, "reason": reason, "text": text, "line": sheet.lines(rows), **ids}
    return pd.DataFrame(columns, index=rows).reindex(columns=_COLUMNS).astype(dict.fromkeys(_IDS, "str"))


def _reasons(typed: TypedSheet, table: Table, lacking: pd.Series) -> pd.Series:
    """Say which required field each row lacks, or quote the faulty cell that left it without one."""
    reason = pd.Series("", index=lacking.index, dtype="str")
    reason[lacking == UNCLEAR] = "names no passenger, and its ride had several"
    for number, group in enumerate(table.required):
        rows = lacking.index[lacking == number]
        given = [name for name in group if name in typed.layout.fields]
        given = given or [name for name in typed.layout.fields if name == "path" and "start_lat" in group]
        headers = [repr(typed.header(name)) for name in given]
        where = f" in column {' or '.join(headers)}" if headers else ", and updates no stored row"
        reason[rows] = f"has no {' or '.join(group)}{where}"
        causes = {*group, *(name for lat, lon in table.places if lat in group for name in (lon, "path"))}
        for fault in reversed(typed.faults):
            if fault.name in causes and len(hit := rows.intersection(fault.rows)):
                value = typed.written(fault.name, hit)
                reason[hit] = "has '" + value + f"' in column {typed.header(fault.name)!r}, which {fault.problem}"
    return reason

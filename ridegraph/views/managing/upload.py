"""A first look at an uploaded file, so that its columns can be confirmed before it is loaded."""

from dataclasses import dataclass

import pandas as pd

from ridegraph.ingest.fields.header_search import HeaderDoubtError
from ridegraph.ingest.fields.headers import find_layout
from ridegraph.ingest.readers.files import read_sheets
from ridegraph.ingest.schema.rules import plain_name
from ridegraph.ingest.schema.tables import TABLES
from ridegraph.views.background.jobs import Upload
from ridegraph.views.snapshot import Snapshot

TABLE_NAMES = list(TABLES)
TIME_FIELDS = {name for table in TABLES.values() for name in table.times}
_MOST_STATUSES = 50


@dataclass(frozen=True)
class Preview:
    """What was found in an uploaded file.

    Attributes:
        rows: The number of rows in the whole upload.
        first_rows: The first few rows, under the file's own headers.
        detected: The header that was taken for each of the table's fields, or None where there was none or where the
            user must choose.
        statuses: The commonest values in the column that was detected as the status.
    """

    rows: int
    first_rows: pd.DataFrame
    detected: dict[str, str | None]
    statuses: list[str]


def preview(snapshot: Snapshot, upload: Upload, table: str, *, encoding: str | None, sheet: str | None) -> Preview:
    """Read an upload as its load would, and store nothing.

    Args:
        snapshot: The workspace, which remembers how earlier files of the table were read.
        upload: The file.
        table: The table that it holds, one of `TABLE_NAMES`.
        encoding: Its text encoding, or None for that of earlier loads.
        sheet: The sheet to read from a workbook, or None for that of earlier loads.

    Raises:
        InputError: The file cannot be read, or has a fault that choosing columns cannot settle.
    """
    rules = snapshot.manifest.rules.columns(table)
    with upload.as_file() as file:
        sheets = read_sheets(
            file, encoding=encoding or rules.encoding, tab=sheet, likely_tabs=[rules.sheet or "", table]
        )
    first = sheets[0]
    while True:  # what the reader cannot decide is left for the user, and the rest is still detected
        try:
            found = find_layout(first, TABLES[table], rules, needs_rating=False).fields
            break
        except HeaderDoubtError as error:
            if not (disputed := set(map(plain_name, error.headers)) - set(rules.ignored)):
                raise
            rules = rules.model_copy(update={"ignored": [*rules.ignored, *disputed]})
    detected = {field: first.headers[found[field]] if field in found else None for field in TABLES[table].fields}
    first_rows = first.cells.head().set_axis(first.headers, axis=1)
    rows = sum(len(sheet.cells) for sheet in sheets)
    statuses = first.cells[found["status"]].value_counts().index[:_MOST_STATUSES].tolist() if "status" in found else []
    return Preview(rows, first_rows.loc[:, ~first_rows.columns.duplicated()], detected, statuses)

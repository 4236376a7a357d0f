"""A first look at an uploaded file, so that its columns can be confirmed before it is loaded."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ridegraph.errors import InputError
from ridegraph.ingest.fields.headers import find_layout
from ridegraph.ingest.readers.files import read_sheets
from ridegraph.ingest.schema.rules import plain_name
from ridegraph.ingest.schema.tables import TABLES
from ridegraph.views.background.jobs import Upload
from ridegraph.views.snapshot import Snapshot

TABLE_NAMES = list(TABLES)
_MOST_STATUSES = 50


@dataclass(frozen=True)
class Preview:
    """What was found in an uploaded file.

    Attributes:
        rows: The number of rows in the whole upload.
        first_rows: The first few rows, under the file's own headers.
        detected: The header that was taken for each of the table's fields, or None where there was none.
        doubts: What the reader could not decide. The columns in doubt are left undetected, for the user to choose.
        statuses: The commonest values in the column that was detected as the status.
    """

    rows: int
    first_rows: pd.DataFrame
    detected: dict[str, str | None]
    doubts: list[str]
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
    with tempfile.TemporaryDirectory() as scratch:
        try:
            file, likely = upload.save(Path(scratch)), [rules.sheet or "", table]
            sheets = read_sheets(file, encoding=encoding or rules.encoding, tab=sheet, likely_tabs=likely)
        except InputError as error:
            raise InputError(str(error).replace(f"{scratch}/", "")) from error
    first, doubts = sheets[0], []
    while True:  # what the reader cannot decide is left for the user, and the rest is still detected
        try:
            found = find_layout(first, TABLES[table], rules, needs_rating=False).fields
            break
        except InputError as error:
            doubt = str(error).removeprefix(f"{first.path}: ")
            disputed = {plain_name(header) for header in first.headers if repr(header) in doubt} - set(rules.ignored)
            if not disputed:
                raise InputError(doubt) from error
            rules = rules.model_copy(update={"ignored": [*rules.ignored, *disputed]})
            doubts.append(doubt.partition(". ")[0])
    detected = {field: first.headers[found[field]] if field in found else None for field in TABLES[table].fields}
    first_rows = first.cells.head().set_axis(first.headers, axis=1)
    rows = sum(len(sheet.cells) for sheet in sheets)
    statuses = first.cells[found["status"]].value_counts().index[:_MOST_STATUSES].tolist() if "status" in found else []
    return Preview(rows, first_rows.loc[:, ~first_rows.columns.duplicated()], detected, doubts, statuses)

"""A first look at an uploaded file, so that its columns can be confirmed before it is loaded."""

import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ridegraph.errors import InputError
from ridegraph.ingest.files import read_sheet
from ridegraph.ingest.headers import find_layout
from ridegraph.ingest.tables import TABLES
from ridegraph.views.background import Upload
from ridegraph.views.snapshot import Snapshot

TABLE_NAMES = list(TABLES)


@dataclass(frozen=True)
class Preview:
    rows: int
    first_rows: pd.DataFrame
    detected: dict[str, str | None]  # each field's header


def preview(snapshot: Snapshot, upload: Upload, table: str) -> Preview:
    with tempfile.TemporaryDirectory() as scratch:
        try:
            sheet = read_sheet(upload.save(Path(scratch)))
        except InputError as error:
            raise InputError(str(error).replace(f"{scratch}/", "")) from error
    detected: dict[str, str | None] = dict.fromkeys(TABLES[table].fields)
    with suppress(InputError):  # two columns fit one field, so the user chooses
        found = find_layout(sheet, TABLES[table], snapshot.manifest.rules.columns(table), needs_rating=False).fields
        detected |= {field: sheet.headers[found[field]] for field in detected if field in found}
    first_rows = sheet.cells.head().set_axis(sheet.headers, axis=1)
    return Preview(len(sheet.cells), first_rows.loc[:, ~first_rows.columns.duplicated()], detected)

"""Reading the list of passengers who have been contacted already. An earlier call list will do."""

from dataclasses import replace

import pandas as pd

from ridegraph.errors import InputError
from ridegraph.ingest.fields.cells import type_sheets
from ridegraph.ingest.fields.headers import find_layout
from ridegraph.ingest.readers.files import read_sheet
from ridegraph.ingest.readers.frames import Source
from ridegraph.ingest.schema.rules import ReadingRules
from ridegraph.ingest.schema.tables import TABLES, Field, Table

_FIELDS = {
    "passenger_id": TABLES["passengers"].fields["passenger_id"],
    "contacted_at": Field("date", ("(contact|contacted|call|called)(at|on|date|time)",)),
}
_CONTACTS = Table("contacts", _FIELDS, key=("passenger_id",), required=(("passenger_id",),), order=("passenger_id",))


def read_contacts(path: Source, rules: ReadingRules, encoding: str | None) -> pd.Series:
    """Return, by passenger id, the time up to which that passenger's rides have been dealt with.

    A date with no time covers that whole day. A passenger with no date gets one in the far future.

    Raises:
        InputError: If the file has no column of passengers, or any row or cell of it cannot be read.
    """
    sheet = read_sheet(path, may_be_empty=True, encoding=encoding)
    layout = replace(find_layout(sheet, _CONTACTS, rules.columns("contacts"), needs_rating=False), extras={})
    if "passenger_id" not in layout.fields:
        raise InputError(f"{path} has no column of passengers. Head that column passenger_id.")
    if sheet.ragged:
        raise InputError(f"{path}: row {min(sheet.ragged)} does not have as many cells as the header. Correct it.")
    (typed,), _ = type_sheets([(sheet, layout)], _CONTACTS, rules)
    if typed.faults:
        fault = typed.faults[0]
        column, row = layout.fields[fault.name], fault.rows[0]
        raise InputError(
            f"{path}, row {row}, column {sheet.headers[column]!r}: {sheet.cells.loc[row, column][:40]!r} "
            f"{fault.problem}. Correct it, or empty the cell to leave that passenger out altogether."
        )
    ids = typed.rows["passenger_id"].str.replace(r"^'(?=\s*[=+\-@])", "", regex=True)  # as our own CSV defuses formulas
    at = typed.rows["contacted_at"]
    at = at.mask(at == at.dt.normalize(), at + pd.Timedelta(days=1))  # a date alone covers that whole day
    return at.fillna(pd.Timestamp("2200-01-01", tz=rules.zone)).groupby(ids).max()

"""The log of loads: a row for each file, with what became of its rows and how it was read.

Users see the `SHOWN` columns. The others serve `undo`, and reading a file anew:

- `rules_before`, `rules_after`: the reading rules around the load, as JSON.
- `path`: where the file was.
- `headers`: the plain name of every column, as JSON.
- `columns`: the header behind each field, as JSON.
- `replaced_by`: the load that read the same content in another way. This one then counts as undone.
- `read_again`: the user did not name the file, but corrected a mapping that it had been read with.

`forget` cleans the columns of text by name, so a new one must be added to its `Censor.table`.
"""

import pandas as pd

from ridegraph.workspace.commit import Transaction
from ridegraph.workspace.record.record import Record, stage

UNDOABLE = 30  # loads of each table, at the least
OUTCOMES = ("added", "updated", "unchanged", "rejected")
_SHOWN = {
    **dict.fromkeys(["load", "table", "file"], "str"),
    "at": "datetime64[us, UTC]",
    **dict.fromkeys(["rows_read", *OUTCOMES], "int64"),
    **dict.fromkeys(["sha256", "warnings"], "str"),
    "undone": "bool",
}
_COLUMNS = _SHOWN | {
    **dict.fromkeys(["rules_before", "rules_after", "path", "headers", "columns", "replaced_by"], "str"),
    "read_again": "bool",
}
SHOWN = list(_SHOWN)


def read_log(record: Record) -> pd.DataFrame:
    """Return a row for each file, oldest first."""
    return _shaped(record.table("loads"))


def stage_log(transaction: Transaction, *entries: pd.DataFrame) -> None:
    """Make these entries the whole log."""
    stage(transaction, "loads", pd.concat(map(_shaped, entries), ignore_index=True))


def _shaped(log: pd.DataFrame) -> pd.DataFrame:
    """Return the log with every column, since earlier formats logged fewer."""
    log = log.reindex(columns=list(_COLUMNS))
    flags = {name: log[name].eq(True) for name in ("undone", "read_again")}
    return log.assign(**flags, at=pd.to_datetime(log["at"], utc=True)).astype(_COLUMNS)

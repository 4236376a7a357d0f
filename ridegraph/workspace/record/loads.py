"""The log of loads: a row for each file, with what became of its rows and how it was read."""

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
    "rules_before": "str",
    "rules_after": "str",
    "path": "str",
    "headers": "str",  # JSON: the plain name of every column
    "columns": "str",  # JSON: the header behind each field
    "replaced_by": "str",  # the load that read the same content in another way; this one then counts as undone
    "read_again": "bool",  # the user did not name the file, but corrected a mapping that it had been read with
}
SHOWN = list(_SHOWN)


def read_log(record: Record) -> pd.DataFrame:
    """Return a row for each file, oldest first."""
    return _shaped(record.table("loads"))


def stage_log(change: Transaction, *entries: pd.DataFrame) -> None:
    """Make these entries the whole log."""
    stage(change, "loads", pd.concat(map(_shaped, entries), ignore_index=True))


def _shaped(log: pd.DataFrame) -> pd.DataFrame:
    """Earlier formats logged fewer columns."""
    log = log.reindex(columns=list(_COLUMNS))
    flags = {name: log[name].eq(True) for name in ("undone", "read_again")}
    return log.assign(**flags, at=pd.to_datetime(log["at"], utc=True)).astype(_COLUMNS)

"""The log of loads, and the checked rows of the recent ones, from which a table is made again without one of them.

In the record, `base-TABLE` is a table before its oldest recent load, and `rows-TABLE-LOAD` are the loads since.
"""

from collections.abc import Iterable

import pandas as pd

from ridegraph.ingest.merge import UNCLEAR, merge_load
from ridegraph.ingest.tables import TABLES
from ridegraph.workspace.folder import Change
from ridegraph.workspace.manifest import Manifest
from ridegraph.workspace.record import Record, stage, unstage

UNDOABLE = 30  # loads of each table, at the least
OUTCOMES = ("added", "updated", "unchanged", "rejected")
_COLUMNS = {
    **dict.fromkeys(["load", "table", "file"], "str"),
    "at": "datetime64[us, UTC]",
    **dict.fromkeys(["rows_read", *OUTCOMES], "int64"),
    **dict.fromkeys(["sha256", "warnings", "rules_before", "rules_after"], "str"),
    "undone": "bool",
}


def read_log(record: Record) -> pd.DataFrame:
    """A row for each file, oldest first."""
    return _shaped(record.table("loads"))


def add_to_log(change: Change, record: Record, entries: pd.DataFrame) -> None:
    stage(change, "loads", pd.concat([read_log(record), _shaped(entries)], ignore_index=True))


def recent_loads(manifest: Manifest, table: str) -> dict[str, str]:
    """The part of the record that has each one's rows, by its name, oldest first."""
    prefix = f"rows-{table}-"
    return {part.removeprefix(prefix): part for part in manifest.record if part.startswith(prefix)}


def keep_rows(change: Change, before: Record, table: str, rows: pd.DataFrame) -> None:
    """Keep a load's rows under the change's token. Old loads are folded into the base, several at a time."""
    recent = list(recent_loads(before.manifest, table).values())
    if not recent and table in before.manifest.record:
        change.update(record=change.manifest.record | {f"base-{table}": before.manifest.record[table]})
    elif len(recent) >= UNDOABLE + UNDOABLE // 3:
        old = recent[: 1 - UNDOABLE]
        stage(change, f"base-{table}", replay(before, table, old)[0])
        unstage(change, *old)
    stage(change, f"rows-{table}-{change.token}", rows)


def replay(record: Record, table: str, parts: Iterable[str]) -> tuple[pd.DataFrame, dict[str, int]]:
    """The base with those loads applied, and by part how many rows found nothing to update."""
    base, stranded = f"base-{table}", {}
    rows = record.table(base) if base in record.manifest.record else TABLES[table].empty(record.manifest.rules.zone)
    for part in parts:
        merged = merge_load(rows, pd.read_parquet(record.path(part)), TABLES[table])
        rows, stranded[part] = merged.table, int((merged.lacking != UNCLEAR).sum())
    return rows, stranded


def _shaped(log: pd.DataFrame) -> pd.DataFrame:
    """Format 1 logged fewer columns."""
    log = log.reindex(columns=list(_COLUMNS))
    return log.assign(undone=log["undone"].eq(True), at=pd.to_datetime(log["at"], utc=True)).astype(_COLUMNS)

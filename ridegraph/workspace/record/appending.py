"""Staging the rows that a load touched as a new part of their table, and compacting the parts to keep them few.

Compaction only ever comes with a change to the rows, so a table's files change just when there is new data.
"""

import pandas as pd
import pyarrow as pa

from ridegraph.ingest.merge import in_order, stacked
from ridegraph.ingest.schema.sheet import among
from ridegraph.memory import require_memory
from ridegraph.workspace.commit import Transaction
from ridegraph.workspace.record.parts import StoredTable, is_in
from ridegraph.workspace.record.record import Record, stage, write_rows

MOST_PARTS = 8
APPENDED_SHARE = 0.25  # of the first part's rows. With more in the later parts, the table is written whole
_BYTES_PER_CELL = 32  # of memory, for the table and the copies that are made as it is sorted and written


def stage_touched(
    transaction: Transaction, stored: StoredTable, before: pd.DataFrame, after: pd.DataFrame, *, whole: bool = False
) -> None:
    """Stage a table in which some rows have taken the place of others.

    Args:
        transaction: Receives the change.
        stored: The table as the transaction has it so far.
        before: The rows that go: all of those with certain values of `Table.touched_by`.
        after: The rows that come, in order, with every column of the table and any new ones.
        whole: Whether to write the table as one part in any case, which leaves no replaced row on the disk.

    Raises:
        RideGraphError: The table must be written whole, and there is too little memory.
    """
    table, column = stored.definition, stored.definition.touched_by
    first, *appended = stored.part_rows or [0]
    is_small = sum(appended) + len(after) <= APPENDED_SHARE * first
    has_same_columns = pa.Schema.from_pandas(after, preserve_index=False).equals(stored.schema)
    if whole or not (is_small and has_same_columns and among(before[column], after[column]).all()):
        check_rewrite_fits(stored)
        others = stored.read(where=~is_in(column, before[column], after[column])) if first else after.iloc[:0]
        stage(transaction, table.name, in_order(stacked(others, after)[after.columns], table) if len(others) else after)
        return
    files = Record(transaction.folder, transaction.manifest).files(table.name)[1:]
    if len(files) + 2 > MOST_PARTS:
        others = StoredTable(table, files, transaction.manifest.rules).read(where=~is_in(column, after[column]))
        files, after = [], in_order(stacked(others, after), table)
    write_rows(after, file := transaction.new_path("record", f"{table.name}-{{}}.parquet"))
    transaction.update(appended=transaction.manifest.appended | {table.name: [each.name for each in (*files, file)]})


def check_rewrite_fits(stored: StoredTable) -> None:
    """Refuse to write a table whole if there is too little memory to hold it."""
    job = f"To write the {stored.definition.name} of this workspace anew, RideGraph"
    require_memory(sum(stored.part_rows) * len(stored.schema) * _BYTES_PER_CELL, job, "use a larger machine")


def touched_between(before: Record, after: Record, table: str) -> pd.Series | None:
    """Return values of `Table.touched_by` outside of which two states have the same rows of a table.

    Returns:
        None if the table was written whole in between, so that any row may differ.
    """
    old, new = before.files(table), after.files(table)
    if old[:1] != new[:1]:
        return None
    definition = after.stored(table).definition
    return StoredTable(definition, sorted({*old} ^ {*new}), after.manifest.rules)[definition.touched_by]

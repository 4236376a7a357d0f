"""Reading the rows of a user's SQL query a piece at a time: all of them, or those that changed since the last reading.

A change time is usually set when its transaction begins, so a row can become visible after rows with later times have
been read. Each reading therefore goes back to `OVERLAP` before the latest time that it saw, and knows the rows that it
has had from there by their digests. Rows with no change time are always asked for, and are known in the same way.
"""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import sqlalchemy as sa
from pandas.api.types import infer_dtype

from ridegraph.errors import InputError
from ridegraph.ingest.readers.frames import castable_to_text
from ridegraph.warehouse.database import Database

OVERLAP = timedelta(hours=1)
PIECE = 20_000  # rows
_AHEAD = timedelta(days=1)  # a change time later than this from now is a mistake, in whatever zone
_ISO_TIME = r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d.*)?"
_KINDS: dict[str, Callable[[str], Any]] = {
    "time": datetime.fromisoformat,
    "date": date.fromisoformat,
    "whole": int,
    "decimal": Decimal,
    "float": float,
    "text": str,
}
_ARROW_READS = ("string", "integer", "floating", "mixed-integer-float", "boolean", "date", "bytes", "empty")


@dataclass(frozen=True)
class Bookmark:
    """How far a query has been read.

    Attributes:
        since: The value of the changed column from which to read next, as "KIND VALUE". None means from the start.
        seen: The digests of the rows that have been read from there on.
    """

    since: str | None = None
    seen: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))


@dataclass(frozen=True)
class QueriedRows:
    """What one reading found.

    Attributes:
        rows: The rows that had not been read before, as text. With a changed column, the latest change comes last.
        changed_column: That column's name as the database spells it, or None if there is none.
        bookmark: Where the next reading goes on.
    """

    rows: pa.Table
    changed_column: str | None
    bookmark: Bookmark


def read_query(
    database: Database, query: str, changed_column: str | None, bookmark: Bookmark, on_piece: Callable[[int, int], None]
) -> QueriedRows:
    """Run a query in a transaction that cannot write, and return the rows that are new since the bookmark.

    Args:
        database: Where to run it.
        query: One statement that gives rows.
        changed_column: The column whose value grows whenever a row is added or changed. None reads every row.
        bookmark: What the last reading returned, or an empty one.
        on_piece: Is told how many rows and bytes have come so far.

    Raises:
        InputError: The database refuses the query, or the changed column is missing or cannot be put in order.
        RideGraphError: The database cannot be reached, or the connection was lost.
    """
    pieces, changes, rows_read, size = [], [], 0, 0
    with database.connect("read from") as connection, duckdb.connect() as caster:
        streaming = connection.execution_options(stream_results=True, max_row_buffer=PIECE)
        result = streaming.execute(_statement(query, changed_column, bookmark.since))
        names = list(map(str, result.keys()))
        place = _place_of(changed_column, names) if changed_column else None
        for rows in result.partitions(PIECE):
            columns = [np.fromiter(values, object, len(rows)) for values in zip(*rows, strict=True)]
            pieces.append(pa.Table.from_arrays([_as_text(caster, values) for values in columns], names))
            changes.append(columns[place] if place is not None else np.empty(0, object))
            rows_read, size = rows_read + len(rows), size + pieces[-1].nbytes
            on_piece(rows_read, size)
    table = pa.concat_tables([pa.schema([(name, pa.large_string()) for name in names]).empty_table(), *pieces])
    if place is None or not pieces:
        return QueriedRows(table, None if place is None else names[place], bookmark)
    return _new_rows(table, names[place], pd.Series(np.concatenate(changes), dtype=object), bookmark)


def _statement(query: str, changed_column: str | None, since: str | None) -> sa.Executable:
    """Return the query, inside a SELECT that narrows it if there is a changed column. The user's text is not parsed."""
    text = query.strip().rstrip("; \t\r\n").replace(":", r"\:")  # or SQLAlchemy would take :name for a parameter
    if changed_column is None:
        return sa.text(text)
    rows = sa.select(sa.text("*")).select_from(sa.text(f"(\n{text}\n) pulled"))  # the query may end in a comment
    if since is None:
        return rows
    changed: sa.ColumnClause[Any] = sa.column(sa.quoted_name(changed_column, True))
    return rows.where((changed >= sa.bindparam("since", _value_of(since))) | changed.is_(None))


def _place_of(changed_column: str, names: Sequence[str]) -> int:
    exact = [i for i, name in enumerate(names) if name == changed_column]
    found = exact or [i for i, name in enumerate(names) if name.lower() == changed_column.lower()]
    if len(found) != 1:
        raise InputError(
            f"The query gives {f'{len(found)} columns' if found else 'no column'} named {changed_column!r}. Select it, "
            f"or give --changed-column one of {', '.join(repr(name[:40]) for name in names[:40])}."
        )
    return found[0]


def _as_text(caster: duckdb.DuckDBPyConnection, values: np.ndarray) -> pa.Array | pa.ChunkedArray:
    """Return a column of a driver's values as text. Decimals keep every digit, and times the offset that they have."""
    if infer_dtype(values) in _ARROW_READS:
        with suppress(pa.ArrowException, OverflowError):
            typed = pa.chunked_array([pa.array(values)])
            return castable_to_text(caster, typed).cast(pa.large_string())
    column = pd.Series(values, dtype=object)
    if isinstance(next((value for value in values if value is not None), None), list | dict):  # JSON, or an array
        column = column.map(lambda value: json.dumps(value, ensure_ascii=False, default=str), na_action="ignore")
    return pa.array(column.astype("str"), pa.large_string())


def _new_rows(table: pa.Table, column: str, changes: pd.Series, bookmark: Bookmark) -> QueriedRows:
    """Leave out the rows that were read before, put the rest in order of change, and move the bookmark on."""
    ordered = _in_order(changes.dropna(), column)
    since = _next_start(ordered, bookmark.since)
    is_ahead = ~changes.index.isin(ordered.index[ordered < _value_of(since)] if since else [])
    digests, is_compared = np.zeros(len(table), np.uint64), is_ahead | bool(len(bookmark.seen))
    digests[is_compared] = _digests(table.filter(is_compared))
    order = np.concatenate([np.flatnonzero(changes.isna()), ordered.index.to_numpy()])
    new = order[~np.isin(digests[order], bookmark.seen, kind="sort")]
    return QueriedRows(table.take(new), column, Bookmark(since, np.unique(digests[is_ahead])))


def _in_order(changes: pd.Series, column: str) -> pd.Series:
    """Return the values sorted, or refuse those whose order in the database may not be their order in time."""
    kind = infer_dtype(changes)
    is_text_of_times = kind == "string" and changes.astype("str").str.fullmatch(_ISO_TIME).all()
    if is_text_of_times or kind in (
        "datetime",
        "date",
        "integer",
        "floating",
        "mixed-integer-float",
        "decimal",
        "empty",
    ):
        with suppress(TypeError):  # times with and without a zone
            return changes.sort_values(kind="stable")
    raise InputError(
        f"--changed-column {column!r} cannot tell which rows are newer. Name a column of times, of growing numbers, or "
        "of text like 2025-04-01 18:30:00."
    )


def _next_start(ordered: pd.Series, since: str | None) -> str | None:
    """Return `Bookmark.since` for the next reading. It never goes back, nor follows a time in the future."""
    if len(ordered) and isinstance(first := ordered.iloc[0], date | str):
        limit = datetime.now(getattr(first, "tzinfo", None)) + _AHEAD
        as_stored = limit if isinstance(first, datetime) else limit.date() if isinstance(first, date) else str(limit)
        ordered = ordered[ordered <= as_stored]
    if ordered.empty:
        return since
    match latest := ordered.iloc[-1]:
        case datetime():
            start = f"time {latest - OVERLAP}"
        case str() if re.fullmatch(r".{10}[ T]([01]\d|2[0-3]):[0-5]\d.*", latest):
            start = f"text {(datetime.fromisoformat(latest[:16]) - OVERLAP).isoformat(latest[10], 'minutes')}"
        case _:
            kinds = {date: "date", int: "whole", Decimal: "decimal", float: "float", str: "text"}
            start = f"{kinds[type(latest)]} {latest}"
    return max(start, since or start, key=_value_of)


def _value_of(since: str) -> Any:
    kind, _, text = since.partition(" ")
    return _KINDS[kind](text)


def _digests(rows: pa.Table) -> np.ndarray:
    """Return a 64-bit hash of each whole row."""
    cells = rows.rename_columns([str(i) for i in range(rows.num_columns)]).to_pandas()
    return pd.util.hash_pandas_object(cells, index=False).to_numpy()

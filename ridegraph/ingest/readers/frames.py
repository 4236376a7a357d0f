"""Reading a pandas, Polars or Arrow table as text cells, so that it passes through the same checks as a file."""

import hashlib
import json
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa

from ridegraph.errors import InputError
from ridegraph.ingest.schema.limits import check_columns
from ridegraph.ingest.schema.sheet import Sheet, text_cells


class Frame(Protocol):
    """A table of pandas, Polars, Arrow or any other library that can hand its rows to Arrow."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


@dataclass(frozen=True, eq=False)
class TableInMemory:
    """Rows that come from no file. Messages and the log of loads call them by `name`."""

    name: str
    rows: pa.Table

    def __str__(self) -> str:
        return self.name


FileOrFrame = str | os.PathLike[str] | Frame
"""What a user may give wherever a table is read."""
Source = Path | TableInMemory
"""The same, as the readers take it."""


def is_frame(given: object) -> bool:
    """Return whether something is a table in memory. A single column is not."""
    kind = type(given)
    return hasattr(kind, "__arrow_c_stream__") and (hasattr(kind, "columns") or hasattr(kind, "schema"))


def as_source(given: FileOrFrame, name: str = "<frame>") -> Source:
    """Return a file's path, or a frame's rows under `name`. The frame itself is never changed.

    Raises:
        InputError: It is neither a path nor a frame, or it is a URL.
    """
    if isinstance(given, str | os.PathLike):
        if (url := re.match(r"([a-z][\w+]+):/", str(given))) and not Path(given).exists():  # it may hold a password
            raise InputError(f"A {url[1]} URL is not a file. Download it, or read a database with `load --sql`.")
        return Path(given)
    if not is_frame(given):
        remedy = "Call its collect() first." if hasattr(given, "collect") else "Give a path, or a whole table."
        raise InputError(f"A {type(given).__name__} is not a file, nor a pandas, Polars or Arrow table. {remedy}")
    try:
        return TableInMemory(name, _from_pandas(given) if isinstance(given, pd.DataFrame) else pa.table(given))
    except pa.ArrowException as error:
        raise _unreadable(name, error) from error


def read_frame(table: TableInMemory) -> Sheet:
    """Return the sheet of a table in memory. The same cells give the same digest, whichever library held them.

    Raises:
        InputError: It has no columns or too many, or one that cannot be written as text.
    """
    if not table.rows.num_columns:
        raise InputError(f"{table} has no columns. Give a table with its rows.")
    check_columns(Path(table.name), table.rows.num_columns)
    try:
        sheet = arrow_sheet(Path(table.name), table.rows)
    except (pa.ArrowException, duckdb.Error) as error:
        raise _unreadable(table.name, error) from error
    return replace(sheet, sha256=_digest(sheet))


def arrow_sheet(path: Path, table: pa.Table, *, keep_types: bool = False) -> Sheet:
    """Return an Arrow table as a sheet. The parts of a struct become columns, such as pickup.lat.

    With `keep_types`, integers, doubles and timestamps stay what they are. A narrower float is always taken as it
    prints, so that 45.1 does not become 45.099998.
    """
    while any(pa.types.is_struct(column.type) for column in table.columns):
        table = table.flatten()
    table = table.select([i for i, name in enumerate(table.column_names) if not name.startswith("__index_level_")])
    tests = (pa.types.is_integer, pa.types.is_float64, pa.types.is_timestamp) if keep_types else ()
    typed = [i for i, column in enumerate(table.columns) if any(test(column.type) for test in tests)]
    with duckdb.connect() as sql:
        columns = [column if i in typed else castable_to_text(sql, column) for i, column in enumerate(table.columns)]
    headers = table.column_names
    return Sheet(path, headers, text_cells(path, headers, columns, np.arange(len(table)) + 1, typed))


def castable_to_text(sql: duckdb.DuckDBPyConnection, column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return the column as it is if Arrow can cast it to text, or else as DuckDB writes it.

    Arrow has no text for a list or a UUID, and gives an exponent to a long id that is stored as a float.
    """
    if pa.types.is_dictionary(column.type):
        values = column.type.value_type
        decoded = pa.large_string() if pa.types.is_string_view(values) else values
        column = column.cast(pa.dictionary(column.type.index_type, decoded)).cast(decoded)
    tests = (pa.types.is_nested, pa.types.is_floating, pa.types.is_binary, pa.types.is_duration)
    if not (any(test(column.type) for test in tests) or isinstance(column.type, pa.BaseExtensionType)):
        return column
    return sql.from_arrow(pa.table({"value": column})).project("value::VARCHAR").to_arrow_table().column(0)


def _from_pandas(frame: pd.DataFrame) -> pa.Table:
    """Return a frame's columns, after any levels of its index that have a name which no column has."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    columns = [*((name, frame.index.get_level_values(name).to_series()) for name in levels), *frame.items()]
    names = [".".join(filter(None, map(str, name))) if isinstance(name, tuple) else str(name) for name, _ in columns]
    return pa.Table.from_arrays([_as_arrow(column) for _, column in columns], names)


def _as_arrow(column: pd.Series) -> pa.Array | pa.ChunkedArray:
    """Return a column in its own type, or as text if Arrow has none for it, as when numbers and text are mixed."""
    kind = column.dtype.categories.dtype if isinstance(column.dtype, pd.CategoricalDtype) else column.dtype
    # Arrow would restate every time in the first one's zone, and take those that have none for UTC.
    has_loose_times = column.dtype == object and pd.api.types.infer_dtype(column).startswith("datetime")
    if not (has_loose_times or isinstance(kind, pd.PeriodDtype | pd.IntervalDtype)):
        try:
            return pa.array(column, from_pandas=True)
        except (pa.ArrowException, OverflowError, TypeError):
            pass
    return pa.array(column.astype(object).astype("str"))


def _digest(sheet: Sheet) -> str:
    """Return the SHA-256 of a sheet's headers and cells, however the cells are divided into chunks."""
    whole = hashlib.sha256(json.dumps(sheet.headers).encode())
    for _, column in sheet.cells.items():
        lengths, content = hashlib.sha256(), hashlib.sha256()
        for chunk in filter(len, pa.chunked_array(column, pa.large_string()).chunks):
            _, offsets, data = chunk.buffers()
            ends = np.frombuffer(offsets, np.int64)[chunk.offset : chunk.offset + len(chunk) + 1]
            lengths.update(np.diff(ends).astype(np.uint32).data)
            content.update(memoryview(data or b"")[ends[0] : ends[-1]])
        whole.update(lengths.digest() + content.digest())
    return whole.hexdigest()


def _unreadable(name: str, error: Exception) -> InputError:
    return InputError(f"{name} cannot be read: {error}. Turn that column into text, or leave it out.")

"""Reading Parquet files as text cells."""

from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ridegraph.ingest.readers.parquet_size import spend_on_parquet
from ridegraph.ingest.schema.limits import MemoryAllowance, check_columns
from ridegraph.ingest.schema.sheet import Sheet, text_cells


def read_parquet(path: Path, content: bytes, allowance: MemoryAllowance) -> Sheet:
    """Return the table in a Parquet file. The parts of a struct become columns, such as pickup.lat."""
    file = pq.ParquetFile(pa.BufferReader(content))
    check_columns(path, file.metadata.num_columns)
    spend_on_parquet(path, content, file.metadata, allowance)
    table = file.read()
    while any(pa.types.is_struct(column.type) for column in table.columns):
        table = table.flatten()
    table = table.select([i for i, name in enumerate(table.column_names) if not name.startswith("__index_level_")])
    with duckdb.connect() as sql:
        columns = [_castable_to_text(sql, column) for column in table.columns]
    return Sheet(path, table.column_names, text_cells(path, table.column_names, columns, np.arange(len(table)) + 1))


def _castable_to_text(sql: duckdb.DuckDBPyConnection, column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return the column as it is if Arrow can cast it to text, or else as DuckDB writes it.

    Arrow has no text for a list or a UUID, and gives an exponent to a long id that is stored as a float.
    """
    tests = (pa.types.is_nested, pa.types.is_floating, pa.types.is_binary, pa.types.is_duration)
    if not (any(test(column.type) for test in tests) or isinstance(column.type, pa.BaseExtensionType)):
        return column
    return sql.from_arrow(pa.table({"value": column})).project("value::VARCHAR").to_arrow_table().column(0)

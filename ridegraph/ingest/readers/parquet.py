"""Reading Parquet files as sheets."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ridegraph.ingest.readers.frames import arrow_sheet
from ridegraph.ingest.readers.parquet_size import spend_on_parquet
from ridegraph.ingest.schema.limits import MemoryAllowance, check_columns
from ridegraph.ingest.schema.sheet import Sheet


def read_parquet(path: Path, content: bytes, allowance: MemoryAllowance, *, keep_types: bool) -> Sheet:
    """Return the table in a Parquet file, once it is known to fit in the allowance."""
    file = pq.ParquetFile(pa.BufferReader(content))
    check_columns(path, file.metadata.num_columns)
    spend_on_parquet(path, content, file.metadata, allowance)
    return arrow_sheet(path, file.read(), keep_types=keep_types)

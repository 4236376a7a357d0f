"""The memory that a load will need, from the sizes of its files and of the record, before any is read.

The constants are fitted to the peaks in docs/performance.md. A packed file counts as it lies, and so for too little.
"""

from collections.abc import Sequence
from pathlib import Path

import pyarrow.parquet as pq

from ridegraph.ingest.limits import MAX_BYTES
from ridegraph.ingest.sources import find_files
from ridegraph.memory import require_memory
from ridegraph.workspace.record import Record

_IN_GRAPH = ("rides", "stops", "drivers", "passengers")
_FILE_BYTE, _RIDES_FILE_BYTE = 10, 14  # rides also become relationships
_STORED_CELL, _STORED_RIDE = 20, 1900


def check_load_fits(record: Record, table: str, named: Sequence[Path]) -> None:
    sizes = [file.stat().st_size for file in find_files(named, []) if file.is_file()]
    size = sum(size for size in sizes if size <= MAX_BYTES)  # a larger file has a refusal of its own
    needed = size * (_RIDES_FILE_BYTE if table == "rides" else _FILE_BYTE)
    for name in record.manifest.record.keys() & (_IN_GRAPH if table in _IN_GRAPH else [table]):
        with record.reading(name):
            shape = pq.read_metadata(record.path(name))
        needed += shape.num_rows * (shape.num_columns * _STORED_CELL + (name == "rides") * _STORED_RIDE)
    require_memory(needed, f"To load {size / 1e6:,.0f} MB into this workspace, RideGraph", "load fewer rows")

"""The memory that a load will need, from the sizes of its files and of the record, before any is read.

The constants are fitted to the peaks in docs/performance.md. A packed file counts as it lies, and so for too little.
"""

from collections.abc import Sequence
from pathlib import Path

import pyarrow.parquet as pq

from ridegraph.ingest.readers.sources import find_files
from ridegraph.ingest.schema.limits import MAX_BYTES
from ridegraph.memory import require_memory
from ridegraph.workspace.record.record import Record

_IN_GRAPH = ("rides", "stops", "drivers", "passengers")
_FILE_BYTE, _RIDES_FILE_BYTE = 10, 6  # a profile's cells are short, and each costs the same
_STORED_CELL, _STORED_RIDE = 16, 650
_BUFFERED_RIDE, _BUFFERED_RIDES = 800, 1_300_000  # the store's buffer fills with the first rides
_RIDE_IN_A_FILE = 160  # bytes


def check_load_fits(record: Record, table: str, named: Sequence[Path]) -> None:
    sizes = [file.stat().st_size for file in find_files(named, []) if file.is_file()]
    size = sum(size for size in sizes if size <= MAX_BYTES)  # a larger file has a refusal of its own
    needed = size * (_RIDES_FILE_BYTE if table == "rides" else _FILE_BYTE)
    rides = size // _RIDE_IN_A_FILE if table == "rides" else 0
    for name in record.manifest.record.keys() & (_IN_GRAPH if table in _IN_GRAPH else [table]):
        with record.reading(name):
            shape = pq.read_metadata(record.path(name))
        needed += shape.num_rows * shape.num_columns * _STORED_CELL
        if name == "rides":
            needed += shape.num_rows * _STORED_RIDE
            rides += shape.num_rows
    needed += min(rides, _BUFFERED_RIDES) * _BUFFERED_RIDE
    require_memory(needed, f"To load {size / 1e6:,.0f} MB into this workspace, RideGraph", "load fewer rows")

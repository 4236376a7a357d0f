"""Estimating the memory that a load will need, from the sizes of its files, before any is read.

The `_PER_` constants are bytes of memory, fitted to the peaks in docs/performance.md. A compressed file counts at its
size on disk, so its need is underestimated. Rewriting a table and building the graph have checks of their own.
"""

from collections.abc import Sequence

from ridegraph.ingest.readers.frames import Source, TableInMemory
from ridegraph.ingest.readers.sources import find_files
from ridegraph.ingest.schema.limits import MAX_BYTES
from ridegraph.memory import require_memory

_PER_FILE_BYTE, _PER_RIDES_FILE_BYTE = 10, 6  # a profile's cells are short, and each costs the same


def check_load_fits(table: str, paths: Sequence[Source]) -> None:
    """Refuse to load these files, folders or frames into a table if there is too little memory to do so."""
    size = sum(map(_size, find_files(paths, [])))
    needed = size * (_PER_RIDES_FILE_BYTE if table == "rides" else _PER_FILE_BYTE)
    require_memory(needed, f"To load {size / 1e6:,.0f} MB into this workspace, RideGraph", "load fewer rows")


def check_rows_fit(rows: int, size: int) -> None:
    """Stop reading from a database once the rows so far, of `size` bytes as text, are too many to load."""
    require_memory(size * _PER_RIDES_FILE_BYTE, f"To load even the first {rows:,} rows, RideGraph", "narrow the query")


def _size(source: Source) -> int:
    """Return the bytes of a frame or a file, or 0 for a file that has a refusal of its own: missing or too large."""
    if isinstance(source, TableInMemory):
        try:
            return source.rows.nbytes
        except TypeError:  # an older Arrow cannot count Polars' text; this counts all of what a slice was cut from
            return source.rows.get_total_buffer_size()
    size = source.stat().st_size if source.is_file() else 0
    return size if size <= MAX_BYTES else 0

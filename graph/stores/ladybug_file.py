"""Opening a Ladybug file. Kept apart from the store so that the query process starts without pandas."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import ladybug

# By default each open database reserves 8 TiB of address space, and the 16th in a process fails.
_MAX_SIZE = 2**38


@contextmanager
def connect(path: Path | str, *, read_only: bool, buffer_bytes: int = 0) -> Iterator[ladybug.Connection]:
    """Yield a connection to a Ladybug file. A writer ends with one checkpoint, and makes none on the way.

    Args:
        path: The file, which a writer creates if it is missing.
        read_only: Whether to open it only for reading, as many processes can at once.
        buffer_bytes: The size of the buffer pool, or 0 for Ladybug's default.
    """
    database = ladybug.Database(
        path, read_only=read_only, max_db_size=_MAX_SIZE, buffer_pool_size=buffer_bytes, auto_checkpoint=False
    )
    with closing(database), closing(ladybug.Connection(database)) as connection:
        yield connection
        if not read_only:
            connection.execute("CHECKPOINT")  # closing would do it too, but would not report a full disk

"""Tables as a page shows them, and as it offers them for download."""

import io

import pandas as pd

from ridegraph.export import flattened, write_csv

__all__ = ["flattened"]


def as_csv(frame: pd.DataFrame) -> bytes:
    """Return a table as the bytes of a CSV file, written as the command line's `--out` writes it."""
    buffer = io.BytesIO()
    write_csv(frame, buffer)
    return buffer.getvalue()

"""Tables as a page shows them, and as it offers them for download."""

import io

import pandas as pd

from ridegraph.export import flattened, write_csv

__all__ = ["flattened"]


def as_csv(frame: pd.DataFrame) -> bytes:
    buffer = io.BytesIO()
    write_csv(frame, buffer)
    return buffer.getvalue()

"""Joining and counting by row numbers, which is many times quicker than by ids."""

from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Rows = NDArray[np.integer]
Text: TypeAlias = pd.Series | pd.Index | pa.Array | pa.ChunkedArray
_LOW = 2**32 - 1


class Pairs(NamedTuple):
    """Pairs of row numbers, as two arrays of equal length."""

    source: Rows
    target: Rows


def text(values: Text) -> pa.Array:
    """Return the values as one Arrow array of large strings."""
    cells = values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values, pa.large_string())
    return (cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells).cast(pa.large_string())


def rows_of(values: Text, ids: Text) -> Rows:
    """Return the position of each value among the ids, or -1 where it is not one of them."""
    return pc.index_in(text(values), text(ids)).fill_null(-1).to_numpy()


def packed(pairs: Pairs) -> NDArray[np.int64]:
    """Return one number for each pair, which sorts as the pair does."""
    return pairs.source.astype(np.int64) << 32 | pairs.target


def counted(pairs: Pairs) -> tuple[Pairs, NDArray[np.int64]]:
    """Return each distinct pair, in ascending order, and how often it occurs."""
    keys = np.sort(packed(pairs))
    first = np.flatnonzero(np.diff(keys, prepend=-1))
    distinct = keys[first]
    found = Pairs((distinct >> 32).astype(np.int32), (distinct & _LOW).astype(np.int32))
    return found, np.diff(first, append=len(keys))


def chained(first: Pairs, second: Pairs) -> Pairs:
    """Return (a, c) for every (a, b) of `first` and (b, c) of `second`. `second` must be sorted by source."""
    onward = np.bincount(second.source, minlength=first.target.max(initial=0) + 1)
    starts, counts = (np.cumsum(onward) - onward)[first.target], onward[first.target]
    places = np.repeat(starts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())
    return Pairs(np.repeat(first.source, counts), second.target[places])


def shares(source: Rows, weight: NDArray[np.number]) -> NDArray[np.float64]:
    """Return each weight divided by the total weight of its source."""
    return np.divide(weight, np.bincount(source, weight)[source], dtype=np.float64)

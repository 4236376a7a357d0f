"""Scoring any number of rides a part at a time, since all their factors at once would outweigh the record."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ml.history.data import RideData
from ml.rating.model import RatingModel

_ROW_GROUP = 50_000  # so that a few rows can be read without holding them all


def score(
    model: RatingModel,
    scored: RideData,
    past: RideData,
    progress: Callable[[int, int], None] = lambda done, total: None,
    factors_to: pa.NativeFile | str | None = None,
    earlier_factors: Iterable[pa.Table] = (),
) -> pd.DataFrame:
    """Return `model.predict` for each row of the `scored` rides, in their order.

    Args:
        model: The model to score with.
        scored: The rides to score. If there are none, the result has no columns either.
        past: The rides from which history and profiles are taken.
        progress: Called with the parts done and their total.
        factors_to: A file to which the rides' factors are written as Parquet on the way.
        earlier_factors: Parts of such a file, to be written ahead of these rides.
    """
    parts, predictions, writer = scored.even_parts() if len(scored.rides) else [], [], None
    with ExitStack() as closing:

        def write(table: pa.Table) -> None:
            nonlocal writer
            writer = writer or closing.enter_context(pq.ParquetWriter(factors_to, table.schema))
            writer.write_table(table.cast(writer.schema), _ROW_GROUP)

        for table in earlier_factors:
            write(table)
        for done, rows in enumerate(parts):
            progress(done, len(parts))
            factors = model.factors(scored.take(rows), past)
            predictions.append(model.predict(factors).set_axis(rows))
            if factors_to is not None:
                write(pa.Table.from_pandas(factors.to_table(), preserve_index=False))
    return pd.concat(predictions).sort_index().reset_index(drop=True) if predictions else pd.DataFrame()

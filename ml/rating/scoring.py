"""Scoring any number of rides a part at a time, since all their factors at once would outweigh the record."""

from collections.abc import Callable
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
) -> pd.DataFrame:
    """Return `model.predict` for each row of the `scored` rides, in their order.

    Args:
        model: The model to score with.
        scored: The rides to score.
        past: The rides from which history and profiles are taken.
        progress: Called with the parts done and their total.
        factors_to: A file to which the rides' factors are written as Parquet on the way.
    """
    parts, predictions, writer = scored.even_parts(), [], None
    with ExitStack() as closing:
        for done, rows in enumerate(parts):
            progress(done, len(parts))
            factors = model.factors(scored.take(rows), past)
            predictions.append(model.predict(factors).set_axis(rows))
            if factors_to is not None:
                table = pa.Table.from_pandas(factors.to_table(), preserve_index=False)
                writer = writer or closing.enter_context(pq.ParquetWriter(factors_to, table.schema))
                writer.write_table(table.cast(writer.schema), _ROW_GROUP)
    return pd.concat(predictions).sort_index().reset_index(drop=True)

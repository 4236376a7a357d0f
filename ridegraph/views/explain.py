"""Explaining the serving model's scores of single rides, from the factors that its run stored for them.

This module imports PyTorch, which is slow, so pages import it only when they need it.
"""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import torch

from graph.spots.grid import SpotGrid
from ml.factors.ride_factors import Factor, Factors
from ml.rating.explain.reasons import TYPICAL_RIDES, reasons
from ml.rating.model import RatingModel
from ridegraph.views.snapshot import Snapshot, cached_view

_LABELS = 50


@cached_view
def _model(snapshot: Snapshot) -> RatingModel:
    run = snapshot.trained()
    run.require_predictions()
    return RatingModel.load(run.path, SpotGrid.load(run.grid_file), torch.device("cpu"))


@cached_view
def _typical(snapshot: Snapshot) -> Factors:
    """Return the factors of the latest rides, which stand for a typical ride."""
    with pq.ParquetFile(snapshot.trained().file("ride-factors")) as file:
        latest = file.read_row_groups(range(file.num_row_groups)[-2:]).to_pandas()
    return Factors.from_table(latest.tail(TYPICAL_RIDES), _model(snapshot).featuriser.priors.pace)


@cached_view
def factors_of(snapshot: Snapshot, ride_ids: tuple[str, ...]) -> Factors:
    """Return the factors of each passenger of these rides. Rides that the run did not score are left out."""
    with pq.ParquetFile(snapshot.trained().file("ride-factors")) as file:
        wanted, parts = pa.array(ride_ids, pa.string()), [file.schema_arrow.empty_table()]
        for group in range(file.num_row_groups):
            found = pc.is_in(file.read_row_group(group, ["ride_id"])["ride_id"], wanted)
            if pc.any(found).as_py():
                parts.append(file.read_row_group(group).filter(found))
    table = pa.concat_tables(parts).to_pandas()
    return Factors.from_table(table, _model(snapshot).featuriser.priors.pace)


@cached_view
def reasons_for(snapshot: Snapshot, ride_ids: tuple[str, ...]) -> pd.DataFrame:
    """Return `ride_id`, `passenger_id` and the `reasons` why each of these rides may have gone badly."""
    factors = factors_of(snapshot, ride_ids)
    phrases = reasons(_model(snapshot), factors, _typical(snapshot), lambda done, total: None)
    return factors.ids[["ride_id", "passenger_id"]].assign(reasons=phrases.replace("", "nothing stands out"))


def labels(snapshot: Snapshot, factor: Factor) -> list[str] | None:
    """Return the commonest values of a factor among the latest rides, or None if the factor is a number."""
    values = _typical(snapshot).values[factor]
    return None if pd.api.types.is_numeric_dtype(values) else values.value_counts().index[:_LABELS].tolist()


def what_if(snapshot: Snapshot, ride_id: str, seat: int, changes: dict[Factor, Any]) -> pd.DataFrame:
    """Score one passenger's ride as it was, and again with some factors changed.

    Args:
        snapshot: The workspace.
        ride_id: A ride that the serving run scored.
        seat: The passenger's position among the ride's rows in `factors_of`.
        changes: The new value of each factor. None means that it was not recorded.

    Returns:
        Two rows of `predicted_rating` and `unhappy_probability`: before the changes, and after them.
    """
    factors = factors_of(snapshot, (ride_id,))
    new = {factor: np.nan if value is None else value for factor, value in changes.items()}
    return _model(snapshot).predict(factors.varied([{}, new])).iloc[[seat, len(factors.ids) + seat]]

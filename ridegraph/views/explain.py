"""Explaining the serving model's scores of single rides, from the factors that are stored with them."""

from typing import Any

import numpy as np
import pandas as pd

from ml.factors.ride_factors import Factor, Factors
from ridegraph.views.snapshot import Snapshot, cached_view

_LABELS = 50


@cached_view
def factors_of(snapshot: Snapshot, ride_ids: tuple[str, ...]) -> Factors:
    """Return the factors of each passenger of these rides. Ids that name no ride are left out."""
    return snapshot.scores.factors_of(pd.Series(ride_ids, dtype="str"))


def labels(snapshot: Snapshot, factor: Factor) -> list[str] | None:
    """Return the commonest values of a factor among the latest rides, or None if the factor is a number."""
    values = snapshot.scores.typical.values[factor]
    return None if pd.api.types.is_numeric_dtype(values) else values.value_counts().index[:_LABELS].tolist()


def seen_range(snapshot: Snapshot, factor: Factor, own: float | None) -> tuple[float, float] | None:
    """Return the least and the most of a numeric factor among the latest rides and a ride's `own` value, if known.

    The model can only guess beyond them.
    """
    values = pd.concat([snapshot.scores.typical.values[factor].astype(float), pd.Series([own], dtype=float)]).dropna()
    return (float(values.min()), float(values.max())) if len(values) else None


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
    return snapshot.scores.model.predict(factors.varied([{}, new])).iloc[[seat, len(factors.ids) + seat]]

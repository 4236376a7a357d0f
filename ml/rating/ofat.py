"""One-factor-at-a-time sensitivity (PHINE section IV-B6)."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ml.rating.factors import Factors
from ml.rating.model import RatingModel

_RIDES = 5000
_MAX_LISTED = 24  # a number with no more distinct values than this is drawn from them, not from their range


def ofat(model: RatingModel, factors: Factors, seed: int, progress: Callable[[int, int], None]) -> pd.DataFrame:
    """Redraw each raw factor in turn, and rank them by the mean absolute change in the predicted rating.

    What follows from a factor follows its new value: a moved pickup changes the spot, the distance and the speed.
    """
    random = np.random.default_rng(seed)
    ride = pd.factorize(factors.ids["ride_id"])[0]
    sample = factors.take(np.flatnonzero(random.permutation(ride.max() + 1)[ride] < _RIDES))
    original = model.predict(sample)["predicted_rating"]
    names = [name for name in factors.values.columns if factors.values[name].notna().any()]
    changes = []
    for name in names:
        redrawn = sample.changed(name, _feasible(factors.values[name].dropna(), len(original), random))
        changes.append(float((model.predict(redrawn)["predicted_rating"] - original).abs().mean()))
        progress(len(changes), len(names))
    ranking = pd.DataFrame(names, columns=["entity", "factor"]).assign(stars=changes)
    ranking["sensitivity"] = ranking["stars"] / (max(changes) or 1)
    ranking = ranking.sort_values("sensitivity", ascending=False, kind="stable", ignore_index=True)
    return ranking[["factor", "entity", "sensitivity", "stars"]]


def _feasible(values: pd.Series, count: int, random: np.random.Generator) -> NDArray[np.generic]:
    if pd.api.types.is_numeric_dtype(values) and values.nunique() > _MAX_LISTED:
        low, high = values.quantile([0.01, 0.99])  # strays would otherwise define the range
        return random.uniform(low, high, count)
    return random.choice(values.drop_duplicates().sort_values().to_numpy(), count)

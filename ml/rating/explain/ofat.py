"""One-factor-at-a-time (OFAT) sensitivity analysis, as in the PHINE paper's section IV-B6."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ml.factors.ride_factors import Factors
from ml.rating.explain.effect_curves import describe, effect_curve, is_continuous
from ml.rating.explain.moves import MoveMeter, mean_move, name_columns, with_sensitivity
from ml.rating.model import RatingModel

_UNSEEN_ERROR = 0.12  # set on Lima. It is large since trainings differ most on rides that cannot exist


def ofat(model: RatingModel, factors: Factors, seed: int, progress: Callable[[int, int], None]) -> pd.DataFrame:
    """Redraw each raw factor alone and uniformly, and rank the factors by the mean absolute change in predicted rating.

    What is worked out from a factor follows its new value: a moved pickup changes the spot, the distance and the speed.
    Factors that merely go with it stay put, so among those the directions cannot be trusted. `rank_factors` mends that.

    Args:
        model: The model to explain.
        factors: The rides that give each factor's range. Up to `ofat_rides` of them are predicted.
        seed: The seed for choosing rides and values.
        progress: Called with the changes tried and their total.

    Returns:
        Each factor's change in `stars`, that as a share of the largest (its `sensitivity`), and its effect in words.
    """
    random = np.random.default_rng(seed)
    meter = MoveMeter(model, factors, random, progress, _UNSEEN_ERROR)
    known = {name: values.value_counts(sort=False) for name, values in factors.values.items() if values.notna().any()}
    drawn = {name: _draw_values(counts, len(meter.rows), random) for name, counts in known.items()}
    rows = []
    for name, moved in zip(drawn, meter.moves([{name: values} for name, values in drawn.items()]), strict=True):
        curve = effect_curve(known[name], drawn[name], mean_move(moved))
        rows.append(name_columns(name) | meter.size(moved) | describe(name[1], curve))
    return with_sensitivity(pd.DataFrame(rows))


def _draw_values(counts: pd.Series, size: int, random: np.random.Generator) -> NDArray[np.generic]:
    """Draw uniformly from a factor's range, or from its distinct values. `counts` says how often each occurs."""
    if is_continuous(counts):
        low, high = np.quantile(counts.index.to_numpy().repeat(counts), [0.01, 0.99])  # strays must not set the range
        return random.uniform(low, high, size)
    return random.choice(counts.index.sort_values().to_numpy(), size)

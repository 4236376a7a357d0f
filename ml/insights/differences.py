"""Differences between two sets of rides, with intervals that allow for one passenger's rides being alike.

A few passengers take most of the rides, so the evidence is counted in passengers. The variance is the jackknife's,
which leaves out one passenger at a time. The degrees of freedom are Kish's effective number of passengers, less one.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from ml.history.asof import Ints


@dataclass(frozen=True)
class Difference:
    """A figure in two sets of rides. Whatever the rides cannot say is None.

    Attributes:
        before: Its value in the first set.
        after: Its value in the second.
        change: `after` minus `before`.
        low: The lower end of the change's 95% interval.
        high: The upper end.
        p_value: Of the two-sided test that nothing changed.
    """

    before: float | None = None
    after: float | None = None
    change: float | None = None
    low: float | None = None
    high: float | None = None
    p_value: float | None = None

    @classmethod
    def with_error(cls, before: float, after: float, error: float, freedom: float) -> Self:
        """Return the difference with Student's t interval, or with none if there is no spread to go by."""
        change = after - before
        if not (error > 1e-12 and freedom > 0):
            return cls(before, after, change)
        margin = float(stats.t.isf(0.025, max(freedom, 1))) * error
        p_value = float(2 * stats.t.sf(abs(change) / error, max(freedom, 1)))
        return cls(before, after, change, change - margin, change + margin, p_value)


def passenger_numbers(passenger_ids: pd.Series) -> Ints:
    """Number the passengers from 0. Each row that names nobody counts as a passenger of its own."""
    numbers, known = pd.factorize(passenger_ids)
    return np.where(numbers < 0, len(known) + np.cumsum(numbers < 0) - 1, numbers)


def difference_of_means(values: ArrayLike, is_after: ArrayLike, passenger_ids: pd.Series) -> Difference:
    """Compare the mean of `values` in the rows that are `is_after` with their mean in the others."""
    values, is_after, passenger = (
        np.asarray(values, float),
        np.asarray(is_after, bool),
        passenger_numbers(passenger_ids),
    )
    sides = (~is_after, is_after)
    before, after = (float(values[side].mean()) if side.any() else None for side in sides)
    if before is None or after is None:
        return Difference(before, after)
    counts = [np.bincount(passenger, side) for side in sides]
    if min(map(np.count_nonzero, counts)) < 2:
        return Difference(before, after, after - before)
    pulls = [
        np.bincount(passenger, side * (values - mean)) / (count.sum() - count)
        for side, mean, count in zip(sides, (before, after), counts, strict=True)
    ]
    error = float(np.linalg.norm(pulls[1] - pulls[0]))
    return Difference.with_error(before, after, error, min(map(_effective_number, counts)) - 1)


def difference_of_totals(values: ArrayLike, is_after: ArrayLike, passenger_ids: pd.Series) -> Difference:
    """Compare the sum of `values` in the rows that are `is_after` with their sum in the others.

    How many passengers there are is itself taken to be subject to chance.
    """
    values, is_after, passenger = (
        np.asarray(values, float),
        np.asarray(is_after, bool),
        passenger_numbers(passenger_ids),
    )
    before, after = (np.bincount(passenger, side * values) for side in (~is_after, is_after))
    error, freedom = float(np.linalg.norm(after - before)), _effective_number(before + after) - 1
    return Difference.with_error(float(before.sum()), float(after.sum()), error, freedom)


def means_by_group(values: pd.Series, groups: pd.Series, passenger_ids: pd.Series) -> pd.DataFrame:
    """Return each group's `mean` of the values that are present, and its 95% `margin`, which one passenger lacks."""
    rows = pd.DataFrame({"value": values, "group": groups, "passenger": passenger_ids}).dropna(
        subset=["value", "group"]
    )
    rows["passenger"] = passenger_numbers(rows["passenger"])
    own = rows.groupby(["group", "passenger"])["value"].agg(["sum", "size"])
    totals = own.groupby("group").sum()
    mean, others = totals["sum"] / totals["size"], own["size"].rsub(totals["size"], level="group")
    pulls = (own["sum"] - own["size"].mul(mean, level="group")) / others.where(others > 0)
    passengers = totals["size"] ** 2 / (own["size"] ** 2).groupby("group").sum()
    error = np.sqrt((pulls**2).groupby("group").sum(min_count=1))
    return pd.DataFrame({"mean": mean, "margin": stats.t.isf(0.025, (passengers - 1).clip(lower=1)) * error})


def _effective_number(weights: np.ndarray) -> float:
    return float(weights.sum() ** 2 / (weights**2).sum()) if weights.any() else 0.0

"""Drift: whether new rides, and their ratings, differ from those that a model learned from.

A column has drifted if the change is both large and sure: its population stability index (PSI) is at least 0.25 for an
input or 0.1 for ratings, and a chi-squared test gives p < 0.001. Over the shares of rides in each bin,

    PSI = sum((now - before) * log(now / before))
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from ml.factors.bins import Bins

_LINK_NAMES = {"predicted_rating": "agreement with the model", "bias_rating": "agreement with people's past ratings"}
RATED = "share of rides rated"
_BINS = 10
_DRIFT_PSI = {"input": 0.25, "rating": 0.1}  # population stability index
_SIGNIFICANCE = 0.001
_LINK_SIGNIFICANCE = 0.01
_LOST_ODDS = 100
_DRAWS = 5000


@dataclass(frozen=True)
class Shift:
    """How one quantity changed between earlier rides and new ones.

    Attributes:
        kind: "input" or "rating".
        name: The quantity, as reports name it.
        before: Its earlier mean, or None if it has none. From `link_shift`, the earlier correlation.
        now: The same for the new rides.
        size: The population stability index. From `link_shift`, the fall in correlation.
        p_value: The chance of so large a change if nothing had changed.
        drifted: Whether the change is large and sure enough to report.
    """

    kind: str
    name: str
    before: float | None
    now: float | None
    size: float
    p_value: float
    drifted: bool


def input_shifts(before: pd.DataFrame, now: pd.DataFrame) -> list[Shift]:
    """Return the shift of each column, largest first. Missing values count as a value of their own."""
    return sorted((_shift("input", name, before[name], now[name]) for name in now), key=lambda shift: -shift.size)


def rating_shifts(before: pd.Series, now: pd.Series) -> list[Shift]:
    """Return the shift in the share of rides rated and, if both sides have ratings, the shift in their stars.

    Each argument has an entry for every ride, which is missing where the ride is not rated.
    """
    shifts = [_shift("rating", RATED, before.notna().astype(float), now.notna().astype(float))]
    if before.count() and now.count():
        shifts.append(_shift("rating", "stars", before.dropna(), now.dropna()))
    return shifts


def link_shift(column: str, before: pd.DataFrame, now: pd.DataFrame) -> Shift:
    """Return the fall in the correlation of `rating` with a column that ought to predict it.

    This catches ratings that were joined to the wrong rides, which change nothing else. The link has drifted if the
    correlation has more than halved, with p < 0.01.

    Args:
        column: "predicted_rating" or "bias_rating".
        before: Earlier rated rides, with `rating` and that column.
        now: New rated rides, with the same.
    """
    old, new = (np.nan_to_num(rides[["rating", column]].corr().iloc[0, 1]) for rides in (before, now))
    error = math.sqrt(sum(1 / max(len(rides) - 3, 1) for rides in (before, now)))
    # Fisher's z-test. The factor keeps a perfect correlation finite.
    p_value = float(stats.norm.sf((np.arctanh(0.999 * old) - np.arctanh(0.999 * new)) / error))
    lost = bool(p_value < _LINK_SIGNIFICANCE and new < old / 2)
    return Shift("rating", _LINK_NAMES[column], float(old), float(new), float(old - new), p_value, lost)


def stretches_without_link(
    references: Mapping[str, pd.DataFrame], scored: pd.DataFrame, stretch: np.ndarray
) -> list[int]:
    """Return the numbers of the stretches of rides whose ratings no longer follow what predicted them.

    Each stretch is weighed between two accounts of its rank correlation: that it is as before, and that it is zero.
    Neighbouring stretches that lean to zero are lost if together they make it 100 times as likely. Ranks are used
    because a few one-star ratings can halve the plain correlation of a sound fortnight.

    Args:
        references: For each column that predicts ratings, earlier rides with that column and their `rating`.
        scored: The new rides, with the same columns.
        stretch: The number of each new ride's stretch. Neighbours have consecutive numbers.
    """
    # One standard error is taken off, so that a reference that was lucky does not condemn what follows it.
    links = {name: _rank_link(rides, name) - max(len(rides), 1) ** -0.5 for name, rides in references.items()}
    column = max(links, key=lambda name: links[name])
    before, stretches = max(links[column], 0), scored.groupby(stretch)
    now = stretches.apply(_rank_link, column)
    log_odds = stretches.size() / 2 * ((now - before) ** 2 - now**2)
    leans_to_zero = log_odds > 0
    run = (~leans_to_zero).cumsum()[leans_to_zero]
    together = log_odds[leans_to_zero].groupby(run).transform("sum")
    return together.index[together > math.log(_LOST_ODDS)].tolist()


def _rank_link(rides: pd.DataFrame, column: str) -> float:
    """Return Fisher's z of the rank correlation with the rating, whose variance is about 1 / rides."""
    return float(np.arctanh(0.999 * np.nan_to_num(rides[["rating", column]].corr("spearman").iloc[0, 1])))


def _shift(kind: str, name: str, before: pd.Series, now: pd.Series) -> Shift:
    """Compare one column's earlier and new values, in bins that are fitted on both together."""
    both = pd.concat([before, now])
    bins, is_number = Bins.fit(name, both, _BINS), pd.api.types.is_numeric_dtype(both)
    means = [float(values.mean()) if is_number and values.count() else None for values in (before, now)]
    if bins is None:
        return Shift(kind, name, means[0], means[1], 0.0, 1.0, False)
    counts = np.array([_counts(bins, values) for values in (before, now)])
    counts = counts[:, counts.any(axis=0)]
    old, new = (counts + 0.5) / (counts + 0.5).sum(axis=1, keepdims=True)
    psi, p_value = float((new - old) @ np.log(new / old)), _p_value(counts)
    return Shift(kind, name, means[0], means[1], psi, p_value, psi >= _DRIFT_PSI[kind] and p_value < _SIGNIFICANCE)


def _counts(bins: Bins, values: pd.Series) -> np.ndarray:
    """Count the values in each bin. The last bin is for missing values.

    The rarer labels share a bin, or their sheer number would look like drift.
    """
    position = bins.position(values)
    position = np.where((position < 0) | (position > _BINS), _BINS, position)
    return np.bincount(np.where(values.isna(), _BINS + 1, position), minlength=_BINS + 2)


def _p_value(counts: np.ndarray) -> float:
    """Return Pearson's p-value that two rows of counts are alike. If counts are small, simulate tables to find it."""
    test = stats.chi2_contingency(counts, correction=False)
    expected = test.expected_freq[1]
    if expected.min() >= 5:
        return float(test.pvalue)
    drawn = np.random.default_rng(0).multivariate_hypergeometric(counts.sum(axis=0), counts[1].sum(), _DRAWS)
    distances = ((np.vstack([counts[1], drawn]) - expected) ** 2 / expected).sum(axis=1)
    return float(np.mean(distances >= distances[0] - 1e-9))

"""The difference that one arm makes against the control, with its 95% interval."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import stats

ALPHA = 0.05
_Z = float(stats.norm.isf(ALPHA / 2))


@dataclass(frozen=True)
class Lift:
    """None where the data cannot say."""

    lift: float | None = None
    low: float | None = None
    high: float | None = None
    p_value: float | None = None
    relative: float | None = None  # to the control's mean


@dataclass(frozen=True)
class _Side:
    mean: float
    size: float  # Kish's effective size: the number of rows, where their weights are equal
    residuals: pd.Series  # each row's contribution to the error of the mean

    @classmethod
    def of(cls, values: pd.Series, weights: pd.Series) -> Self:
        mean = float(np.average(values, weights=weights))
        return cls(mean, float(weights.sum() ** 2 / (weights**2).sum()), (values - mean) * weights / weights.sum())


def measure_lift(treated: pd.DataFrame, control: pd.DataFrame, *, binary: bool) -> Lift:
    """Rows have a `value`, a `wave` and a `person`, which is missing where unknown.

    Arms are compared within each wave, and waves weighted by how many they treated. Lumping them together would
    mistake a busy week with a small holdout for an effect.
    """
    treated = treated[treated["wave"].isin(control["wave"].unique())]
    control = control[control["wave"].isin(treated["wave"].unique())]
    if treated.empty:
        return Lift()
    ours = _Side.of(treated["value"], pd.Series(1.0, treated.index))
    theirs = _Side.of(control["value"], _stands_for(control, treated))
    residuals = np.concatenate([ours.residuals, -theirs.residuals])
    inflation = _design_effect(residuals, pd.concat([treated["person"], control["person"]]))
    lift = (_newcombe if binary else _welch)(ours, theirs, inflation)
    return replace(lift, relative=ours.mean / theirs.mean - 1) if theirs.mean > 0 else lift


def control_mean(treated: pd.DataFrame, control: pd.DataFrame) -> float:
    """With each wave weighted as it is among the treated, so that the two means can be read side by side."""
    weights = _stands_for(control, treated)
    return float(np.average(control["value"], weights=weights if weights.any() else None))


def _stands_for(control: pd.DataFrame, treated: pd.DataFrame) -> pd.Series:
    """How many of the treated each row of the control stands for. The largest is 1, to keep a single wave exact."""
    ratios = treated["wave"].value_counts() / control["wave"].value_counts()
    return control["wave"].map(ratios / ratios.max()).fillna(0.0)


def _design_effect(residuals: np.ndarray, people: pd.Series) -> float:
    """How much the variance grows because the same people appear more than once. It is never taken to shrink."""
    known = people.notna().to_numpy()
    independent = (residuals**2).sum()
    if independent == 0 or not people[known].duplicated().any():
        return 1.0
    by_person = np.bincount(pd.factorize(people[known])[0], residuals[known])
    return max(1.0, float(((by_person**2).sum() + (residuals[~known] ** 2).sum()) / independent))


def _newcombe(ours: _Side, theirs: _Side, inflation: float) -> Lift:
    """Newcombe's interval from two Wilson intervals, which holds with few events or none, and the score test."""
    rates, sizes = np.array([ours.mean, theirs.mean]).clip(0, 1), np.array([ours.size, theirs.size]) / inflation
    centre = (rates * sizes + _Z**2 / 2) / (sizes + _Z**2)
    half = _Z * np.sqrt(sizes * rates * (1 - rates) + _Z**2 / 4) / (sizes + _Z**2)
    below, above = rates - (centre - half), (centre + half) - rates
    lift, pooled = ours.mean - theirs.mean, np.average(rates, weights=sizes)
    error = np.sqrt(pooled * (1 - pooled) * (1 / sizes).sum())
    p_value = float(2 * stats.norm.sf(abs(lift) / error)) if error else 1.0
    low, high = lift - np.hypot(below[0], above[1]), lift + np.hypot(above[0], below[1])
    return Lift(lift, float(low), float(high), p_value)


def _welch(ours: _Side, theirs: _Side, inflation: float) -> Lift:
    lift, sizes = ours.mean - theirs.mean, np.array([ours.size, theirs.size])
    squares = np.array([(side.residuals**2).sum() for side in (ours, theirs)])
    if sizes.min() < 2 or not squares.any():  # there is no spread to go by
        return Lift(lift)
    variances = squares * sizes / (sizes - 1)
    freedom = variances.sum() ** 2 / (variances**2 / (sizes - 1)).sum()
    error = float(np.sqrt(variances.sum() * inflation))
    half = float(stats.t.isf(ALPHA / 2, freedom)) * error
    return Lift(lift, lift - half, lift + half, float(2 * stats.t.sf(abs(lift) / error, freedom)))

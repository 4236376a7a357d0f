"""Estimating a campaign's lift, which is the treatment arm's mean outcome minus the control arm's.

The estimator is the difference in means, stratified by wave. With n_w of the n treated in wave w,

    lift = sum over w of (n_w / n) * (treatment mean in w - control mean in w).

Lumping the waves together would mistake a busy week with a small holdout for an effect. The 95% interval and the
p-value depend on the outcome:

- For yes or no, they are Newcombe's hybrid score interval and the pooled z-test of two proportions.
- For an amount, they are Welch's t interval and test.

Both use Kish's effective size for the weighted control arm, and a design effect for people who are in several waves.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import stats

ALPHA = 0.05
_Z = float(stats.norm.isf(ALPHA / 2))


@dataclass(frozen=True)
class Lift:
    """The treatment mean minus the control mean, with its 95% interval. A figure is None if it cannot be estimated.

    Attributes:
        lift: The difference, in the outcome's units.
        low: The lower end of its interval.
        high: The upper end of its interval.
        p_value: Of the two-sided test that there is no difference.
        relative: The lift as a share of the control's mean, if that mean is above 0.
    """

    lift: float | None = None
    low: float | None = None
    high: float | None = None
    p_value: float | None = None
    relative: float | None = None


@dataclass(frozen=True)
class _ArmMean:
    """One arm's weighted mean, and what its variance is estimated from.

    Attributes:
        mean: sum(weight * value) / sum(weight).
        size: Kish's effective size, sum(weight)^2 / sum(weight^2). With equal weights it is the number of rows.
        residuals: Each row's contribution to the error of the mean, weight * (value - mean) / sum(weight).
    """

    mean: float
    size: float
    residuals: pd.Series

    @classmethod
    def of(cls, values: pd.Series, weights: pd.Series) -> Self:
        mean = float(np.average(values, weights=weights))
        return cls(mean, float(weights.sum() ** 2 / (weights**2).sum()), (values - mean) * weights / weights.sum())


def measure_lift(treated: pd.DataFrame, control: pd.DataFrame, *, binary: bool) -> Lift:
    """Estimate the lift of one arm over the control, from the waves that have both.

    Args:
        treated: A row for each member of each wave, with the outcome's `value`, the `wave`, and the `person`, which is
            missing where unknown.
        control: The same for the control arm.
        binary: Whether every value is 0 or 1.
    """
    treated = treated[treated["wave"].isin(control["wave"].unique())]
    control = control[control["wave"].isin(treated["wave"].unique())]
    if treated.empty:
        return Lift()
    treated_arm = _ArmMean.of(treated["value"], pd.Series(1.0, treated.index))
    control_arm = _ArmMean.of(control["value"], control_weights(control, treated))
    residuals = np.concatenate([treated_arm.residuals, -control_arm.residuals])
    design_effect = _design_effect(residuals, pd.concat([treated["person"], control["person"]]))
    lift = (_newcombe if binary else _welch)(treated_arm, control_arm, design_effect)
    return replace(lift, relative=treated_arm.mean / control_arm.mean - 1) if control_arm.mean > 0 else lift


def control_mean(treated: pd.DataFrame, control: pd.DataFrame) -> float:
    """Return the control's mean with each wave weighted as among the treated, so that the two means can be compared."""
    weights = control_weights(control, treated)
    return float(np.average(control["value"], weights=weights if weights.any() else None))


def control_weights(control: pd.DataFrame, treated: pd.DataFrame) -> pd.Series:
    """Return weights in proportion to the treated per control of each row's wave. A single wave's are exactly 1."""
    ratios = treated["wave"].value_counts() / control["wave"].value_counts()
    return control["wave"].map(ratios / ratios.max()).fillna(0.0)


def _design_effect(residuals: np.ndarray, people: pd.Series) -> float:
    """Return the factor by which the variance grows because the same people appear more than once.

    It is the variance with residuals clustered by person over the variance with independent rows, and is at least 1.
    """
    known = people.notna().to_numpy()
    independent = (residuals**2).sum()
    if independent == 0 or not people[known].duplicated().any():
        return 1.0
    by_person = np.bincount(pd.factorize(people[known])[0], residuals[known])
    return max(1.0, float(((by_person**2).sum() + (residuals[~known] ** 2).sum()) / independent))


def _newcombe(treated_arm: _ArmMean, control_arm: _ArmMean, design_effect: float) -> Lift:
    """Return a difference of rates with Newcombe's hybrid score interval, which holds with few events or none.

    Each rate gets a Wilson interval. The distances from the rates to those intervals' ends are added in quadrature. The
    p-value is that of the score test, which pools the two rates.
    """
    rates = np.array([treated_arm.mean, control_arm.mean]).clip(0, 1)
    sizes = np.array([treated_arm.size, control_arm.size]) / design_effect
    centre = (rates * sizes + _Z**2 / 2) / (sizes + _Z**2)
    half = _Z * np.sqrt(sizes * rates * (1 - rates) + _Z**2 / 4) / (sizes + _Z**2)
    below, above = rates - (centre - half), (centre + half) - rates
    lift, pooled = treated_arm.mean - control_arm.mean, np.average(rates, weights=sizes)
    error = np.sqrt(pooled * (1 - pooled) * (1 / sizes).sum())
    p_value = float(2 * stats.norm.sf(abs(lift) / error)) if error else 1.0
    low, high = lift - np.hypot(below[0], above[1]), lift + np.hypot(above[0], below[1])
    return Lift(lift, float(low), float(high), p_value)


def _welch(treated_arm: _ArmMean, control_arm: _ArmMean, design_effect: float) -> Lift:
    """Return a difference of means with Welch's t interval and test, which let the arms' variances differ.

    The degrees of freedom are Welch and Satterthwaite's.
    """
    lift, sizes = treated_arm.mean - control_arm.mean, np.array([treated_arm.size, control_arm.size])
    squares = np.array([(arm.residuals**2).sum() for arm in (treated_arm, control_arm)])
    if sizes.min() < 2 or not squares.any():  # there is no spread to go by
        return Lift(lift)
    variances = squares * sizes / (sizes - 1)
    freedom = variances.sum() ** 2 / (variances**2 / (sizes - 1)).sum()
    error = float(np.sqrt(variances.sum() * design_effect))
    half = float(stats.t.isf(ALPHA / 2, freedom)) * error
    return Lift(lift, lift - half, lift + half, float(2 * stats.t.sf(abs(lift) / error, freedom)))

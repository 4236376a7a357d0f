"""Narrowing a lift's interval by allowing for how much each person rode before the wave (regression adjustment, CUPED).

Chance gives one arm keener riders than the other. Earlier riding shows by how much, and the coupon cannot have changed
it, so that part of the difference can be taken away without bias:

    adjusted lift = lift - theta . (mean covariates of the treated - mean covariates of the controls),

where theta is the least-squares slope of the outcome on the covariates, within each arm of each wave.
"""

import numpy as np
import pandas as pd
from scipy import stats

from ml.cohorts.lift import ALPHA, Lift, control_weights

_ROWS_PER_COVARIATE = 10
_BORROWED_ROWS = 30  # of both arms together, which steady the estimate of a small arm's variance


def covariates(habits: pd.DataFrame) -> pd.DataFrame:
    """Return the few covariates that outcomes are regressed on, from the table of `activity.habits_before`."""
    logged = np.log1p(habits[["rides_in_7_days", "rides_in_28_days", "rides_in_91_days"]]).add_prefix("log_")
    plain = habits[["rides_in_28_days", "spend_in_28_days", "recent_spans_ridden", "same_hours_ridden"]]
    return plain.join(logged).assign(recency=np.exp(-habits["days_since_ride"] / 7).fillna(0))


def adjust_lift(lift: Lift, treated: pd.DataFrame, control: pd.DataFrame, before: pd.DataFrame) -> tuple[Lift, float]:
    """Return the adjusted lift, and the share of the plain lift's variance that the adjustment removes.

    The plain interval is moved, and narrowed by the ratio of the two standard errors. So it keeps its allowance for few
    events, and for people in several waves. The ratio allows for the error of the slopes, so that covariates which
    only fit noise widen the interval. With too few people to fit them, the plain lift is returned.

    Args:
        lift: The plain lift, from `measure_lift`.
        treated: The `value` and `wave` of each treated member of the waves that have both arms.
        control: The same for the controls. The two indexes do not overlap.
        before: Covariates that were fixed before the arms were drawn, with a row for each row of both arms.
    """
    units = pd.concat([treated.assign(is_treated=True), control.assign(is_treated=False)])
    groups, x = [units["is_treated"], units["wave"]], before.loc[units.index]
    centred_x = (x - x.groupby(groups).transform("mean")).to_numpy()
    centred_y = (units["value"] - units["value"].groupby(groups).transform("mean")).to_numpy()
    is_fittable = len(units) >= _ROWS_PER_COVARIATE * x.shape[1] and centred_y.any()
    if lift.lift is None or lift.low is None or lift.high is None or not is_fittable:
        return lift, 0.0
    inverse = np.linalg.pinv(centred_x, rtol=1e-8)
    theta, leverage = inverse @ centred_y, np.einsum("ij,ji->i", centred_x, inverse)
    residuals = (centred_y - centred_x @ theta) / np.sqrt((1 - leverage).clip(0.01))

    weights = control_weights(control, treated).to_numpy()
    contrast = np.concatenate([np.full(len(treated), 1 / len(treated)), -weights / weights.sum()])
    imbalance, is_treated = contrast @ x.to_numpy(), contrast > 0
    adjusted = lift.lift - float(imbalance @ theta)
    adjusted_contrast = contrast - imbalance @ inverse  # theta's own error counts, the more so in an unlucky draw
    ratio = _variance(residuals, adjusted_contrast, is_treated) / _variance(centred_y, contrast, is_treated)
    below, above = (margin * ratio**0.5 for margin in (lift.lift - lift.low, lift.high - lift.lift))
    z = stats.norm.isf(ALPHA / 2) * abs(adjusted) / max(below if adjusted > 0 else above, 1e-12)
    return Lift(adjusted, adjusted - below, adjusted + above, float(2 * stats.norm.sf(z))), 1 - ratio


def _variance(residuals: np.ndarray, contrast: np.ndarray, is_treated: np.ndarray) -> float:
    """Return the variance of `contrast @ outcome`, with each arm's spread drawn a little towards that of both."""
    squares, variance = residuals**2, 0.0
    for arm in (is_treated, ~is_treated):
        own = np.average(squares[arm], weights=contrast[arm] ** 2)
        spread = (own * arm.sum() + squares.mean() * _BORROWED_ROWS) / (arm.sum() + _BORROWED_ROWS)
        variance += float(spread * (contrast[arm] ** 2).sum())
    return variance

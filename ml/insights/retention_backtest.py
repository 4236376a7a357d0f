"""Checking `leave_probability` on a city's own past, against what the days since the last ride would say alone."""

import numpy as np
import pandas as pd
from scipy.stats import norm

from ml.history.asof import Floats
from ml.insights.retention import LEAST_DAYS, USUAL_HORIZONS, RidingDays, leave_probability
from ml.insights.retention_curves import clustered_shares

_PERIODS = 3
_LEAST_OUTCOMES = 10
_BANDS = (0, 0.1, 0.3, 0.5, 0.7, 0.9, 1)
_Z = norm.ppf(0.975)


def replay(riding: RidingDays, now: float, horizon: float) -> pd.DataFrame:
    """Forecast each of the last three horizons from the rides before it, for the passengers who were then active.

    Returns:
        A row for each `passenger` and period, with the `chance`, the days `idle`, and whether they `left`. There are no
        rows if the data is too short, or too few left or stayed to judge by.
    """
    cuts, periods = now - horizon * np.arange(1, _PERIODS + 1), []
    for cut in cuts[cuts >= max(LEAST_DAYS, min(horizon, cuts[0]))]:
        chance = leave_probability(riding, cut, horizon)
        who = chance.index.to_numpy()
        idle, left = riding.since_last(who, cut), riding.rides(who, cut, cut + horizon) == 0
        period = pd.DataFrame({"passenger": who, "chance": chance.to_numpy(), "idle": idle, "left": left})
        periods.append(period[idle <= USUAL_HORIZONS * horizon])
    judged = pd.concat(periods, ignore_index=True) if periods else pd.DataFrame(columns=["chance", "left"], dtype=float)
    return judged if _LEAST_OUTCOMES <= judged["left"].sum() <= len(judged) - _LEAST_OUTCOMES else judged.iloc[:0]


def against_recency(judged: pd.DataFrame) -> pd.DataFrame:
    """Return a row for the AUC and one for the Brier score of `replay`'s forecasts, beside those of recency alone.

    The `gain` is above 0 where the forecasts are better, and has a 95% interval clustered by passenger. Recency's
    chances are fitted to the very outcomes that judge them, which can only flatter it.
    """
    rows = []
    if len(judged):
        left, chance, idle = (judged[name].to_numpy() for name in ("left", "chance", "idle"))
        (auc, influence), (auc_of_idle, influence_of_idle) = _auc(chance, left), _auc(idle, left)
        errors, errors_of_idle = (chance - left) ** 2, (_by_recency(idle, left) - left) ** 2
        saved = errors_of_idle - errors
        for metric, model, recency, gain, parts in (
            ("auc", auc, auc_of_idle, auc - auc_of_idle, influence - influence_of_idle),
            ("brier", errors.mean(), errors_of_idle.mean(), saved.mean(), (saved - saved.mean()) / len(saved)),
        ):
            margin = _Z * np.linalg.norm(np.bincount(judged["passenger"], parts))
            rows.append((metric, model, recency, gain, gain - margin, gain + margin, len(left), int(left.sum())))
    return pd.DataFrame(
        rows, columns=["metric", "model", "recency", "gain", "gain_low", "gain_high", "forecasts", "left"]
    )


def calibration(judged: pd.DataFrame) -> pd.DataFrame:
    """Return, for each band of `replay`'s chances, its `forecasts`, their mean and the share who left."""
    rows = []
    for _, band in judged.groupby(pd.cut(judged["chance"], _BANDS)):
        shares = clustered_shares(band["passenger"].to_numpy(), band["left"].to_numpy())
        rows.append((len(band), band["chance"].mean(), *map(float, shares)))
    return pd.DataFrame(rows, columns=["forecasts", "predicted", "observed", "observed_low", "observed_high"])


def _auc(score: Floats, left: np.ndarray) -> tuple[float, Floats]:
    """Return the AUC, and each row's part in its error, by the placements of DeLong and others (1988)."""
    scores = pd.Series(score)
    others_below = (scores.rank() - scores.groupby(left).rank()).to_numpy()
    placement = np.where(left, others_below / (~left).sum(), 1 - others_below / left.sum())
    auc = float(placement[left].mean())
    return auc, (placement - auc) / np.where(left, left.sum(), (~left).sum())


def _by_recency(idle: Floats, left: np.ndarray) -> Floats:
    from sklearn.linear_model import LogisticRegression  # takes a second to import

    curve = np.log1p(idle)[:, None] ** [1, 2]
    return LogisticRegression(C=100, solver="newton-cholesky").fit(curve, left).predict_proba(curve)[:, 1]

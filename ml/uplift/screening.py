"""Finding the columns of a trial file that were recorded after the coupon went out.

A file does not say when each column was recorded. But the arms were drawn at random, so nothing from before can differ
between them beyond chance; and what all but gives the outcome is usually a part of it, as spending is of a visit. A
late column that does neither cannot be found, and must be left out by name.
"""

import numpy as np
import pandas as pd
from scipy import stats

from ml.uplift.trial import Floats, Trial

_FALSE_ALARMS = 0.01  # the chance that any sound column is taken to differ between the arms
_MOST_GROUPS = 10
_TELLING_AUC = 0.95
_TELLING_SHARE = 0.98


def late_columns(trial: Trial) -> dict[str, str]:
    """Return the attributes that seem to follow the treatment, each with a clause that says why."""
    found = {}
    for name, values in trial.attributes.items():
        groups = _groups(values)
        if _gives_outcome(trial, groups):
            found[name] = "it all but gives the outcome"
        elif _balance_p_value(trial, values, groups) < _FALSE_ALARMS / trial.attributes.shape[1]:
            found[name] = "it differs between the arms beyond chance"
    return found


def _groups(values: pd.Series) -> np.ndarray:
    """Number the rows by group: 0 for the commonest value, and then deciles or common labels, and missing values."""
    codes = pd.factorize(values, use_na_sentinel=False)[0]
    by_frequency = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))[codes]
    if not pd.api.types.is_numeric_dtype(values):
        return by_frequency.clip(max=2 * _MOST_GROUPS)
    deciles = np.ceil(values.rank(pct=True) * _MOST_GROUPS).fillna(_MOST_GROUPS + 1).to_numpy(int)
    return np.unique(np.where(by_frequency == 0, 0, deciles), return_inverse=True)[1]


def _gives_outcome(trial: Trial, groups: np.ndarray) -> bool:
    """Return whether the groups all but separate those who responded, or only responders have an unusual value."""
    responded = trial.outcome != 0
    if responded.mean() > _TELLING_SHARE:  # an amount that everyone has
        responded = trial.outcome > np.median(trial.outcome)
    if responded.all() or not responded.any():
        return False
    share = responded.mean()
    ranks = stats.rankdata((np.bincount(groups, responded) / np.bincount(groups))[groups])
    auc = (ranks[responded].mean() - ranks[~responded].mean()) / len(ranks) + 0.5
    unusual = responded[groups > 0]
    is_chance = stats.binom.sf(unusual.sum() - 1, len(unusual), share) > 1e-9
    return bool(not is_chance and unusual.mean() >= _TELLING_SHARE) or (auc >= _TELLING_AUC and responded.sum() >= 10)


def _balance_p_value(trial: Trial, values: pd.Series, groups: np.ndarray) -> float:
    """Test within waves that the arms are alike: by a chi-squared test of the groups, and by the numbers' ranks."""
    surplus, variance = trial.treated - trial.chance, trial.chance * (1 - trial.chance)
    spreads = np.bincount(groups, variance)
    is_large = spreads >= 5  # the normal approximation fails for fewer
    squares = np.bincount(groups, surplus)[is_large] ** 2 / spreads[is_large]
    freedom = is_large.sum() - is_large.all()
    p_value = stats.chi2.sf(squares.sum(), freedom) if freedom > 0 else 1.0
    if not pd.api.types.is_numeric_dtype(values):
        return float(p_value)
    ranks: Floats = values.rank(pct=True).fillna(0.5).to_numpy()
    ranks = ranks - trial.wave_mean(ranks)
    z = abs(ranks @ surplus) / np.sqrt(ranks**2 @ variance + 1e-12)
    return float(2 * min(p_value, 2 * stats.norm.sf(z)))

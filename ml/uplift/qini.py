"""Judging a ranking by uplift on held-out people: its Qini curve, and its gain over chance and over intent.

Nobody's own effect can be seen, but with residual r, treatment w and its chance p, the score r (w - p) / (p (1 - p)) is
an unbiased estimate of it. The curve adds those scores up along the ranking. The gain is the area between two curves,
divided by the mean share of a half: the outcomes that a coupon adds over the other way, averaged over all budgets.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from ml.cohorts.lift import ALPHA
from ml.uplift.learner import HeldOut
from ml.uplift.trial import Floats, Trial

_SHARES = np.linspace(0, 1, 21).round(2)
_Z = float(stats.norm.isf(ALPHA / 2))
# Each fold is ranked by a model of the others, so one chance pattern is counted from both sides. Where there is nothing
# to find, that can double the variance, and an interval that ignored it would claim gains too often.
_SHARED_FOLDS = 2**0.5


@dataclass(frozen=True)
class Gain:
    """The outcomes that each coupon adds over another way of choosing, with the ends of a 95% interval."""

    value: float
    low: float
    high: float


def gains(trial: Trial, held_out: HeldOut) -> tuple[Gain, Gain]:
    """Return the gain of choosing by uplift over choosing at random, and over choosing by intent."""
    by_uplift, by_intent = _standings(held_out)
    return _gain(trial, held_out, 2 * (by_uplift - 0.5)), _gain(trial, held_out, 2 * (by_uplift - by_intent))


def qini_curve(trial: Trial, held_out: HeldOut) -> pd.DataFrame:
    """Return, for each `share` that gets the coupon, the extra outcomes for each person in the trial.

    The columns `uplift`, `intent` and `random` are for those three ways of choosing. `uplift_low` and `uplift_high`
    bound the first.
    """
    effects, rows = _effects(trial, held_out), []
    by_uplift, by_intent = _standings(held_out)
    for share in _SHARES:
        taken = _top(by_uplift, share)
        extra, margin = float(np.mean(taken * effects)), _Z * _error(trial, held_out, taken)
        others = {"intent": np.mean(_top(by_intent, share) * effects), "random": share * effects.mean()}
        rows.append(
            {"share": share, "uplift": extra, "uplift_low": extra - margin, "uplift_high": extra + margin} | others
        )
    return pd.DataFrame(rows)


def _standings(held_out: HeldOut) -> tuple[Floats, Floats]:
    """Return each member's rank within their fold, by uplift and by intent, from 0 to 1. Ties share their mean rank."""
    folds = pd.DataFrame({"uplift": held_out.uplift, "intent": held_out.intent}).groupby(held_out.fold)
    standings = (folds.rank() - 0.5) / folds.transform("count")
    return standings["uplift"].to_numpy(), standings["intent"].to_numpy()


def _top(standing: Floats, share: float) -> Floats:
    """Return each member's chance of being in the top `share`, which is between 0 and 1 for a tie at the border."""
    _, tie, sizes = np.unique(-standing, return_inverse=True, return_counts=True)
    return ((share * len(standing) - (sizes.cumsum() - sizes)) / sizes).clip(0, 1)[tie]


def _effects(trial: Trial, held_out: HeldOut) -> Floats:
    return held_out.residual * (trial.treated - trial.chance) / (trial.chance * (1 - trial.chance))


def _gain(trial: Trial, held_out: HeldOut, weights: Floats) -> Gain:
    value = float(np.mean(weights * _effects(trial, held_out)))
    margin = _Z * _SHARED_FOLDS * _error(trial, held_out, weights)
    return Gain(value, value - margin, value + margin)


def _error(trial: Trial, held_out: HeldOut, weights: Floats) -> float:
    """Return the standard error of the mean of `weights` times the effect scores.

    It is the larger of two: that seen, with errors summed by person, and that of drawing the arms afresh if the coupon
    did nothing. The second holds when a small control arm happens to have few events.
    """
    terms = weights * _effects(trial, held_out)
    seen = (np.bincount(trial.person, terms - terms.mean()) ** 2).sum()
    redrawn = ((weights * held_out.residual) ** 2 / (trial.chance * (1 - trial.chance))).sum()
    return float(np.sqrt(max(seen, redrawn)) / len(trial))

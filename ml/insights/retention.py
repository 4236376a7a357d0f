"""Each passenger's chance of taking no ride in the coming days, learned from what others did after like habits.

Times are days, as floats. A *horizon* is the number of days in question.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import betaln, expit, gammaln

from ml.history.asof import Floats, Ints, by_owner_and_time

LEAST_DAYS = 7  # of rides, before anything can be said
USUAL_HORIZONS = 3  # a habit is measured over this many horizons, and so is who counts as active
_WINDOWS = (0.25, 0.5, 1, 2, 3)  # in horizons
LEARNING_HORIZONS = 3  # of data, before outcomes are learned from
_MOST_MOMENTS = 48  # a quarter of a horizon apart
_MOST_PER_MOMENT = 5000
_LEAST_OUTCOMES = 30
_SUREST = 1e-3


class RidingDays:
    """The days on which each passenger rode, and counts of them and of the rides in any span.

    Args:
        passenger: Each ride's passenger, as a number from 0.
        day: Each ride's time, in days since the data began.
    """

    def __init__(self, passenger: Ints, day: Floats) -> None:
        order = by_owner_and_time(passenger, day)
        self.passenger, self.day = passenger[order], day[order]
        self._stride = np.ceil(day.max(initial=0)) + 2
        self._keys = self.passenger * self._stride + self.day  # so that one search finds a passenger and a time
        self._opens_a_day = np.append(0, (np.diff(np.floor(self._keys), prepend=-1) > 0).cumsum())
        self.everyone = np.flatnonzero(np.bincount(passenger))

    def rides(self, who: Ints, start: Floats | float, end: Floats | float) -> Ints:
        """Return how many rides these passengers took from `start` until just before `end`."""
        return self._place(who, end) - self._place(who, start)

    def days(self, who: Ints, start: Floats | float, end: Floats | float) -> Ints:
        """Return on how many days they rode. A trip out and back says no more about a habit than one ride does."""
        return self._opens_a_day[self._place(who, end)] - self._opens_a_day[self._place(who, start)]

    def seen_by(self, at: float) -> Ints:
        """Return the passengers who had ridden before `at`."""
        return self.everyone[self.rides(self.everyone, 0, at) > 0]

    def since_first(self, who: Ints, at: float) -> Floats:
        """Return the days since the first ride of passengers who had ridden before `at`."""
        return at - self.day[self._place(who, 0)]

    def since_last(self, who: Ints, at: float) -> Floats:
        """Return the days since the last ride before `at` of passengers who had one."""
        return at - self.day[self._place(who, at) - 1]

    def until_next(self, who: Ints, after: Floats) -> Floats:
        """Return the days from `after` to each passenger's next ride, which is infinite if there is none."""
        place = np.searchsorted(self._keys, who * self._stride + after, side="right")
        return np.where(np.append(self.passenger, -1)[place] == who, np.append(self.day, 0)[place] - after, np.inf)

    def _place(self, who: Ints, at: Floats | float) -> Ints:
        return np.searchsorted(self._keys, who * self._stride + np.clip(at, 0, self._stride - 1))


def leave_probability(riding: RidingDays, at: float, horizon: float) -> pd.Series:
    """Return the chance of no ride in the `horizon` days from `at`, for each passenger seen by then.

    Only rides before `at` are used. A logistic regression learns from earlier moments, whose outcomes are known, and is
    calibrated by being fitted to them. With too few such moments, the chances come from `_DropoutModel`.
    """
    who = riding.seen_by(at)
    if examples := learnable_moments(riding, at, horizon):
        from sklearn.linear_model import LogisticRegression  # takes a second to import

        habits = np.vstack([_habits(riding, left.index.to_numpy(), then, horizon) for then, left in examples.items()])
        model = LogisticRegression(solver="newton-cholesky").fit(habits, pd.concat(examples.values()))
        chance = model.predict_proba(_habits(riding, who, at, horizon))[:, 1]
    else:
        chance = _DropoutModel.fit(riding, _some(who, 0), at).no_ride(riding, who, at, horizon)
    return pd.Series(chance.clip(_SUREST, 1 - _SUREST), who)


def learnable_moments(riding: RidingDays, at: float, horizon: float) -> dict[float, pd.Series]:
    """Return, for moments a horizon or more before `at`, whether each of some passengers then left.

    It is empty if the data is too short, or too few left or stayed, to learn from.
    """
    if at < LEARNING_HORIZONS * horizon:
        return {}
    moments, found = at - horizon - np.arange(_MOST_MOMENTS) * horizon / 4, {}
    for number, moment in enumerate(moments[moments >= horizon]):
        who = _some(riding.seen_by(moment), number)
        found[moment] = pd.Series(riding.rides(who, moment, moment + horizon) == 0, who)
    left = pd.concat(found.values())
    return found if min(left.sum(), (~left).sum()) >= _LEAST_OUTCOMES else {}


def against_habit(riding: RidingDays, chance: pd.Series, at: float, horizon: float) -> pd.DataFrame:
    """Return each passenger's `usual_rides`, `recent_rides`, `rides_at_risk` and `trend`, with the index of `chance`.

    Recent rides are those of the last horizon. The usual ones are the mean for a horizon over the three before that, or
    since their first ride. Someone who began less than two horizons ago has no habit to compare with: all their rides
    count towards it. If they leave, their usual or recent rides are lost, whichever are more. If they stay, what their
    recent pace lacks of the usual is. The rides at risk are those two losses, each times its chance.
    """
    who, lately = chance.index.to_numpy(), at - horizon
    tenure, recent = riding.since_first(who, at), riding.rides(who, lately, at)
    is_new, span = tenure < 2 * horizon, np.clip(tenure - horizon, horizon, USUAL_HORIZONS * horizon)
    so_far = riding.rides(who, 0, at) * horizon / np.maximum(tenure, min(horizon, at))
    usual = np.where(is_new, so_far, riding.rides(who, lately - USUAL_HORIZONS * horizon, lately) * horizon / span)
    shortfall = np.where(is_new, 0, np.maximum(usual - np.maximum(recent, 1), 0))
    is_slowing = (recent <= usual / 2) & (usual >= 4)  # below that, a halving is mostly chance
    trend = np.select([recent == 0, is_new, is_slowing], ["absent", "new", "slowing"], "riding")
    at_risk = chance * np.maximum(usual, recent) + (1 - chance) * shortfall
    return pd.DataFrame({"usual_rides": usual, "recent_rides": recent, "rides_at_risk": at_risk, "trend": trend})


def _some(who: Ints, seed: int) -> Ints:
    return np.random.default_rng(seed).permutation(who)[:_MOST_PER_MOMENT]


def _habits(riding: RidingDays, who: Ints, at: float, horizon: float) -> Floats:
    """Return [passengers, features]: how lately and how often each rode, and how unusual their silence is."""
    idle, tenure = riding.since_last(who, at), riding.since_first(who, at)
    days = [riding.days(who, at - window * horizon, at) for window in _WINDOWS]
    pace = riding.days(who, 0, at) / (tenure - idle + horizon)  # up to their last ride
    silence = [idle, np.maximum(idle / horizon - 0.5, 0), idle * pace]
    return np.log1p(np.column_stack([*silence, np.minimum(tenure, 2 * horizon), pace * horizon, *days]))


@dataclass(frozen=True)
class _DropoutModel:
    """The BG/NBD model of Fader, Hardie and Lee (2005), which needs no passenger's outcome to be known yet.

    Each passenger rides on days that come at their own rate, and after each such day may stop for good. Rates follow a
    gamma(r, alpha) distribution, and the chances of stopping a beta(a, b).
    """

    r: float
    alpha: float
    a: float
    b: float

    @classmethod
    def fit(cls, riding: RidingDays, who: Ints, at: float) -> Self:
        """Maximise the likelihood, with a weak prior on the logarithms, since a short history settles them poorly."""
        history, prior = cls._history(riding, who, at), np.log([1, 10, 1, 10])

        def cost(logs: Floats) -> float:
            return ((logs - prior) ** 2).sum() / 8 - np.logaddexp(*cls(*np.exp(logs))._staying_and_gone(*history)).sum()

        return cls(*np.exp(minimize(cost, prior, bounds=[(-7, 10)] * 4).x))

    def no_ride(self, riding: RidingDays, who: Ints, at: float, horizon: float) -> Floats:
        """Return the chance that each has stopped, or has not but takes no ride within the horizon."""
        repeats, last, tenure = self._history(riding, who, at)
        staying, gone = self._staying_and_gone(repeats, last, tenure)
        quiet = ((self.alpha + tenure) / (self.alpha + tenure + horizon)) ** (self.r + repeats)
        return 1 - expit(staying - gone) * (1 - quiet)

    @staticmethod
    def _history(riding: RidingDays, who: Ints, at: float) -> tuple[Ints, Floats, Floats]:
        tenure = riding.since_first(who, at)
        return riding.days(who, 0, at) - 1, tenure - riding.since_last(who, at), tenure

    def _staying_and_gone(self, repeats: Ints, last: Floats, tenure: Floats) -> tuple[Floats, Floats]:
        """Return the log-likelihoods of each history if the passenger still rides, and if they stopped at the last.

        Unlike the paper's, these let someone stop after their very first day, as many do.
        """
        shape = self.r + repeats
        shared = gammaln(shape) - gammaln(self.r) + self.r * np.log(self.alpha) - betaln(self.a, self.b)
        staying = betaln(self.a, self.b + repeats + 1) - shape * np.log(self.alpha + tenure)
        return shared + staying, shared + betaln(self.a + 1, self.b + repeats) - shape * np.log(self.alpha + last)

"""The drivers, areas and hours whose own ratings moved, beyond any shift that all of them share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from ml.history.asof import Floats, Ints
from ml.insights.differences import passenger_numbers

_FALSE_DISCOVERIES = 0.05
_LEAST_RATERS = 3  # in each period
_MOST_MOVERS = 50
# The sizes of change that a driver may have, in stars: none, or about one of these.
_SIZES = np.array([0.0, -2.0, -1.0, -0.5, 0.5, 1.0, 2.0])
_SPREADS = 0.3 * np.abs(_SIZES)
_UNCHANGED_DRIVERS = 10  # as if so many more had been seen not to change
_ROUNDS = 60


@dataclass(frozen=True)
class OwnChanges:
    """How each driver's, area's or hour's mean changed.

    Attributes:
        stars: The change.
        variance: Its variance.
        raters: The passengers who rated it in the period that has fewer. With none, the other two mean nothing.
    """

    stars: Floats
    variance: Floats
    raters: Ints


class Units:
    """The rated rides, divided by driver, by area or by hour.

    Attributes:
        unit: [ratings], the position of each one's driver, area or hour in `names`.
        names: The drivers, areas or hours.
    """

    def __init__(self, rated: pd.DataFrame, column: str) -> None:
        self.unit, self.names = pd.factorize(rated[column], use_na_sentinel=False)
        self._side = rated["is_after"].to_numpy(int)
        keys = self.unit * len(rated) + passenger_numbers(rated["passenger_id"])
        keys, self._pair = np.unique(keys, return_inverse=True)
        self._unit_of_pair = keys // len(rated)

    def changes(self, surprises: Floats, weights: Floats) -> OwnChanges:
        """Compare each unit's mean of `surprises` between the periods, over the ratings whose weight is 1 and not 0.

        The variance is the larger of two. The jackknife over passengers keeps one person from making a mover. The
        pooled variance keeps a few ratings that happen to agree from doing so.
        """
        size, owner = len(self.names), self._unit_of_pair
        stars, pooled, pulls, raters = np.zeros(size), np.zeros(size), np.zeros(len(owner)), []
        noise = max(float(np.average(surprises**2, weights=weights)), 1e-3)
        for side, sign in ((0, -1), (1, 1)):
            present = weights * (self._side == side)
            own_count, own_total = np.bincount(self._pair, present), np.bincount(self._pair, present * surprises)
            count = np.bincount(owner, own_count).clip(min=1)
            mean = np.bincount(owner, own_total) / count
            stars += sign * mean
            pooled += noise / count
            pulls += sign * (own_total - own_count * mean[owner]) / (count[owner] - own_count).clip(min=1)
            raters.append(np.bincount(owner[own_count > 0], minlength=size))
        return OwnChanges(stars, np.maximum(pooled, np.bincount(owner, pulls**2)), np.minimum(*raters))


def likely_changes(seen: OwnChanges) -> Floats:
    """Return each driver's expected own change, given that most drivers have none and that all may share one shift.

    It is empirical Bayes with a spike at no change, fitted by EM. A normal prior would call ten drivers' fall a small
    fall of everyone's; this one can tell the two apart, even where no single driver's ratings are enough to name them.
    """
    known, expected = seen.raters >= 2, np.zeros(len(seen.stars))
    if not known.any():
        return expected
    # Arrays are [sizes, drivers].
    stars, precision = seen.stars[known], 1 / (seen.variance[known] + _SPREADS[:, None] ** 2)
    shift, shares, height = float(np.median(stars)), np.where(_SIZES == 0, 0.88, 0.02), np.sqrt(precision)
    for _ in range(_ROUNDS):
        gap = stars - (shift + _SIZES[:, None])
        pull = gap * precision
        chance = np.exp(-0.5 * gap * pull) * height * shares[:, None] + 1e-300
        chance /= chance.sum(axis=0)
        shift += float(np.vdot(chance, pull) / np.vdot(chance, precision))
        shares = (chance.sum(axis=1) + _UNCHANGED_DRIVERS * (_SIZES == 0)) / (len(stars) + _UNCHANGED_DRIVERS)
    expected[known] = (chance * (_SIZES[:, None] + pull * _SPREADS[:, None] ** 2)).sum(axis=0)
    return expected


def find_movers(rated: pd.DataFrame, units: dict[str, Units], surprises: Floats) -> pd.DataFrame:
    """Return the units whose ratings moved against the rest by more than chance would move any of so many.

    They are taken one at a time, the clearest first, while they pass Benjamini and Hochberg's bound. Each one's change
    is removed before the next is sought, so that a driver who got worse does not make a mover of their district too.

    Returns:
        The `kind` (a key of `units`) and `id` of each, its change in `stars` against the rides of no mover, the 95%
        interval of that from `stars_low` to `stars_high`, and its `ratings_before` and `ratings_after`.
    """
    is_after, everyone = rated["is_after"].to_numpy(), np.ones(len(rated))
    left, is_rest = surprises.copy(), np.ones(len(rated), bool)
    found: list[list[Any]] = []
    untried = {kind: own.changes(left, everyone).raters >= _LEAST_RATERS for kind, own in units.items()}
    untried = {kind: tested & pd.notna(units[kind].names) for kind, tested in untried.items()}
    tests = sum(int(tested.sum()) for tested in untried.values())
    while len(found) < min(tests, _MOST_MOVERS):
        seen = {kind: own.changes(left, everyone) for kind, own in units.items()}
        scores = {kind: untried[kind] * np.abs(own.stars) / np.sqrt(own.variance) for kind, own in seen.items()}
        kind = max(scores, key=lambda kind: scores[kind].max())
        unit = int(scores[kind].argmax())
        inside = units[kind].unit == unit
        is_rest &= ~inside
        is_chance = 2 * stats.norm.sf(scores[kind][unit]) > _FALSE_DISCOVERIES * (len(found) + 1) / tests
        if is_chance or len(set(is_after[is_rest])) < 2:
            break
        untried[kind][unit] = False
        left[inside] -= seen[kind].stars[unit] * (is_after[inside] - is_after[inside].mean())
        shift = left[is_rest & is_after].mean() - left[is_rest & ~is_after].mean()
        left[is_rest] -= shift * (is_after[is_rest] - is_after[is_rest].mean())
        counts = np.bincount(is_after[inside])
        found.append([kind, units[kind].names[unit], seen[kind].stars[unit], seen[kind].variance[unit], *counts])
        for mover in found:
            mover[2] -= shift
    movers = pd.DataFrame(found, columns=["kind", "id", "stars", "variance", "ratings_before", "ratings_after"])
    margin = 1.96 * movers.pop("variance") ** 0.5
    movers.insert(3, "stars_low", movers["stars"] - margin)
    movers.insert(4, "stars_high", movers["stars"] + margin)
    return movers.sort_values("stars", kind="stable", ignore_index=True)

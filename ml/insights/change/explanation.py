"""Splitting the change in the mean rating into parts that sum to it, and naming whatever moved."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from ml.history.asof import Floats
from ml.insights.change.additive_model import CAUSES, AdditiveModel
from ml.insights.change.movers import Units, find_movers, likely_changes
from ml.insights.change.ride_kinds import ride_kinds
from ml.insights.differences import passenger_numbers

_GROUPS = 20  # of passengers, which the jackknife leaves out in turn
_LEAST_RATERS = 5  # in each period, for an interval
_REFITS = 2


@dataclass(frozen=True)
class ChangeExplanation:
    """What lies behind a change in the mean rating.

    Attributes:
        parts: A row for each `cause` in `CAUSES`, with its `stars` and their 95% interval from `stars_low` to
            `stars_high`, which is NaN if very few people rated.
        movers: The table of `find_movers`.
    """

    parts: pd.DataFrame
    movers: pd.DataFrame


def explain_change(rated: pd.DataFrame, *, with_parts: bool = True) -> ChangeExplanation:
    """Explain the later period's mean rating minus the earlier one's. Each period must have a rating.

    "raters" is the part that comes from who rated, and "rides" from the kinds of ride. "drivers" is from who drove and
    from changes in single drivers' own ratings. "other" is the rest: the same people rating the same rides differently.

    Args:
        rated: The rated rides as `ride_kinds` takes them, with `is_after`.
        with_parts: Whether to work out the parts, which takes most of the time. Without, their table is empty.
    """
    model = AdditiveModel.of(rated, ride_kinds(rated))
    units = {
        kind: Units(rated, column) for kind, column in (("driver", "driver_id"), ("area", "area"), ("hour", "hour"))
    }
    stars, everyone = (rated["rating"] - rated["rating"].mean()).to_numpy(), np.ones(len(rated))
    is_after, fitted = rated["is_after"].to_numpy(), model.fit(stars, everyone)
    movers = find_movers(rated, units, model.surprises(stars, fitted))
    if not with_parts:
        return ChangeExplanation(pd.DataFrame(), movers)
    # What befell an area or an hour is no fault of the drivers who work there.
    local = np.zeros(len(rated))
    for kind, name, moved in movers.loc[movers["kind"] != "driver", ["kind", "id", "stars"]].to_numpy():
        local += moved * (is_after & (rated[kind] == name).to_numpy(bool, na_value=False))

    def parts(weights: Floats) -> Floats:
        own, coefficients = np.zeros(len(rated)), model.fit(stars - local, weights, fitted)
        for _ in range(_REFITS):
            seen = units["driver"].changes(model.surprises(stars - local - own, coefficients) + own, weights)
            own = likely_changes(seen)[units["driver"].unit] * is_after
            coefficients = model.fit(stars - local - own, weights, coefficients)
        contrast = weights * np.where(is_after, 1 / weights[is_after].sum(), -1 / weights[~is_after].sum())
        raters, drivers, rides, _ = model.by_cause(contrast, coefficients)
        named = np.array([raters, drivers + contrast @ own, rides])
        return np.append(named, contrast @ stars - named.sum())

    whole, margin = parts(everyone), np.full(len(CAUSES), np.nan)
    passenger = passenger_numbers(rated["passenger_id"])
    if min(len(np.unique(passenger[side])) for side in (is_after, ~is_after)) >= _LEAST_RATERS:
        group = _dealt_out(passenger, is_after)
        without = np.array([parts((group != left_out).astype(float)) for left_out in range(group.max() + 1)])
        margin = stats.t.isf(0.025, group.max()) * np.sqrt(group.max() * without.var(axis=0))
    table = {"cause": CAUSES, "stars": whole, "stars_low": whole - margin, "stars_high": whole + margin}
    return ChangeExplanation(pd.DataFrame(table), movers)


def _dealt_out(passenger: np.ndarray, is_after: np.ndarray) -> np.ndarray:
    """Return each rating's group, with passengers dealt out by periods and ratings, so that groups are alike."""
    count = np.bincount(passenger)
    later = np.bincount(passenger, is_after)
    order = np.lexsort([count, np.sign(later) + (later == count)])
    return (np.argsort(order) % _GROUPS)[passenger]

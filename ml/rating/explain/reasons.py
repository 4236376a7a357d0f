"""Why a ride may have left its passenger unhappy, in plain words."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from ml.factors.ride_factors import Factor, FactorChange, Factors, owned_name
from ml.rating.explain.what_if import UNHAPPY, what_if
from ml.rating.model import RatingModel

TYPICAL_RIDES = 20_000  # the latest, which say what is usual
_MOST_REASONS = 3
_LEAST_LOG_ODDS = 0.05
_PLACES = {("spot", name) for name in ("start_lat", "start_lon", "end_lat", "end_lon")}  # no place is the usual one
_DURATION = ("ride", "duration_minutes")


def reasons(model: RatingModel, factors: Factors, typical: Factors, progress: Callable[[int, int], None]) -> pd.Series:
    """Return for each row up to three facts that raise its risk of an unhappy rating, as one text joined by "; ".

    A fact counts by how far the log-odds fall when it is replaced by what is usual: the median or the commonest label.

    Args:
        model: The model to explain.
        factors: The rides to give reasons for.
        typical: The rides that say what is usual.
        progress: Called with the changes tried and their total.
    """
    usual = {name: _usual(values) for name, values in typical.values.items() if values.notna().any()}
    changes, words = zip(*_candidates(factors, usual), strict=True)
    relief = -what_if(model, factors, changes, UNHAPPY, progress).mean(axis=1)
    strongest = np.argsort(-relief, axis=0, kind="stable")[:_MOST_REASONS]
    phrases = np.where(relief >= _LEAST_LOG_ODDS, np.array(words, dtype=object) + "; ", "")
    joined = np.take_along_axis(phrases, strongest, axis=0).sum(axis=0)
    return pd.Series(joined, index=factors.ids.index, dtype="str").str.removesuffix("; ")


def _usual(values: pd.Series) -> object:
    return values.median() if pd.api.types.is_numeric_dtype(values) else values.mode().iloc[0]


def _candidates(factors: Factors, usual: dict[Factor, object]) -> Iterator[tuple[FactorChange, pd.Series]]:
    """Yield each change that would make the rides more usual, and for each row the fact that it takes away."""
    left = {name: value for name, value in usual.items() if name in factors.values and name not in _PLACES}
    for entity, names, words in _history(factors):
        yield {(entity, name): left.pop((entity, name)) for name in names if (entity, name) in left}, words
    if left.pop(_DURATION, None) is not None:
        ride = factors.of("ride")
        taken, times = ride["duration_minutes"], ride["duration_vs_usual"]
        compared = (_number(times, 1) + " times").mask(times.round(1) == 2, "twice")
        words = "took " + _counted(taken, "minute") + ", " + compared + " the usual for this trip"
        yield {_DURATION: (taken / times).fillna(taken).to_numpy()}, words
    for name, value in left.items():
        yield {name: value}, _fact(owned_name(name), factors.values[name], value)


def _history(factors: Factors) -> Iterator[tuple[str, list[str], pd.Series]]:
    """Yield the entity, names and words of each group of history factors, which move together and are one reason."""
    passenger, driver, ride = (factors.of(entity) for entity in ("passenger", "driver", "ride"))
    rated, taken = passenger["passenger_prior_ratings"], passenger["passenger_prior_rides"]
    words = "the passenger's earlier ratings point to " + _number(passenger["passenger_mean_rating"], 1) + " stars"
    names = ["mean_rating", "recent_rating", "unhappy_share", "five_star_share"]
    yield "passenger", [f"passenger_{name}" for name in names], words.mask(rated == 0, "no rating to go by")
    how_many = _number(rated).mask(rated == 0, "none")
    words = "the passenger has rated " + how_many + " of " + _counted(taken, "earlier ride")
    habit = ["passenger_prior_ratings", "passenger_prior_rides", "passenger_rated_share"]
    yield "passenger", habit, words.mask(taken == 0, "the passenger's first ride")

    words = "about " + _number(100 * driver["driver_unhappy_share"].clip(lower=0)) + "% of this driver's rides go badly"
    unrated = driver["driver_prior_ratings"] == 0
    yield "driver", [f"driver_{name}" for name in names], words.mask(unrated, "the driver has never been rated")
    words = "the driver has " + _counted(driver["driver_prior_rides"], "earlier ride")
    yield "driver", ["driver_prior_rides", "driver_prior_ratings"], words

    together, stars = ride["pair_prior_rides"], ride["pair_recent_rating"]
    words = _counted(together, "earlier ride").mask(together == 0, "first ride") + " with this driver"
    words = words.mask(stars.notna(), words + ", lately rated " + _number(stars, 1))
    yield "ride", ["pair_prior_rides", "pair_recent_rating"], words


def _fact(name: str, values: pd.Series, usual: object) -> pd.Series:
    """Put each value of one factor into words."""
    plain = name.replace("_", " ")
    if not pd.api.types.is_numeric_dtype(values) or isinstance(usual, str):
        words = ("on a " if name == "weekday" else f"{plain} was ") + values.astype("str")
    elif name == "start_time":
        words = "started at " + _number(values // 60).str.zfill(2) + ":" + _number(values % 60 // 1).str.zfill(2)
    elif name == "other_passengers":
        words = ("shared with " + _counted(values, "other passenger")).mask(values == 0, "rode alone")
    elif name == "wait_minutes":
        words = "waited " + _counted(values, "minute") + f" for pickup, against a usual {usual:.0f}"
    else:
        words = f"{plain} was " + _number(values, 2) + f", against a usual {_number(pd.Series([usual]), 2)[0]}"
    return words.where(values.notna(), f"{plain} is not recorded")


def _number(values: pd.Series, decimals: int = 0) -> pd.Series:
    """Write numbers without a trailing ".0", and never as "-0"."""
    return (values.astype(float).fillna(0).round(decimals) + 0.0).astype("str").str.removesuffix(".0")


def _counted(values: pd.Series, noun: str) -> pd.Series:
    return _number(values) + np.where(values.round() == 1, f" {noun}", f" {noun}s")

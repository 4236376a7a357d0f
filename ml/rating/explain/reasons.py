"""Why a ride may have left its passenger unhappy, in words that someone who rings them can use.

A reason must raise the model's risk, set the ride apart from most others, rest on enough data, and be about the ride,
the driver or the passenger's own ratings. The model also reads the hour, the weekday, counts of rides and what kind of
person the passenger is, but none of those gives a caller anything to say.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from ml.factors.ride_factors import Factor, FactorChange, Factors, is_built_in, owned_name
from ml.history.outcomes import FROM_RATINGS
from ml.rating.explain.what_if import UNHAPPY, what_if
from ml.rating.model import RatingModel

_MOST_REASONS = 3
_LEAST_LOG_ODDS = 0.05
_LEAST_LOG_ODDS_SUPPLIED = 0.4  # nothing says that such a column is any part of how a ride felt, so it must weigh more
_RARE = 0.25  # the greatest share of typical rides that may be like this one, or further out
_LEAST_RIDES = 30  # with a label, before it is named
_LEAST_RATINGS = 10  # behind a share of low ones
_LEAST_ERRORS = 1.3  # standard errors by which such a share, though shrunk, must pass the usual one
_RECENT_RATINGS, _SOUR_STARS = 3, 3.9
_SLOW = 1.25  # times the usual duration
_LONGEST_MINUTES, _SLOWEST, _FASTEST_KMH, _LONGEST_KM = 180, 4, 150, 1000
_WORTH_NAMING = ("wait_minutes", "other_passengers")  # of the ride's built-in factors


class _Reason(NamedTuple):
    """What would make the rides usual, each row's words where they apply, and how far the log-odds must then fall."""

    change: FactorChange
    words: pd.Series
    least: float = _LEAST_LOG_ODDS


def explain(
    model: RatingModel, factors: Factors, typical: Factors, progress: Callable[[int, int], None]
) -> pd.DataFrame:
    """Return for each row up to three `reasons` joined by "; ", and a `flag` if the ride cannot have been as recorded.

    A fact counts by how far the log-odds of an unhappy rating fall when it is replaced by what is usual: the median or
    the commonest label. Either text may be empty.

    Args:
        model: The model to explain.
        factors: The rides to give reasons for.
        typical: The rides that say what is usual.
        progress: Called with the changes tried and their total.
    """
    flag = _impossible(factors.of("ride"))
    found = [_slow(factors, typical, flag == ""), *_history(factors, typical, model.config.unhappy_stars)]
    found = [reason for reason in (*found, *_facts(factors, typical)) if reason.change and reason.words.count()]
    joined = np.full(len(flag), "", dtype=object)
    if found:
        changes, words, least = zip(*found, strict=True)
        phrases = np.array([(each + "; ").fillna("") for each in words], dtype=object)
        relief = -what_if(model, factors, changes, UNHAPPY, progress).mean(axis=1)
        phrases[relief < np.array(least)[:, None]] = ""
        relief[phrases == ""] = 0
        strongest = np.argsort(-relief, axis=0, kind="stable")[:_MOST_REASONS]
        joined = np.take_along_axis(phrases, strongest, axis=0).sum(axis=0)
    reasons = pd.Series(joined, flag.index, dtype="str").str.removesuffix("; ")
    return pd.DataFrame({"reasons": reasons, "flag": flag})


def _impossible(ride: pd.DataFrame) -> pd.Series:
    """Say what is wrong with each ride whose recorded duration or distance cannot be true, else give ""."""
    taken, km = ride["duration_minutes"], ride["distance_km"]
    recorded = "recorded as " + _counted(taken, "minute") + (" for " + _number(km, 1) + " km").where(km.notna(), "")
    flag = pd.Series("", ride.index, dtype="str")
    flag = flag.mask((km > 1) & (km > _FASTEST_KMH * (taken + 1) / 60), recorded + ", which no car can do")
    is_too_long = (taken > _LONGEST_MINUTES) & ~(ride["duration_vs_usual"] <= _SLOWEST)
    flag = flag.mask(is_too_long, recorded + ", so it was probably closed late")
    return flag.mask(km > _LONGEST_KM, "recorded as " + _number(km) + " km, so one of its places is wrong")


def _slow(factors: Factors, typical: Factors, is_sound: pd.Series) -> _Reason:
    ride = factors.of("ride")
    taken, times = ride["duration_minutes"], ride["duration_vs_usual"]
    compared = (_number(times, 1) + " times").mask(times.round(1) == 2, "twice")
    words = "took " + _counted(taken, "minute") + ", " + compared + " the usual for this trip"
    is_slow = (times >= _SLOW) & (times > typical.of("ride")["duration_vs_usual"].quantile(1 - _RARE))
    usual = (taken / times).fillna(taken).to_numpy()
    return _Reason({("ride", "duration_minutes"): usual}, words.where(is_slow & is_sound))


def _history(factors: Factors, typical: Factors, unhappy_stars: float) -> Iterator[_Reason]:
    """Yield the reasons that come from earlier rides. Factors that move together are one reason."""

    def made_usual(entity: str, names: list[str]) -> FactorChange:
        known = typical.of(entity).filter(names).median().dropna()
        return {(entity, name): value for name, value in known.items()}

    for entity, subject in (
        ("driver", "this driver's rides go badly"),
        ("passenger", "the passenger's ratings are low"),
    ):
        own, shares = factors.of(entity), typical.of(entity)[f"{entity}_unhappy_share"]
        ratings, share = own[f"{entity}_prior_ratings"], own[f"{entity}_unhappy_share"]
        usual = np.clip(shares.mean(), 0.005, 0.995)
        stands_out = (share > shares.quantile(1 - _RARE)) & (ratings >= _LEAST_RATINGS)
        stands_out &= (share - usual) * np.sqrt(ratings / usual / (1 - usual)) >= _LEAST_ERRORS
        words = (
            "about " + _number(100 * share.clip(upper=1)) + f"% of {subject}, against a usual {usual:.0%}, going by "
        )
        words = (words + _counted(ratings, "rating")).where(stands_out)
        if entity == "passenger":
            lately = own["passenger_recent_rating"]
            is_sour = lately < np.fmin(typical.of(entity)[lately.name].quantile(_RARE), _SOUR_STARS)
            sour = "the passenger's last three ratings averaged " + _counted(lately, "star", 1)
            words = words.mask(is_sour & (ratings >= _RECENT_RATINGS), sour)
        yield _Reason(made_usual(entity, [f"{entity}_{name}" for name in FROM_RATINGS]), words)

    habit = made_usual("passenger", ["passenger_prior_ratings", "passenger_prior_rides", "passenger_rated_share"])
    is_first, firsts = (rides.of("passenger")["passenger_prior_rides"] == 0 for rides in (factors, typical))
    words = pd.Series("the passenger's first ride", is_first.index, dtype="str")
    yield _Reason(habit, words.where(is_first & (firsts.mean() <= _RARE)))

    stars = factors.of("ride")["pair_recent_rating"]
    words = "the passenger has given this driver " + _counted(stars, "star", 1) + " before"
    yield _Reason(made_usual("ride", ["pair_recent_rating"]), words.where(stars <= unhappy_stars))


def _facts(factors: Factors, typical: Factors) -> Iterator[_Reason]:
    """Yield a reason for the wait, for sharing, and for each supplied column of the ride or the driver."""
    for factor, values in factors.values.items():
        entity, name = factor
        is_named = name in _WORTH_NAMING or (entity in ("ride", "driver") and not is_built_in(factor))
        if is_named and len(others := typical.values[factor].dropna()) >= _LEAST_RIDES:
            least = _LEAST_LOG_ODDS if name in _WORTH_NAMING else _LEAST_LOG_ODDS_SUPPLIED
            yield _Reason(*_fact(factor, values, others), least)


def _fact(factor: Factor, values: pd.Series, others: pd.Series) -> tuple[FactorChange, pd.Series]:
    """Return the change that makes one factor usual, and words for each value that is rare among the `others`."""
    name = owned_name(factor)
    plain = name.replace("_", " ")
    if not pd.api.types.is_numeric_dtype(others):
        counts = others.value_counts()
        is_rare = values.isin(counts.index[1:][counts.iloc[1:].between(_LEAST_RIDES, _RARE * len(others))])
        return {factor: counts.index[0]}, (f"{plain} was " + values.astype("str")).where(is_rare)
    usual, low, high = others.quantile([0.5, _RARE, 1 - _RARE])
    if name == "other_passengers":
        words = ("shared with " + _counted(values, "other passenger")).where(values > 0)
    elif name == "wait_minutes":
        words = "waited " + _counted(values, "minute") + f" for pickup, against a usual {usual:.0f}"
        words = words.where(values > usual + 1)
    else:
        words = f"{plain} was " + _number(values, 2) + f", against a usual {_number(pd.Series([usual]), 2)[0]}"
    return {factor: usual}, words.where((values < low) | (values > high))


def _number(values: pd.Series, decimals: int = 0) -> pd.Series:
    """Write numbers without a trailing ".0", and never as "-0"."""
    return (values.astype(float).fillna(0).round(decimals) + 0.0).astype("str").str.removesuffix(".0")


def _counted(values: pd.Series, noun: str, decimals: int = 0) -> pd.Series:
    return _number(values, decimals) + np.where(values.round(decimals) == 1, f" {noun}", f" {noun}s")

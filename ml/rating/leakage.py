"""Finding supplied columns that give the rating away, as one that is filled in after the rating would.

Strength alone does not tell such a column from an honest cause like the wait. But a long wait happens on unrated rides
too, while a column that follows from the rating has little or nothing to show on them.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ml.factors.bins import Bins
from ml.history.asof import Floats, Ints, profile_at
from ml.history.data import RideData
from ml.history.outcomes import is_unhappy

_BINS = 30
_MOST_RIDES = 50_000  # of the rated ones, and of the unrated ones
_LEAST_UNRATED = 30
_TELLING = 0.03  # the share of an outcome's variance that a column must explain to matter at all
_BEYOND_CHANCE = 10  # divided by the number of ratings: a share that noise hardly ever explains
_TOO_TELLING = 0.3  # the same, with no unrated rides to go by. All that is known of a real ride explains half as much
_HARDLY_SHOWN = 1 / 3
_FEW_RATINGS, _LEAST_PEOPLE, _SAME_AS_RATINGS = 3, 20, 0.9


@dataclass(frozen=True)
class Giveaway:
    """A supplied `column` of a `table` that gives the rating away, and the `evidence` as part of a sentence."""

    table: str
    column: str
    evidence: str


def find_giveaways(data: RideData, unhappy_stars: float) -> list[Giveaway]:
    """Return the supplied columns of the rides and the profiles that give the rating away."""
    is_rated = data.rides["rating"].notna()
    rated, unrated = _spread_evenly(data.rides[is_rated]), _spread_evenly(data.rides[~is_rated])
    if rated.empty:
        return []
    rides = pd.concat([rated, unrated], ignore_index=True)
    giveaways = []
    for table, column, values in _supplied_columns(data, rides):
        evidence = _follows_the_rating(values, rides, unhappy_stars)
        if not evidence and table != "rides":
            evidence = _averages_the_ratings(values, rides, table.removesuffix("s"))
        if evidence:
            giveaways.append(Giveaway(table, column, evidence))
    return giveaways


def _spread_evenly(rides: pd.DataFrame) -> pd.DataFrame:
    return rides.iloc[:: 1 + len(rides) // _MOST_RIDES]


def _supplied_columns(data: RideData, rides: pd.DataFrame) -> Iterator[tuple[str, str, pd.Series]]:
    """Yield the table and name of each supplied column, and its value on each of `rides`."""
    tables = {"rides": rides}
    for entity, profile in data.profiles.items():
        tables[f"{entity}s"] = profile_at(profile, rides.assign(at=rides["began"]), f"{entity}_id")
    for table, frame in tables.items():
        for name, values in frame.filter(regex="^f_").items():
            yield table, name.removeprefix("f_"), values


def _follows_the_rating(values: pd.Series, rides: pd.DataFrame, unhappy_stars: float) -> str | None:
    """Return the evidence that a column tells the ratings apart on rated rides only, if there is any."""
    is_rated = rides["rating"].notna().to_numpy()
    bins = Bins.fit("", values[is_rated], _BINS)
    if bins is None:
        return None
    bin_of_ride, rating = bins.position(values) + 1, rides["rating"][is_rated]
    # A column that the exports gained or lost at some point is judged within the time that it was there.
    present = rides["began"][values.notna()]
    is_comparable = ~is_rated & rides["began"].between(present.min(), present.max()).to_numpy()
    for outcome in (rating.to_numpy(), is_unhappy(rating, unhappy_stars).to_numpy(float)):
        explained = _explained_share(bin_of_ride[is_rated], outcome)
        strength = f"alone it explains {explained:.0%} of the variance in ratings"
        if is_comparable.sum() < _LEAST_UNRATED:
            if explained >= _TOO_TELLING:
                return f"{strength}, and there are too few unrated rides to show that it is known without one"
        elif explained >= max(_TELLING, _BEYOND_CHANCE / len(outcome)):
            shown = _share_shown(bin_of_ride[is_rated], outcome, bin_of_ride[is_comparable])
            if shown < _HARDLY_SHOWN:
                return f"{strength}, yet unrated rides hardly show it"
    return None


def _explained_share(bin_of_ride: Ints, outcome: Floats) -> float:
    """Return the R² of predicting each ride's outcome from the other rides in its bin."""
    centred = outcome - outcome.mean()
    if not centred.any():
        return 0.0
    total, count = np.bincount(bin_of_ride, centred)[bin_of_ride], np.bincount(bin_of_ride)[bin_of_ride]
    predicted = (total - centred) / count
    return float(1 - ((centred - predicted) ** 2).sum() / (centred**2).sum())


def _share_shown(rated_bins: Ints, outcome: Floats, unrated_bins: Ints) -> float:
    """Return how much the column's predictions vary among unrated rides, as a share of how much among rated ones."""
    size = max(rated_bins.max(), unrated_bins.max()) + 1
    centred = outcome - outcome.mean()
    effect = np.bincount(rated_bins, centred, size) / (np.bincount(rated_bins, minlength=size) + 1)
    return float(effect[unrated_bins].var() / effect[rated_bins].var())


def _averages_the_ratings(values: pd.Series, rides: pd.DataFrame, entity: str) -> str | None:
    """Return the evidence that a profile's column is a backdated average of each person's ratings, if there is any.

    The mean of two or three ratings is mostly chance, so nothing but those same ratings can follow it closely.
    """
    if not pd.api.types.is_numeric_dtype(values):
        return None
    rated = rides[[f"{entity}_id", "rating"]].assign(value=values).dropna()
    people = rated.groupby(f"{entity}_id").agg(
        count=("rating", "size"), mean=("rating", "mean"), value=("value", "last")
    )
    people = people[people["count"] <= _FEW_RATINGS]
    if len(people) < _LEAST_PEOPLE or people["mean"].nunique() < 2 or people["value"].nunique() < 2:
        return None
    if abs(people["mean"].corr(people["value"])) < _SAME_AS_RATINGS:
        return None
    return f"it follows the mean of each {entity}'s ratings, those that came after its date included"

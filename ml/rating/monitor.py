"""The rides that came after a model was trained, and how they differ from those before."""

from dataclasses import replace

import pandas as pd

from ml.drift import Shift, input_shifts, link_shift, rating_shifts
from ml.history.data import ENTITIES, RideData
from ml.rating.factors import Factors, owned_name
from ml.rating.model import RatingModel

_BEFORE = pd.Timedelta(days=90)
_MOST_RIDES = 50_000  # of either side
_LEAST_RIDES = 20
_HISTORY = (  # these move with time alone
    r"(driver|passenger|pair)_(prior_(rides|cancels|ratings)|(mean|recent)_rating|(unhappy|five_star|rated)_share)"
)


def unseen_rides(rides: pd.DataFrame, seen: pd.Index) -> pd.Series:
    """Rows that a model never saw. Older ones, loaded late, are no test of it: it knows what followed them."""
    is_seen = pd.Series(seen.get_indexer(rides["ride_id"]) >= 0, rides.index)
    # Not the very last, which may have a mistyped year.
    return ~is_seen & ~(rides["began"] < rides.loc[is_seen, "began"].quantile(0.99))


def latest(rides: pd.DataFrame, unseen: pd.Series, scored: pd.Series, ratings: int) -> pd.Series:
    """The unseen rows since the last scoring, reaching further back where those have too few ratings."""
    is_new = unseen & (pd.Index(scored.unique()).get_indexer(rides["ride_id"]) < 0)
    rated_at = rides.loc[unseen & rides["rating"].notna(), "began"]
    if len(rated_at) < ratings:
        return unseen
    return unseen & (is_new | (rides["began"] >= rated_at.nlargest(ratings).min()))


def ride_shifts(
    model: RatingModel, data: RideData, earlier: pd.Series, recent: pd.Series, test: pd.DataFrame
) -> list[Shift]:
    """The `recent` rows against the last 90 days of the `earlier` ones. `test` is the model's own scored test."""
    before, now = data.rides[earlier], data.rides[recent]
    if min(len(before), len(now)) < _LEAST_RIDES:
        return []
    before = before[before["began"] >= before["began"].quantile(0.99) - _BEFORE]
    before, now = (_some(rides) for rides in (before, now))
    old, new = (model.factors(replace(data, rides=rides), data) for rides in (before, now))
    usual, scored = (
        pd.DataFrame({"rating": rides["rating"].to_numpy(), "bias_rating": model.featuriser.usual(factors)[:, 0]})
        for rides, factors in ((before, old), (now, new))
    )
    scored = scored.assign(predicted_rating=model.predict(new)["predicted_rating"]).dropna()
    # The model has learned the earlier ratings, so only its test is a fair yardstick. The shrunk means have not.
    yardsticks = {"predicted_rating": test, "bias_rating": usual.dropna()} if len(scored) >= _LEAST_RIDES else {}
    link = [link_shift(column, earlier_scored, scored) for column, earlier_scored in yardsticks.items()]
    # A few days cannot hold every weekday.
    weekday = ["weekday"] if any(r["began"].dt.day_of_week.nunique() < 7 for r in (before, now)) else []
    inputs = (_inputs(factors).drop(columns=weekday) for factors in (old, new))
    return [*link, *rating_shifts(before["rating"], now["rating"]), *input_shifts(*inputs)]


def _some(rides: pd.DataFrame) -> pd.DataFrame:
    return rides.sample(min(len(rides), _MOST_RIDES), random_state=0).sort_index()


def _inputs(factors: Factors) -> pd.DataFrame:
    frame = pd.concat({entity: factors.of(entity) for entity in (*ENTITIES, "ride")}, axis=1)
    frame.columns = frame.columns.map(owned_name)
    return frame.loc[:, ~frame.columns.str.fullmatch(_HISTORY) & ~frame.columns.duplicated()]

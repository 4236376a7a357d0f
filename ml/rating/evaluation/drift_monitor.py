"""Finding the rides that came after a rating model was trained, and how they differ from those before."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ml.factors.ride_factors import HISTORY, Factors, owned_name
from ml.history.data import ENTITIES, RideData
from ml.history.strays import last_usual, usual_span
from ml.promotion.drift import Shift, input_shifts, link_shift, rating_shifts, stretches_without_link
from ml.rating.model import RatingModel

_BEFORE = pd.Timedelta(days=90)
_MOST_RIDES = 50_000  # of either side
_LEAST_RIDES = 20
_STRETCHES = 20  # at most
_EVERY_WEEKDAY = pd.Timedelta(days=20)


def unseen_rides(rides: pd.DataFrame, seen: pd.Index) -> pd.Series:
    """Return a mask of the rows that can test a model which was trained on the ride ids in `seen`.

    Older rides that were loaded late are left out, since the model knows what followed them.
    """
    is_seen = pd.Series(seen.get_indexer(rides["ride_id"]) >= 0, rides.index)
    # Not the very last, which may have a mistyped year.
    return ~is_seen & ~(rides["began"] < rides.loc[is_seen, "began"].quantile(0.99))


def latest_unseen_rides(rides: pd.DataFrame, unseen: pd.Series, scored: pd.Series, ratings: int) -> pd.Series:
    """Return a mask of the `unseen` rows whose ride ids are not yet `scored`.

    It reaches further back among the unseen rows where that is needed to hold so many `ratings`.
    """
    is_new = unseen & (pd.Index(scored.unique()).get_indexer(rides["ride_id"]) < 0)
    rated_at = rides.loc[unseen & rides["rating"].notna(), "began"]
    if len(rated_at) < ratings:
        return unseen
    return unseen & (is_new | (rides["began"] >= rated_at.nlargest(ratings).min()))


@dataclass(frozen=True)
class DriftMonitor:
    """Compares later rides with the last 90 days of those that a model knows.

    Attributes:
        model: The model whose inputs and predictions are watched.
        data: All the rides.
        earlier: A mask of the rows to compare with.
        test: The model's own scored test rides.
    """

    model: RatingModel
    data: RideData
    earlier: pd.Series
    test: pd.DataFrame

    def shifts(self, recent: pd.Series) -> list[Shift]:
        """Return how the `recent` rows (a mask) differ: in how ratings follow predictions, in ratings, and in factors.

        The list is empty if either side has too few rides.
        """
        if min(self.earlier.sum(), recent.sum()) < _LEAST_RIDES:
            return []
        (before, old), now = self._before, _sample(self.data.rides[recent])
        new = self._factors(now)
        spans = (last - first for first, last in (usual_span(rides["began"]) for rides in (before, now)))
        uneven = ["weekday"] if min(spans) < _EVERY_WEEKDAY else []
        inputs = (_inputs(factors).drop(columns=uneven) for factors in (old, new))
        # The ratings of the last rides may still be on their way.
        settled = now[~(now["began"] > last_usual(now.loc[now["rating"].notna(), "began"]))]
        links = self._link_shifts(self._scored(now, new))
        return [*links, *rating_shifts(before["rating"], settled["rating"]), *input_shifts(*inputs)]

    def suspect(self, rated: pd.Series, least: int) -> pd.Series:
        """Flag the rated rows in stretches of time whose ratings have stopped following what they used to follow.

        That is how ratings look when they were joined to the wrong rides.

        Args:
            rated: A mask of the rated rows to check.
            least: The fewest rows in a stretch.

        Returns:
            A flag for each of those rows, in time order.
        """
        rides = self.data.rides[rated].sort_values("began", kind="stable")
        if self.earlier.sum() < _LEAST_RIDES:
            return pd.Series(False, rides.index)
        size = max(least, len(rides) // _STRETCHES)
        stretch = np.minimum(np.arange(len(rides))[::-1] // size, len(rides) // size - 1)
        lost = stretches_without_link(self._references, self._scored(rides, self._factors(rides)), stretch)
        return pd.Series(np.isin(stretch, lost), rides.index)

    @cached_property
    def _before(self) -> tuple[pd.DataFrame, Factors]:
        """A sample of the last 90 days of the earlier rides, and its factors."""
        rides = self.data.rides[self.earlier]
        rides = _sample(rides[rides["began"] >= rides["began"].quantile(0.99) - _BEFORE])
        return rides, self._factors(rides)

    @cached_property
    def _references(self) -> dict[str, pd.DataFrame]:
        """The rides that show how well each kind of prediction used to follow the ratings.

        The model has learned the earlier ratings, so only its test is fair to it. The shrunk means have not.
        """
        return {"predicted_rating": self.test, "bias_rating": self._with_bias_rating(*self._before).dropna()}

    def _factors(self, rides: pd.DataFrame) -> Factors:
        return self.model.factors(replace(self.data, rides=rides), self.data)

    def _with_bias_rating(self, rides: pd.DataFrame, factors: Factors) -> pd.DataFrame:
        bias_rating = self.model.featuriser.shrunk_means(factors)[:, 0]
        return pd.DataFrame({"rating": rides["rating"].to_numpy(), "bias_rating": bias_rating})

    def _scored(self, rides: pd.DataFrame, factors: Factors) -> pd.DataFrame:
        """Return the rated rows' ratings beside the predictions of the model and of the shrunk means."""
        predicted = self.model.predict(factors)["predicted_rating"].to_numpy()
        return self._with_bias_rating(rides, factors).assign(predicted_rating=predicted).dropna(subset="rating")

    def _link_shifts(self, scored: pd.DataFrame) -> list[Shift]:
        if len(scored) < _LEAST_RIDES:
            return []
        return [link_shift(column, before, scored) for column, before in self._references.items()]


def _sample(rides: pd.DataFrame) -> pd.DataFrame:
    return rides.sample(min(len(rides), _MOST_RIDES), random_state=0).sort_index()


def _inputs(factors: Factors) -> pd.DataFrame:
    """Return the factors whose drift is worth reporting, one column each."""
    frame = pd.concat({entity: factors.of(entity) for entity in (*ENTITIES, "ride")}, axis=1)
    frame.columns = frame.columns.map(owned_name)
    is_history = frame.columns.str.fullmatch(HISTORY)  # which moves with time alone
    return frame.loc[:, ~is_history & ~frame.columns.duplicated()]

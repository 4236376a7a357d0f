"""History factors: counts and shrunk means of the outcomes known before each ride."""

from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ml.history.asof import tally_before
from ml.history.data import PEOPLE, RideData, rating_known_at, ride_start

_STRENGTHS = 2.0 ** np.arange(-1, 10)
_PAIR = ["passenger_id", "driver_id"]


class Shrinkage(BaseModel):
    """How far to trust a person's own record: as if they also had this many outcomes at the overall mean."""

    mean: float
    passenger: float
    driver: float

    @classmethod
    def fit(cls, rides: pd.DataFrame, outcome: pd.Series) -> Self:
        """Choose the strengths that best predict each outcome from those known before it."""
        known = outcome.notna()
        if not known.any():
            return cls(mean=0.0, passenger=1.0, driver=1.0)
        mean = float(outcome.mean())
        events = _events(rides, outcome - mean)[known]
        asked = events[_PAIR].assign(at=events["began"])
        strengths = {}
        for entity in ("passenger", "driver"):
            tally = tally_before(events, asked, [f"{entity}_id"])
            errors = [((events["value"] - _shrunk(tally, strength)) ** 2).mean() for strength in _STRENGTHS]
            strengths[entity] = float(_STRENGTHS[np.argmin(errors)])
            events = events.assign(value=events["value"] - _shrunk(tally, strengths[entity]))
        return cls(mean=mean, **strengths)

    def tallies(self, rides: pd.DataFrame, outcome: pd.Series, asked: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """Each person's `count`, shrunk `mean` and `recent` mean of earlier outcomes.

        A driver is judged on what is left after allowing for how each passenger usually rates.
        """
        events = _events(rides, outcome - self.mean)[outcome.notna()]
        usual = _shrunk(tally_before(events, events[_PAIR].assign(at=events["began"]), _PAIR[:1]), self.passenger)
        sources = {"passenger": events, "driver": events.assign(value=events["value"] - usual)}
        tallies = {}
        for entity, source in sources.items():
            tally = tally_before(source, asked, [f"{entity}_id"])
            shrunk = _shrunk(tally, getattr(self, entity))
            tallies[entity] = tally.assign(mean=self.mean + shrunk, recent=self.mean + tally["recent"])
        return tallies


class Priors(BaseModel):
    """All that history needs fitted, from training rides only."""

    unhappy_stars: float
    rating: Shrinkage
    unhappy: Shrinkage

    @classmethod
    def fit(cls, rides: pd.DataFrame, unhappy_stars: float) -> Self:
        return cls(
            unhappy_stars=unhappy_stars,
            rating=Shrinkage.fit(rides, rides["rating"]),
            unhappy=Shrinkage.fit(rides, is_unhappy(rides["rating"], unhappy_stars)),
        )


def is_unhappy(rating: pd.Series, stars: float) -> pd.Series:
    return (rating <= stars).astype(float).where(rating.notna())


def history_at(past: RideData, priors: Priors, asked: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """History factors by entity for each row of `asked` (passenger_id, driver_id, at), from strictly earlier events."""
    rides = past.rides
    taken = rides[["ride_id", *_PAIR]].assign(at=ride_start(rides), value=1.0)
    cancelled = past.cancellations.rename(columns={"start_at": "at"}).assign(value=1.0)
    ratings = priors.rating.tallies(rides, rides["rating"], asked)
    unhappy = priors.unhappy.tallies(rides, is_unhappy(rides["rating"], priors.unhappy_stars), asked)
    history = {}
    for entity in PEOPLE:
        key = f"{entity}_id"
        history[entity] = pd.DataFrame(
            {
                "prior_rides": tally_before(taken.drop_duplicates(["ride_id", key]), asked, [key])["count"],
                "prior_cancels": tally_before(cancelled, asked, [key])["count"],
                "prior_ratings": ratings[entity]["count"],
                "mean_rating": ratings[entity]["mean"],
                "recent_rating": ratings[entity]["recent"],
                "unhappy_share": unhappy[entity]["mean"],
            }
        ).add_prefix(f"{entity}_")
    history["ride"] = pd.DataFrame(
        {
            "pair_prior_rides": tally_before(taken, asked, _PAIR)["count"],
            "pair_recent_rating": tally_before(_events(rides, rides["rating"]), asked, _PAIR)["recent"],
        }
    )
    return history


def _events(rides: pd.DataFrame, value: pd.Series) -> pd.DataFrame:
    return rides[_PAIR].assign(at=rating_known_at(rides), began=ride_start(rides), value=value)


def _shrunk(tally: pd.DataFrame, strength: float) -> pd.Series:
    return tally["total"] / (tally["count"] + strength)

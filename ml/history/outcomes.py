"""History factors: counts and shrunk means of the outcomes known before each ride."""

from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ml.history.asof import tally_before
from ml.history.data import RideData, rating_known_at
from ml.history.pace import Pace

FROM_RATINGS = ("mean_rating", "recent_rating", "unhappy_share", "five_star_share")  # after driver_ or passenger_
_STRENGTHS = 2.0 ** np.arange(-1, 10)
_PAIR = ["passenger_id", "driver_id"]
_LATELY = 12  # ratings
_LATELY_STRENGTH = 3


class Shrinkage(BaseModel):
    """How far to trust a person's own record: as if they also had this many outcomes at the overall mean."""

    mean: float
    passenger: float
    driver: float

    @classmethod
    def fit(cls, rides: pd.DataFrame, outcome: pd.Series) -> Self:
        """Choose the strengths that best predict each outcome from those known before it."""
        if outcome.isna().all():
            return cls(mean=0.0, passenger=1.0, driver=1.0)
        mean = float(outcome.mean())
        events = _events(rides, outcome - mean)
        asked = events[_PAIR].assign(at=events["began"])
        strengths = {}
        for entity in ("passenger", "driver"):
            tally = tally_before(events, asked, [f"{entity}_id"])
            errors = [((events["value"] - _shrunk(tally, strength)) ** 2).mean() for strength in _STRENGTHS]
            strengths[entity] = float(_STRENGTHS[np.argmin(errors)])
            events = events.assign(value=events["value"] - _shrunk(tally, strengths[entity]))
        return cls(mean=mean, **strengths)

    def tally(self, entity: str, rides: pd.DataFrame, outcome: pd.Series, asked: pd.DataFrame) -> pd.DataFrame:
        """Each person's `count`, shrunk `mean` and `recent` mean of earlier outcomes.

        A driver is judged on what is left after allowing for how each passenger usually rates.
        """
        events = _events(rides, outcome - self.mean)
        if entity == "driver":
            usual = tally_before(events, events.assign(at=events["began"]), ["passenger_id"])
            events = events.assign(value=events["value"] - _shrunk(usual, self.passenger))
        tally = tally_before(events, asked, [f"{entity}_id"])
        return tally.assign(mean=self.mean + _shrunk(tally, getattr(self, entity)), recent=self.mean + tally["recent"])


class Priors(BaseModel):
    """All that history needs fitted, from training rides only."""

    unhappy_stars: float
    rating: Shrinkage
    unhappy: Shrinkage
    # A run of format 1 lacks these three, and uses no factor that needs them.
    five_star_share: float = 0.0
    rated_share: float = 0.0
    pace: Pace = Pace()

    @classmethod
    def fit(cls, rides: pd.DataFrame, unhappy_stars: float) -> Self:
        return cls(
            unhappy_stars=unhappy_stars,
            rating=Shrinkage.fit(rides, rides["rating"]),
            unhappy=Shrinkage.fit(rides, is_unhappy(rides["rating"], unhappy_stars)),
            five_star_share=float((rides["rating"] == 5).sum() / max(rides["rating"].count(), 1)),
            rated_share=float(rides["rating"].notna().mean()),
            pace=Pace.fit(rides),
        )


def is_unhappy(rating: pd.Series, stars: float) -> pd.Series:
    return (rating <= stars).astype(float).where(rating.notna())


def person_history(entity: str, past: RideData, priors: Priors, asked: pd.DataFrame) -> pd.DataFrame:
    """A driver's or passenger's factors for each row of `asked` (their id, and `at`), from strictly earlier events."""
    rides, key = past.rides, [f"{entity}_id"]
    cancelled = past.cancellations.rename(columns={"start_at": "at"}).assign(value=1.0)
    ratings = priors.rating.tally(entity, rides, rides["rating"], asked)
    unhappy = priors.unhappy.tally(entity, rides, is_unhappy(rides["rating"], priors.unhappy_stars), asked)
    history = {
        "prior_rides": tally_before(_taken(rides).drop_duplicates(["ride_id", *key]), asked, key)["count"],
        "prior_cancels": tally_before(cancelled, asked, key)["count"],
        "prior_ratings": ratings["count"],
        "mean_rating": ratings["mean"],
        "recent_rating": ratings["recent"],
        "unhappy_share": unhappy["mean"],
    }
    if entity == "passenger":
        fives = _events(rides, (rides["rating"] == 5).where(rides["rating"].notna()).astype(float))
        lately = tally_before(fives, asked, key, last=_LATELY)
        count = lately["count"].clip(upper=_LATELY)
        excess = count * (lately["recent"].fillna(0) - priors.five_star_share)
        history["five_star_share"] = priors.five_star_share + excess / (count + _LATELY_STRENGTH)
        # Someone who seldom rates tends to do so when something went wrong.
        history["rated_share"] = (ratings["count"] + priors.rated_share) / (history["prior_rides"] + 1)
    return pd.DataFrame(history).add_prefix(f"{entity}_")


def pair_history(past: RideData, asked: pd.DataFrame) -> pd.DataFrame:
    """What each passenger and driver had been through together."""
    history = {
        "pair_prior_rides": tally_before(_taken(past.rides), asked, _PAIR)["count"],
        "pair_recent_rating": tally_before(_events(past.rides, past.rides["rating"]), asked, _PAIR)["recent"],
    }
    return pd.DataFrame(history)


def _taken(rides: pd.DataFrame) -> pd.DataFrame:
    return rides[["ride_id", *_PAIR]].assign(at=rides["began"], value=1.0)


def _events(rides: pd.DataFrame, outcome: pd.Series) -> pd.DataFrame:
    return rides[[*_PAIR, "began"]].assign(at=rating_known_at(rides), value=outcome)[outcome.notna()]


def _shrunk(tally: pd.DataFrame, strength: float) -> pd.Series:
    return tally["total"] / (tally["count"] + strength)

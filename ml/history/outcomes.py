"""History factors: counts and shrunk means of the outcomes known before each ride."""

from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ml.history.asof import EarlierEvents, Floats, Ints, Times, as_datetime64
from ml.history.data import RideData
from ml.history.events import RideEvents
from ml.history.pace import Pace

FROM_RATINGS = ("mean_rating", "recent_rating", "unhappy_share", "five_star_share")  # after driver_ or passenger_
_STRENGTHS = 2.0 ** np.arange(-1, 10)
_RECENT_RATINGS = 12  # behind a passenger's five_star_share
_RECENT_STRENGTH = 3


class Shrinkage(BaseModel):
    """How far to pull a person's mean outcome towards everyone's. An outcome is a rating, or 1 for an unhappy one.

        shrunk mean = mean + sum(outcome - mean) / (count + strength)

    That is, a person is treated as if they also had `strength` outcomes at the overall mean.

    Attributes:
        mean: The overall mean.
        passenger: The strength for passengers.
        driver: The strength for drivers.
    """

    mean: float
    passenger: float
    driver: float

    @classmethod
    def fit(cls, events: RideEvents, outcome: Floats) -> Self:
        """Choose the strengths that best predict each rating's outcome from those known before it."""
        if not len(outcome):
            return cls(mean=0.0, passenger=1.0, driver=1.0)
        mean, strengths = float(outcome.mean()), {}
        residual = outcome - mean
        for entity in ("passenger", "driver"):
            earlier = events.before_each_rating[entity]
            total = earlier.tally(residual).total
            errors = [((residual - total / (earlier.count + strength)) ** 2).mean() for strength in _STRENGTHS]
            strengths[entity] = float(_STRENGTHS[np.argmin(errors)])
            residual = residual - total / (earlier.count + strengths[entity])
        return cls(mean=mean, **strengths)

    def means(self, entity: str, events: RideEvents, outcome: Floats, earlier: EarlierEvents) -> tuple[Floats, Floats]:
        """Return the shrunk mean of each person's earlier outcomes, and the unshrunk mean of their last three.

        A driver is judged on what is left after allowing for how each passenger usually rates.

        Args:
            entity: "driver" or "passenger".
            events: The history.
            outcome: A number for each of its ratings.
            earlier: For each person who is asked about, their earlier ratings.
        """
        residual = outcome - self.mean
        if entity == "driver":
            usual = events.before_each_rating["passenger"]
            residual = residual - usual.tally(residual).total / (usual.count + self.passenger)
        total, recent = earlier.tally(residual)
        return self.mean + total / (earlier.count + getattr(self, entity)), self.mean + recent


class Priors(BaseModel):
    """Everything that the history factors need fitted. It comes from training rides only.

    A run stored in format 1 lacks the last three attributes, and uses no factor that needs them.

    Attributes:
        unhappy_stars: The highest rating that counts as unhappy.
        rating: The shrinkage of mean ratings.
        unhappy: The shrinkage of the share of unhappy ratings.
        five_star_share: The share of all ratings that have five stars.
        rated_share: The share of all rides that are rated.
        pace: How long a trip of a given length usually takes.
    """

    unhappy_stars: float
    rating: Shrinkage
    unhappy: Shrinkage
    five_star_share: float = 0.0
    rated_share: float = 0.0
    pace: Pace = Pace()

    @classmethod
    def fit(cls, rides: pd.DataFrame, unhappy_stars: float) -> Self:
        """Fit the priors on the training rides."""
        events = RideEvents(rides.loc[rides["rating"].notna(), ~rides.columns.str.startswith("f_")])
        return cls(
            unhappy_stars=unhappy_stars,
            rating=Shrinkage.fit(events, events.stars),
            unhappy=Shrinkage.fit(events, (events.stars <= unhappy_stars).astype(float)),
            five_star_share=float((rides["rating"] == 5).sum() / max(rides["rating"].count(), 1)),
            rated_share=float(rides["rating"].notna().mean()),
            pace=Pace.fit(rides),
        )


def is_unhappy(rating: pd.Series, stars: float) -> pd.Series:
    """Return 1 for each rating of at most `stars`, 0 for a higher one, and NaN for a missing one."""
    return (rating <= stars).astype(float).where(rating.notna())


def history(past: RideData, priors: Priors, asked: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the history factors of people at given times, from the events strictly before each time.

    Args:
        past: The rides and cancellations that make up the history.
        priors: The overall means and shrinkage.
        asked: The times, in `at`, with a `driver_id`, a `passenger_id` or both.

    Returns:
        A table of factors with the index of `asked`, for "driver", for "passenger" and, given both ids, for "pair".
    """
    events, at = past.events, as_datetime64(asked["at"])
    found = {}
    for entity, key in events.keys(asked).items():
        factors = _of_pair(events, key, at) if entity == "pair" else _of_person(entity, events, priors, key, at)
        found[entity] = pd.DataFrame({f"{entity}_{name}": factors[name] for name in factors}, asked.index, dtype=float)
    return found


def _of_person(entity: str, events: RideEvents, priors: Priors, key: Ints, at: Times) -> dict[str, Floats | Ints]:
    rides, rated = events.rides_taken[entity].before(key, at).count, events.ratings[entity].before(key, at)
    mean, recent = priors.rating.means(entity, events, events.stars, rated)
    unhappy = (events.stars <= priors.unhappy_stars).astype(float)
    factors: dict[str, Floats | Ints] = {
        "prior_rides": rides,
        "prior_cancels": events.cancellations[entity].before(key, at).count,
        "prior_ratings": rated.count,
        "mean_rating": mean,
        "recent_rating": recent,
        "unhappy_share": priors.unhappy.means(entity, events, unhappy, rated)[0],
    }
    if entity == "passenger":
        lately = rated.tally((events.stars == 5).astype(float), _RECENT_RATINGS).recent
        count = rated.count.clip(max=_RECENT_RATINGS)
        excess = count * (np.nan_to_num(lately) - priors.five_star_share)
        factors["five_star_share"] = priors.five_star_share + excess / (count + _RECENT_STRENGTH)
        # Someone who seldom rates tends to do so when something went wrong.
        factors["rated_share"] = (rated.count + priors.rated_share) / (rides + 1)
    return factors


def _of_pair(events: RideEvents, key: Ints, at: Times) -> dict[str, Floats | Ints]:
    return {
        "prior_rides": events.rides_taken["pair"].before(key, at).count,
        "recent_rating": events.ratings["pair"].before(key, at).tally(events.stars).recent,
    }

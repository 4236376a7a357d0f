"""History factors: counts and shrunk means of the outcomes known before each ride."""

from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ml.history.asof import EarlierEvents, Floats, Ints, Times, times
from ml.history.data import RideData
from ml.history.events import RideEvents
from ml.history.pace import Pace

FROM_RATINGS = ("mean_rating", "recent_rating", "unhappy_share", "five_star_share")  # after driver_ or passenger_
_STRENGTHS = 2.0 ** np.arange(-1, 10)
_LATELY = 12  # ratings
_LATELY_STRENGTH = 3


class Shrinkage(BaseModel):
    """How far to trust a person's own record: as if they also had this many outcomes at the overall mean."""

    mean: float
    passenger: float
    driver: float

    @classmethod
    def fit(cls, events: RideEvents, outcome: Floats) -> Self:
        """Choose the strengths that best predict each rating's outcome from those known before it."""
        if not len(outcome):
            return cls(mean=0.0, passenger=1.0, driver=1.0)
        mean, strengths = float(outcome.mean()), {}
        left = outcome - mean
        for entity in ("passenger", "driver"):
            earlier = events.before_each_rating[entity]
            total = earlier.tally(left).total
            errors = [((left - total / (earlier.count + strength)) ** 2).mean() for strength in _STRENGTHS]
            strengths[entity] = float(_STRENGTHS[np.argmin(errors)])
            left = left - total / (earlier.count + strengths[entity])
        return cls(mean=mean, **strengths)

    def means(self, entity: str, events: RideEvents, outcome: Floats, earlier: EarlierEvents) -> tuple[Floats, Floats]:
        """The shrunk mean of a person's `earlier` outcomes, and the mean of the last few.

        A driver is judged on what is left after allowing for how each passenger usually rates.
        """
        left = outcome - self.mean
        if entity == "driver":
            usual = events.before_each_rating["passenger"]
            left = left - usual.tally(left).total / (usual.count + self.passenger)
        total, recent = earlier.tally(left)
        return self.mean + total / (earlier.count + getattr(self, entity)), self.mean + recent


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
    return (rating <= stars).astype(float).where(rating.notna())


def history(past: RideData, priors: Priors, asked: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Factors from events strictly before each `at`: of the drivers and passengers in `asked`, and of their pairs."""
    events, at = past.events, times(asked["at"])
    found = {}
    for whose, key in events.keys(asked).items():
        factors = _pair(events, key, at) if whose == "pair" else _person(whose, events, priors, key, at)
        found[whose] = pd.DataFrame({f"{whose}_{name}": factors[name] for name in factors}, asked.index, dtype=float)
    return found


def _person(entity: str, events: RideEvents, priors: Priors, key: Ints, at: Times) -> dict[str, Floats | Ints]:
    rides, rated = events.taken[entity].before(key, at).count, events.ratings[entity].before(key, at)
    mean, recent = priors.rating.means(entity, events, events.stars, rated)
    unhappy = (events.stars <= priors.unhappy_stars).astype(float)
    factors: dict[str, Floats | Ints] = {
        "prior_rides": rides,
        "prior_cancels": events.cancelled[entity].before(key, at).count,
        "prior_ratings": rated.count,
        "mean_rating": mean,
        "recent_rating": recent,
        "unhappy_share": priors.unhappy.means(entity, events, unhappy, rated)[0],
    }
    if entity == "passenger":
        lately, count = rated.tally((events.stars == 5).astype(float), _LATELY).recent, rated.count.clip(max=_LATELY)
        excess = count * (np.nan_to_num(lately) - priors.five_star_share)
        factors["five_star_share"] = priors.five_star_share + excess / (count + _LATELY_STRENGTH)
        # Someone who seldom rates tends to do so when something went wrong.
        factors["rated_share"] = (rated.count + priors.rated_share) / (rides + 1)
    return factors


def _pair(events: RideEvents, key: Ints, at: Times) -> dict[str, Floats | Ints]:
    return {
        "prior_rides": events.taken["pair"].before(key, at).count,
        "recent_rating": events.ratings["pair"].before(key, at).tally(events.stars).recent,
    }

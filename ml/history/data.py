"""The rows that models learn from, and the one way to cut them off in time."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from ml.history.asof import Ints, positions
from ml.history.events import PEOPLE, RideEvents, rating_known_at

ENTITIES = (*PEOPLE, "spot")
_RIDES_AT_ONCE = 100_000
_MOST_PARTS = 40


@dataclass(frozen=True)
class RideData:
    """Times carry the city's zone, and supplied factors are the columns that start with `f_`."""

    rides: pd.DataFrame  # a row a passenger, in time order, with the fields of the rides table and `began`
    cancellations: pd.DataFrame  # passenger_id, driver_id, start_at
    waypoints: pd.DataFrame  # ride_id, at, lat, lon, in the order travelled
    profiles: Mapping[str, pd.DataFrame]  # by entity: its id field, as_of, factors

    @cached_property
    def events(self) -> RideEvents:
        return RideEvents(self.rides, self.cancellations)

    def take(self, rows: Ints) -> Self:
        """`rows` rise."""
        return self if len(rows) == len(self.rides) else replace(self, rides=self.rides.iloc[rows])

    def parts(self, size: int) -> list[Ints]:
        return ride_parts(self.rides["ride_id"], size)

    def even_parts(self) -> list[Ints]:
        """Small beside the whole, but few, since each pays for a pass over the history."""
        return self.parts(max(_RIDES_AT_ONCE, len(self.rides) // _MOST_PARTS))

    def sample(self, size: int = 100_000) -> Self:
        """All the rides, or about `size` of them, evenly spread and each with all its passengers."""
        ride = pd.factorize(self.rides["ride_id"])[0]
        count = ride.max(initial=0) + 1
        return self.take(np.flatnonzero(ride * size % count < size))

    def rated(self) -> Self:
        """The rides that any passenger rated, each with all its passengers."""
        ids = self.rides["ride_id"]
        return self.take(np.flatnonzero(positions(ids, ids[self.rides["rating"].notna()]) >= 0))

    def before(self, cut: pd.Timestamp) -> Self:
        """Only what was known at `cut`: no later ride or profile, and no rating that arrived later."""
        rides = self.rides[self.rides["began"] < cut]
        return type(self)(
            rides.assign(rating=rides["rating"].where(rating_known_at(rides) < cut)),
            self.cancellations[self.cancellations["start_at"] < cut],
            self.waypoints[positions(self.waypoints["ride_id"], rides["ride_id"]) >= 0],
            {entity: profile[profile["as_of"] < cut] for entity, profile in self.profiles.items()},
        )


def ride_parts(ride_ids: pd.Series, size: int) -> list[Ints]:
    """The rising row numbers of each run of `size` rides. A shared ride is never divided."""
    part = pd.factorize(ride_ids)[0] // size
    return np.split(np.argsort(part, kind="stable"), np.bincount(part).cumsum()[:-1])


def ride_start(rides: pd.DataFrame) -> pd.Series:
    """The `began` of each row: its ride's first pickup, which on a shared ride may be another passenger's."""
    return rides.groupby("ride_id", sort=False)["start_at"].transform("min")

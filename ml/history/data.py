"""The rows that models learn from, and the one way to cut them off in time."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import pandas as pd

from ml.history.asof import positions
from ml.history.events import PEOPLE, Events, rating_known_at

ENTITIES = (*PEOPLE, "spot")


@dataclass(frozen=True)
class RideData:
    """Times carry the city's zone, and supplied factors are the columns that start with `f_`."""

    rides: pd.DataFrame  # a row a passenger, in time order, with the fields of the rides table and `began`
    cancellations: pd.DataFrame  # passenger_id, driver_id, start_at
    waypoints: pd.DataFrame  # ride_id, at, lat, lon, in the order travelled
    profiles: Mapping[str, pd.DataFrame]  # by entity: its id field, as_of, factors

    @cached_property
    def events(self) -> Events:
        return Events(self.rides, self.cancellations)

    def before(self, cut: pd.Timestamp) -> Self:
        """Only what was known at `cut`: no later ride or profile, and no rating that arrived later."""
        rides = self.rides[self.rides["began"] < cut]
        return type(self)(
            rides.assign(rating=rides["rating"].where(rating_known_at(rides) < cut)),
            self.cancellations[self.cancellations["start_at"] < cut],
            self.waypoints[positions(self.waypoints["ride_id"], rides["ride_id"]) >= 0],
            {entity: profile[profile["as_of"] < cut] for entity, profile in self.profiles.items()},
        )


def ride_start(rides: pd.DataFrame) -> pd.Series:
    """The `began` of each row: its ride's first pickup, which on a shared ride may be another passenger's."""
    return rides.groupby("ride_id", sort=False)["start_at"].transform("min")

"""The tables that the rating models learn from, and the one way to cut them off in time."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from ml.history.asof import Ints, positions
from ml.history.events import PEOPLE, RideEvents, rating_known_at
from ml.history.visits import COLUMNS, visits_of

ENTITIES = (*PEOPLE, "spot")
_RIDES_AT_ONCE = 100_000
_MOST_PARTS = 40


@dataclass(frozen=True)
class RideData:
    """A city's rides, with all else that the rating models may know about them.

    Times carry the city's zone. Factors that the user supplied are the columns whose names start with `f_`.

    Attributes:
        rides: A row for each passenger of each ride, in time order. It has the fields of the rides table, and `began`
            (see `ride_start`).
        cancellations: The `passenger_id`, `driver_id` and `start_at` of each cancelled request.
        waypoints: The `ride_id`, `at`, `lat` and `lon` of points along the rides, in the order travelled.
        profiles: For drivers, passengers and spots, a table of the entity's id field, `as_of` and factors.
        requests: The requests that did not become rides, with the columns that `visits_of` takes and no driver.
    """

    rides: pd.DataFrame
    cancellations: pd.DataFrame
    waypoints: pd.DataFrame
    profiles: Mapping[str, pd.DataFrame]
    requests: pd.DataFrame

    @cached_property
    def events(self) -> RideEvents:
        """The rides, ratings and cancellations, indexed by person and time when first needed."""
        return RideEvents(self.rides, self.cancellations)

    def visits(self) -> pd.DataFrame:
        """Return both ends of every ride and request, as `visits_of` describes them."""
        return visits_of(pd.concat([self.rides[COLUMNS].assign(at=self.rides["began"]), self.requests]))

    def take(self, rows: Ints) -> Self:
        """Return the rides at these ascending positions. The other tables stay whole."""
        return self if len(rows) == len(self.rides) else replace(self, rides=self.rides.iloc[rows])

    def parts(self, size: int) -> list[Ints]:
        """Return the row positions of each consecutive group of `size` rides. A shared ride is never divided."""
        return ride_parts(self.rides["ride_id"], size)

    def even_parts(self) -> list[Ints]:
        """Return the row positions of parts to work through one at a time.

        The parts are small beside the whole, to save memory, but few, since each pays for a pass over the history.
        """
        return self.parts(max(_RIDES_AT_ONCE, len(self.rides) // _MOST_PARTS))

    def sample(self, size: int = 100_000) -> Self:
        """Return all the rides, or about `size` of them, evenly spread and each with all its passengers."""
        ride = pd.factorize(self.rides["ride_id"])[0]
        count = ride.max(initial=0) + 1
        return self.take(np.flatnonzero(ride * size % count < size))

    def rated(self) -> Self:
        """Return the rides that any passenger rated, each with all its passengers."""
        ids = self.rides["ride_id"]
        return self.take(np.flatnonzero(positions(ids, ids[self.rides["rating"].notna()]) >= 0))

    def before(self, cut: pd.Timestamp) -> Self:
        """Return only what was known before `cut`: no later ride or profile, and no rating that arrived later."""
        rides = self.rides[self.rides["began"] < cut]
        return type(self)(
            rides.assign(rating=rides["rating"].where(rating_known_at(rides) < cut)),
            self.cancellations[self.cancellations["start_at"] < cut],
            self.waypoints[positions(self.waypoints["ride_id"], rides["ride_id"]) >= 0],
            {entity: profile[profile["as_of"] < cut] for entity, profile in self.profiles.items()},
            self.requests[self.requests["at"] < cut],
        )


def ride_parts(ride_ids: pd.Series, size: int) -> list[Ints]:
    """Return the ascending row positions of each consecutive group of `size` rides. A shared ride is never divided."""
    part = pd.factorize(ride_ids)[0] // size
    return np.split(np.argsort(part, kind="stable"), np.bincount(part).cumsum()[:-1])


def ride_start(rides: pd.DataFrame) -> pd.Series:
    """Return each row's `began`: its ride's first pickup, which on a shared ride may be another passenger's."""
    return rides.groupby("ride_id", sort=False)["start_at"].transform("min")

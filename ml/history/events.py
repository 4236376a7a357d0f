"""Rides, ratings and cancellations by person and time. Sorting them is most of history's cost, so it is done once."""

from functools import cached_property

import numpy as np
import pandas as pd

from ml.history.asof import EarlierEvents, EventIndex, Ints, as_datetime64, positions

PEOPLE = ("driver", "passenger")


class RideEvents:
    """Indexes of the rides, ratings and cancellations, each in a dictionary by "driver", "passenger" or "pair".

    A pair is a driver and a passenger who have ridden together.

    Attributes:
        cancellations: The cancellations of drivers and of passengers. It is empty if no table of them was given.
        stars: The value of each event in `ratings`.
    """

    def __init__(self, rides: pd.DataFrame, cancellations: pd.DataFrame | None = None) -> None:
        self._rides, self._ids, self._keys, self.cancellations = rides, {}, {}, {}
        for entity in PEOPLE:
            key = f"{entity}_id"
            ids = rides[key] if cancellations is None else pd.concat([rides[key], cancellations[key]])
            numbers, self._ids[entity] = pd.factorize(ids)
            self._keys[entity] = numbers[: len(rides)]
            if cancellations is not None:
                self.cancellations[entity] = EventIndex(numbers[len(rides) :], as_datetime64(cancellations["start_at"]))
        pair = self._pair_number(self._keys)
        self._pairs = pd.Index(pair[pair >= 0]).unique()
        self._keys["pair"] = self._pairs.get_indexer(pair)
        self._began, self._rated = as_datetime64(rides["began"]), np.flatnonzero(rides["rating"].notna())
        self.stars = rides["rating"].to_numpy(np.float64)[self._rated]

    def keys(self, asked: pd.DataFrame) -> dict[str, Ints]:
        """Return each row's key in the indexes, or -1 for a stranger, for each entity whose ids `asked` has."""
        keys = {e: positions(asked[f"{e}_id"], self._ids[e]) for e in PEOPLE if f"{e}_id" in asked}
        if len(keys) == len(PEOPLE):
            keys["pair"] = self._pairs.get_indexer(self._pair_number(keys))
        return keys

    @cached_property
    def rides_taken(self) -> dict[str, EventIndex]:
        """The rides, timed by when they began. A shared ride counts once for its driver."""
        ride, indexes = pd.factorize(self._rides["ride_id"])[0], {}
        for entity, key in self._keys.items():
            repeated = pd.Index((key + 1) * len(ride) + ride).duplicated() & (entity != "pair")
            indexes[entity] = EventIndex(np.where(repeated, -1, key), self._began)
        return indexes

    @cached_property
    def ratings(self) -> dict[str, EventIndex]:
        """The ratings, timed by when they became known."""
        known_at = as_datetime64(rating_known_at(self._rides[["rated_at", "end_at", "start_at"]].iloc[self._rated]))
        return {entity: EventIndex(key[self._rated], known_at) for entity, key in self._keys.items()}

    @cached_property
    def before_each_rating(self) -> dict[str, EarlierEvents]:
        """The ratings of the same driver or passenger that were known when each rated ride began."""
        return {e: self.ratings[e].before(self._keys[e][self._rated], self._began[self._rated]) for e in PEOPLE}

    def _pair_number(self, keys: dict[str, Ints]) -> Ints:
        driver, passenger = keys["driver"], keys["passenger"]
        return np.where((driver < 0) | (passenger < 0), -1, passenger * len(self._ids["driver"]) + driver)


def rating_known_at(rides: pd.DataFrame) -> pd.Series:
    """Return when each rating became known: `rated_at`, else the ride's end, and never before the ride's start."""
    known = rides["rated_at"].fillna(rides["end_at"]).fillna(rides["start_at"])
    return known.where(known > rides["start_at"], rides["start_at"])

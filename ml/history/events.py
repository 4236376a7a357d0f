"""Rides, ratings and cancellations by person and time. Sorting them is most of history's cost, so it is done once."""

from functools import cached_property

import numpy as np
import pandas as pd

from ml.history.asof import EarlierEvents, EventIndex, Ints, positions, times

PEOPLE = ("driver", "passenger")


class RideEvents:
    """`whose` is driver, passenger or pair."""

    def __init__(self, rides: pd.DataFrame, cancellations: pd.DataFrame | None = None) -> None:
        self._rides, self._ids, self._keys, self.cancelled = rides, {}, {}, {}
        for entity in PEOPLE:
            key = f"{entity}_id"
            ids = rides[key] if cancellations is None else pd.concat([rides[key], cancellations[key]])
            numbers, self._ids[entity] = pd.factorize(ids)
            self._keys[entity] = numbers[: len(rides)]
            if cancellations is not None:
                self.cancelled[entity] = EventIndex(numbers[len(rides) :], times(cancellations["start_at"]))
        pair = self._pair(self._keys)
        self._pairs = pd.Index(pair[pair >= 0]).unique()
        self._keys["pair"] = self._pairs.get_indexer(pair)
        self._began, self._rated = times(rides["began"]), np.flatnonzero(rides["rating"].notna())
        self.stars = rides["rating"].to_numpy(np.float64)[self._rated]  # the values of the events in `ratings`

    def keys(self, asked: pd.DataFrame) -> dict[str, Ints]:
        """The timelines' keys, for those whom `asked` has ids of."""
        keys = {e: positions(asked[f"{e}_id"], self._ids[e]) for e in PEOPLE if f"{e}_id" in asked}
        return keys | {"pair": self._pairs.get_indexer(self._pair(keys))} if len(keys) == len(PEOPLE) else keys

    @cached_property
    def taken(self) -> dict[str, EventIndex]:
        """A shared ride counts once for its driver."""
        ride, timelines = pd.factorize(self._rides["ride_id"])[0], {}
        for whose, key in self._keys.items():
            again = pd.Index((key + 1) * len(ride) + ride).duplicated() & (whose != "pair")
            timelines[whose] = EventIndex(np.where(again, -1, key), self._began)
        return timelines

    @cached_property
    def ratings(self) -> dict[str, EventIndex]:
        known_at = times(rating_known_at(self._rides[["rated_at", "end_at", "start_at"]].iloc[self._rated]))
        return {whose: EventIndex(key[self._rated], known_at) for whose, key in self._keys.items()}

    @cached_property
    def before_each_rating(self) -> dict[str, EarlierEvents]:
        """The ratings of the same driver or passenger that were known when each rated ride began."""
        return {e: self.ratings[e].before(self._keys[e][self._rated], self._began[self._rated]) for e in PEOPLE}

    def _pair(self, keys: dict[str, Ints]) -> Ints:
        driver, passenger = keys["driver"], keys["passenger"]
        return np.where((driver < 0) | (passenger < 0), -1, passenger * len(self._ids["driver"]) + driver)


def rating_known_at(rides: pd.DataFrame) -> pd.Series:
    known = rides["rated_at"].fillna(rides["end_at"]).fillna(rides["start_at"])
    return known.where(known > rides["start_at"], rides["start_at"])

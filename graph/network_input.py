"""What the network is built from, and the places that its rides and requests visit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from graph.counting import Rows, rows_of, text


@dataclass(frozen=True)
class NetworkInput:
    """The tables that a network is built from. Times are local and have no zone, and factors start with `f_`.

    Attributes:
        rides: A row for each seat, which is one passenger on one ride. It has `ride_id`, `passenger_id`, `driver_id`,
            the place and time of both ends, `minutes`, `rating` and factors.
        waypoints: The `ride_id`, `at`, `lat` and `lon` of points on the way, in the order travelled.
        requests: The `passenger_id`, `at`, `status`, `start_at`, `start_lat` and `start_lon` of requests that did not
            become rides. `unserved` marks the first of each run of retries that got no ride.
        drivers: Each driver's `id` and factors.
        passengers: Each passenger's `id` and factors.
        members: The `cohort`, `passenger_id` and `arm` of each member of a cohort.
    """

    rides: pd.DataFrame
    waypoints: pd.DataFrame
    requests: pd.DataFrame
    drivers: pd.DataFrame
    passengers: pd.DataFrame
    members: pd.DataFrame

    @property
    def ride_ids(self) -> pa.Array:
        """The distinct ride ids, in the order in which they first appear."""
        return self._coded_rides.dictionary

    @property
    def ride_of_seat(self) -> Rows:
        """For each row of `rides`, its place in `ride_ids`."""
        return self._coded_rides.indices.to_numpy()

    @cached_property
    def stops(self) -> pd.DataFrame:
        """The `ride`, `lat`, `lon` and `minute` of pickups, waypoints and drop-offs, by ride and as travelled."""
        on_the_way = self.waypoints[["at", "lat", "lon"]].assign(
            ride=rows_of(self.waypoints["ride_id"], self.ride_ids), minute=_minute(self.waypoints["at"])
        )
        stops = pd.concat([self._ends("start"), on_the_way, self._ends("end")], ignore_index=True)
        order = np.lexsort((stops["at"].to_numpy(), stops["ride"].to_numpy()))  # a drop-off with no time comes last
        return stops.drop(columns="at").take(order)

    @cached_property
    def pickups(self) -> pd.DataFrame:
        """`requests`, with the `lat`, `lon` and `minute` at which each was to begin."""
        asked = self.requests
        return asked.assign(lat=asked["start_lat"], lon=asked["start_lon"], minute=_minute(asked["start_at"]))

    @cached_property
    def _coded_rides(self) -> pa.DictionaryArray:
        return text(self.rides["ride_id"]).dictionary_encode()

    def _ends(self, end: str) -> pd.DataFrame:
        """Return the stops at one end of the rides, "start" or "end", where its place is known."""
        rides, ride = self.rides, self.ride_of_seat
        stops = pd.DataFrame({name: rides[f"{end}_{name}"] for name in ("at", "lat", "lon")})
        stops = stops.assign(ride=ride, minute=_minute(stops["at"].fillna(rides["start_at"])))
        kept, shared = stops["lat"].notna().to_numpy(copy=True), np.bincount(ride)[ride] > 1
        kept[shared] &= ~stops[shared].duplicated().to_numpy()  # passengers who get in or out together make one stop
        return stops[kept]


def _minute(times: pd.Series) -> NDArray[np.float64]:
    """Return the minute of the day, with seconds as a fraction."""
    minute, second = np.divmod(times.to_numpy().astype("datetime64[s]").astype(np.int64) % 86400, 60)
    return minute + second / 60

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
    """Times are local and carry no zone, and factor columns start with `f_`."""

    rides: pd.DataFrame  # a row a passenger: ride_id, passenger_id, driver_id, both ends, times, minutes, rating
    waypoints: pd.DataFrame  # ride_id, at, lat, lon, in the order travelled
    requests: pd.DataFrame  # passenger_id, at, status, start_at, start_lat, start_lon
    drivers: pd.DataFrame  # id, factors
    passengers: pd.DataFrame  # id, factors
    members: pd.DataFrame  # cohort, passenger_id, arm

    @property
    def ride_ids(self) -> pa.Array:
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
        requests = self.requests
        return requests.assign(
            lat=requests["start_lat"], lon=requests["start_lon"], minute=_minute(requests["start_at"])
        )

    @cached_property
    def _coded_rides(self) -> pa.DictionaryArray:
        return text(self.rides["ride_id"]).dictionary_encode()

    def _ends(self, end: str) -> pd.DataFrame:
        rides, ride = self.rides, self.ride_of_seat
        stops = pd.DataFrame({name: rides[f"{end}_{name}"] for name in ("at", "lat", "lon")})
        stops = stops.assign(ride=ride, minute=_minute(stops["at"].fillna(rides["start_at"])))
        kept, shared = stops["lat"].notna().to_numpy(copy=True), np.bincount(ride)[ride] > 1
        kept[shared] &= ~stops[shared].duplicated().to_numpy()  # passengers who get in or out together make one stop
        return stops[kept]


def _minute(times: pd.Series) -> NDArray[np.float64]:
    minute, second = np.divmod(times.to_numpy().astype("datetime64[s]").astype(np.int64) % 86400, 60)
    return minute + second / 60

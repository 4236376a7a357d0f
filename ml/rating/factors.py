"""Raw factors: everything that a model may know about a ride, in the units that an analyst would use."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ml.history.asof import profile_at
from ml.history.data import PEOPLE, RideData
from ml.history.outcomes import Priors, pair_history, person_history

MAX_COMPANIONS = 3
MAX_WAYPOINTS = 4
_EARTH_KM = 6371.0
_DERIVED = ("distance_km", "speed_kmh")


@dataclass(frozen=True)
class Factors:
    """A row for each passenger on each ride."""

    values: pd.DataFrame  # columns are (entity, name); each can be changed on its own
    ids: pd.DataFrame  # ride_id, passenger_id, driver_id
    waypoints: NDArray[np.float64]  # [rows, up to MAX_WAYPOINTS, 3]: lat, lon, minutes after pickup; NaN pads the end

    def take(self, rows: NDArray[np.int64]) -> Self:
        return type(self)(self.values.iloc[rows], self.ids.iloc[rows], self.waypoints[rows])

    def changed(self, factor: tuple[str, str], values: NDArray[np.generic]) -> Self:
        changed = self.values.copy(deep=False)
        changed[factor] = values
        return replace(self, values=changed)

    def of(self, entity: str) -> pd.DataFrame:
        """An entity's factors. The ride's include those that follow from its places and times."""
        if entity != "ride":
            return self.values[entity]
        spot, ride = self.values["spot"], self.values["ride"]
        km = _great_circle_km(spot["start_lat"], spot["start_lon"], spot["end_lat"], spot["end_lon"])
        hours = ride["duration_minutes"].where(ride["duration_minutes"] > 0) / 60
        return ride.assign(distance_km=km, speed_kmh=km / hours)

    def route(self) -> NDArray[np.float64]:
        """[rows, stops, 3]: the lat, lon and minute of the day of pickup, waypoints and drop-off; NaN where absent."""
        spot = self.values["spot"]
        minute = spot["start_time"].to_numpy()
        arrival = minute + self.values["ride", "duration_minutes"].fillna(0).to_numpy()
        along = self.waypoints.copy()
        along[:, :, 2] += minute[:, None]
        start = np.column_stack([spot["start_lat"], spot["start_lon"], minute])
        end = np.column_stack([spot["end_lat"], spot["end_lon"], arrival])
        return np.concatenate([start[:, None], along, end[:, None]], axis=1)

    def party(self) -> NDArray[np.int64]:
        """[rows, seats]: the rows of the ride's other passengers, then the row itself; -1 where absent."""
        ride = pd.factorize(self.ids["ride_id"])[0]
        order, size = np.argsort(ride, kind="stable"), np.bincount(ride)
        first = (np.cumsum(size) - size)[ride]
        seats = np.arange(min(size.max(initial=1) - 1, MAX_COMPANIONS))
        own_seat = np.argsort(order) - first
        seat = seats + (seats >= own_seat[:, None])
        others = np.where(seat < size[ride, None], order[np.minimum(first[:, None] + seat, len(ride) - 1)], -1)
        return np.column_stack([others, np.arange(len(ride))])


def ride_factors(rides: pd.DataFrame, waypoints: pd.DataFrame, past: RideData, priors: Priors) -> Factors:
    """The factors of `rides`, whose own ratings are never read. History and profiles come from `past`."""
    rides = rides.reset_index(drop=True)
    # If `past` holds the same ride with an earlier start, history stops there, short of that ride's own rating.
    # An id that comes again after more than a day is another ride's.
    stored = past.rides.groupby("ride_id", sort=False)["began"].first().reindex(rides["ride_id"]).set_axis(rides.index)
    began = rides["began"].mask((rides["began"] - stored).between(pd.Timedelta(0), pd.Timedelta(days=1)), stored)
    asked = rides[["passenger_id", "driver_id"]].assign(at=began)
    start = rides["start_at"]
    duration = _minutes(rides["end_at"] - start)
    own = {
        "spot": rides[["start_lat", "start_lon", "end_lat", "end_lon"]].assign(
            start_time=start.dt.hour * 60 + start.dt.minute + start.dt.second / 60
        ),
        "ride": pair_history(past, asked).assign(
            duration_minutes=duration.where(duration >= 0),
            wait_minutes=_minutes(start - rides["requested_at"]),
            weekday=start.dt.day_name(),
        ),
    }
    supplied = _supplied(rides)
    own["ride"] = _joined(own["ride"], supplied.loc[:, ~supplied.columns.str.startswith(("driver_", "passenger_"))])
    for entity in PEOPLE:
        own[entity] = _person(entity, supplied, past, priors, asked)
    ids = rides[["ride_id", "passenger_id", "driver_id"]]
    return Factors(pd.concat(own, axis=1), ids, _waypoints(rides, waypoints))


def person_factors(entity: str, ids: pd.Index, past: RideData, priors: Priors) -> pd.DataFrame:
    """The factors of drivers or passengers as they stand at the end of `past`."""
    key = f"{entity}_id"
    asked = pd.DataFrame({key: ids}).assign(at=pd.Timestamp("2200-01-01", tz=past.rides["start_at"].dt.tz))
    latest = _supplied(past.rides).groupby(past.rides[key]).last().reindex(ids).set_axis(asked.index)
    return _person(entity, latest, past, priors, asked)


def _person(entity: str, supplied: pd.DataFrame, past: RideData, priors: Priors, asked: pd.DataFrame) -> pd.DataFrame:
    on_ride = supplied.loc[:, supplied.columns.str.startswith(f"{entity}_")]
    profile = _supplied(profile_at(past.profiles[entity], asked, f"{entity}_id"))
    return _joined(_joined(person_history(entity, past, priors, asked), on_ride), profile)


def _supplied(frame: pd.DataFrame) -> pd.DataFrame:
    names = frame.columns[frame.columns.str.startswith("f_")]
    return frame[names].set_axis(names.str.removeprefix("f_"), axis=1)


def _joined(own: pd.DataFrame, supplied: pd.DataFrame) -> pd.DataFrame:
    """Add supplied columns under their own names, marking one whose name is taken."""
    taken = {*own.columns, *_DERIVED}
    return own.join(supplied.rename(columns=lambda name: f"{name} (supplied)" if name in taken else name))


def _waypoints(rides: pd.DataFrame, waypoints: pd.DataFrame) -> NDArray[np.float64]:
    """Up to MAX_WAYPOINTS, evenly spread, of those passed while each passenger was on board."""
    passed = waypoints.merge(rides[["ride_id", "start_at", "end_at"]].rename_axis("row").reset_index(), on="ride_id")
    passed = passed[(passed["at"] >= passed["start_at"]) & ~(passed["at"] > passed["end_at"])]
    by_row = passed.groupby("row")
    count = by_row["row"].transform("size")
    passed = passed.assign(slot=by_row.cumcount() * count.clip(upper=MAX_WAYPOINTS) // count)
    passed = passed.drop_duplicates(["row", "slot"])
    points = np.full((len(rides), passed["slot"].max() + 1 if len(passed) else 0, 3), np.nan)
    since_pickup = _minutes(passed["at"] - passed["start_at"])
    points[passed["row"], passed["slot"]] = np.column_stack([passed["lat"], passed["lon"], since_pickup])
    return points


def _minutes(span: pd.Series) -> pd.Series:
    return span.dt.total_seconds() / 60


def _great_circle_km(lat1: pd.Series, lon1: pd.Series, lat2: pd.Series, lon2: pd.Series) -> pd.Series:
    lat1, lon1, lat2, lon2 = map(np.radians, (lat1, lon1, lat2, lon2))
    haversine = np.sin((lat2 - lat1) / 2) ** 2 + np.cos(lat1) * np.cos(lat2) * np.sin((lon2 - lon1) / 2) ** 2
    return 2 * _EARTH_KM * np.arcsin(np.sqrt(haversine.clip(upper=1)))

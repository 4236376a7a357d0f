"""Raw factors: everything that a model may know about a ride, in the units that an analyst would use."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ml.history.asof import positions, profile_at
from ml.history.clock import minutes
from ml.history.data import ENTITIES, PEOPLE, RideData
from ml.history.distance import trip_km
from ml.history.outcomes import Priors, history
from ml.history.pace import Pace

Factor = tuple[str, str]  # its entity and its name
FactorChange = Mapping[Factor, Any]  # new values: one for all rows, or an array with one for each
MAX_COMPANIONS = 3
MAX_WAYPOINTS = 4
_WAYPOINT = "waypoint_"
_WEEKDAYS = pd.date_range("2024-01-01", periods=7).day_name()
DERIVED = ("distance_km", "speed_kmh", "duration_vs_usual")
SUPPLIED = " (supplied)"  # ends the name of a supplied column whose own is taken
HISTORY = (
    r"(driver|passenger|pair)_(prior_(rides|cancels|ratings)|(mean|recent)_rating|(unhappy|five_star|rated)_share)"
)
_OF_EVERY_RIDE = ("duration_minutes", "wait_minutes", "weekday", "other_passengers", *DERIVED)
_LINKED = [
    ("ride", "duration_minutes"),
    *((e, f"{e}_{name}") for e in PEOPLE for name in ("mean_rating", "unhappy_share")),
]


@dataclass(frozen=True)
class Factors:
    """The raw factors of rides, with a row for each passenger on each ride.

    Attributes:
        values: A column for each (entity, name). Each can be changed on its own, so the `DERIVED` factors are not among
            them.
        ids: The columns ride_id, passenger_id and driver_id.
        waypoints: [rows, up to MAX_WAYPOINTS, 3], the lat, lon and minutes after pickup. NaN pads the end.
        pace: Gives the usual duration of a trip of some length.
    """

    values: pd.DataFrame
    ids: pd.DataFrame
    waypoints: NDArray[np.float64]
    pace: Pace

    def to_table(self) -> pd.DataFrame:
        """Return one flat table for storing: the ids, a column `entity/name` for each factor, and the waypoints."""
        values = self.values.set_axis(self.values.columns.map("/".join), axis=1)
        points = pd.DataFrame(self.waypoints.reshape(len(values), -1), values.index)
        points = points.reindex(columns=range(3 * MAX_WAYPOINTS)).add_prefix(_WAYPOINT)
        return pd.concat([self.ids, values, points], axis=1)

    @classmethod
    def from_table(cls, table: pd.DataFrame, pace: Pace) -> Self:
        """Read back what `to_table` returned."""
        values, points = table.filter(like="/"), table.filter(regex=f"^{_WAYPOINT}").to_numpy(np.float64)
        values.columns = values.columns.str.split("/", n=1, expand=True)
        ids = table[["ride_id", "passenger_id", "driver_id"]]
        return cls(values, ids, points.reshape(len(table), points.shape[1] // 3, 3), pace)

    def take(self, rows: NDArray[np.int64]) -> Self:
        """Return the rows at these positions."""
        return replace(self, values=self.values.iloc[rows], ids=self.ids.iloc[rows], waypoints=self.waypoints[rows])

    def linked(self) -> Self:
        """Return only the factors that other inputs follow from: the route, the duration, and the shrunk means."""
        columns = self.values.columns
        return replace(self, values=self.values.loc[:, columns.isin(_LINKED) | (columns.get_level_values(0) == "spot")])

    def varied(self, changes: Sequence[FactorChange]) -> Self:
        """Return a copy of all the rows for each change, one after the other, with that change applied.

        Ride ids become numbers that differ between the copies, so that no two copies seem to share a ride.
        """
        rows = len(self.ids)
        copies = self.take(np.tile(np.arange(rows), len(changes)))
        values = copies.values.reset_index(drop=True)
        for factor in dict.fromkeys(factor for change in changes for factor in change):
            old = self.values[factor].to_numpy()
            values[factor] = np.concatenate([np.broadcast_to(change.get(factor, old), rows) for change in changes])
        ride = pd.factorize(self.ids["ride_id"])[0] + rows * np.arange(len(changes))[:, None]
        return replace(copies, values=values, ids=copies.ids.reset_index(drop=True).assign(ride_id=ride.ravel()))

    def of(self, entity: str) -> pd.DataFrame:
        """Return an entity's factors. The ride's include the `DERIVED` ones, which follow from its places and times."""
        return self._by_entity[entity]

    @cached_property
    def _by_entity(self) -> dict[str, pd.DataFrame]:
        frames = {entity: self.values[entity] for entity in (*ENTITIES, "ride")}
        ride, km = frames["ride"], trip_km(frames["spot"])
        taken = ride["duration_minutes"].where(ride["duration_minutes"] > 0)
        derived = (km, km / (taken / 60), taken / self.pace.usual(km))
        return frames | {"ride": ride.assign(**dict(zip(DERIVED, derived, strict=True)))}

    def route(self) -> NDArray[np.float64]:
        """Return the lat, lon and minute of pickup, waypoints and drop-off, [rows, stops, 3], with NaN where absent.

        Minutes count from the midnight before the pickup.
        """
        spot = self.of("spot")
        minute = spot["start_time"].to_numpy()
        arrival = minute + self.values["ride", "duration_minutes"].fillna(0).to_numpy()
        along = self.waypoints.copy()
        along[:, :, 2] += minute[:, None]
        start = np.column_stack([spot["start_lat"], spot["start_lon"], minute])
        end = np.column_stack([spot["end_lat"], spot["end_lon"], arrival])
        return np.concatenate([start[:, None], along, end[:, None]], axis=1)

    def party(self) -> NDArray[np.int64]:
        """Return the rows of the ride's other passengers and then the row itself, [rows, seats], or -1 if absent."""
        ride = pd.factorize(self.ids["ride_id"])[0]
        order, size = np.argsort(ride, kind="stable"), np.bincount(ride)
        first = (np.cumsum(size) - size)[ride]
        seats = np.arange(min(size.max(initial=1) - 1, MAX_COMPANIONS))
        own_seat = np.argsort(order) - first
        seat = seats + (seats >= own_seat[:, None])
        others = np.where(seat < size[ride, None], order[np.minimum(first[:, None] + seat, len(ride) - 1)], -1)
        return np.column_stack([others, np.arange(len(ride))])


def owned_name(factor: Factor) -> str:
    """Return a name for the factor that says whose it is, since drivers and passengers may both have an `age`."""
    entity, name = factor
    return f"{entity}'s {name}" if entity in PEOPLE and not name.startswith(f"{entity}_") else name


def is_built_in(factor: Factor) -> bool:
    """Return whether RideGraph works a factor out itself, rather than taking it from a supplied column."""
    entity, name = factor
    return bool(re.fullmatch(HISTORY, name)) or (entity == "ride" and name in _OF_EVERY_RIDE)


def supplied_columns(factors: Iterable[Factor]) -> set[tuple[str, str]]:
    """Return the table and name of each supplied column that any of these factors may have come from."""
    names = [(entity, name.removesuffix(SUPPLIED)) for entity, name in factors if not is_built_in((entity, name))]
    return {(table, name) for entity, name in names for table in ("rides", f"{entity}s")}


def ride_factors(rides: pd.DataFrame, waypoints: pd.DataFrame, past: RideData, priors: Priors) -> Factors:
    """Return the factors of `rides`, as they stood when each began. Their own ratings are never read.

    Args:
        rides: Rows like those of `RideData.rides`.
        waypoints: The points passed on those rides.
        past: The rides and profiles from which history is taken.
        priors: What the history of people with few ratings is shrunk towards.
    """
    rides = rides.reset_index(drop=True)
    # If `past` holds the same ride with an earlier start, history stops there, short of that ride's own rating.
    # An id that comes again after more than a day is another ride's.
    same = past.rides[["ride_id", "began"]][positions(past.rides["ride_id"], rides["ride_id"]) >= 0]
    stored = pd.Series(same["began"].array.take(positions(rides["ride_id"], same["ride_id"]), allow_fill=True))
    began = rides["began"].mask((rides["began"] - stored).between(pd.Timedelta(0), pd.Timedelta(days=1)), stored)
    queries = rides[["passenger_id", "driver_id"]].assign(at=began)
    start, earlier = rides["start_at"], history(past, priors, queries)
    duration = minutes(rides["end_at"] - start)
    frames = {
        "spot": rides[["start_lat", "start_lon", "end_lat", "end_lon"]].assign(
            start_time=start.dt.hour * 60 + start.dt.minute + start.dt.second / 60
        ),
        "ride": earlier["pair"].assign(
            duration_minutes=duration.where(duration >= 0),
            wait_minutes=minutes(start - rides["requested_at"]),
            weekday=_WEEKDAYS.take(start.dt.day_of_week),
            other_passengers=rides.groupby("ride_id")["ride_id"].transform("size") - 1.0,
        ),
    }
    supplied = _supplied(rides)
    of_people = supplied.columns.str.startswith(("driver_", "passenger_"))
    frames["ride"] = join_supplied(frames["ride"], supplied.loc[:, ~of_people])
    for entity in PEOPLE:
        frames[entity] = _person(entity, earlier[entity], supplied, past, queries)
    ids = rides[["ride_id", "passenger_id", "driver_id"]]
    return Factors(pd.concat(frames, axis=1), ids, _waypoints(rides, waypoints), priors.pace)


def person_factors(entity: str, ids: pd.Index, past: RideData, priors: Priors) -> pd.DataFrame:
    """Return the factors of drivers or passengers, a row for each id, as they stand at the end of `past`."""
    key = f"{entity}_id"
    queries = pd.DataFrame({key: ids}).assign(at=pd.Timestamp("2200-01-01", tz=past.rides["start_at"].dt.tz))
    latest = _supplied(past.rides).filter(regex=f"^{entity}_")
    latest = latest.groupby(positions(past.rides[key], ids)).last() if len(latest.columns) else latest.iloc[:0]
    return _person(entity, history(past, priors, queries)[entity], latest.reindex(queries.index), past, queries)


def _person(
    entity: str, earlier: pd.DataFrame, supplied: pd.DataFrame, past: RideData, queries: pd.DataFrame
) -> pd.DataFrame:
    """Join a person's history with their supplied columns, from the ride and then from their profile."""
    on_ride = supplied.loc[:, supplied.columns.str.startswith(f"{entity}_")]
    profile = _supplied(profile_at(past.profiles[entity], queries, f"{entity}_id"))
    return join_supplied(join_supplied(earlier, on_ride), profile)


def _supplied(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the columns that the user supplied, without their prefix."""
    names = frame.columns[frame.columns.str.startswith("f_")]
    return frame[names].set_axis(names.str.removeprefix("f_"), axis=1)


def join_supplied(built_in: pd.DataFrame, supplied: pd.DataFrame) -> pd.DataFrame:
    """Add supplied columns to built-in factors under their own names, marking one whose name is taken."""
    taken = {*built_in.columns, *DERIVED}
    return built_in.join(supplied.rename(columns=lambda name: name + SUPPLIED if name in taken else name))


def _waypoints(rides: pd.DataFrame, waypoints: pd.DataFrame) -> NDArray[np.float64]:
    """Return up to `MAX_WAYPOINTS`, evenly spread, of the points passed while each passenger was on board."""
    passed = waypoints[positions(waypoints["ride_id"], rides["ride_id"]) >= 0]
    if passed.empty:
        return np.empty((len(rides), 0, 3))
    passed = passed.merge(rides[["ride_id", "start_at", "end_at"]].rename_axis("row").reset_index(), on="ride_id")
    passed = passed[(passed["at"] >= passed["start_at"]) & ~(passed["at"] > passed["end_at"])]
    by_row = passed.groupby("row")
    count = by_row["row"].transform("size")
    passed = passed.assign(slot=by_row.cumcount() * count.clip(upper=MAX_WAYPOINTS) // count)
    passed = passed.drop_duplicates(["row", "slot"])
    points = np.full((len(rides), passed["slot"].max() + 1 if len(passed) else 0, 3), np.nan)
    since_pickup = minutes(passed["at"] - passed["start_at"])
    points[passed["row"], passed["slot"]] = np.column_stack([passed["lat"], passed["lon"], since_pickup])
    return points

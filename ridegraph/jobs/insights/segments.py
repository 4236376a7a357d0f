"""`segments`: passengers grouped by how they travel, and any group of passengers, drivers or spots in those terms."""

import warnings
from collections.abc import Collection
from dataclasses import asdict
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from graph.spots.grid import SpotGrid
from ml.embeddings.segments import HABITS, segment_passengers, typeable
from ml.history.asof import positions
from ml.history.clock import DAY, epoch_seconds
from ml.history.distance import trip_km
from ml.insights.travel import GroupTravel, area_shares, describe_travel, habits, usual_areas
from ml.insights.unserved import is_unserved_attempt
from ridegraph.errors import InputError, InputWarning
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.areas import area_names, placed_requests
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import became_ride, people

_READ = ["ride_id", "passenger_id", "driver_id", "status", "requested_at", "start_at", "end_at", "fare"]
_FEWEST_TO_DOUBT = 100  # rides from 01:00 to 05:00


class Travel:
    """The trips of all passengers, drivers or spots, from which any group of them can be described.

    Args:
        rows: Rows of the rides table, with whether each passenger `rode`.
        owner: For each row, the position in `ids` of whom it counts for, or -1 to leave it out.

    Attributes:
        ids: Everyone, in the order that the trips' `owner` counts.
        trips: As `ml.insights.travel` takes them.
    """

    def __init__(self, record: Record, ids: pd.Index, rows: pd.DataFrame, owner: np.ndarray) -> None:
        self.ids = ids
        local, rode = rows["start_at"].dt.tz_localize(None), rows["rode"]
        starts, ends = (area_names(record, rows, end).astype("category").cat for end in ("start", "end"))
        areas = starts.categories.union(ends.categories)
        north, east = (rows[f"end_{axis}"].sub(rows[f"start_{axis}"]).fillna(0) for axis in ("lat", "lon"))
        columns = {
            "owner": owner,
            "day": (epoch_seconds(local) // DAY).astype(np.int32),
            "hour": local.dt.hour.astype(np.int8),
            "weekend": local.dt.day_of_week >= 5,
            "km": trip_km(rows),
            "lat": rows["start_lat"] + north / 2,
            "lon": rows["start_lon"] + ((east + 180) % 360 - 180) / 2,  # the short way, across longitude 180
            "from_area": starts.set_categories(areas),
            "to_area": ends.set_categories(areas),
            "fare": rows["fare"].where(rode),
            "rode": rode,
        }
        self.trips = pd.DataFrame(columns, copy=False)[owner >= 0].reset_index(drop=True)

    @classmethod
    def of_passengers(cls, record: Record, before: pd.Timestamp | None = None) -> Self:
        """Take each passenger's rides, or their attempts to get one if they never did, up to a time if one is given."""
        rows, ids = _requests(record), people(record, "passenger")
        rows = rows if before is None else rows[rows["start_at"] < before]
        owner = positions(rows["passenger_id"], ids)
        never_rode = ~np.isin(owner, owner[rows["rode"]])
        counts = rows["rode"] | (never_rode & is_unserved_attempt(rows))
        return cls(record, ids, rows, np.where(counts, owner, -1))

    @classmethod
    def of_drivers(cls, record: Record) -> Self:
        """Take each driver's rides. A shared ride counts once, with all its fares."""
        rows, ids = _requests(record), people(record, "driver")
        ride = pd.Series(pd.factorize(rows["ride_id"])[0], rows.index).where(rows["rode"])
        owner = np.where(rows["rode"] & ~ride.duplicated(), positions(rows["driver_id"], ids), -1)
        fares = rows["fare"].groupby(ride).sum(min_count=1)
        return cls(record, ids, rows.assign(fare=ride.map(fares)), owner)

    @classmethod
    def of_spots(cls, record: Record, grid: SpotGrid) -> Self:
        """Take the rides that began at each spot of a grid."""
        rows = _requests(record)
        at = rows["start_at"].dt
        spot = grid.locate(rows["start_lat"], rows["start_lon"], at.hour * 60 + at.minute)
        return cls(record, pd.Index(grid.spots["id"]), rows, np.where(rows["rode"], spot, -1))

    def describe(self, ids: Collection[str]) -> GroupTravel:
        """Return how a group travels. Unknown ids are ignored."""
        is_member = positions(self.ids, pd.Index(ids, dtype="str")) >= 0
        return describe_travel(self.trips, is_member[self.trips["owner"]], self._usual_shares)

    @cached_property
    def each(self) -> pd.DataFrame:
        """Everyone's `habits`, with their `usual_area` and `spend`, by id."""
        spend = self.trips.groupby("owner")["fare"].sum(min_count=1)
        table = habits(self.trips).assign(usual_area=usual_areas(self.trips), spend=spend).reindex(range(len(self.ids)))
        return table.assign(rides=table["rides"].fillna(0).astype("int64")).set_axis(self.ids)

    @cached_property
    def _usual_shares(self) -> pd.Series:
        return area_shares(self.trips)


class Segments:
    """The segments of a workspace's passengers, worked out from the record and never stored.

    Raises:
        InputError: No request names a passenger.
    """

    def __init__(self, travel: Travel) -> None:
        if travel.trips.empty:
            raise InputError(
                "No request names a passenger, so there are no segments. Load rides that do, with --map "
                "passenger_id=COLUMN if the column is not recognised."
            )
        self._travel = travel
        self._names = segment_passengers(travel.trips, len(travel.ids)).set_axis(travel.ids)

    @property
    def names(self) -> pd.Series:
        """Each passenger's segment, by id."""
        return self._names["segment"]

    @property
    def doubt(self) -> str | None:
        """A warning if the city seems to sleep by day, as it does when an export's times are in UTC."""
        by_hour = np.bincount(self._travel.trips["hour"], minlength=24)
        four_hours = np.convolve(by_hour, np.ones(4, int), "valid")
        first, small_hours = 6 + four_hours[6:].argmin(), four_hours[1]
        if small_hours < _FEWEST_TO_DOUBT or 2 * four_hours[first] > small_hours:
            return None
        return (
            f"Rides are fewest at {first:02}:00-{first + 4:02}:00, so the stored times may not be the city's own, and "
            "names such as night-riders would then mislead. If the export is in UTC, load it into a new workspace with "
            "--timezone ZONE --source-timezone UTC."
        )

    def passengers(self) -> pd.DataFrame:
        """Return the table of `Workspace.segments`."""
        each = self._travel.each[["usual_area", "rides", "rides_a_week", "km", "spend"]]
        return self.names.to_frame().join(each).rename_axis("passenger_id").reset_index()

    def summary(self) -> pd.DataFrame:
        """Return the table of `Workspace.segments(summary=True)`."""
        rows = [
            {"segment": name, "passengers": len(members), "passenger_share": len(members) / len(self.names)}
            | asdict(self._travel.describe(members.index))
            | {"rule": HABITS[members["habit"].iloc[0]]}
            for name, members in self._names.groupby("segment")
        ]
        return pd.DataFrame(rows).sort_values(["ride_share", "passengers"], ascending=False, ignore_index=True)

    def members(self, name: str) -> pd.Index:
        """Return the passengers of a segment, or else of all the segments of a habit such as "commuters"."""
        found = self._names == typeable(name)
        return self._names.index[found["segment" if found["segment"].any() else "habit"]]


def segments(folder: Folder, *, summary: bool) -> pd.DataFrame:
    """Return each passenger's segment, or each segment's description."""
    found = Segments(Travel.of_passengers(Record(folder, folder.manifest())))
    if doubt := found.doubt:
        warnings.warn(doubt, InputWarning, stacklevel=3)
    return found.summary() if summary else found.passengers()


def segment_members(folder: Folder, record: Record, name: str, before: pd.Timestamp | None = None) -> pd.Index:
    """Return the passengers of a segment, going by the requests `before` a time if one is given.

    Raises:
        InputError: Nobody is in a segment of that name. The message lists the names.
    """
    found = Segments(Travel.of_passengers(record, before))
    if (members := found.members(name)).empty:
        known = ", ".join(found.names.value_counts().index)
        raise InputError(f"The workspace {folder.path} has no segment {name[:60]!r}. Choose from {known}.")
    return members


def describe_passengers(record: Record, ids: Collection[str]) -> str:
    """Return one sentence on when, how often, how far and where some passengers travel."""
    return in_a_sentence(Travel.of_passengers(record).describe(ids))


def in_a_sentence(group: GroupTravel) -> str:
    """Return a group's description with a capital letter and a full stop."""
    words = str(group)
    return f"{words[0].upper()}{words[1:]}."


def _requests(record: Record) -> pd.DataFrame:
    rows = placed_requests(record, *_READ)
    return rows.assign(rode=became_ride(rows))

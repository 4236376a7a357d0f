"""Following a small change to the scores that it reaches, without reading the rest of the record.

A change reaches the later rides of its own drivers and passengers. It also reaches the later rides of each driver whom
those passengers go on to rate, since a driver's mean allows for each rater's habit. It goes no further: a habit is made
of a passenger's own ratings alone.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import pandas as pd
import pyarrow.compute as pc

from ml.history.data import RideData, ride_start
from ridegraph.ingest.fields.statuses import is_cancelled
from ridegraph.ingest.schema.sheet import among
from ridegraph.jobs.scores.staleness import INPUT_TABLES, changed_digests, first_change, input_rules
from ridegraph.workspace.record.appending import touched_between
from ridegraph.workspace.record.parts import Values, is_in
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import is_ride
from ridegraph.workspace.record.suspect_ratings import SuspectRatings

_HISTORY = ["ride_id", "passenger_id", "driver_id", "start_at", "end_at", "status", "rating", "rated_at"]
_RATED = pc.field("rating").is_valid()


@dataclass(frozen=True)
class Reach:
    """What a change does to the stored scores.

    Attributes:
        digests: The `hour_digests` of all the rides after it.
        stale: The rides to score again, with their waypoints and profiles.
        gone: The ids of the rides whose stored scores no longer hold, which include those that are rides no more.
    """

    digests: pd.DataFrame
    stale: RideData
    gone: pd.Series


def reach_of_change(
    before: Record, after: Record, digests: pd.DataFrame, ride_data: Callable[[Record], RideData]
) -> Reach | None:
    """Return what the change between two states reaches, or None if only reading all the rides can tell.

    Args:
        before: The state whose scores are stored.
        after: The state to score.
        digests: The `hour_digests` that are stored with those scores.
        ride_data: Returns a record's rides with the columns that the run was trained with.
    """
    touched = {name: touched_between(before, after, name) for name in INPUT_TABLES}
    has_same_rules = input_rules(before.manifest) == input_rules(after.manifest)
    if any(ids is None for ids in touched.values()) or not has_same_rules or SuspectRatings(after).has_doubts:
        return None
    ride_ids = pd.concat([touched["rides"], touched["stops"]])
    sides = [_narrowed(record, ride_ids, touched["drivers"], touched["passengers"]) for record in (before, after)]
    was, now = map(ride_data, sides)
    if (new_digests := changed_digests(digests, was, now)) is None:
        return None
    drivers, passengers = (
        pd.concat([touched[f"{entity}s"], *(side.table("rides")[f"{entity}_id"] for side in sides)])
        for entity in ("driver", "passenger")
    )
    stale = _later_rides(after, first_change(was, now), drivers, passengers)
    left = was.rides.loc[~among(was.rides["ride_id"], now.rides["ride_id"]), "ride_id"]
    if stale.empty:
        return Reach(new_digests, replace(now, rides=now.rides.iloc[:0]), left)
    seats = after.stored("rides").read(["driver_id", "passenger_id"], is_in("ride_id", stale), in_order=False)
    data = ride_data(_narrowed(after, stale, seats["driver_id"], seats["passenger_id"]))
    return Reach(new_digests, data, pd.concat([left, stale]))


def history_of(record: Record, scored: RideData) -> RideData:
    """Return as much of the past as these rides' scores draw on.

    That is all that their drivers and passengers did, and every rating by anyone who rated those drivers.
    """
    stored, drivers = record.stored("rides"), is_in("driver_id", scored.rides["driver_id"])
    raters = stored.read(["passenger_id"], drivers & _RATED, in_order=False)["passenger_id"]
    theirs = drivers | is_in("passenger_id", scored.rides["passenger_id"]) | (is_in("passenger_id", raters) & _RATED)
    rows = stored.read(_HISTORY, is_in("ride_id", stored.read(["ride_id"], theirs, in_order=False)["ride_id"]))
    rides = rows[is_ride(rows)].reset_index(drop=True)
    cancellations = rows.loc[is_cancelled(rows), scored.cancellations.columns]
    return replace(scored, rides=rides.assign(began=ride_start(rides)), cancellations=cancellations)


def _narrowed(record: Record, ride_ids: Values, drivers: Values, passengers: Values) -> Record:
    rides = is_in("ride_id", ride_ids)
    people = {"drivers": is_in("driver_id", drivers), "passengers": is_in("passenger_id", passengers)}
    return record.narrowed({"rides": rides, "stops": rides} | people)


def _later_rides(record: Record, since: pd.Timestamp | None, drivers: pd.Series, passengers: pd.Series) -> pd.Series:
    """Return the ids of the rides from `since` on that a change to these people's past reaches."""
    if since is None:
        return drivers.iloc[:0]
    stored, theirs = record.stored("rides"), is_in("passenger_id", passengers)
    is_later = pc.field("start_at") >= since.tz_convert(record.manifest.rules.zone).as_unit("us")
    rated = stored.read(["driver_id"], is_later & theirs & _RATED, in_order=False)["driver_id"]
    is_reached = is_later & (theirs | is_in("driver_id", drivers, rated))
    rows = stored.read(["ride_id", "driver_id", "status"], is_reached, in_order=False)
    return rows.loc[is_ride(rows), "ride_id"].drop_duplicates()

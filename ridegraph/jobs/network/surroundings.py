"""Narrowing two states of the record to the surroundings of a small change, from which a server's update follows."""

from typing import NamedTuple

import pandas as pd
import pyarrow.compute as pc

from graph.network import RunOutputs
from ridegraph.ingest.schema.sheet import among
from ridegraph.ingest.schema.tables import TABLES
from ridegraph.workspace.record.appending import touched_between
from ridegraph.workspace.record.coupons.cohorts import SavedCohorts
from ridegraph.workspace.record.now import data_now
from ridegraph.workspace.record.parts import Values, is_in
from ridegraph.workspace.record.record import Record

GRAPH_TABLES = [name for name in TABLES if name not in ("pois", "weather")]
_PEOPLE = ["driver_id", "passenger_id"]


class TouchedPeople(NamedTuple):
    """The ids of everyone whose node or relationships a change may alter. They may repeat."""

    drivers: pd.Series
    passengers: pd.Series


def touched_people(old: Record, new: Record) -> TouchedPeople | None:
    """Return whom a change touches, or None if it may be anyone, as when a table was written whole."""
    touched = {name: ids for name in GRAPH_TABLES if (ids := touched_between(old, new, name)) is not None}
    if len(touched) < len(GRAPH_TABLES):
        return None
    rides = is_in("ride_id", touched["rides"], touched["stops"])
    if (len(touched["rides"]) or len(touched["queries"])) and pd.notna(now := min(data_now(old), data_now(new))):
        rides |= (pc.field("start_at") >= now) | (pc.field("requested_at") >= now)  # bookings that "now" may pass
    seats = pd.concat([record.stored("rides").read(_PEOPLE, rides, in_order=False) for record in (old, new)])
    passengers = [seats["passenger_id"], touched["passengers"], _members_of_changed_cohorts(old, new)]
    for name in ("queries", "visits"):
        passengers.append(new.stored(name).read(["passenger_id"], is_in("at", touched[name]))["passenger_id"])
    return TouchedPeople(pd.concat([seats["driver_id"], touched["drivers"]]), pd.concat(passengers))


def around(old: Record, new: Record, touched: TouchedPeople, other_rides: Values) -> tuple[Record, Record]:
    """Return both states with only all the rows of the touched people, and of some other rides.

    Whoever else is on those rides has only some of their rows, but the same in both states.
    """
    theirs = is_in("driver_id", touched.drivers) | is_in("passenger_id", touched.passengers)
    ids = [record.stored("rides").read(["ride_id"], theirs, in_order=False)["ride_id"] for record in (old, new)]
    # Whether a request was served depends on whether any names a driver, so one that does must stay.
    driven = old.stored("rides").read(["ride_id"], pc.field("driver_id").is_valid(), in_order=False)["ride_id"]
    if driven.empty:
        return old, new
    rides, passengers = is_in("ride_id", *ids, driven[:1], other_rides), is_in("passenger_id", touched.passengers)
    filters = {"rides": rides, "stops": rides, "drivers": is_in("driver_id", touched.drivers)}
    filters |= dict.fromkeys(["passengers", "queries", "visits"], passengers)
    return old.narrowed(filters), new.narrowed(filters)


def outputs_around(outputs: RunOutputs, record: Record, touched: TouchedPeople) -> RunOutputs:
    """Return the scores of a narrowed record's rides, and the embeddings of the people whose rows are all there."""
    scores, embeddings = outputs.scores, outputs.embeddings
    if scores is not None:
        scores = scores[among(scores["ride_id"], record.table("rides")["ride_id"])]
    people = {"driver": touched.drivers, "passenger": touched.passengers} if embeddings else {}
    theirs = {name: embeddings[name][among(embeddings[name]["id"], ids)] for name, ids in people.items()}
    return RunOutputs(scores, theirs)


def _members_of_changed_cohorts(old: Record, new: Record) -> pd.Series:
    cohorts = [SavedCohorts.read(record) for record in (old, new)]
    members = pd.concat([saved.members(*saved.latest.values())[["cohort", "passenger_id", "arm"]] for saved in cohorts])
    return members.loc[among(members["cohort"], members.drop_duplicates(keep=False)["cohort"]), "passenger_id"]

"""The record's rows in the shapes that the graph and the models take."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from graph.counting import rows_of
from graph.network import visit_points
from graph.network_input import NetworkInput
from ml.history.clock import minutes
from ml.history.data import PEOPLE, RideData, ride_start
from ml.history.visits import COLUMNS
from ml.insights.unserved import is_unserved_attempt
from ridegraph.ingest.fields.numbers.spellings import numbers_as_text
from ridegraph.ingest.fields.places.paths import path_points
from ridegraph.ingest.fields.statuses import is_cancelled
from ridegraph.ingest.schema.sheet import among
from ridegraph.ingest.schema.tables import FACTOR, TABLES
from ridegraph.workspace.record.coupons.cohorts import SavedCohorts
from ridegraph.workspace.record.now import data_now
from ridegraph.workspace.record.record import Record, once_per_record
from ridegraph.workspace.record.suspect_ratings import SuspectRatings
from ridegraph.workspace.record.usable_columns import Column, usable_columns

_PATH_WAYPOINTS = 4
_AMOUNTS = ("fare", "discount")  # fields that the models take as factors
_ENDS = [f"{end}_{part}" for end in ("start", "end") for part in ("at", "lat", "lon")]
_PLACED = ["ride_id", "driver_id", "status", "path", *_ENDS]


def is_ride(requests: pd.DataFrame) -> pd.Series:
    """Return whether each request became a ride: it has a driver and was not cancelled."""
    return requests["driver_id"].notna() & ~is_cancelled(requests)


def became_ride(requests: pd.DataFrame) -> pd.Series:
    """Return whether each request was served. Where none names a driver, only a cancellation says otherwise."""
    return is_ride(requests) if requests["driver_id"].count() else ~is_cancelled(requests)


@once_per_record
def people(record: Record, entity: str) -> pd.Index:
    """Return the sorted ids of every "driver" or "passenger" that any input table names."""
    key = f"{entity}_id"
    tables = [name for name, table in TABLES.items() if key in table.fields]
    ids = pd.concat([record.columns(name, [key], in_order=False)[key] for name in tables])
    return pd.Index(ids.dropna().unique(), dtype="str").sort_values()


def passengers_seen_before(record: Record, at: pd.Timestamp) -> pd.Index:
    """Return the sorted ids of the passengers with a request, map query, visit or profile before a moment."""
    times = {"rides": pc.coalesce(pc.field("requested_at"), pc.field("start_at")), "passengers": pc.field("as_of")}
    times |= dict.fromkeys(["queries", "visits"], pc.field("at"))
    ids = [record.stored(name).read(["passenger_id"], time < at, in_order=False) for name, time in times.items()]
    return pd.Index(pd.concat(ids)["passenger_id"].dropna().unique(), dtype="str", name="passenger_id").sort_values()


def passenger_requests(record: Record) -> pd.DataFrame:
    """Return every request that names its passenger, with its time (`at`), `cancelled` and `rode`."""
    rows = record.columns("rides", list(TABLES["rides"].fields))
    cancelled = is_cancelled(rows)
    at = rows["requested_at"].fillna(rows["start_at"])
    requests = rows.assign(at=at, cancelled=cancelled, rode=became_ride(rows))
    return requests[rows["passenger_id"].notna()]


def sound_rides(record: Record, *more: str) -> pd.DataFrame:
    """Return the ids, `start_at`, `rating` and `more` columns of every ride, without the ratings that are set aside."""
    rows = record.columns("rides", ["ride_id", "passenger_id", "driver_id", "start_at", "rating", "status", *more])
    return SuspectRatings(record).sound_only(rows.drop(columns="status")[is_ride(rows)])


def stored_rides(record: Record) -> pd.DataFrame:
    """Return the requests that became rides."""
    return record.table("rides").loc[is_ride]


def ride_data(record: Record, rides: pd.DataFrame | None = None, learned: Collection[Column] = ()) -> RideData:
    """Return rides as the rating model takes them, with only the factors that models may use.

    Args:
        record: The state to read.
        rides: Rows to use as they are. The default is the stored rides, without the ratings that are set aside.
        learned: The columns that the run which will score the rides was trained on.
    """
    if rides is None:
        rides = SuspectRatings(record).sound_only(stored_rides(record))
    requests = record.table("rides")
    return replace(
        rides_alone(record, rides, learned),
        cancellations=requests.loc[is_cancelled(requests), ["passenger_id", "driver_id", "start_at"]],
        waypoints=_waypoints(rides, record.table("stops")),
        profiles={
            entity: usable_columns(record, f"{entity}s", record.table(f"{entity}s"), learned) for entity in PEOPLE
        },
        requests=trips(requests[~is_ride(requests)]),
    )


def rides_alone(record: Record, rides: pd.DataFrame, learned: Collection[Column] = ()) -> RideData:
    """Return the `ride_data` of some rides with its other tables empty, which is much quicker."""
    rides = usable_columns(record, "rides", rides, learned).rename(columns={name: FACTOR + name for name in _AMOUNTS})
    nothing = pd.DataFrame()
    return RideData(
        rides.drop(columns="path").assign(began=ride_start(rides)).reset_index(drop=True), nothing, nothing, {}, nothing
    )


def trips(rows: pd.DataFrame) -> pd.DataFrame:
    """Return rows of the rides table as `visits_of` takes them. A request that was no ride is no driver's trip."""
    rode = is_ride(rows)
    at = rows["requested_at"].mask(rode).fillna(rows["start_at"])
    return rows[COLUMNS].assign(driver_id=rows["driver_id"].where(rode), at=at)


def network_input(record: Record) -> NetworkInput:
    """Return the rows from which the graph is built, in local time."""
    data, rows = ride_data(record, stored_rides(record)), record.table("rides")
    requests = rows[~is_ride(rows)]
    requests = requests.assign(at=requests["requested_at"].fillna(requests["start_at"]))
    unserved = is_unserved_attempt(passenger_requests(record), data_now(record))
    requests = requests.assign(unserved=unserved.reindex(requests.index, fill_value=False))
    personal = data.rides.columns.str.startswith(tuple(f"{FACTOR}{entity}_" for entity in PEOPLE))
    passengers = _person_nodes(record, data, "passenger")
    return NetworkInput(
        _local_times(data.rides.loc[:, ~personal].assign(minutes=_ride_minutes(data.rides))),
        _local_times(data.waypoints),
        _local_times(requests[["passenger_id", "at", "status", "unserved", "start_at", "start_lat", "start_lon"]]),
        drivers=_person_nodes(record, data, "driver"),
        passengers=passengers,
        members=cohort_members(record, passengers["id"]),
    )


def spot_points(record: Record) -> pd.DataFrame:
    """Return the `visit_points` of the record, without reading the columns and tables that do not bear on them."""
    rows = record.columns("rides", _PLACED)
    rides, requests, nobody = rows[is_ride(rows)], rows[~is_ride(rows)], pd.DataFrame()
    tables = (rides.reset_index(drop=True), _waypoints(rides, record.table("stops")), requests)
    rides, waypoints, requests = map(_local_times, tables)
    return visit_points(NetworkInput(rides, waypoints, requests, nobody, nobody, nobody))


def cohort_members(record: Record, passengers: pd.Series) -> pd.DataFrame:
    """Return the members of each cohort's last wave who are among `passengers`. An undo may have taken some away."""
    saved = SavedCohorts.read(record)
    members = saved.members(*saved.latest.values())
    return members[among(members["passenger_id"], passengers)]


def _ride_minutes(rides: pd.DataFrame) -> pd.Series:
    """Return the minutes from each ride's first pickup to its last drop-off, right even when the clocks change."""
    return minutes(rides.groupby("ride_id", sort=False)["end_at"].transform("max") - rides["began"])


def _person_nodes(record: Record, data: RideData, entity: str) -> pd.DataFrame:
    """Return each person with the latest value of each factor, from their rides or else from their profile."""
    key, ids = f"{entity}_id", people(record, entity)
    nodes = _latest(data.profiles[entity].drop(columns=[key, "as_of"]), data.profiles[entity][key], ids)
    for name, values in _latest(data.rides.filter(regex=f"^{FACTOR}{entity}_"), data.rides[key], ids).items():
        if name in nodes:
            both = [values, nodes[name]]
            if values.dtype != nodes[name].dtype:
                both = [numbers_as_text(column) for column in both]
            values = both[0].fillna(both[1])
        nodes[name] = values
    return pd.DataFrame({"id": ids, **nodes}, copy=False)


def _latest(factors: pd.DataFrame, owners: pd.Series, ids: pd.Index) -> dict[str, pd.Series]:
    """Return, for each id, the last value of each column that is not missing. `owners` has each row's id."""
    if factors.columns.empty:
        return {}
    owner = rows_of(owners, ids)

    def last_of(rows: np.ndarray) -> np.ndarray:
        last = np.full(len(ids) + 1, -1)  # the spare place takes the rows of nobody
        np.maximum.at(last, owner[rows], rows)
        return last[:-1]

    latest, last_row = {}, last_of(np.arange(len(owner)))
    for name, values in factors.items():
        rows = last_of(np.flatnonzero(values.notna())) if values.hasnans else last_row
        latest[name] = pd.Series(values.array.take(rows, allow_fill=True), copy=False)
    return latest


def _waypoints(rides: pd.DataFrame, stops: pd.DataFrame) -> pd.DataFrame:
    """Return each ride's stops, or else a few evenly spaced points of its path, timed in proportion."""
    routed = pd.concat([stops["ride_id"], rides.loc[rides["path"].notna(), "ride_id"]])
    rides = rides.loc[among(rides["ride_id"], routed), ["ride_id", "start_at", "end_at", "path"]]
    spans = rides.groupby("ride_id").agg(start_at=("start_at", "min"), end_at=("end_at", "max"), path=("path", "first"))
    stops = stops[["ride_id", "at", "lat", "lon"]].join(spans, on="ride_id", how="inner")
    at = stops["at"].mask(stops["at"] > stops["end_at"], stops["end_at"])
    stops["at"] = at.mask(at < stops["start_at"], stops["start_at"])

    paths = spans.loc[~among(spans.index.to_series(), stops["ride_id"]), "path"]
    points = path_points(paths).rename_axis("ride_id").reset_index()
    points = points[(points["step"] > 0) & (points["step"] < points["last"])]
    part = points["step"] * (_PATH_WAYPOINTS + 1) // points["last"]
    points = points.assign(part=part)[part > 0].drop_duplicates(["ride_id", "part"]).join(spans, on="ride_id")
    duration = points["end_at"].fillna(points["start_at"]) - points["start_at"]
    points["at"] = (points["start_at"] + duration * (points["step"] / points["last"])).astype(stops["at"].dtype)
    return pd.concat([stops, points], ignore_index=True)[["ride_id", "at", "lat", "lon"]]


def _local_times(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(**{name: frame[name].dt.tz_localize(None) for name in frame.select_dtypes("datetimetz")})

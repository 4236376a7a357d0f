"""From checked ride rows to the node and relationship tables that both stores load (PHINE section III-B3)."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa

from graph.spots.grid import SpotGrid


class Link(NamedTuple):
    source: str
    type: str
    target: str


@dataclass(frozen=True)
class Network:
    """Node tables start with their key, relationship tables with `source` and `target`; the rest are properties."""

    nodes: dict[str, pa.Table]
    relationships: dict[Link, pa.Table]

    def key(self, label: str) -> str:
        return str(self.nodes[label].column_names[0])


@dataclass(frozen=True)
class Traffic:
    """What the network is built from. Times are local and carry no zone, and factor columns start with `f_`."""

    rides: pd.DataFrame  # a row a passenger: ride_id, passenger_id, driver_id, both ends and their times, rating
    waypoints: pd.DataFrame  # ride_id, at, lat, lon, in the order travelled
    requests: pd.DataFrame  # passenger_id, at, status, start_at, start_lat, start_lon
    drivers: pd.DataFrame  # id, factors
    passengers: pd.DataFrame  # id, factors
    members: pd.DataFrame  # cohort, passenger_id, arm


@dataclass(frozen=True)
class Learned:
    """A run's outputs, written back so that Cypher can use them."""

    scores: pd.DataFrame | None = None  # ride_id, passenger_id, predicted_rating, unhappy_probability
    embeddings: Mapping[str, pd.DataFrame] = field(default_factory=dict)  # by entity: id, e0, e1...


def visit_points(traffic: Traffic) -> pd.DataFrame:
    """The `lat`, `lon` and `minute` of every visit: what a grid is built from."""
    return pd.concat([_stops(traffic), _pickups(traffic.requests)])[["lat", "lon", "minute"]]


def build_network(traffic: Traffic, grid: SpotGrid | None, learned: Learned) -> Network:
    """The whole graph. `grid` is None only while there is no ride or request to place."""
    spots = grid.spots.drop(columns="minute") if grid else _empty(id="str")
    requests = traffic.requests[traffic.requests["passenger_id"].notna()]
    scores = _empty(ride_id="str", passenger_id="str", predicted_rating="float", unhappy_probability="float")
    inputs = {
        "rides": traffic.rides,
        "stops": _located(_stops(traffic), grid),
        "requests": _located(_pickups(requests), grid),
        "members": traffic.members,
        "scores": scores if learned.scores is None else learned.scores,
    }
    with duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": ""}) as sql:
        for name, frame in inputs.items():
            sql.register(name, _arrow(frame))
        sql.execute(_SHARED_TABLES)
        ride_nodes = sql.sql(_RIDES.format(factors=_ride_factors(traffic.rides))).to_arrow_table()
        relationships = {link: sql.sql(query).to_arrow_table() for link, query in _RELATIONSHIPS.items()}
    if grid:
        pairs = grid.neighbours()
        ids = spots["id"].array
        pairs = pairs.assign(source=ids.take(pairs["source"].to_numpy()), target=ids.take(pairs["target"].to_numpy()))
        relationships[Link("Spot", "NEXT_TO", "Spot")] = _arrow(pairs)
    entities = {"Driver": traffic.drivers, "Passenger": traffic.passengers, "Spot": spots}
    nodes = {label: _with_embedding(frame, learned.embeddings.get(label.lower())) for label, frame in entities.items()}
    cohorts = _arrow(pd.DataFrame({"name": traffic.members["cohort"].unique()}))
    return Network(nodes | {"Ride": ride_nodes, "Cohort": cohorts}, relationships)


_SHARED_TABLES = """
CREATE TABLE seats AS
    SELECT rides.*, predicted_rating::DOUBLE AS predicted_rating, unhappy_probability::DOUBLE AS unhappy_probability
    FROM rides LEFT JOIN scores
    ON rides.ride_id = scores.ride_id AND rides.passenger_id IS NOT DISTINCT FROM scores.passenger_id;
CREATE TABLE drove AS SELECT DISTINCT driver_id AS id, ride_id FROM rides;
CREATE TABLE took AS SELECT passenger_id AS id, ride_id FROM rides WHERE passenger_id IS NOT NULL;
CREATE TABLE reached AS SELECT DISTINCT spot AS id, ride_id FROM stops;
"""
_RIDES = """
SELECT ride_id AS id, min(start_at) AS start_at, max(end_at) AS end_at, avg(rating) AS rating,
    avg(predicted_rating) AS predicted_rating, avg(unhappy_probability) AS unhappy_probability{factors}
FROM seats GROUP BY ride_id ORDER BY id
"""
_TOGETHER = """
SELECT source, target, rides, rides / sum(rides) OVER (PARTITION BY source)::DOUBLE AS weight
FROM (SELECT a.id AS source, b.id AS target, count(*) AS rides FROM {} a JOIN {} b USING (ride_id) GROUP BY ALL)
"""
_RELATIONSHIPS = {
    Link("Driver", "DROVE", "Ride"): "SELECT id AS source, ride_id AS target FROM drove",
    Link("Passenger", "TOOK", "Ride"): """
        SELECT passenger_id AS source, ride_id AS target, rating, predicted_rating, unhappy_probability
        FROM seats WHERE passenger_id IS NOT NULL""",
    Link("Ride", "STOPPED_AT", "Spot"): """
        SELECT ride_id AS source, spot AS target,
            row_number() OVER (PARTITION BY ride_id ORDER BY passed NULLS LAST, sequence) - 1 AS position
        FROM stops""",
    Link("Passenger", "RODE_WITH", "Driver"): _TOGETHER.format("took", "drove"),
    Link("Driver", "VISITED", "Spot"): _TOGETHER.format("drove", "reached"),
    Link("Passenger", "VISITED", "Spot"): _TOGETHER.format("took", "reached"),
    Link("Passenger", "REQUESTED", "Spot"): 'SELECT passenger_id AS source, spot AS target, "at", status FROM requests',
    Link("Passenger", "IN_COHORT", "Cohort"): "SELECT passenger_id AS source, cohort AS target, arm FROM members",
}


def _ride_factors(rides: pd.DataFrame) -> str:
    """A shared ride takes the mean of its passengers' numbers, and the first of their labels."""
    columns = []
    for name in rides.columns[rides.columns.str.startswith("f_")]:
        quoted = '"' + name.replace('"', '""') + '"'
        columns.append(f", {'avg' if pd.api.types.is_numeric_dtype(rides[name]) else 'min'}({quoted}) AS {quoted}")
    return "".join(columns)


def _stops(traffic: Traffic) -> pd.DataFrame:
    """Pickups, waypoints and drop-offs. `passed` orders them, then `sequence`; a drop-off with no time comes last."""
    rides = traffic.rides
    parts = [
        pd.DataFrame(
            {
                "ride_id": rides["ride_id"],
                "passed": rides[f"{end}_at"],
                "lat": rides[f"{end}_lat"],
                "lon": rides[f"{end}_lon"],
                "minute": _minute(rides[f"{end}_at"].fillna(rides["start_at"])),
            }
        )
        .dropna(subset="lat")
        .drop_duplicates()  # passengers who get in or out together make one stop
        for end in ("start", "end")
    ]
    parts.insert(1, traffic.waypoints.assign(minute=_minute(traffic.waypoints["at"])).rename(columns={"at": "passed"}))
    return pd.concat(parts, ignore_index=True).rename_axis("sequence").reset_index()


def _pickups(requests: pd.DataFrame) -> pd.DataFrame:
    return requests.assign(lat=requests["start_lat"], lon=requests["start_lon"], minute=_minute(requests["start_at"]))


def _minute(times: pd.Series) -> pd.Series:
    return times.dt.hour * 60 + times.dt.minute + times.dt.second / 60


def _located(points: pd.DataFrame, grid: SpotGrid | None) -> pd.DataFrame:
    if grid is None:
        return points.assign(spot=pd.Series(dtype="str"))
    return points.assign(spot=grid.spots["id"].array.take(grid.locate(points["lat"], points["lon"], points["minute"])))


def _with_embedding(nodes: pd.DataFrame, embedding: pd.DataFrame | None) -> pa.Table:
    if embedding is None:
        return _arrow(nodes)
    vectors = embedding.drop(columns="id").to_numpy(np.float32)
    lists = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1]).cast(pa.list_(pa.float32()))
    row = pd.Index(embedding["id"]).get_indexer(nodes["id"])
    return _arrow(nodes).append_column("embedding", lists.take(pa.array(row, mask=row < 0)))


def _arrow(frame: pd.DataFrame) -> pa.Table:
    return pa.Table.from_pandas(frame, preserve_index=False)


def _empty(**dtypes: str) -> pd.DataFrame:
    return pd.DataFrame({name: pd.Series(dtype=dtype) for name, dtype in dtypes.items()})

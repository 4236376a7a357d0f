"""Building the node and relationship tables that both stores load, from checked rides (PHINE section III-B3)."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graph.counting import Pairs, Rows, Text, chained, counted, packed, rows_of, shares, text
from graph.network_input import NetworkInput
from graph.spots.grid import SpotGrid

KEYS = {"Driver": "id", "Passenger": "id", "Ride": "id", "Spot": "id", "Cohort": "name"}  # the property, by label
TYPES = ("DROVE", "TOOK", "STOPPED_AT", "RODE_WITH", "VISITED", "NEXT_TO", "REQUESTED", "IN_COHORT")
EMBEDDED_LABELS = ("Driver", "Passenger", "Spot")
SCORES = ["predicted_rating", "unhappy_probability"]


class RelationshipType(NamedTuple):
    """A type of relationship with the labels at its ends, such as ("Driver", "DROVE", "Ride")."""

    source: str
    type: str
    target: str


Relationships = dict[RelationshipType, pa.Table]


@dataclass(frozen=True)
class Network:
    """The whole graph, as Arrow tables.

    Attributes:
        nodes: A table for each label. Its first column is the nodes' key, and the others are properties.
        relationships: A table for each type. Its first columns, `source` and `target`, are row numbers in the node
            tables, and the others are properties.
    """

    nodes: dict[str, pa.Table]
    relationships: Relationships

    @property
    def rows(self) -> int:
        """The number of nodes and relationships together."""
        return sum(table.num_rows for table in (*self.nodes.values(), *self.relationships.values()))

    def keyed(self, link: RelationshipType, table: pa.Table) -> pa.Table:
        """Return some relationships of one type, with the keys of their ends in place of the row numbers."""
        for place, (end, label) in enumerate((("source", link.source), ("target", link.target))):
            table = table.set_column(place, end, self.nodes[label].column(0).take(table[end]))
        return table


@dataclass(frozen=True)
class RunOutputs:
    """A run's outputs, which are written into the graph so that Cypher can use them.

    Attributes:
        scores: The `predicted_rating` and `unhappy_probability` for each `ride_id` and `passenger_id`.
        embeddings: For "driver", "passenger" and "spot", a table of `id`, `e0`, `e1` and so on.
    """

    scores: pd.DataFrame | None = None
    embeddings: Mapping[str, pd.DataFrame] = field(default_factory=dict)


def iso_text(times: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return times as ISO 8601 text, which Neo4j can read."""
    return pc.replace_substring(times.cast(pa.string()), " ", "T")


def visit_points(tables: NetworkInput) -> pd.DataFrame:
    """Return the `lat`, `lon` and `minute` of every stop and request, from which a spot grid is built."""
    return pd.concat([points[["lat", "lon", "minute"]] for points in (tables.stops, tables.pickups)])


def build_network(tables: NetworkInput, grid: SpotGrid | None, outputs: RunOutputs, *, next_to: bool = True) -> Network:
    """Return the graph of the tables, and with `next_to` the links between the spots too.

    `grid` may be None only while there is no ride or request to place.
    """
    spots = grid.spots.drop(columns="minute") if grid else pd.DataFrame({"id": pd.Series(dtype="str")})
    entities = {"Driver": tables.drivers, "Passenger": tables.passengers, "Spot": spots}
    nodes = {label: _with_embedding(frame, outputs.embeddings.get(label.lower())) for label, frame in entities.items()}
    passenger = rows_of(tables.rides["passenger_id"], tables.passengers["id"])
    seats = _seats(tables, passenger, outputs.scores)
    nodes |= {"Ride": _rides(tables, seats), "Cohort": pa.table({"name": text(tables.members["cohort"]).unique()})}
    relationships = _of_rides(tables, grid, passenger, seats) | _of_passengers(tables, grid, nodes["Cohort"]["name"])
    if grid and next_to:
        relationships[RelationshipType("Spot", "NEXT_TO", "Spot")] = _arrow(grid.neighbours())
    return Network(nodes, relationships)


def ride_scores(tables: NetworkInput, scores: pd.DataFrame | None) -> tuple[pa.Table, pa.Table]:
    """Return just the keys and the scores of the Ride nodes, and of the TOOK relationships."""
    passenger = rows_of(tables.rides["passenger_id"], tables.passengers["id"])
    seats = _seats(tables, passenger, scores)
    ends = {"source": text(tables.rides["passenger_id"]), "target": text(tables.rides["ride_id"])}
    took = pa.table(ends | {name: seats[name] for name in SCORES}).filter(passenger >= 0)
    return _rides(tables, seats).select(["id", *SCORES]), took


def vectors_of(ids: Text, embedding: pd.DataFrame | None) -> NDArray[np.float32]:
    """Return a row for each id from a table of `id`, `e0`, `e1` and so on. It is all zeros for an id that has none."""
    if embedding is None:
        return np.zeros((len(ids), 0), np.float32)
    known, row = embedding.drop(columns="id").to_numpy(np.float32), rows_of(ids, embedding["id"])
    vectors = known[row] if len(known) else np.zeros((len(row), known.shape[1]), np.float32)
    vectors[row < 0] = 0
    return vectors


def embedding_column(vectors: NDArray[np.float32]) -> pa.Array:
    """Return vectors as the `embedding` property, which is null in place of a row of zeros."""
    has_one = vectors.any(axis=1)
    offsets = pa.array(np.append(0, np.cumsum(has_one)) * vectors.shape[1], pa.int32())
    values = vectors if has_one.all() else vectors[has_one]
    return pa.ListArray.from_arrays(offsets, values.ravel(), mask=pa.array(~has_one))


def _seats(tables: NetworkInput, passenger: Rows, scores: pd.DataFrame | None) -> pa.Table:
    """Return the rating and the scores of each seat, which is one passenger's row of the rides."""
    seats = _arrow(tables.rides[["rating"]])
    if scores is None:
        return pa.table({"rating": seats["rating"]} | dict.fromkeys(SCORES, pa.nulls(len(seats), pa.float64())))
    ride, who = rows_of(scores["ride_id"], tables.ride_ids), rows_of(scores["passenger_id"], tables.passengers["id"])
    scored = pd.Index(packed(Pairs(ride, who + 1)))
    usable = (ride >= 0) & ((who >= 0) | scores["passenger_id"].isna().to_numpy()) & ~scored.duplicated()
    row = scored[usable].get_indexer(packed(Pairs(tables.ride_of_seat, passenger + 1)))
    found = _arrow(scores.loc[usable, SCORES].astype("float64")).take(pa.array(row, mask=row < 0))
    return pa.table({"rating": seats["rating"]} | {name: found[name] for name in SCORES})


def _rides(tables: NetworkInput, seats: pa.Table) -> pa.Table:
    """Return the Ride nodes. A shared ride takes the mean of its seats' numbers, and the least of their texts."""
    rides = tables.rides
    times = _arrow(rides[["start_at", "end_at", "minutes"]])
    factors = _arrow(rides.loc[:, rides.columns.str.startswith("f_")])
    columns = {name: table[name] for table in (times, seats, factors) for name in table.column_names}
    how = {name: "mean" if pa.types.is_floating(values.type) else "min" for name, values in columns.items()}
    how["end_at"] = how["minutes"] = "max"  # each passenger's row holds the whole ride's minutes
    grouped = pa.table(columns | {"ride": tables.ride_of_seat}).group_by("ride", use_threads=False)
    merged = grouped.aggregate(list(how.items())).sort_by("ride")
    return pa.table({"id": tables.ride_ids} | {name: merged[f"{name}_{way}"] for name, way in how.items()})


def _of_rides(tables: NetworkInput, grid: SpotGrid | None, passenger: Rows, seats: pa.Table) -> Relationships:
    """Return the relationships that come from rides. `passenger` is each seat's Passenger row, or -1."""
    ride, named = tables.ride_of_seat, passenger >= 0
    took = Pairs(passenger[named], ride[named])
    driven_by, _ = counted(Pairs(ride, rows_of(tables.rides["driver_id"], tables.drivers["id"])))
    drove = Pairs(driven_by.target, driven_by.source)
    stopped = Pairs(tables.stops["ride"].to_numpy(), _located(tables.stops, grid))
    reached, _ = counted(stopped)
    stops = np.bincount(stopped.source)
    position = np.arange(len(stopped.source)) - (np.cumsum(stops) - stops)[stopped.source]
    of_named_seats = {name: seats[name].filter(named) for name in seats.column_names}
    return {
        RelationshipType("Driver", "DROVE", "Ride"): _table(drove),
        RelationshipType("Passenger", "TOOK", "Ride"): _table(took, **of_named_seats),
        RelationshipType("Ride", "STOPPED_AT", "Spot"): _table(stopped, position=position),
        RelationshipType("Passenger", "RODE_WITH", "Driver"): _together(took, driven_by),
        RelationshipType("Driver", "VISITED", "Spot"): _together(drove, reached),
        RelationshipType("Passenger", "VISITED", "Spot"): _together(took, reached),
    }


def _of_passengers(tables: NetworkInput, grid: SpotGrid | None, cohorts: pa.ChunkedArray) -> Relationships:
    """Return the relationships that come from requests and from membership of cohorts."""
    requests, members = tables.pickups[tables.pickups["passenger_id"].notna()], tables.members
    asked = Pairs(rows_of(requests["passenger_id"], tables.passengers["id"]), _located(requests, grid))
    at, status = pa.array(requests["at"]), text(requests["status"])
    unserved = requests["unserved"].to_numpy(np.int64)
    joined = Pairs(rows_of(members["passenger_id"], tables.passengers["id"]), rows_of(members["cohort"], cohorts))
    return {
        RelationshipType("Passenger", "REQUESTED", "Spot"): _table(asked, at=at, status=status, unserved=unserved),
        RelationshipType("Passenger", "IN_COHORT", "Cohort"): _table(joined, arm=text(members["arm"])),
    }


def _together(people_and_rides: Pairs, rides_and_others: Pairs) -> pa.Table:
    """Return a relationship from each person to each driver or spot of their rides, with the count of rides."""
    pairs, rides = counted(chained(people_and_rides, rides_and_others))
    return _table(pairs, rides=rides, weight=shares(pairs.source, rides))


def _located(points: pd.DataFrame, grid: SpotGrid | None) -> Rows:
    """Return the Spot row of each point."""
    if grid is None:
        return np.zeros(0, np.int32)
    return grid.locate(points["lat"], points["lon"], points["minute"]).astype(np.int32)


def _with_embedding(nodes: pd.DataFrame, embedding: pd.DataFrame | None) -> pa.Table:
    """Return the nodes with an `embedding` column, which is null for those that have none, or only zeros."""
    if embedding is None:
        return _arrow(nodes)
    return _arrow(nodes).append_column("embedding", embedding_column(vectors_of(nodes["id"], embedding)))


def _table(pairs: Pairs, **properties: Any) -> pa.Table:
    return pa.table(pairs._asdict() | properties)


def _arrow(frame: pd.DataFrame) -> pa.Table:
    return pa.Table.from_pandas(frame, preserve_index=False, nthreads=1)

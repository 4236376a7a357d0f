"""From checked ride rows to the node and relationship tables that both stores load (PHINE section III-B3)."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graph.counting import Pairs, Rows, chained, counted, packed, rows_of, shares, text
from graph.network_input import NetworkInput
from graph.spots.grid import SpotGrid

_SCORES = ["predicted_rating", "unhappy_probability"]


class RelationshipType(NamedTuple):
    source: str
    type: str
    target: str


@dataclass(frozen=True)
class Network:
    """Node tables start with their key, relationship tables with `source` and `target`; the rest are properties."""

    nodes: dict[str, pa.Table]
    relationships: dict[RelationshipType, pa.Table]  # their ends are rows of the node tables

    def key(self, label: str) -> str:
        return str(self.nodes[label].column_names[0])

    @property
    def rows(self) -> int:
        return sum(table.num_rows for table in (*self.nodes.values(), *self.relationships.values()))

    def keyed(self, link: RelationshipType, table: pa.Table) -> pa.Table:
        """Relationships of one link, with the keys of their ends in place of the rows."""
        for place, (end, label) in enumerate((("source", link.source), ("target", link.target))):
            table = table.set_column(place, end, self.nodes[label].column(0).take(table[end]))
        return table


@dataclass(frozen=True)
class RunOutputs:
    """A run's outputs, written back so that Cypher can use them."""

    scores: pd.DataFrame | None = None  # ride_id, passenger_id, predicted_rating, unhappy_probability
    embeddings: Mapping[str, pd.DataFrame] = field(default_factory=dict)  # by entity: id, e0, e1...


def iso_text(times: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.replace_substring(times.cast(pa.string()), " ", "T")


def visit_points(traffic: NetworkInput) -> pd.DataFrame:
    """The `lat`, `lon` and `minute` of every visit: what a grid is built from."""
    return pd.concat([points[["lat", "lon", "minute"]] for points in (traffic.stops, traffic.pickups)])


def build_network(traffic: NetworkInput, grid: SpotGrid | None, learned: RunOutputs) -> Network:
    """The whole graph. `grid` is None only while there is no ride or request to place."""
    spots = grid.spots.drop(columns="minute") if grid else pd.DataFrame({"id": pd.Series(dtype="str")})
    entities = {"Driver": traffic.drivers, "Passenger": traffic.passengers, "Spot": spots}
    nodes = {label: _with_embedding(frame, learned.embeddings.get(label.lower())) for label, frame in entities.items()}
    passenger = rows_of(traffic.rides["passenger_id"], traffic.passengers["id"])
    seats = _seats(traffic, passenger, learned.scores)
    nodes |= {"Ride": _rides(traffic, seats), "Cohort": pa.table({"name": text(traffic.members["cohort"]).unique()})}
    relationships = _of_rides(traffic, grid, passenger, seats) | _of_passengers(traffic, grid, nodes["Cohort"]["name"])
    if grid:
        relationships[RelationshipType("Spot", "NEXT_TO", "Spot")] = _arrow(grid.neighbours())
    return Network(nodes, relationships)


def _seats(traffic: NetworkInput, passenger: Rows, scores: pd.DataFrame | None) -> pa.Table:
    """The rating and scores of each row of the rides."""
    seats = _arrow(traffic.rides[["rating"]])
    if scores is None:
        return pa.table({"rating": seats["rating"]} | dict.fromkeys(_SCORES, pa.nulls(len(seats), pa.float64())))
    ride, who = rows_of(scores["ride_id"], traffic.ride_ids), rows_of(scores["passenger_id"], traffic.passengers["id"])
    scored = pd.Index(packed(Pairs(ride, who + 1)))
    usable = (ride >= 0) & ((who >= 0) | scores["passenger_id"].isna().to_numpy()) & ~scored.duplicated()
    row = scored[usable].get_indexer(packed(Pairs(traffic.ride_of_seat, passenger + 1)))
    found = _arrow(scores.loc[usable, _SCORES].astype("float64")).take(pa.array(row, mask=row < 0))
    return pa.table({"rating": seats["rating"]} | {name: found[name] for name in _SCORES})


def _rides(traffic: NetworkInput, seats: pa.Table) -> pa.Table:
    """A shared ride takes the mean of its passengers' numbers, and the first of their labels."""
    rides = traffic.rides
    times = _arrow(rides[["start_at", "end_at", "minutes"]])
    factors = _arrow(rides.loc[:, rides.columns.str.startswith("f_")])
    columns = {name: table[name] for table in (times, seats, factors) for name in table.column_names}
    how = {name: "mean" if pa.types.is_floating(values.type) else "min" for name, values in columns.items()}
    how["end_at"] = how["minutes"] = "max"  # each passenger's row holds the whole ride's minutes
    grouped = pa.table(columns | {"ride": traffic.ride_of_seat}).group_by("ride", use_threads=False)
    merged = grouped.aggregate(list(how.items())).sort_by("ride")
    return pa.table({"id": traffic.ride_ids} | {name: merged[f"{name}_{way}"] for name, way in how.items()})


def _of_rides(
    traffic: NetworkInput, grid: SpotGrid | None, passenger: Rows, seats: pa.Table
) -> dict[RelationshipType, pa.Table]:
    ride, named = traffic.ride_of_seat, passenger >= 0
    took = Pairs(passenger[named], ride[named])
    driven_by, _ = counted(Pairs(ride, rows_of(traffic.rides["driver_id"], traffic.drivers["id"])))
    drove = Pairs(driven_by.target, driven_by.source)
    stopped = Pairs(traffic.stops["ride"].to_numpy(), _located(traffic.stops, grid))
    reached, _ = counted(stopped)
    stops = np.bincount(stopped.source)
    position = np.arange(len(stopped.source)) - (np.cumsum(stops) - stops)[stopped.source]
    return {
        RelationshipType("Driver", "DROVE", "Ride"): _table(drove),
        RelationshipType("Passenger", "TOOK", "Ride"): _table(
            took, **{name: seats[name].filter(named) for name in seats.column_names}
        ),
        RelationshipType("Ride", "STOPPED_AT", "Spot"): _table(stopped, position=position),
        RelationshipType("Passenger", "RODE_WITH", "Driver"): _together(took, driven_by),
        RelationshipType("Driver", "VISITED", "Spot"): _together(drove, reached),
        RelationshipType("Passenger", "VISITED", "Spot"): _together(took, reached),
    }


def _of_passengers(
    traffic: NetworkInput, grid: SpotGrid | None, cohorts: pa.ChunkedArray
) -> dict[RelationshipType, pa.Table]:
    requests, members = traffic.pickups[traffic.pickups["passenger_id"].notna()], traffic.members
    asked = Pairs(rows_of(requests["passenger_id"], traffic.passengers["id"]), _located(requests, grid))
    joined = Pairs(rows_of(members["passenger_id"], traffic.passengers["id"]), rows_of(members["cohort"], cohorts))
    return {
        RelationshipType("Passenger", "REQUESTED", "Spot"): _table(
            asked, at=pa.array(requests["at"]), status=text(requests["status"])
        ),
        RelationshipType("Passenger", "IN_COHORT", "Cohort"): _table(joined, arm=text(members["arm"])),
    }


def _together(people_and_rides: Pairs, rides_and_others: Pairs) -> pa.Table:
    pairs, rides = counted(chained(people_and_rides, rides_and_others))
    return _table(pairs, rides=rides, weight=shares(pairs.source, rides))


def _located(points: pd.DataFrame, grid: SpotGrid | None) -> Rows:
    if grid is None:
        return np.zeros(0, np.int32)
    return grid.locate(points["lat"], points["lon"], points["minute"]).astype(np.int32)


def _with_embedding(nodes: pd.DataFrame, embedding: pd.DataFrame | None) -> pa.Table:
    if embedding is None:
        return _arrow(nodes)
    row = rows_of(nodes["id"], embedding["id"])
    vectors = embedding.drop(columns="id").to_numpy(np.float32)[row[row >= 0]]
    offsets = np.append(0, np.cumsum(row >= 0)) * vectors.shape[1]
    lists = pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), vectors.ravel(), mask=pa.array(row < 0))
    return _arrow(nodes).append_column("embedding", lists)


def _table(pairs: Pairs, **properties: Any) -> pa.Table:
    return pa.table(pairs._asdict() | properties)


def _arrow(frame: pd.DataFrame) -> pa.Table:
    return pa.Table.from_pandas(frame, preserve_index=False, nthreads=1)

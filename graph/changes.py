"""What differs between the graphs of two states, worked out from the touched keys and without building either graph.

The flat input tables show which rides, people and cohorts were touched. Only the network of those is built, for both
states, and the two are compared. Every value in a change is absolute, so applying it twice does no harm.
"""

from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple, Self

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graph.counting import Text, rows_of, text
from graph.network import (
    EMBEDDED_LABELS,
    KEYS,
    SCORES,
    Network,
    Relationships,
    RelationshipType,
    RunOutputs,
    build_network,
    embedding_column,
    ride_scores,
    vectors_of,
)
from graph.network_input import NetworkInput
from graph.spots.grid import SpotGrid

_ENDS = ["source", "target"]
_TOOK = RelationshipType("Passenger", "TOOK", "Ride")
_NOTHING = text(pa.array([], pa.string()))


class GraphInputs(NamedTuple):
    """All that the graph of one state is built from."""

    tables: NetworkInput
    grid: SpotGrid | None
    outputs: RunOutputs


class TouchedKeys(NamedTuple):
    """The ids of what a change touched. A ride's driver and passengers count, before the change and after."""

    rides: pa.Array = _NOTHING
    drivers: pa.Array = _NOTHING
    passengers: pa.Array = _NOTHING
    cohorts: pa.Array = _NOTHING


@dataclass(frozen=True)
class GraphChange:
    """The writes that turn one graph into another, in order. A node's key is its table's first column.

    Attributes:
        gone: For each label, the keys of the nodes to delete.
        unlinked: For each type, the `source` and `target` keys between which all its relationships are deleted.
        nodes: For each label, the nodes to create, or to set these properties on.
        linked: For each type, the relationships to create.
        totals: For each type with a `weight`, the `source` keys to weigh again, each with its `total` of rides and its
            number of `relationships`.
        node_outputs: For each label, the scores or embeddings to set.
        link_outputs: For each type, the scores to set.
    """

    gone: dict[str, pa.Table] = field(default_factory=dict)
    unlinked: Relationships = field(default_factory=dict)
    nodes: dict[str, pa.Table] = field(default_factory=dict)
    linked: Relationships = field(default_factory=dict)
    totals: Relationships = field(default_factory=dict)
    node_outputs: dict[str, pa.Table] = field(default_factory=dict)
    link_outputs: Relationships = field(default_factory=dict)

    @classmethod
    def to_whole(cls, network: Network, held: dict[str, pa.Array]) -> Self:
        """Return the change that gives a whole network, from no relationships and nodes with the `held` keys."""
        gone, linked = {}, {}
        for label, table in network.nodes.items():
            gone[label] = pa.table({KEYS[label]: held[label].filter(~_among(held[label], table.column(0)))})
        for link, table in network.relationships.items():
            for place, label in enumerate((link.source, link.target)):  # as dictionaries, the keys take no more room
                rows, keys = table.column(place).combine_chunks(), text(network.nodes[label].column(0))
                table = table.set_column(place, _ENDS[place], pa.DictionaryArray.from_arrays(rows, keys))
            linked[link] = table
        return cls(gone=gone, nodes=network.nodes, linked=linked)


def change_between(old: GraphInputs, new: GraphInputs) -> GraphChange | None:
    """Return the change from one state's graph to another's, or None if their grids or their columns differ.

    The tables need not be whole. It is enough that both have all the rows of everyone whom the change touches, of the
    cohorts that it changes, and of the `rescored_rides`.
    """
    if _shape(old) != _shape(new):
        return None
    touched = _touched_keys(old.tables, new.tables)
    before, after = (_network_of(state, touched) for state in (old, new))
    change = GraphChange()
    for label, table in after.nodes.items():
        was, now = (_without_scores(each) for each in (before.nodes[label], table))
        change.gone[label] = was.select([0]).filter(~_among(was.column(0), now.column(0)))
        change.nodes[label] = now.filter(_among(now.column(0), _differing(was, now).column(0)))
    for link in after.relationships:
        was, now = (_without_scores(each.keyed(link, each.relationships[link])) for each in (before, after))
        if "weight" in now.column_names:  # which is a share of the touched rides alone
            was, now = was.drop_columns("weight"), now.drop_columns("weight")
        change.unlinked[link] = _differing(was, now).group_by(_ENDS, use_threads=False).aggregate([])
        change.linked[link] = _between(now, change.unlinked[link])
    _count_pairs(change, new, [link for link, table in after.relationships.items() if "weight" in table.column_names])
    _add_scores(change, old, new, touched)
    _add_embeddings(change, old, new)
    return change


def _shape(state: GraphInputs) -> list[object]:
    """Return the grid's generation and the properties' names and types. A grid keeps it when its centres move."""
    frames = (state.tables.rides, state.tables.drivers, state.tables.passengers)
    return [state.grid.generation if state.grid else None, *(frame.dtypes.to_dict() for frame in frames)]


def _touched_keys(old: NetworkInput, new: NetworkInput) -> TouchedKeys:
    def keys(name: str, key: str, *, ordered: bool = False) -> pa.Array:
        frames = [getattr(tables, name) for tables in (old, new)]
        if frames[0] is frames[1]:
            return _NOTHING
        if ordered:  # the order of a ride's rows decides that of its stops
            frames = [frame.assign(_row=frame.groupby(key, sort=False).cumcount()) for frame in frames]
        was, now = (pa.Table.from_pandas(frame, preserve_index=False, nthreads=1) for frame in frames)
        return _union(_differing(was, now)[key])

    rides = _union(keys("rides", "ride_id", ordered=True), keys("waypoints", "ride_id", ordered=True))
    cohorts = keys("members", "cohort")
    drivers, passengers = [keys("drivers", "id")], [keys("passengers", "id"), keys("requests", "passenger_id")]
    for tables in (old, new):
        seats = _rows(tables.rides, "ride_id", rides)
        drivers.append(seats["driver_id"])
        passengers += [seats["passenger_id"], _rows(tables.members, "cohort", cohorts)["passenger_id"]]
    return TouchedKeys(rides, _union(*drivers), _union(*passengers), cohorts)


def _network_of(state: GraphInputs, keys: TouchedKeys) -> Network:
    """Return the network of some keys alone, and of the spots, with neither a run's outputs nor NEXT_TO."""
    return build_network(_tables_of(state.tables, keys), state.grid, RunOutputs(), next_to=False)


def _tables_of(tables: NetworkInput, keys: TouchedKeys) -> NetworkInput:
    """Return the rows of some keys, with everyone whom those rides name."""
    rides = _rows(tables.rides, "ride_id", keys.rides)
    return NetworkInput(
        rides,
        _rows(tables.waypoints, "ride_id", keys.rides),
        _rows(tables.requests, "passenger_id", keys.passengers),
        _rows(tables.drivers, "id", _union(keys.drivers, rides["driver_id"])),
        _rows(tables.passengers, "id", _union(keys.passengers, rides["passenger_id"])),
        _rows(tables.members, "cohort", keys.cohorts),
    )


def _count_pairs(change: GraphChange, new: GraphInputs, counted: list[RelationshipType]) -> None:
    """Give each affected pair its count over all rides. One ride changes the weight of every pair of its people."""
    sources = {link: _union(change.unlinked[link]["source"]) for link in counted}
    seats, is_theirs = new.tables.rides, np.zeros(len(new.tables.rides), bool)
    for link, ids in sources.items():
        is_theirs |= _among(seats[f"{link.source.lower()}_id"], ids)
    theirs = _network_of(new, TouchedKeys(rides=_union(seats["ride_id"][is_theirs])))
    for link, ids in sources.items():
        pairs = theirs.keyed(link, theirs.relationships[link])
        pairs = pairs.filter(_among(pairs["source"], ids))  # others' rides are not all here
        change.linked[link] = _between(pairs, change.unlinked[link])
        totals = pairs.group_by("source", use_threads=False).aggregate([("rides", "sum"), ("rides", "count")])
        total = totals["rides_sum"].cast(pa.float64())
        change.totals[link] = pa.table(
            {"source": totals["source"], "total": total, "relationships": totals["rides_count"]}
        )


def rescored_rides(old: RunOutputs, new: RunOutputs) -> pa.Array:
    """Return the ids of the rides whose scores differ, or which only one side has scored."""
    known = [each.scores[["ride_id", "passenger_id", *SCORES]] for each in (old, new) if each.scores is not None]
    if len(known) < 2:
        return _union(_NOTHING, *(frame["ride_id"] for frame in known))
    return _union(_differing(*(pa.Table.from_pandas(frame, preserve_index=False) for frame in known))["ride_id"])


def _add_scores(change: GraphChange, old: GraphInputs, new: GraphInputs, touched: TouchedKeys) -> None:
    """Add the scores of the touched rides, and of every other ride that was scored differently."""
    if old.outputs.scores is None and new.outputs.scores is None:
        return
    rescored = rescored_rides(old.outputs, new.outputs)
    tables = _tables_of(new.tables, TouchedKeys(rides=_union(touched.rides, rescored)))
    change.node_outputs["Ride"], change.link_outputs[_TOOK] = ride_scores(tables, new.outputs.scores)


def _add_embeddings(change: GraphChange, old: GraphInputs, new: GraphInputs) -> None:
    """Add the embeddings that differ, and those of new nodes."""
    for label in EMBEDDED_LABELS:
        embeddings = [state.outputs.embeddings.get(label.lower()) for state in (old, new)]
        if all(each is None for each in embeddings):
            continue
        known, ids = (_ids(state, label) for state in (old, new))
        was, now = (vectors_of(ids, each) for each in embeddings)
        was[~_among(ids, known)] = 0
        differs = (was != now).any(axis=1) if was.shape == now.shape else was.any(axis=1) | now.any(axis=1)
        change.node_outputs[label] = pa.table({"id": ids.filter(differs), "embedding": embedding_column(now[differs])})


def _ids(state: GraphInputs, label: str) -> pa.Array:
    if label == "Spot":
        return text(state.grid.spots["id"]) if state.grid else _NOTHING
    return text((state.tables.drivers if label == "Driver" else state.tables.passengers)["id"])


def _without_scores(table: pa.Table) -> pa.Table:
    return table.select([name for name in table.column_names if name not in SCORES])


def _among(values: Text, ids: Text) -> np.ndarray:
    return rows_of(values, ids) >= 0


def _rows(frame: pd.DataFrame, key: str, ids: pa.Array) -> pd.DataFrame:
    return frame[_among(frame[key], ids)].reset_index(drop=True)


def _union(*ids: Text) -> pa.Array:
    return pc.unique(pa.concat_arrays([text(each) for each in ids])).drop_null()


def _between(relationships: pa.Table, pairs: pa.Table) -> pa.Table:
    """Return the relationships whose ends are one of the pairs."""
    ends = relationships.select(_ENDS).schema
    return relationships.join(pairs.select(_ENDS).cast(ends), _ENDS, join_type="left semi", use_threads=False)


def _differing(one: pa.Table, other: pa.Table) -> pa.Table:
    """Return the rows that one table has more often than the other. Missing values count as equal."""
    other = other.select(one.column_names)
    if one.equals(other):
        return one.slice(0, 0)
    with _duckdb().cursor() as sql:
        for name, table in (("one", one), ("other", other)):  # DuckDB would take names of any case for the same
            sql.register(name, table.rename_columns([f"c{place}" for place in range(table.num_columns)]))
        rows = sql.sql("(FROM one EXCEPT ALL FROM other) UNION ALL (FROM other EXCEPT ALL FROM one)").to_arrow_table()
    return rows.rename_columns(one.column_names)


@cache
def _duckdb() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": ""})

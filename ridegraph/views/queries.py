"""The named queries and the schema, and a query's result as a graph or a list of passengers."""

import re
from itertools import pairwise
from typing import Any

import pandas as pd

from graph import cypher_files
from ridegraph.errors import InputError
from ridegraph.jobs.network.query import named_queries
from ridegraph.results import QueryResult
from ridegraph.views.snapshot import Snapshot, cached_view

__all__ = ["named_queries"]
_NODE_COLUMN = re.compile(r"(?:^|_)(driver|passenger|spot|ride|cohort)(?:_id)?$")
_NODES = ("Driver", "Passenger", "Spot", "Ride", "Cohort")
DRAWN_ROWS = 80


@cached_view
def answer(
    snapshot: Snapshot, cypher: str | None = None, name: str | None = None, parameters: tuple[tuple[str, Any], ...] = ()
) -> QueryResult:
    """Run a Cypher statement or a named query. The parameters are pairs, since a cache key must be hashable."""
    return snapshot.workspace.query(cypher, name=name, parameters=dict(parameters))


def schema(snapshot: Snapshot) -> str:
    """Return the graph's schema as text, with a last comment that says which store holds it."""
    engine = "Neo4j" if snapshot.status.store == "neo4j" else "the embedded store: no type(), toFloat() or datetime()"
    return f"{cypher_files.read('schema/summary')}// This workspace is on {engine}."


def as_table(result: QueryResult) -> pd.DataFrame:
    """Return a result as a table. A repeated column name is numbered, as a page cannot show two alike."""
    names = pd.Series(result.columns, dtype="str")
    repeat = names.groupby(names).cumcount()
    return result.to_frame().set_axis(names.mask(repeat > 0, names + " " + (repeat + 1).astype("str")), axis=1)


def as_edges(result: QueryResult) -> pd.DataFrame:
    """Return the first `DRAWN_ROWS` rows of a result as edges, in the form of `network.neighbourhood`.

    Within a row, each node is linked to the next, and a lone node to itself. A column with a name like `driver` or
    `driver_id` is taken to hold the ids of such nodes.
    """
    links = []
    for row in result.rows[:DRAWN_ROWS]:
        nodes = [node for column, value in zip(result.columns, row, strict=True) for node in _nodes(column, value)]
        links += [(*source, *target) for source, target in pairwise(nodes if len(nodes) > 1 else nodes * 2)]
    edges = pd.DataFrame(links, columns=["source_type", "source", "target_type", "target"], dtype="str")
    return edges.value_counts().reset_index(name="weight")


def passenger_columns(result: QueryResult) -> dict[str, list[str]]:
    """Return the distinct passenger ids in each column that holds any, by the column's name."""
    found = {}
    for position, column in enumerate(result.columns):
        nodes = (node for row in result.rows for node in _nodes(column, row[position]))
        if ids := list(dict.fromkeys(identity for kind, identity in nodes if kind == "passenger")):
            found[column] = ids
    return found


def check_whole(result: QueryResult) -> None:
    """Refuse to make a cohort of a result that was cut short, since it would silently lack passengers."""
    if result.truncated:
        raise InputError(
            f"Only the first {len(result.rows):,} rows were read, so this result cannot be saved as a cohort. Narrow "
            "the query, or return each passenger once, with RETURN DISTINCT p.id AS passenger. `ridegraph cohort "
            "create NAME --cypher QUERY` saves a longer result whole."
        )


def _nodes(column: str, value: Any) -> list[tuple[str, str]]:
    """Return the type and id of each node in one cell, which may hold a node, a path, a list or an id."""
    match value:
        case {"_label": label} if label in _NODES:
            return [(label.lower(), str(value.get("id", value.get("name"))))]
        case {"nodes": list(items)} | list(items):
            return [node for item in items for node in _nodes(column, item)]
        case str() if named := _NODE_COLUMN.search(column.lower()):
            return [(named[1], value)]
    return []

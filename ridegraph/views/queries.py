"""The named queries and the schema, and a query's result as a graph or a list of passengers."""

import re
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import pandas as pd

from graph import cypher_files
from ridegraph.api import Workspace
from ridegraph.errors import InputError
from ridegraph.jobs.network.query import NamedQuery, named_queries, typed_parameter
from ridegraph.results import Progress, QueryResult
from ridegraph.views.background import tasks
from ridegraph.views.snapshot import Snapshot, cached_view, no_progress
from ridegraph.workspace.stores import open_store, store_in_use

__all__ = ["NamedQuery", "named_queries", "typed_parameter"]
_NODE_COLUMN = re.compile(r"(?:^|_)(driver|passenger|spot|ride|cohort)(?:_id)?$")
_NODES = ("Driver", "Passenger", "Spot", "Ride", "Cohort")
DRAWN_ROWS = 80


def saved(snapshot: Snapshot) -> dict[str, NamedQuery]:
    """Return the saved queries by name, as they are now: saving one makes no new snapshot."""
    rows = snapshot.workspace.saved_queries()
    return dict(zip(rows["name"], map(NamedQuery, rows["cypher"]), strict=True))


def must_wait_for_graph(snapshot: Snapshot) -> bool:
    """Return whether the next query would first have to build a large embedded graph."""
    if store_in_use(snapshot.manifest).kind != "embedded" or not tasks.is_large(snapshot):
        return False
    with open_store(snapshot.folder, snapshot.manifest, no_progress) as store:
        return not store.holds(str(snapshot.manifest.graph))


def answer(snapshot: Snapshot, cypher: str, parameters: dict[str, Any], *, remember: bool) -> tasks.Task[QueryResult]:
    """Start a statement, unless it has been started on this snapshot, and with `remember` add it to the history."""
    return _started(snapshot, cypher, _Parameters(parameters), remember)


class _Parameters(dict[str, Any]):
    """A query's parameters, as the key of a cache. They may hold lists."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(repr(self))


@cached_view
def _started(snapshot: Snapshot, cypher: str, parameters: _Parameters, remember: bool) -> tasks.Task[QueryResult]:
    work = partial(_answer, snapshot.folder.path, cypher, dict(parameters), remember)
    return tasks.Task(work, apart=must_wait_for_graph(snapshot))


def _answer(path: Path, cypher: str, parameters: dict[str, Any], remember: bool, progress: Progress) -> QueryResult:
    return Workspace(path, progress=progress).query(cypher, parameters=parameters, remember=remember)


def schema(snapshot: Snapshot) -> str:
    """Return the graph's schema as text, with a last comment that says which store holds it."""
    engine = "the embedded store" if store_in_use(snapshot.manifest).kind == "embedded" else "Neo4j"
    return f"{cypher_files.read('schema/summary')}// This workspace is on {engine}."


def as_table(result: QueryResult) -> pd.DataFrame:
    """Return a result as a table. A repeated column name is numbered, as a page cannot show two alike."""
    names = pd.Series(result.columns, dtype="str")
    repeat = names.groupby(names).cumcount()
    return result.to_frame().set_axis(names.mask(repeat > 0, names + " " + (repeat + 1).astype("str")), axis=1)


def as_edges(result: QueryResult) -> pd.DataFrame:
    """Return the first `DRAWN_ROWS` rows of a result as edges, in the form of `edges_around`.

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
            "the query, or return each passenger once, with RETURN DISTINCT p.id AS passenger."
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

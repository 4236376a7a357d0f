"""The transactions that apply a change to a running Neo4j, and which of them may run side by side."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from graph import cypher_files
from graph.changes import GraphChange
from graph.cypher_files import quote
from graph.network import KEYS, Relationships, RelationshipType, iso_text
from graph.server.annotations import with_annotations

_BATCH = 10_000  # rows in a transaction
_REWEIGHED = 50_000  # relationships in a transaction


@dataclass(frozen=True)
class CypherBatch:
    """One transaction: a statement, and the nodes or relationships that it receives as `$rows`."""

    statement: str
    rows: pa.Table

    def records(self) -> list[dict[str, Any]]:
        """Return the rows as the driver takes them."""
        return list(pa.table(list(map(_plain, self.rows.columns)), names=self.rows.column_names).to_pylist())


Chain = list[CypherBatch]
Phase = list[Chain]


def updates(change: GraphChange, retired: Collection[str] = ()) -> list[Phase]:
    """Return the transactions that apply a change, in phases. Each must end before the next begins.

    The batches of a chain run one after the other. The chains of a phase may run together, as no two want the same
    lock. Adding or deleting a relationship locks others of its two nodes, so those batches share a chain. Setting a
    property locks nothing else.

    Args:
        change: What to write.
        retired: Properties to take off each of the change's `nodes` whose table has no such column.
    """
    deleting = _of_links("delete_relationships", change.unlinked) + _of_nodes("delete_nodes", change.gone)
    merging = _of_nodes("merge_nodes", change.nodes, retired)
    linking = _of_links("create_relationships", change.linked)
    weighing = [each for link, totals in change.totals.items() for each in _reweighing(link, totals)]
    outputs = _of_nodes("merge_nodes", change.node_outputs) + _of_links("set_relationships", change.link_outputs)
    return [[deleting], [[each] for each in merging], [linking], [[each] for each in weighing + outputs]]


def _of_nodes(name: str, tables: dict[str, pa.Table], retired: Collection[str] = ()) -> Chain:
    batches: Chain = []
    for label, table in tables.items():
        removals = [f"{quote(each)}: null" for each in sorted(retired) if each not in table.column_names]
        properties = ", ".join(_properties(table.drop_columns(KEYS[label])) + removals)
        batches += _batched(name, table, label=quote(label), key=quote(KEYS[label]), properties=properties)
    return batches


def _of_links(name: str, tables: Relationships) -> Chain:
    batches: Chain = []
    for link, table in tables.items():
        properties = ", ".join(_properties(table.drop_columns(["source", "target"])))
        batches += _batched(name, table, properties=properties, **_names(link))
    return batches


def _names(link: RelationshipType) -> dict[str, str]:
    names = link._asdict() | {"source_key": KEYS[link.source], "target_key": KEYS[link.target]}
    return {part: quote(name) for part, name in names.items()}


def _properties(table: pa.Table) -> list[str]:
    """Return the entries of a Cypher map that takes each of the table's columns from `row`."""
    cells = {name: f"row.{quote(name)}" for name in table.column_names}
    cells |= {name: f"localdatetime({cell})" for name, cell in cells.items() if pa.types.is_timestamp(table[name].type)}
    return [f"{quote(name)}: {cell}" for name, cell in cells.items()]


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return times as text, since the driver takes longer to pack a time than the server to store its node."""
    if pa.types.is_dictionary(column.type):
        return column.cast(column.type.value_type)
    return iso_text(column) if pa.types.is_timestamp(column.type) else column


def _batched(name: str, rows: pa.Table, **fragments: str) -> Chain:
    statement = with_annotations(f"load/neo4j_{name}", **fragments)
    return [CypherBatch(statement, rows.slice(first, _BATCH)) for first in range(0, rows.num_rows, _BATCH)]


def _reweighing(link: RelationshipType, totals: pa.Table) -> Chain:
    """Return the batches that set weights. Each source comes with its total of rides, so one pass is enough."""
    statement, rows = cypher_files.read("load/neo4j_reweigh", **_names(link)), totals.select(["source", "total"])
    firsts = np.flatnonzero(np.diff(np.cumsum(totals["relationships"].to_numpy()) // _REWEIGHED, prepend=-1))
    return [CypherBatch(statement, rows[first:end]) for first, end in pairwise([*firsts, len(rows)])]

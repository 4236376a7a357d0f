"""The transactions that bring a running Neo4j from one ledger to the next, and which may run side by side."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from graph import cypher_files
from graph.counting import Rows
from graph.cypher_files import quote
from graph.network import Network, RelationshipType, iso_text
from graph.stores.ledger import Ledger

_BATCH = 10_000  # rows in a transaction
_REWEIGHED = 50_000  # relationships in a transaction


@dataclass(frozen=True)
class CypherBatch:
    """One transaction: a statement, and the rows that it receives as `$rows`.

    Attributes:
        statement: The Cypher.
        rows: The nodes or relationships.
        link: The type of relationship, if the rows hold its ends as row numbers of the node tables.
    """

    statement: str
    rows: pa.Table
    link: RelationshipType | None = None

    def records(self, network: Network) -> list[dict[str, Any]]:
        """Return the rows as the driver takes them.

        Times go as text, since the driver takes longer to pack a time than the server to store its node.
        """
        rows = network.keyed(self.link, self.rows) if self.link else self.rows
        columns = [iso_text(column) if pa.types.is_timestamp(column.type) else column for column in rows.columns]
        return list(pa.table(columns, names=rows.column_names).to_pylist())


Chain = list[CypherBatch]
Phase = list[Chain]


def updates(network: Network, ledger: Ledger) -> list[Phase]:
    """Return the transactions that apply the ledger's changes, in phases. Each must end before the next begins.

    The batches of a chain run one after the other. The chains of a phase may run together, as no two want the same
    lock. Adding or deleting a relationship locks others of its two nodes, so those batches share a chain. Setting a
    property locks nothing else, so one type is reweighed while a type between two other labels is added.
    """
    deleting: Chain = []
    merging: Phase = []
    for label, table in network.nodes.items():
        nodes = ledger.nodes(label)
        names = {"label": quote(label), "key": quote(network.key(label)), "properties": _properties(table)}
        deleting += _batched("delete_nodes", names, nodes.gone)
        merging += [[each] for each in _batched("merge_nodes", names, nodes.fresh)]
    linking: dict[RelationshipType, Phase] = {link: [] for link in network.relationships}
    for link, table in network.relationships.items():
        changes, names = ledger.relationships(link), {part: quote(name) for part, name in link._asdict().items()}
        names |= {"source_key": quote(network.key(link.source)), "target_key": quote(network.key(link.target))}
        names["properties"] = _properties(table.drop_columns(["source", "target"]))
        deleting += _batched("delete_relationships", names, changes.outdated, link)
        linking[link].insert(0, _batched("create_relationships", names, changes.fresh, link))
        if len(changes.reweighed):
            apart = (linking[each] for each in linking if not {each.source, each.target} & {link.source, link.target})
            next(apart, merging).extend([each] for each in _reweighing(network, link, names, changes.reweighed))
    return [[deleting], merging, *linking.values()]


def _properties(table: pa.Table) -> str:
    """Return the inside of a Cypher map that takes each of the table's columns from `row`."""
    cells = {name: f"row.{quote(name)}" for name in table.column_names}
    cells |= {name: f"localdatetime({cell})" for name, cell in cells.items() if pa.types.is_timestamp(table[name].type)}
    return ", ".join(f"{quote(name)}: {cell}" for name, cell in cells.items())


def _batched(name: str, names: dict[str, str], rows: pa.Table, link: RelationshipType | None = None) -> Chain:
    statement = cypher_files.read(f"load/neo4j_{name}", **names)
    return [CypherBatch(statement, rows.slice(first, _BATCH), link) for first in range(0, rows.num_rows, _BATCH)]


def _reweighing(network: Network, link: RelationshipType, names: dict[str, str], sources: Rows) -> list[CypherBatch]:
    """Return the batches that set weights. Each source comes with its total `rides`, so one pass is enough."""
    table, statement = network.relationships[link], cypher_files.read("load/neo4j_reweigh", **names)
    source = table["source"].to_numpy()
    totals = np.bincount(source, table["rides"].to_numpy())[sources]
    rows = pa.table({"source": network.nodes[link.source].column(0).take(sources), "total": totals})
    firsts = np.flatnonzero(np.diff(np.cumsum(np.bincount(source)[sources]) // _REWEIGHED, prepend=-1))
    return [CypherBatch(statement, rows[first:end]) for first, end in pairwise([*firsts, len(rows)])]

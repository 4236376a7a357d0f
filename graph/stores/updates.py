"""The statements that bring a running Neo4j from one ledger to the next."""

from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa

from graph import cypher_files
from graph.cypher_files import quote
from graph.network import Link, Network
from graph.stores.ledger import Ledger

_BATCH = 10_000  # rows in a transaction
_REWEIGHED = 50_000  # relationships in a transaction, on average


@dataclass(frozen=True)
class Update:
    statement: str
    rows: pa.Table
    link: Link | None = None  # if the rows hold its ends as rows of the node tables
    batch: int = _BATCH

    def batches(self, network: Network) -> Iterator[pa.Table]:
        for first in range(0, self.rows.num_rows, self.batch):
            rows = self.rows.slice(first, self.batch)
            yield network.keyed(self.link, rows) if self.link else rows


def updates(network: Network, ledger: Ledger) -> Iterator[Update]:
    for label in network.nodes:
        nodes, names = ledger.nodes(label), {"label": quote(label), "key": quote(network.key(label))}
        yield Update(cypher_files.read("load/neo4j_delete_nodes", **names), nodes.gone)
        yield Update(cypher_files.read("load/neo4j_merge_nodes", **names), nodes.fresh)
    for link, table in network.relationships.items():
        links, names = ledger.links(link), {part: quote(name) for part, name in link._asdict().items()}
        names |= {"source_key": quote(network.key(link.source)), "target_key": quote(network.key(link.target))}
        names["properties"] = ", ".join(f"{quote(name)}: row.{quote(name)}" for name in table.column_names[2:])
        yield Update(cypher_files.read("load/neo4j_delete_relationships", **names), links.outdated, link)
        yield Update(cypher_files.read("load/neo4j_create_relationships", **names), links.fresh, link)
        if len(links.reweighed):
            sources = network.nodes[link.source].column(0)
            batch = min(max(_REWEIGHED * len(sources) // table.num_rows, 1), _BATCH)
            rows = pa.table({"source": sources.take(links.reweighed)})
            yield Update(cypher_files.read("load/neo4j_reweigh", **names), rows, batch=batch)

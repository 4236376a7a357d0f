"""The first write to the local Neo4j, against batched UNWIND and MERGE with the constraints in place.

Both start from the finished tables and a server that is running. RideGraph's time includes the restart.
"""

from functools import partial

import pyarrow as pa

from benchmarks.speed.bench import Bench
from benchmarks.speed.graph_tables import empty_neo4j, network_of
from benchmarks.speed.timing import Timing, measure
from graph import cypher_files
from graph.network import KEYS, Network
from graph.stores.bolt import Bolt

_BATCH = 10_000
_TELLS_APART = {"STOPPED_AT": "position", "NEXT_TO": "kind", "REQUESTED": "at"}  # two between the same nodes


def run(bench: Bench) -> None:
    network = network_of(bench.city.workspace)

    def ours() -> Timing:
        with empty_neo4j(bench.city) as (store, _):
            return measure(partial(store.write, network, "first"), units=network.rows)

    def merging() -> Timing:
        with empty_neo4j(bench.city) as (_, bolt):
            return measure(partial(_merge, bolt, network), units=network.rows)

    bench.speed_up("first load into Neo4j", *bench.trials({"RideGraph": ours, "UNWIND and MERGE": merging}), at_least=3)


def _merge(bolt: Bolt, network: Network) -> None:
    with bolt.driver() as driver:

        def send(statement: str, table: pa.Table) -> None:
            for batch in table.to_batches(_BATCH):
                driver.execute_query(
                    f"UNWIND $rows AS row {statement}", rows=batch.to_pylist(), database_=bolt.database
                )

        for statement in cypher_files.statements("schema/neo4j"):
            driver.execute_query(statement, database_=bolt.database)
        for label, table in network.nodes.items():
            send(f"MERGE (n:{label} {{{KEYS[label]}: row.{KEYS[label]}}}) SET n = row", table)
        for link, table in network.relationships.items():
            key = _TELLS_APART.get(link.type)
            send(
                f"MATCH (a:{link.source} {{{KEYS[link.source]}: row.source}}) "
                f"MATCH (b:{link.target} {{{KEYS[link.target]}: row.target}}) "
                f"MERGE (a)-[r:{link.type} {f'{{{key}: row.{key}}}' if key else ''}]->(b) "
                + " ".join(f"SET r.{name} = row.{name}" for name in table.column_names[2:] if name != key),
                network.keyed(link, table),
            )

"""The Neo4j store. One `RideGraph` node stamps the database with its workspace and the version that it holds."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Any

import neo4j
import pandas as pd
import pyarrow as pa

from graph import cypher_files
from graph.cypher_files import quote
from graph.errors import BadRequestError, GraphError
from graph.network import Network
from graph.stores.bolt import Bolt
from graph.stores.ledger import record_difference
from graph.stores.store import EDGE_COLUMNS
from graph.stores.vector_index import vector_indexes

_BATCH = 10_000
_LABELS = ("Driver", "Passenger", "Ride", "Spot", "Cohort", "RideGraph")
_TYPES = ("DROVE", "TOOK", "STOPPED_AT", "RODE_WITH", "VISITED", "NEXT_TO", "REQUESTED", "IN_COHORT")


class Neo4jStore:
    def __init__(
        self,
        bolt: Bolt,
        folder: Path,
        workspace_id: str,
        *,
        is_twin: Callable[[Path], bool] = lambda folder: False,
        progress: Callable[[str, int, int], None] = lambda stage, done, total: None,
    ) -> None:
        """`is_twin` says whether the folder that last wrote here still holds another copy of this workspace."""
        self._bolt = bolt
        self._folder = folder
        self._workspace_id = workspace_id
        self._is_twin = is_twin
        self._progress = progress
        self._driver = bolt.driver()
        try:
            with bolt.explained():
                self._driver.verify_connectivity()  # fails at once, where a query would retry
        except GraphError:
            self.close()
            raise

    def holds(self, version: str) -> bool:
        stamp = self._stamp()
        return stamp.get("workspace") == self._workspace_id and stamp.get("version") == version

    def check_writable(self) -> None:
        self._intact_version()

    def write(self, network: Network, version: str, *, afresh: bool = False) -> None:
        """Send the difference from what the database holds. Until that is done, it holds no version at all."""
        held = self._intact_version()
        sent = self._folder / held if held and not afresh and (self._folder / held / "complete").exists() else None
        for statement in cypher_files.statements("schema/neo4j"):
            self._run(statement)
        owner: dict[str, Any] = {"workspace": self._workspace_id, "folder": str(self._folder)}
        if not self._run(cypher_files.read("load/neo4j_claim"), **owner):
            raise self._refusal("the graph of another workspace")
        if sent is None:
            self._clear()
        ledger = self._folder / version
        ledger.mkdir(parents=True)
        with vector_indexes(self._run, network):
            self._send(network, sent, ledger)
        (ledger / "complete").touch()
        self._run(cypher_files.read("load/neo4j_seal"), version=version, counts=json.dumps(self._counts()))

    def edges(self, version: str, query: str, before: datetime) -> pd.DataFrame:
        chunks = self._run(cypher_files.read("load/neo4j_edge_chunks", query=query), read=True, before=before)
        if not self.holds(version):
            raise GraphError(f"The graph at {self._bolt.uri} changed while it was being read. Try again.")
        frames = [pd.DataFrame(dict(chunk)) for chunk in chunks] or [pd.DataFrame(columns=list(EDGE_COLUMNS))]
        return pd.concat(frames, ignore_index=True)[list(EDGE_COLUMNS)].astype(EDGE_COLUMNS)

    def address(self, version: str) -> Mapping[str, Any]:
        return {"bolt": asdict(self._bolt)}

    def close(self) -> None:
        self._driver.close()

    def _intact_version(self) -> str | None:
        """The version held, or None if the graph is absent or partial. Refuses a database with anything else in it."""
        stamp, counts = self._stamp(), self._counts()
        if not stamp and counts["nodes"]:
            raise self._refusal(f"{counts['nodes']:,} nodes that RideGraph did not write")
        if not stamp:
            return None
        if stamp.get("workspace") != self._workspace_id:
            raise self._refusal("the graph of another workspace")
        if stamp["folder"] != str(self._folder) and self._is_twin(Path(stamp["folder"])):
            raise self._refusal(f"the graph of {Path(stamp['folder']).parent}, another copy of this workspace")
        in_use = self._run(cypher_files.read("load/neo4j_names"), read=True)[0]["names"]
        if foreign := sorted(set(in_use) - {*_LABELS, *_TYPES}):
            raise self._refusal(f"data that RideGraph did not write ({', '.join(foreign[:5])})")
        # An earlier release sealed no count for the labels that it did not have.
        sealed = dict.fromkeys(counts, 0) | json.loads(stamp["counts"]) if "version" in stamp else counts
        unlabelled = counts["nodes"] > sum(counts[label] for label in _LABELS)
        if unlabelled or any(count > sealed[name] for name, count in counts.items()):
            raise self._refusal("nodes or relationships that RideGraph did not write")
        return stamp.get("version") if counts == sealed else None

    def _refusal(self, what: str) -> BadRequestError:
        return BadRequestError(
            f"The database at {self._bolt.uri} holds {what}, so nothing was written to it. Use an empty database, "
            "or run `ridegraph neo4j start` for a server of this workspace's own."
        )

    def _stamp(self) -> dict[str, Any]:
        found = self._run(cypher_files.read("load/neo4j_stamp"), read=True)
        return found[0]["stamp"] if found else {}

    def _counts(self) -> dict[str, int]:
        patterns = {"nodes": "()"} | {name: f"(:{quote(name)})" for name in _LABELS}
        patterns |= {name: f"()-[:{quote(name)}]->()" for name in _TYPES}
        return {
            name: self._run(cypher_files.read("load/neo4j_count", pattern=pattern), read=True)[0][0]
            for name, pattern in patterns.items()
        }

    def _clear(self) -> None:
        with self._bolt.explained(), self._driver.session(database=self._bolt.database) as session:
            for statement in cypher_files.statements("load/neo4j_clear"):
                session.run(statement).consume()  # IN TRANSACTIONS cannot run in a managed transaction

    def _send(self, network: Network, sent: Path | None, ledger: Path) -> None:
        steps: list[tuple[str, pa.Table]] = []
        for label, table in network.nodes.items():
            file, key = f"{label}.parquet", network.key(label)
            change = record_difference(table, [key], sent=sent and sent / file, ledger=ledger / file)
            names = {"label": quote(label), "key": quote(key)}
            steps.append((cypher_files.read("load/neo4j_delete_nodes", **names), change.gone))
            steps.append((cypher_files.read("load/neo4j_merge_nodes", **names), change.fresh))
        for link in network.relationships:
            table = network.keyed(link)
            file = f"{'-'.join(link)}.parquet"
            change = record_difference(table, ["source", "target"], sent=sent and sent / file, ledger=ledger / file)
            names = {part: quote(name) for part, name in link._asdict().items()}
            names |= {"source_key": quote(network.key(link.source)), "target_key": quote(network.key(link.target))}
            properties = ", ".join(f"{quote(name)}: row.{quote(name)}" for name in table.column_names[2:])
            outdated = pa.concat_tables([change.gone, change.stale])
            steps.append((cypher_files.read("load/neo4j_delete_relationships", **names), outdated))
            create = cypher_files.read("load/neo4j_create_relationships", properties=properties, **names)
            steps.append((create, change.fresh))

        done, total = 0, sum(rows.num_rows for _, rows in steps)
        for statement, rows in steps:
            for batch in rows.to_batches(_BATCH):
                self._run(statement, rows=batch.to_pylist())
                done += batch.num_rows
                self._progress("Writing to Neo4j", done, total)

    def _run(self, statement: str, *, read: bool = False, **parameters: Any) -> list[neo4j.Record]:
        routing = neo4j.RoutingControl.READ if read else neo4j.RoutingControl.WRITE
        with self._bolt.explained():
            return self._driver.execute_query(statement, parameters, routing, self._bolt.database).records

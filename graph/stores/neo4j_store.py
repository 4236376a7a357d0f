"""The Neo4j store. One `RideGraph` node stamps the database with its workspace and the version that it holds."""

import json
import re
import shutil
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import asdict, replace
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
from graph.server.importer import importing
from graph.server.local import LocalServer
from graph.stores.bolt import Bolt
from graph.stores.ledger import Ledger
from graph.stores.side_by_side import side_by_side
from graph.stores.store import EDGE_COLUMNS, GRAPH_FORMAT
from graph.stores.updates import CypherBatch, updates
from graph.stores.vector_index import vector_indexes

WORTH_IMPORTING = 2_500_000  # nodes and relationships. Fewer are sent sooner than the server restarts
_LABELS = ("Driver", "Passenger", "Ride", "Spot", "Cohort", "RideGraph")
_TYPES = ("DROVE", "TOOK", "STOPPED_AT", "RODE_WITH", "VISITED", "NEXT_TO", "REQUESTED", "IN_COHORT")


class Neo4jStore:
    """A `Store` in a Neo4j database, which holds one version at a time. The protocol describes its methods.

    Args:
        bolt: The database's address and login.
        folder: Where the ledger of each version is kept.
        workspace_id: The workspace whose stamp the database must bear, unless it is empty.
        server: The server at `bolt`, if it is the workspace's own and so may be restarted.
        is_twin: Says whether the folder that last wrote to the database still holds another copy of this workspace.
        progress: Is called with the stage of a write, the rows done and the rows in all.

    Attributes:
        remote: The server's address and login, or None if it is the workspace's own.

    Raises:
        GraphError: The server does not answer, or refuses the login.
    """

    def __init__(
        self,
        bolt: Bolt,
        folder: Path,
        workspace_id: str,
        *,
        server: LocalServer | None = None,
        is_twin: Callable[[Path], bool] = lambda folder: False,
        progress: Callable[[str, int, int], None] = lambda stage, done, total: None,
    ) -> None:
        self.remote = None if server else bolt
        self._bolt, self._server = bolt, server
        self._folder, self._workspace_id = folder, workspace_id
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
        return self._format_of(version) == GRAPH_FORMAT

    def holds_outdated(self, version: str) -> bool:
        return self._format_of(version) not in (None, GRAPH_FORMAT)

    def check_writable(self) -> None:
        self._intact_version()

    def write(self, network: Network, version: str, *, afresh: bool = False) -> None:
        """Send the difference from what the database holds. Until that is done, it holds no version at all."""
        held = self._intact_version()
        sent = self._folder / held if held and not afresh and (self._folder / held / "complete").exists() else None
        files = self._folder / version
        files.mkdir(parents=True)
        imported = self._import(network, files, replaces_all=sent is None)
        indexes = self._indexes()
        for statement in cypher_files.statements("schema/neo4j"):
            if re.findall(r"ridegraph_\w+", statement)[0] not in indexes:
                self._run(statement)
        self._claim()
        with vector_indexes(self._run, network, indexes):
            if not imported:
                self._send(network, sent, files)
        (files / "complete").touch()
        counts = json.dumps(self._counts())
        self._run(cypher_files.read("load/neo4j_seal"), version=version, format=GRAPH_FORMAT, counts=counts)

    def remove_graph(self) -> bool:
        """Delete this workspace's graph and its stamp from the database. Return whether it held them."""
        if self._stamp().get("workspace") != self._workspace_id:
            return False
        self.check_writable()
        self._claim()
        self._clear()
        self._run(cypher_files.read("load/neo4j_release"))
        return True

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

    def _format_of(self, version: str) -> int | None:
        """Return the graph format in which the database holds this version, or None if it does not hold it."""
        stamp = {} if self._server and self._server.is_restarting() else self._stamp()
        is_held = stamp.get("workspace") == self._workspace_id and stamp.get("version") == version
        return stamp.get("format", 0) if is_held else None

    def _intact_version(self) -> str | None:
        """Return the version held, or None if the graph is absent, partial or in another format.

        Raises:
            BadRequestError: The database holds anything but this workspace's graph.
        """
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
        sealed = json.loads(stamp["counts"]) if "version" in stamp else counts
        unlabelled = counts["nodes"] > sum(counts[label] for label in _LABELS)
        if unlabelled or any(count > sealed.get(name, 0) for name, count in counts.items()):
            raise self._refusal("nodes or relationships that RideGraph did not write")
        return stamp.get("version") if counts == sealed and stamp.get("format") == GRAPH_FORMAT else None

    def _refusal(self, what: str) -> BadRequestError:
        return BadRequestError(
            f"The database at {self._bolt.uri} holds {what}, so nothing was written to it. Use an empty database, "
            "or run `ridegraph neo4j start` for a server of this workspace's own."
        )

    def _stamp(self) -> dict[str, Any]:
        found = self._run(cypher_files.read("load/neo4j_stamp"), read=True)
        return found[0]["stamp"] if found else {}

    def _counts(self) -> dict[str, int]:
        """Return the number of nodes in all, and the number of each of our labels and types."""
        patterns = {"nodes": "()"} | {name: f"(:{quote(name)})" for name in _LABELS}
        patterns |= {name: f"()-[:{quote(name)}]->()" for name in _TYPES}
        parts = [cypher_files.read("load/neo4j_count", pattern=match, name=name) for name, match in patterns.items()]
        return {row["name"]: row["found"] for row in self._run("UNION ALL\n".join(parts), read=True)}

    def _indexes(self) -> dict[str, int | None]:
        """Return each index's name, with the size of its vectors if any. Neo4j's own two are left out."""
        return {row["name"]: row["size"] for row in self._run(cypher_files.read("schema/neo4j_indexes"))}

    def _claim(self) -> None:
        """Stamp the database as this workspace's, and as holding no version."""
        if not self._run(cypher_files.read("load/neo4j_claim"), workspace=self._workspace_id, folder=str(self._folder)):
            raise self._refusal("the graph of another workspace")

    def _import(self, network: Network, files: Path, *, replaces_all: bool) -> bool:
        """Replace the server's database where that is quicker and loses nothing. Return whether it did.

        The old graph can be read until the new one is built, and the new one holds no version until it is sealed.
        """
        if not self._server or network.rows < WORTH_IMPORTING or (not replaces_all and self._counts()["Ride"]):
            return False
        if self._run(cypher_files.read("schema/neo4j_users_constraints")):  # the importer would not enforce them
            return False
        self._progress("Importing into Neo4j", 0, 0)
        stamp = pa.table({"id": ["stamp"], "workspace": [self._workspace_id], "folder": [str(self._folder)]})
        with importing(replace(network, nodes=network.nodes | {"RideGraph": stamp}), files / "import"):
            Ledger(network, files, sent=None)
        self.check_writable()  # again, as someone may have written meanwhile
        self._progress("Restarting Neo4j", 0, 0)
        self._driver.close()
        try:
            self._server.replace_database(files / "import" / "data")
        finally:
            self._driver = self._bolt.driver()
        shutil.rmtree(files / "import")
        return True

    def _clear(self) -> None:
        with self._bolt.explained(), self._driver.session(database=self._bolt.database) as session:
            for statement in cypher_files.statements("load/neo4j_clear"):
                session.run(statement).consume()  # IN TRANSACTIONS cannot run in a managed transaction

    def _send(self, network: Network, sent: Path | None, files: Path) -> None:
        """Send the changes since the ledger in `sent`, or else everything, and write a ledger to `files`."""
        if sent is None:
            self._clear()

        def commit(batch: CypherBatch) -> None:
            self._run(batch.statement, rows=batch.records(network))

        phases = updates(network, Ledger(network, files, sent=sent))
        done, total = 0, sum(len(each.rows) for phase in phases for chain in phase for each in chain)
        for phase in phases:
            with closing(side_by_side(commit, phase)) as committed:
                for batch in committed:
                    done += len(batch.rows)
                    self._progress("Writing to Neo4j", done, total)

    def _run(self, statement: str, *, read: bool = False, **parameters: Any) -> list[neo4j.Record]:
        routing = neo4j.RoutingControl.READ if read else neo4j.RoutingControl.WRITE
        # A bookmark is for a cluster, and one from before an import would be waited for in vain.
        bookmarks = None if self._server else self._driver.execute_query_bookmark_manager
        with self._bolt.explained():
            return self._driver.execute_query(
                statement, parameters, routing, self._bolt.database, bookmark_manager_=bookmarks
            ).records

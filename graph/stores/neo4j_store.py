"""The Neo4j store. One `RideGraph` node stamps the database with its workspace and the version that it holds."""

import json
import re
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import asdict, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import neo4j
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graph import cypher_files
from graph.changes import GraphChange
from graph.cypher_files import quote
from graph.errors import BadRequestError, GraphError
from graph.network import EMBEDDED_LABELS, KEYS, TYPES, Network
from graph.server.added_data import has_added_data
from graph.server.annotations import PARAMETERS, with_annotations
from graph.server.importer import import_network
from graph.server.local import LocalServer
from graph.stores.bolt import Bolt
from graph.stores.edge_pages import edge_pages
from graph.stores.side_by_side import side_by_side
from graph.stores.store import EDGE_COLUMNS, GRAPH_FORMAT
from graph.stores.updates import CypherBatch, updates
from graph.stores.vector_index import vector_indexes

WORTH_IMPORTING = 2_500_000  # nodes and relationships. Fewer are sent sooner than the server restarts
_LABELS = (*KEYS, "RideGraph")
_ELSEWHERE = "Use another database, or run `ridegraph neo4j start` for a server of this workspace's own."


class Neo4jStore:
    """A `Store` in a Neo4j database, which holds one version at a time. The protocol describes its methods.

    Only RideGraph's own labels, types and properties are written. Whatever others add under other names stays.

    Args:
        bolt: The database's address and login.
        folder: The workspace's folder for graphs, which the stamp names and the importer works in.
        workspace_id: The workspace whose stamp the database must bear, unless it is empty.
        reader: The login under which users' queries run, if it is not that of `bolt`.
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
        reader: Bolt | None = None,
        server: LocalServer | None = None,
        is_twin: Callable[[Path], bool] = lambda folder: False,
        progress: Callable[[str, int, int], None] = lambda stage, done, total: None,
    ) -> None:
        self.remote = None if server else bolt
        self._bolt, self._reader, self._server = bolt, reader or bolt, server
        self._folder, self._workspace_id = folder, workspace_id
        self._is_twin = is_twin
        self._progress = progress
        self._driver = bolt.driver()
        try:
            with bolt.explained():
                self._driver.verify_connectivity()  # fails at once, where a query would retry
                if bolt.database is None:  # it is named from here on, as the reader's home may be another
                    self._bolt = replace(bolt, database=self._driver.execute_query("RETURN 1").summary.database)
        except GraphError:
            self.close()
            raise

    def holds(self, version: str) -> bool:
        return self._format_of(version) == GRAPH_FORMAT

    def holds_outdated(self, version: str) -> bool:
        return self._format_of(version) not in (None, GRAPH_FORMAT)

    def check_writable(self) -> None:
        self._intact_version()

    def is_intact(self, version: str) -> bool:
        """Return whether it holds this version with nothing deleted since, so that a change can be applied to it."""
        return self._intact_version() == version

    def write(self, network: Network, version: str) -> None:
        """Write everything. Nodes are updated where they stand, so that what others attached to them stays."""
        self.check_writable()
        imported = self._import(network, self._folder / version)
        with self._writing(version, {label: network.nodes[label] for label in EMBEDDED_LABELS}):
            if not imported:
                self._run_in_parts("load/neo4j_clear_relationships")
                names = (row[0] for row in self._run(cypher_files.read("schema/neo4j_keys"), read=True))
                retired = [name for name in names if re.fullmatch(r"f_\w+|embedding", name)]
                self._send(GraphChange.to_whole(network, {label: self._keys(label) for label in KEYS}), retired)

    def apply(self, change: GraphChange, version: str) -> None:
        """Turn the version that it holds intact into a new one."""
        written = {label: change.node_outputs.get(label) for label in EMBEDDED_LABELS}
        has_vectors = {
            label: table for label, table in written.items() if table and pc.count(table["embedding"]).as_py()
        }
        with self._writing(version, has_vectors):
            self._send(change)

    def disown_version(self) -> None:
        """Stamp the database as this workspace's and as holding no version, ahead of its being replaced.

        Users' properties on RideGraph's relationships are set aside, so that they are carried over with their data.
        """
        self.check_writable()
        self._claim()
        self._run_in_parts("additions/set_all_aside")

    def remove_graph(self) -> bool:
        """Delete this workspace's graph and its stamp from the database. Return whether it held them."""
        if self._stamp().get("workspace") != self._workspace_id:
            return False
        self.check_writable()
        self._claim()
        self._run_in_parts("load/neo4j_clear_relationships")
        self._run_in_parts("load/neo4j_clear_nodes")
        self._run(cypher_files.read("load/neo4j_release"))
        return True

    def edges(self, version: str, query: str, before: datetime) -> pd.DataFrame:
        pages = list(edge_pages(partial(self._run, read=True), query, before))
        if not self.holds(version):
            raise GraphError(f"The graph at {self._bolt.uri} changed while it was being read. Try again.")
        frames = pages or [pd.DataFrame(columns=list(EDGE_COLUMNS))]
        return pd.concat(frames, ignore_index=True)[list(EDGE_COLUMNS)].astype(EDGE_COLUMNS)

    def address(self, version: str) -> Mapping[str, Any]:
        bookmarks = self._bookmarks()  # so that a cluster answers from a member that has caught up with this version
        reader = replace(self._reader, database=self._bolt.database)
        return {"bolt": asdict(reader), "bookmarks": list(bookmarks.get_bookmarks()) if bookmarks else []}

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
            BadRequestError: The database holds another workspace's graph, or others' data under RideGraph's names.
        """
        stamp, counts = self._stamp(), self._counts()
        if stamp and stamp.get("workspace") != self._workspace_id:
            raise self._refusal("the graph of another workspace")
        if stamp and stamp["folder"] != str(self._folder) and self._is_twin(Path(stamp["folder"])):
            raise self._refusal(f"the graph of {Path(stamp['folder']).parent}, another copy of this workspace")
        sealed = json.loads(stamp["counts"]) if "version" in stamp else counts if stamp else {}
        if taken := [name for name, count in counts.items() if count > sealed.get(name, 0)]:
            what = f"data that RideGraph did not write, under names that it needs ({', '.join(taken)})"
            raise self._refusal(what, "Give that data other labels and types, or use another database.")
        is_whole = all(count == sealed.get(name) for name, count in counts.items())
        return stamp.get("version") if is_whole and stamp.get("format") == GRAPH_FORMAT else None

    def _refusal(self, what: str, remedy: str = _ELSEWHERE) -> BadRequestError:
        return BadRequestError(f"The database at {self._bolt.uri} holds {what}, so nothing was written to it. {remedy}")

    def _stamp(self) -> dict[str, Any]:
        found = self._run(cypher_files.read("load/neo4j_stamp"))  # from a cluster's writer, as the others may lag
        return found[0]["stamp"] if found else {}

    def _counts(self) -> dict[str, int]:
        """Return the number of nodes or relationships of each of our labels and types."""
        patterns = {name: f"(:{quote(name)})" for name in _LABELS}
        patterns |= {name: f"()-[:{quote(name)}]->()" for name in TYPES}
        parts = [cypher_files.read("load/neo4j_count", pattern=match, name=name) for name, match in patterns.items()]
        return {row["name"]: row["found"] for row in self._run("UNION ALL\n".join(parts), read=True)}

    def _indexes(self) -> dict[str, int | None]:
        """Return each index's name, with the size of its vectors if any. Neo4j's own two are left out."""
        return {row["name"]: row["size"] for row in self._run(cypher_files.read("schema/neo4j_indexes"))}

    def _claim(self) -> None:
        """Stamp the database as this workspace's, and as holding no version."""
        if not self._run(cypher_files.read("load/neo4j_claim"), workspace=self._workspace_id, folder=str(self._folder)):
            raise self._refusal("the graph of another workspace")

    def _keys(self, label: str) -> pa.Array:
        """Return the keys of a label's nodes."""
        statement = cypher_files.read("load/neo4j_node_keys", label=quote(label), key=quote(KEYS[label]))
        keys: list[str] = []
        while page := self._run(statement, read=True, after=keys[-1] if keys else "")[0]["keys"]:
            keys += page
        return pa.array(keys, pa.large_string())

    @contextmanager
    def _writing(self, version: str, embedded: Mapping[str, pa.Table]) -> Iterator[None]:
        """Hold no version during the block, and this one after it. The vector indexes are fitted to `embedded`."""
        indexes = self._indexes()
        for statement in cypher_files.statements("schema/neo4j"):
            if re.findall(r"ridegraph_\w+", statement)[0] not in indexes:
                self._run(statement)
        self._claim()
        with vector_indexes(self._run, embedded, indexes):
            yield
        if self._run(cypher_files.read("additions/any_aside"), read=True)[0][0]:
            self._run_in_parts("additions/put_back")
        counts = json.dumps(self._counts())
        self._run(cypher_files.read("load/neo4j_seal"), version=version, format=GRAPH_FORMAT, counts=counts)

    def _import(self, network: Network, files: Path) -> bool:
        """Replace the server's database where that is quicker and loses nothing. Return whether it did.

        The old graph can be read until the new one is built, and the new one holds no version until it is sealed.
        """
        if not self._server or network.rows < WORTH_IMPORTING or has_added_data(self._bolt):
            return False
        if self._run(cypher_files.read("schema/neo4j_users_constraints")):  # the importer would not enforce them
            return False
        self._progress("Importing into Neo4j", 0, 0)
        stamp = pa.table({"id": ["stamp"], "workspace": [self._workspace_id], "folder": [str(self._folder)]})
        import_network(replace(network, nodes=network.nodes | {"RideGraph": stamp}), files)
        self.check_writable()  # again, as someone may have written meanwhile
        if is_safe := not has_added_data(self._bolt):
            self._progress("Restarting Neo4j", 0, 0)
            self._driver.close()
            try:
                self._server.replace_database(files / "data")
            finally:
                self._driver = self._bolt.driver()
        shutil.rmtree(files)
        return is_safe

    def _run_in_parts(self, name: str) -> None:
        session = self._driver.session(database=self._bolt.database, bookmark_manager=self._bookmarks())
        with self._bolt.explained(), session:  # IN TRANSACTIONS cannot run in a managed transaction
            session.run(with_annotations(name), PARAMETERS).consume()

    def _send(self, change: GraphChange, retired: Collection[str] = ()) -> None:
        def commit(batch: CypherBatch) -> None:
            self._run(batch.statement, rows=batch.records(), **PARAMETERS)

        phases = updates(change, retired)
        done, total = 0, sum(len(each.rows) for phase in phases for chain in phase for each in chain)
        for phase in phases:
            with closing(side_by_side(commit, phase)) as committed:
                for batch in committed:
                    done += len(batch.rows)
                    self._progress("Writing to Neo4j", done, total)

    def _run(self, statement: str, *, read: bool = False, **parameters: Any) -> list[neo4j.Record]:
        routing = neo4j.RoutingControl.READ if read else neo4j.RoutingControl.WRITE
        with self._bolt.explained():
            return self._driver.execute_query(
                statement, parameters, routing, self._bolt.database, bookmark_manager_=self._bookmarks()
            ).records

    def _bookmarks(self) -> neo4j.api.BookmarkManager | None:
        """A bookmark is for a cluster. On the own server, one from before an import would be waited for in vain."""
        return None if self._server else self._driver.execute_query_bookmark_manager

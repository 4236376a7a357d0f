"""The embedded store: a Ladybug file for each version, never opened for writing once it is published."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import ladybug
import pandas as pd
import psutil
import pyarrow as pa

from graph import cypher_files
from graph.cypher_files import quote
from graph.errors import GraphError
from graph.network import Network
from graph.stores.ladybug_file import connect
from graph.stores.store import EDGE_COLUMNS, GRAPH_FORMAT

_FORMAT_MARK = f"format-{GRAPH_FORMAT}"  # an empty file beside the graph
_CHUNK = 2**16
_LEAST_BUFFER = 2**28
_BUFFER_PER_BYTE = 128  # of the graph. Opening takes time in proportion to the buffer, whether or not it is used
_WORTH_A_CHECKPOINT = 2_000_000  # rows
_NODE_GROUP = 2**17  # rows that each of a writer's threads holds at once


class EmbeddedStore:
    """A `Store` that keeps each version in `folder`/VERSION/graph.lbug. The protocol describes its methods."""

    def __init__(self, folder: Path, workspace_id: str) -> None:
        self.folder = folder
        self._workspace_id = workspace_id

    def holds(self, version: str) -> bool:
        return self._file(version).exists() and not self.holds_outdated(version)

    def holds_outdated(self, version: str) -> bool:
        return self._file(version).exists() and not self._file(version).with_name(_FORMAT_MARK).exists()

    def check_writable(self) -> None:
        """Do nothing. Each version gets a new file, so nobody else's data can be in the way."""

    def write(self, network: Network, version: str) -> None:
        """Write a version's file aside and rename it into place. The caller makes the folder, and is its only writer.

        The write fails if that folder is deleted meanwhile, and never makes it again. It takes each table out of
        `network` once that is written, since the store needs the room.
        """
        file = self._file(version)
        aside = file.with_name("unfinished") / file.name
        shutil.rmtree(aside.parent, ignore_errors=True)  # what a killed write left
        aside.parent.mkdir()
        try:
            self._fill(aside, network, version)
            with aside.open("rb+") as written:
                os.fsync(written.fileno())
            aside.replace(file)
            file.with_name(_FORMAT_MARK).touch()
        finally:
            shutil.rmtree(aside.parent, ignore_errors=True)

    def edges(self, version: str, query: str, before: datetime) -> pd.DataFrame:
        # Ladybug's way to Arrow takes no parameters.
        query = query.replace("$before", f"timestamp('{before.isoformat(' ')}')")
        with _connection(self._file(version)) as connection:
            result = connection.query_as_arrow(query, _CHUNK)
            return result.get_as_arrow().to_pandas().astype(EDGE_COLUMNS)

    def address(self, version: str) -> Mapping[str, Any]:
        return {"path": str(self._file(version))}

    def close(self) -> None:
        """Do nothing, as no file stays open between calls."""

    def _file(self, version: str) -> Path:
        return self.folder / version / "graph.lbug"

    def _fill(self, file: Path, network: Network, version: str) -> None:
        stamp = pa.table({"id": ["stamp"], "workspace": [self._workspace_id], "version": [version]})
        with _connection(file, writing=network) as connection:
            connection.execute("BEGIN TRANSACTION")
            for statement in cypher_files.statements("schema/ladybug"):
                connection.execute(statement)
            for label in network.nodes:
                for factor in (column for column in network.nodes[label].schema if column.name.startswith("f_")):
                    kind = "DOUBLE" if pa.types.is_floating(factor.type) else "STRING"
                    fragments = {"label": quote(label), "name": quote(factor.name), "kind": kind}
                    connection.execute(cypher_files.read("schema/ladybug_factor", **fragments))
            connection.execute("COMMIT")
            _copy(connection, "load/ladybug_nodes", stamp, label="RideGraph", columns=_column_list(stamp.column_names))
            for label in network.nodes:
                columns = _column_list(network.nodes[label].column_names)
                _copy(connection, "load/ladybug_nodes", network.nodes[label], label=quote(label), columns=columns)
                network.nodes[label] = network.nodes[label].select([0])  # relationships need only the keys
            for link in list(network.relationships):
                table = network.keyed(link, network.relationships.pop(link))
                pa.default_memory_pool().release_unused()
                columns = _column_list(table.column_names[2:])
                _copy(connection, "load/ladybug_relationships", table, columns=columns, **link._asdict())


@contextmanager
def _connection(file: Path, *, writing: Network | None = None) -> Iterator[ladybug.Connection]:
    """Open a file, read-only unless `writing` gives the network that is to be written."""
    try:
        buffer = _writing_buffer(writing) if writing else _LEAST_BUFFER + _BUFFER_PER_BYTE * file.stat().st_size
        buffer = min(buffer, psutil.virtual_memory().total * 4 // 5)
        with connect(file, read_only=writing is None, buffer_bytes=buffer) as connection:
            yield connection
    except (RuntimeError, FileNotFoundError) as error:
        raise GraphError(
            f"The embedded graph in {file.parent} failed: {error}. Check the free disk space; `ridegraph rebuild` "
            "recreates the graph from the stored rows."
        ) from error


def _writing_buffer(network: Network) -> int:
    """Return the bytes of buffer for writing. Too few fail, and Ladybug fills any more without a gain."""
    size = sum(table.nbytes for table in (*network.nodes.values(), *network.relationships.values()))
    group = max(table.nbytes * _NODE_GROUP // max(table.num_rows, _NODE_GROUP) for table in network.nodes.values())
    enough = (os.cpu_count() or 1) * (_LEAST_BUFFER + 4 * group) + size // 2
    return min(enough, _LEAST_BUFFER + _BUFFER_PER_BYTE * size)


def _copy(connection: ladybug.Connection, statement: str, table: pa.Table, **fragments: str) -> None:
    if table.num_rows:
        connection.execute(cypher_files.read(statement, **fragments), {"rows": table})
    if table.num_rows > _WORTH_A_CHECKPOINT:
        connection.execute("CHECKPOINT")  # which frees what the copy holds outside the buffer


def _column_list(names: list[str]) -> str:
    return f"({', '.join(map(quote, names))})" if names else ""

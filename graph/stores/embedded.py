"""The embedded store: a Ladybug file for each version, never opened for writing once it is published."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, cast

import ladybug
import pandas as pd
import pyarrow as pa

from graph import cypher_files
from graph.cypher_files import quote
from graph.errors import GraphError
from graph.network import Network
from graph.stores.ladybug_file import connect
from graph.stores.store import EDGE_COLUMNS


class EmbeddedStore:
    def __init__(self, folder: Path, workspace_id: str) -> None:
        self._folder = folder
        self._workspace_id = workspace_id

    def holds(self, version: str) -> bool:
        return self._file(version).exists()

    def check_writable(self) -> None:
        """Nobody else's data can be in the way: each version gets a new file."""

    def write(self, network: Network, version: str, *, afresh: bool = False) -> None:
        self._file(version).parent.mkdir(parents=True)
        stamp = pa.table({"id": ["stamp"], "workspace": [self._workspace_id], "version": [version]})
        with self._connection(version, read_only=False) as connection:
            for statement in cypher_files.statements("schema/ladybug"):
                connection.execute(statement)
            for label, table in (network.nodes | {"RideGraph": stamp}).items():
                for column in table.schema:
                    if column.name.startswith("f_"):
                        kind = "DOUBLE" if pa.types.is_floating(column.type) else "STRING"
                        fragments = {"label": quote(label), "name": quote(column.name), "kind": kind}
                        connection.execute(cypher_files.read("schema/ladybug_factor", **fragments))
                _copy(connection, "load/ladybug_nodes", table, label=quote(label), columns=_list(table.column_names))
            for link, table in network.relationships.items():
                columns = _list(table.column_names[2:])
                _copy(connection, "load/ladybug_relationships", table, columns=columns, **link._asdict())

    def edges(self, version: str, query: str, before: datetime) -> pd.DataFrame:
        with self._connection(version, read_only=True) as connection:
            result = cast(ladybug.QueryResult, connection.execute(query, {"before": before}))
            return result.get_as_arrow().to_pandas().astype(EDGE_COLUMNS)

    def address(self, version: str) -> Mapping[str, Any]:
        return {"path": str(self._file(version))}

    def close(self) -> None:
        """No file stays open between calls."""

    def _file(self, version: str) -> Path:
        return self._folder / version / "graph.lbug"

    @contextmanager
    def _connection(self, version: str, *, read_only: bool) -> Iterator[ladybug.Connection]:
        try:
            with connect(self._file(version), read_only=read_only) as connection:
                yield connection
        except RuntimeError as error:
            raise GraphError(
                f"The embedded graph in {self._file(version).parent} failed: {error}. Check the free disk space; "
                "`ridegraph rebuild` recreates the graph from the stored rows."
            ) from error


def _copy(connection: ladybug.Connection, statement: str, table: pa.Table, **fragments: str) -> None:
    if table.num_rows:
        connection.execute(cypher_files.read(statement, **fragments), {"rows": table})


def _list(names: list[str]) -> str:
    return f"({', '.join(map(quote, names))})" if names else ""

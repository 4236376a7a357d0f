"""A digest of what was sent to Neo4j, so that the next write sends only the difference."""

import zlib
from functools import cache
from pathlib import Path
from typing import NamedTuple

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from graph.counting import Pairs, Rows, packed, rows_of
from graph.network import Network, RelationshipType

Digests = NDArray[np.int64]


class NodeChanges(NamedTuple):
    """How the nodes of one label differ from those that were sent.

    Attributes:
        gone: The keys that no longer exist.
        fresh: The whole rows of the nodes that are new or changed.
    """

    gone: pa.Table
    fresh: pa.Table


class RelationshipChanges(NamedTuple):
    """How the relationships of one type differ from those that were sent.

    Relationships between the same two nodes count as one. Their ends are rows of the network's node tables.

    Attributes:
        outdated: The ends of those that are gone or changed, where both nodes remain.
        fresh: The whole rows of those that are new or changed.
        reweighed: The sources that keep some relationships, whose `weight` must be worked out again.
    """

    outdated: pa.Table
    fresh: pa.Table
    reweighed: Rows


class Ledger:
    """A network's digests, in a Parquet file for each label and for each type of relationship.

    A label's file has the nodes' keys and digests. A type's file has the ends, as rows of those files, and digests.
    """

    def __init__(self, network: Network, folder: Path, *, sent: Path | None) -> None:
        """Write the network's ledger to `folder`. Changes count from the one in `sent`, or from nothing."""
        self._network, self._folder, self._sent = network, folder, sent
        self._moved: dict[str, Rows] = {}  # for each node that was sent, its row now, or -1 if it is gone
        for label, table in network.nodes.items():
            self._write(label, pa.table({network.key(label): table.column(0), "digest": _hashes(table)}))
            if (old := _read(sent, label)) is not None:
                self._moved[label] = rows_of(old.column(0), table.column(0))
        for link, table in network.relationships.items():
            # A weight changes with every ride of its source, and the server can work it out from `rides`.
            properties = table.select([name for name in table.column_names[2:] if name != "weight"])
            pairs, digests = _by_pair(table, _hashes(properties))
            self._write("-".join(link), pa.table(pairs._asdict() | {"digest": digests}))

    def nodes(self, label: str) -> NodeChanges:
        """Return how the nodes of a label have changed."""
        table, old = self._network.nodes[label], _read(self._sent, label)
        if old is None:
            return NodeChanges(table.select([0]).slice(0, 0), table)
        moved, digests = self._moved[label], pq.read_table(self._folder / f"{label}.parquet")["digest"].to_numpy()
        stays = moved >= 0
        is_fresh = np.ones(table.num_rows, bool)
        is_fresh[moved[stays]] = digests[moved[stays]] != old["digest"].to_numpy()[stays]
        return NodeChanges(old.select([0]).filter(pa.array(~stays)), table.filter(pa.array(is_fresh)))

    def relationships(self, link: RelationshipType) -> RelationshipChanges:
        """Return how the relationships of a type have changed."""
        name, table = "-".join(link), self._network.relationships[link]
        if (old := _read(self._sent, name)) is None:
            return RelationshipChanges(table.select([0, 1]).slice(0, 0), table, np.zeros(0, np.int32))
        new = pq.read_table(self._folder / f"{name}.parquet")
        pairs, digests = _ends(new), new["digest"].to_numpy()
        was = Pairs(self._moved[link.source][old["source"]], self._moved[link.target][old["target"]])

        keys, old_keys = packed(pairs), packed(was)  # negative where a node is gone
        place = np.searchsorted(keys, old_keys)
        same = place < len(keys)
        same[same] = (keys[place[same]] == old_keys[same]) & (digests[place[same]] == old["digest"].to_numpy()[same])
        kept = np.zeros(len(keys), bool)
        kept[place[same]] = True
        outdated = ~same & (old_keys >= 0)
        fresh = table.filter(pc.is_in(pa.array(packed(_ends(table))), pa.array(keys[~kept])))

        sources = self._network.nodes[link.source].num_rows
        changed, keeping = np.zeros((2, sources), bool)
        if "weight" in table.column_names:
            changed[pairs.source[~kept]] = changed[was.source[~same & (was.source >= 0)]] = True
            keeping[pairs.source[kept]] = True
        ends = pa.table({"source": was.source[outdated], "target": was.target[outdated]})
        return RelationshipChanges(ends, fresh, np.flatnonzero(changed & keeping))

    def _write(self, name: str, table: pa.Table) -> None:
        pq.write_table(table, self._folder / f"{name}.parquet", use_dictionary=False, write_statistics=False)


def _read(folder: Path | None, name: str) -> pa.Table | None:
    return pq.read_table(file) if folder and (file := folder / f"{name}.parquet").exists() else None


def _ends(table: pa.Table) -> Pairs:
    return Pairs(table["source"].to_numpy(), table["target"].to_numpy())


def _by_pair(table: pa.Table, hashes: Digests) -> tuple[Pairs, Digests]:
    """Return each distinct pair of ends, in order, and the sum of its rows' hashes, or their count if none."""
    ends = _ends(table)
    keys = packed(ends)
    order = np.argsort(keys, kind="stable")  # most tables are in order already
    first = np.flatnonzero(np.diff(keys[order], prepend=-1))
    sums = np.add.reduceat(hashes[order], first) & (2**63 - 1) if len(hashes) else np.diff(first, append=len(keys))
    return Pairs(ends.source[order[first]], ends.target[order[first]]), sums


def _hashes(table: pa.Table) -> Digests:
    """Return a hash of each row. The result is empty if the table has no rows or no columns."""
    if not table.num_columns or not table.num_rows:
        return np.zeros(0, np.int64)
    names = zlib.crc32(repr(table.column_names).encode())  # a row's hash covers its values alone
    with _duckdb().cursor() as sql:
        sql.register("wanted", table)
        hashes = sql.sql(f"SELECT hash(wanted, {names}) AS hash FROM wanted").fetchnumpy()["hash"]
    return np.asarray(hashes).view(np.int64) & (2**63 - 1)


@cache
def _duckdb() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": ""})

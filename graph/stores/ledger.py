"""A digest of what was sent to Neo4j, so that the next write sends only the difference."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq


@dataclass(frozen=True)
class Difference:
    gone: pa.Table  # keys that no longer exist
    stale: pa.Table  # keys that exist with other properties
    fresh: pa.Table  # the whole rows of every new or stale key


def record_difference(table: pa.Table, keys: list[str], *, sent: Path | None, ledger: Path) -> Difference:
    """Compare `table` with the ledger `sent` earlier, and write its own ledger. Rows that share a key count as one."""
    key = ", ".join(keys)
    with duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": ""}) as sql:
        sql.register("wanted", table)
        # A row's hash covers its values alone, so the property names are hashed in as well.
        names = zlib.crc32(repr(table.column_names).encode())
        digest = f"(sum(hash(wanted, {names})) % (1::HUGEINT << 63))::BIGINT AS digest"
        digests = sql.sql(f"SELECT {key}, {digest} FROM wanted GROUP BY {key}").to_arrow_table()
        pq.write_table(digests, ledger)
        sql.register("new", digests)
        sql.register("old", pq.read_table(sent) if sent and sent.exists() else digests.slice(0, 0))
        queries = (
            f"SELECT {key} FROM old ANTI JOIN new USING ({key})",
            f"SELECT {key} FROM old JOIN new USING ({key}) WHERE old.digest <> new.digest",
            f"FROM wanted SEMI JOIN (FROM new ANTI JOIN old USING ({key}, digest)) USING ({key}) ORDER BY {key}",
        )
        return Difference(*(sql.sql(query).to_arrow_table() for query in queries))

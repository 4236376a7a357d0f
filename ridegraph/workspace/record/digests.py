"""Salted digests of ids, by which the record recognises forgotten and opted-out people without naming them."""

import hashlib

import duckdb
import pandas as pd
import pyarrow as pa

from ridegraph.workspace.record.record import Record

_BULK_IDS = 20_000  # DuckDB takes 30 ms to start, and is then about three times as fast as hashlib


def id_digests(record: Record, entity: str, ids: pd.Series | pd.Index) -> pd.Index:
    """Return the SHA-256 of `WORKSPACE_ID:ENTITY:ID` for each id, in hexadecimal and in the order given.

    It is quick both for the one id of an event in `intent watch` and for every id of a load.

    Args:
        record: The record of the workspace whose id is the salt.
        entity: "passenger", "driver" or "ride".
        ids: The ids, of which none may be missing.
    """
    salt = f"{record.manifest.id}:{entity}:"
    if len(ids) < _BULK_IDS:
        return pd.Index([hashlib.sha256(f"{salt}{id}".encode()).hexdigest() for id in ids.tolist()], dtype="str")
    with duckdb.connect() as sql:
        sql.register("ids", pa.table({"id": pa.array(ids, pa.large_string())}))
        digests = sql.sql("SELECT sha256(? || id) FROM ids", params=[salt]).to_arrow_table()
    return pd.Index(pd.array(digests.column(0), dtype="str"))

"""The queries from which `retrain` pulls new and changed rows, and how far each has been read."""

import json
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from ridegraph.workspace.commit import Transaction
from ridegraph.workspace.record.loads import read_log
from ridegraph.workspace.record.record import Record, stage

SOURCES = "sources"
SEEN = "seen"  # the digests of the rows that were read last. `forget` drops them all, and those rows are read again.


@dataclass(frozen=True)
class SqlSource:
    """A query that was loaded with `--changed-column`.

    Attributes:
        name: What the log of loads and the `sources` command call it.
        table: The table that its rows go into.
        url: The database's URL, without any password.
        statement: The query, as the user wrote it.
        changed_column: The column whose value grows whenever a row is added or changed.
        allow_rejects: Whether a pull is loaded even if over 5% of its rows are unusable.
        load: The load that read it whole. If that is undone, the query is no longer pulled.
        since: The `Bookmark.since` of its last reading.
    """

    name: str
    table: str
    url: str
    statement: str
    changed_column: str
    allow_rejects: bool
    load: str = ""
    since: str | None = None


_PLAIN = ("name", "url", "load", "since")  # `forget` cleans the other fields, since a query may quote an id


def read_sources(record: Record) -> list[SqlSource]:
    """Return the queries that are pulled, in the order in which they were first loaded."""
    if SOURCES not in record.manifest.record:
        return []
    log, rows = read_log(record), record.table(SOURCES)
    undone = set(log.loc[log["undone"] & log["replaced_by"].isna(), "load"])
    return [
        SqlSource(name=row.name, url=row.url, load=row.load, since=row.since or None, **json.loads(row.description))
        for row in rows.fillna("").itertuples()
        if row.load not in undone
    ]


def seen_rows(record: Record, name: str) -> np.ndarray:
    """Return the `Bookmark.seen` of a source's last reading."""
    seen = record.typed_table(SEEN, {"source": "str", "digest": "uint64"})
    return seen.loc[seen["source"] == name, "digest"].to_numpy()


def stage_source(transaction: Transaction, source: SqlSource, seen: np.ndarray) -> None:
    """Remember a source with the digests of its last rows, in place of any earlier state of it."""
    record = Record(transaction.folder, transaction.manifest)
    sources = {each.name: each for each in read_sources(record)} | {source.name: source}
    digests = {name: seen_rows(record, name) for name in sources} | {source.name: seen}
    _stage(transaction, list(sources.values()), digests)


def stage_without_source(transaction: Transaction, name: str) -> None:
    """Stop remembering one source."""
    record = Record(transaction.folder, transaction.manifest)
    sources = [source for source in read_sources(record) if source.name != name]
    _stage(transaction, sources, {source.name: seen_rows(record, source.name) for source in sources})


def _stage(transaction: Transaction, sources: list[SqlSource], digests: dict[str, np.ndarray]) -> None:
    rows = []
    for fields in map(asdict, sources):
        plain = [fields.pop(name) for name in _PLAIN]
        rows.append([*plain, json.dumps(fields)])
    stage(transaction, SOURCES, pd.DataFrame(rows, columns=[*_PLAIN, "description"], dtype="str"))
    names = pd.Series(list(digests), dtype="str").repeat([len(each) for each in digests.values()])
    every = np.concatenate([np.empty(0, np.uint64), *digests.values()])
    stage(transaction, SEEN, pd.DataFrame({"source": names, "digest": every}))

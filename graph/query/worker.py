"""The process that runs one checked query in the engine's read mode: a JSON request in, a JSON reply out.

A reply has `columns`, `rows` and `truncated`, or else a `message` and a `fault`: "time", "memory", "query" or "store".
"""

import gc
import json
import math
import os
import sys
import threading
from collections.abc import Iterable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import islice
from typing import Any, cast

from graph import cypher_files
from graph.errors import GraphError
from graph.query.embedded.errors import read_error
from graph.query.unknown_names import unknown_on_ladybug, unknown_on_neo4j

Reply = dict[str, Any]
_NEO4J_FAULTS = {
    "Neo.ClientError.Transaction.TransactionTimedOut": "time",
    "Neo.ClientError.Transaction.TransactionTimedOutClientConfiguration": "time",
    "Neo.ClientError.General.TransactionOutOfMemoryError": "memory",
    "Neo.TransientError.General.MemoryPoolOutOfMemoryError": "memory",
    "Neo.TransientError.General.OutOfMemoryError": "memory",
    "Neo.TransientError.General.TransactionMemoryLimit": "memory",
}


def main() -> None:
    """Answer the request on standard input, and end the process."""
    gc.set_threshold(50_000)  # importing an engine makes many objects and no garbage
    request = json.load(sys.stdin, object_hook=_untagged_time)
    # The parent enforces the limits. This ends a worker whose parent was killed.
    watchdog = threading.Timer(request["seconds"] + 10, os._exit, [1])
    watchdog.daemon = True
    watchdog.start()
    try:
        reply = _ask_neo4j(request) if "bolt" in request else _ask_ladybug(request)
    except GraphError as error:
        reply = {"fault": "store", "message": str(error)}
    sys.stdout.write(json.dumps(reply))
    sys.stdout.flush()
    os._exit(0)  # the engine is closed, and the caller should not wait for Python to tidy up


def _untagged_time(value: dict[str, Any]) -> Any:
    """Turn the JSON that the sandbox made of a date or time back into one."""
    match value:
        case {"$datetime": str(text)}:
            return datetime.fromisoformat(text)
        case {"$date": str(text)}:
            return date.fromisoformat(text)
    return value


def _ask_ladybug(request: Mapping[str, Any]) -> Reply:
    import ladybug

    from graph.stores.ladybug_file import connect

    with connect(request["path"], read_only=True, buffer_bytes=request["memory_mib"] * 2**19) as connection:
        connection.set_query_timeout(math.ceil(request["seconds"] * 1000))
        connection.execute(cypher_files.read("schema/ladybug_path_length"))
        try:
            result = cast(ladybug.QueryResult, connection.execute(request["query"], request["parameters"]))
            return _answer(result.get_column_names(), result, request["rows"])
        except RuntimeError as error:
            fault, said = read_error(str(error), request["query"])
            if fault in ("table", "property"):
                return {"fault": "query", "message": unknown_on_ladybug(fault, said, connection, request)}
            return {"fault": fault, "message": said}


def _ask_neo4j(request: Mapping[str, Any]) -> Reply:
    # The driver imports these if it can, which adds a second to every query. A request is plain JSON, and needs none.
    sys.modules.update(dict.fromkeys(("numpy", "pandas", "pyarrow"), cast(Any, None)))
    import neo4j
    from neo4j.exceptions import Neo4jError

    from graph.stores.bolt import Bolt, first_line

    bolt = Bolt(**request["bolt"])
    options: dict[str, Any] = {"default_access_mode": neo4j.READ_ACCESS, "notifications_min_severity": "WARNING"}
    options["bookmarks"] = neo4j.Bookmarks.from_raw_values(request["bookmarks"])
    with bolt.explained(), bolt.driver() as driver, driver.session(database=bolt.database, **options) as session:
        # It is never committed. The server ends it at its timeout, or sooner if this process is killed.
        transaction = session.begin_transaction(timeout=request["seconds"])
        try:
            if message := unknown_on_neo4j(transaction, request):
                return {"fault": "query", "message": message}
            result = transaction.run(request["query"], request["parameters"])
            return _answer(list(result.keys()), result, request["rows"])
        except Neo4jError as error:
            return {"fault": _NEO4J_FAULTS.get(str(error.code), "query"), "message": first_line(error.message)}
        finally:
            transaction.close()


def _answer(columns: list[str], rows: Iterable[Iterable[Any]], limit: int) -> Reply:
    kept: list[list[Any]] = []
    kinds: list[set[str]] = [set() for _ in columns]
    for row in islice(rows, limit + 1):
        kept.append([_plain(value) for value in row])
        for found, value in zip(kinds, row, strict=True):
            found.add(type(value).__name__.lower())  # Neo4j's driver has a Date and a DateTime of its own
    times = [place for place, found in enumerate(kinds) if found - {"nonetype"} in ({"date"}, {"datetime"})]
    return {"columns": columns, "rows": kept[:limit], "truncated": len(kept) > limit, "time_columns": times}


def _plain(value: Any) -> Any:
    """Return a value as JSON, alike for both engines. A node or relationship is its properties and a `_label`."""
    match value:
        case None | bool() | int() | str():
            return value
        case float():
            return value if math.isfinite(value) else None
        case Decimal():
            return int(value) if value == int(value) else float(value)
        case date() | time():
            return value.isoformat()
        case timedelta():
            return value.total_seconds()
        case {"_NODES": nodes, "_RELS": relationships}:
            return {"nodes": _plain(nodes), "relationships": _plain(relationships)}
        case {"_LABEL": label}:
            properties = {key: item for key, item in value.items() if item is not None and not key.startswith("_")}
            return _plain({"_label": label, **properties})
        case dict():
            return {str(key): _plain(item) for key, item in value.items()}
        case list():
            return [_plain(item) for item in value]
    return _plain_neo4j(value) if "neo4j" in sys.modules else str(value)


def _plain_neo4j(value: Any) -> Any:
    from neo4j import graph, spatial
    from neo4j.time import Date, DateTime, Duration, Time

    match value:
        case graph.Node():
            return _plain({"_label": ":".join(sorted(value.labels)), **value})
        case graph.Relationship():
            return _plain({"_label": value.type, **value})
        case graph.Path():
            return {"nodes": _plain(list(value.nodes)), "relationships": _plain(list(value.relationships))}
        case Date() | DateTime() | Time():
            return _plain(value.to_native())
        case Duration() if not value.months:
            return value.days * 86400 + value.seconds + value.nanoseconds / 1e9
        case spatial.Point():
            return list(value)
    return str(value)


if __name__ == "__main__":
    main()

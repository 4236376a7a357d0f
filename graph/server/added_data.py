"""Carrying the nodes, relationships, labels and properties that users added over to a database that replaces theirs."""

import json
import os
import re
from collections.abc import Container, Mapping
from datetime import UTC
from pathlib import Path
from typing import Any

import neo4j
import pytz
from neo4j import spatial, time

from graph import cypher_files
from graph.network import KEYS, TYPES
from graph.server.annotations import PARAMETERS, with_annotations
from graph.stores.bolt import Bolt

_BATCH = 10_000
_POINTS = {kind.__name__: kind for kind in (spatial.CartesianPoint, spatial.WGS84Point)}


def has_added_data(bolt: Bolt) -> bool:
    """Return whether the database holds any node, relationship, label or property that is not RideGraph's."""
    if _read(bolt, "additions/nodes", "LIMIT 1"):
        return True
    with bolt.explained(), bolt.driver() as driver:
        return bool(
            driver.execute_query(with_annotations("additions/annotated"), PARAMETERS, database_=bolt.database)[0]
        )


def save_added_data(bolt: Bolt, file: Path, kept: Mapping[str, Container[str]]) -> bool:
    """Write what users added to a file, whole or not at all, if there is anything. Return whether there was.

    Args:
        bolt: The database, which must bear a stamp.
        file: Where to write.
        kept: For each of RideGraph's labels, the keys that stay. All that was attached to other nodes is left out.
    """
    nodes = {}
    for row in _read(bolt, "additions/nodes"):
        properties, label = dict(row["properties"]), row["ours"]
        if label is None or properties[KEYS[label]] in kept[label]:
            nodes[row["id"]] = {"id": row["id"], "labels": row["labels"], "properties": _encoded(properties)}
    if not nodes:
        return False
    relationships = [
        dict(row) | {"properties": _encoded(row["properties"])}
        for row in _read(bolt, "additions/relationships")
        if row["source"] in nodes and row["target"] in nodes
    ]
    stamp = {name: _read(bolt, "load/neo4j_stamp")[0]["stamp"][name] for name in ("id", "workspace", "folder")}
    nodes["stamp"] = {"id": "stamp", "labels": ["RideGraph"], "properties": stamp}
    partial = file.with_suffix(".partial")
    with partial.open("w", encoding="utf-8") as output:
        json.dump({"nodes": list(nodes.values()), "relationships": relationships}, output)
        output.flush()
        os.fsync(output.fileno())  # it is about to be the only copy
    partial.replace(file)
    return True


def restore_added_data(bolt: Bolt, file: Path) -> None:
    """Create what `save_added_data` wrote, if anything, in one transaction, and delete the file. It is safe to repeat.

    RideGraph's nodes come back with their keys alone, under a stamp with no version, so the next write fills them in.
    """
    if not file.exists():
        return
    if not _read(bolt, "load/neo4j_stamp"):  # or else this is still the old database, or it was restored already
        with bolt.explained(), bolt.driver() as driver, driver.session(database=bolt.database) as session:
            session.execute_write(_create, json.loads(file.read_bytes()))
    file.unlink()


def _create(transaction: neo4j.ManagedTransaction, saved: dict[str, list[dict[str, Any]]]) -> None:
    def send(name: str, rows: list[dict[str, Any]]) -> list[neo4j.Record]:
        rows = [row | {"properties": _decoded(row["properties"])} for row in rows]
        statement, firsts = cypher_files.read(f"additions/restore_{name}"), range(0, len(rows), _BATCH)
        return [found for first in firsts for found in transaction.run(statement, rows=rows[first : first + _BATCH])]

    ids = dict(pair for found in send("nodes", saved["nodes"]) for pair in found["ids"])
    send(
        "relationships", [row | {end: ids[row[end]] for end in ("source", "target")} for row in saved["relationships"]]
    )


def _read(bolt: Bolt, name: str, ending: str = "") -> list[neo4j.Record]:
    tables = re.findall(r"NODE TABLE (\w+)\((.*?)\);", cypher_files.read("schema/ladybug"), re.DOTALL)
    own = {label: [column.split()[0] for column in columns.split(",")] for label, columns in tables}
    statement = cypher_files.read(name, types="|".join(TYPES)) + ending
    with bolt.explained(), bolt.driver() as driver:
        return driver.execute_query(statement, own=own, database_=bolt.database).records


def _encoded(properties: Mapping[str, Any]) -> dict[str, Any]:
    """Return properties as JSON holds them. A value of a type that it lacks becomes a map, which no property can be."""

    def encode(value: Any) -> Any:
        kind = {"kind": type(value).__name__}
        if isinstance(value, time.Date | time.Time | time.DateTime):
            return kind | {"value": value.iso_format(), "zone": getattr(getattr(value, "tzinfo", None), "zone", None)}
        if isinstance(value, time.Duration | spatial.Point | bytes | bytearray):
            return kind | {"value": list(value)}
        return list(map(encode, value)) if isinstance(value, list) else value

    return {name: encode(value) for name, value in properties.items()}


def _decoded(properties: Mapping[str, Any]) -> dict[str, Any]:
    def decode(value: Any) -> Any:
        match value:
            case {"kind": "DateTime", "value": text, "zone": "UTC"}:  # which is how the driver reads an offset of zero
                return time.DateTime.from_iso_format(text).replace(tzinfo=UTC)
            case {"kind": "DateTime", "value": text, "zone": str(zone)}:  # the driver crashes on a ZoneInfo
                return time.DateTime.from_iso_format(text).as_timezone(pytz.timezone(zone))
            case {"kind": "Date" | "Time" | "DateTime" as kind, "value": text}:
                return getattr(time, kind).from_iso_format(text)
            case {"kind": "Duration", "value": [months, days, seconds, nanoseconds]}:
                return time.Duration(months=months, days=days, seconds=seconds, nanoseconds=nanoseconds)
            case {"kind": kind, "value": numbers}:
                return _POINTS[kind](numbers) if kind in _POINTS else bytes(numbers)
        return list(map(decode, value)) if isinstance(value, list) else value

    return {name: decode(value) for name, value in properties.items()}

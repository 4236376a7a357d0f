"""Finding a label, relationship type or property that a query names and the graph lacks, and saying so.

Ladybug fails on such a name. Neo4j goes on as if nothing had it, which gives an empty or a wrong answer.
"""

import re
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

from graph import cypher_files
from graph.cypher_files import quote
from graph.query.schema import LABELS, PROPERTIES, TYPES

if TYPE_CHECKING:  # a query of the embedded store does not wait for the driver to be imported
    import ladybug
    import neo4j

_KEYS = frozenset(key for properties in PROPERTIES.values() for key in properties)
# By the status code of Neo4j's notification. Names of the schema are known even while no data has them.
_NOTIFIED = {"01N50": ("label", LABELS), "01N51": ("relationship type", TYPES), "01N52": ("property", _KEYS)}


def unknown_on_neo4j(transaction: "neo4j.Transaction", request: Mapping[str, Any]) -> str | None:
    """Return a message about the first unknown name in the request's query, or None. The query itself is not run."""

    def no_property(name: str) -> str:
        return _no_property(name, request, transaction.run(cypher_files.read("schema/neo4j_keys")).value())

    notifications = transaction.run(f"EXPLAIN {request['query']}", request["parameters"]).consume().gql_status_objects
    for notification in sorted(notifications, key=lambda each: each.gql_status):
        # The status code says what sort of name it is. Only the description gives the name, in backticks.
        if notification.gql_status in _NOTIFIED and (found := re.search("`(.+)`", notification.status_description)):
            sort, known = _NOTIFIED[notification.gql_status]
            if (name := found[1]) not in known:
                return no_property(name) if sort == "property" else _no_label(sort, name, known)
    # The server remembers a property that is gone, and does not notice one that is read from the wrong label.
    for labels, key in request["properties"]:
        if set(labels) <= PROPERTIES.keys() and not any(key in PROPERTIES[label] for label in labels):
            choice = "|".join(map(quote, labels))
            pattern = f"(owner:{choice})" if labels[0] in LABELS else f"()-[owner:{choice}]->()"
            if not transaction.run(cypher_files.read("schema/neo4j_has_property", pattern=pattern), key=key).value():
                return no_property(key)
    return None


def unknown_on_ladybug(sort: str, name: str, connection: "ladybug.Connection", request: Mapping[str, Any]) -> str:
    """Return a message about a name that Ladybug did not find. Its `sort` is "table" or "property"."""
    if sort == "table":
        return _no_label("label or relationship type", name, LABELS | TYPES)
    statements = [cypher_files.read("schema/ladybug_keys", label=label) for label in ("Ride", "Driver", "Passenger")]
    results: list[Any] = [connection.execute(statement) for statement in statements]
    return _no_property(name, request, [row[0] for result in results for row in result])


def _no_label(sort: str, name: str, known: Iterable[str]) -> str:
    return f"The graph has no {sort} `{name}`. {_advice(name, set(known) - {'RideGraph'})}"


def _no_property(name: str, request: Mapping[str, Any], stored_keys: list[str]) -> str:
    """Return the message for an unknown property, with the label that does have it or the nearest name."""
    labels: list[str] = next((labels for labels, key in request["properties"] if key == name), [])
    owner = labels[0] if len(labels) == 1 and labels[0] in PROPERTIES else None
    factors = {key for key in stored_keys if key.startswith("f_")}
    known = {*(PROPERTIES[owner] if owner else _KEYS), *factors} - {name}
    holders = [label for label, properties in PROPERTIES.items() if name in properties]
    advice = f"It is a property of {' and '.join(holders)}." if holders else _advice(name, known)
    return f"{owner or 'The graph'} has no property `{name}`. {advice}"


def _advice(name: str, known: set[str]) -> str:
    spellings = {each.lower(): each for each in known}
    nearest = get_close_matches(name.lower(), spellings, n=1)
    return f"Did you mean `{spellings[nearest[0]]}`?" if nearest else f"Choose from {', '.join(sorted(known))}."

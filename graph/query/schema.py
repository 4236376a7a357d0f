"""The labels, relationship types and properties of the graph, read from the statements that create its tables.

Attributes:
    LABELS: The labels of nodes.
    TYPES: The types of relationships.
    ONE_PER_PAIR: Types among which two nodes never have more than one relationship.
    PROPERTIES: For each label and type, its properties and their column types. Users' `f_` factors are not here.
    ENDS: For each type, the pairs of labels that it leads from and to.
"""

import re

from graph import cypher_files

_TABLES = re.findall(r"CREATE (NODE|REL) TABLE (\w+)\((.*?)\);", cypher_files.read("schema/ladybug"), flags=re.DOTALL)

LABELS = frozenset(name for sort, name, _ in _TABLES if sort == "NODE")
TYPES = frozenset(name for sort, name, _ in _TABLES if sort == "REL")
ONE_PER_PAIR = frozenset({"DROVE", "TOOK", "RODE_WITH", "VISITED"})
PROPERTIES: dict[str, dict[str, str]] = {
    name: dict(re.findall(r"\b([a-z_]+) ([A-Z][A-Z0-9]+)", body)) for _, name, body in _TABLES
}
ENDS: dict[str, list[tuple[str, str]]] = {
    name: re.findall(r"FROM (\w+) TO (\w+)", body) for sort, name, body in _TABLES if sort == "REL"
}

"""The labels, relationship types and properties of the graph, read from the statements that create its tables."""

import re

from graph import cypher_files

_TABLES = re.findall(r"CREATE (NODE|REL) TABLE (\w+)\((.*?)\);", cypher_files.read("schema/ladybug"), flags=re.DOTALL)

LABELS = frozenset(name for sort, name, _ in _TABLES if sort == "NODE")
TYPES = frozenset(name for sort, name, _ in _TABLES if sort == "REL")
# The types of which two nodes never have more than one relationship, counting all these types together.
ONE_PER_PAIR = frozenset({"DROVE", "TOOK", "RODE_WITH", "VISITED"})
# For each label and relationship type, its properties and their column types. Users' own `f_` factors are not here.
PROPERTIES: dict[str, dict[str, str]] = {
    name: dict(re.findall(r"\b([a-z_]+) ([A-Z][A-Z0-9]+)", body)) for _, name, body in _TABLES
}
# For each relationship type, the labels that it leads from and to.
ENDS: dict[str, list[tuple[str, str]]] = {
    name: re.findall(r"FROM (\w+) TO (\w+)", body) for sort, name, body in _TABLES if sort == "REL"
}

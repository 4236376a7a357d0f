"""Turning a user's query into the statement that one store is sent."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from graph.query.comparisons import Comparisons
from graph.query.embedded.dialect import adapt_to_ladybug
from graph.query.guard import check_query
from graph.query.parser import parse
from graph.query.syntax import Syntax
from graph.query.values import Values, infer_values


@dataclass(frozen=True)
class Statement:
    """A query as a store is sent it.

    Attributes:
        text: The Cypher.
        parameters: The values of the parameters that it uses.
        headings: For each column that was given an alias here, the heading that the user expects.
        properties: Each property that it reads, after the labels or types that its owner may have.
    """

    text: str
    parameters: Mapping[str, Any]
    headings: Mapping[str, str] = field(default_factory=dict)
    properties: list[tuple[list[str], str]] = field(default_factory=list)


def prepare(
    text: str, parameters: Mapping[str, Any], *, on_neo4j: bool, to_local: Callable[[datetime], datetime]
) -> Statement:
    """Adapt a query that the guard has admitted, so that it means the same on both stores.

    A query that the parser cannot read goes as it is, and the engine says what is wrong with it.
    """
    tree = parse(text)
    if tree is None:
        return Statement(text, parameters)
    values, extended = infer_values(tree, parameters), dict(parameters)
    Comparisons(text, values, extended, on_neo4j, to_local).mend(tree)
    if not on_neo4j:
        adapt_to_ladybug(tree, text, values)
    headings = _keep_headings(tree, text, on_neo4j)
    checked = check_query(tree.written(text))
    used = {name: extended[name] for name in checked.parameters}  # Ladybug refuses a parameter that is not used
    return Statement(checked.text, used, headings, _properties_read(tree, values))


def _keep_headings(tree: Syntax, text: str, on_neo4j: bool) -> dict[str, str]:
    """Give an alias to each column that an engine would not head with the user's own text.

    Those are the rewritten ones, and on Ladybug all that are computed: it heads count(*) with COUNT_STAR().
    """
    aliases: dict[str, str] = {}
    for item in (item for clause in tree.parts if clause.form == "return" for item in clause.parts):
        if item.form != "item" or item.name or item.parts[0].form == "variable":
            continue
        if item.written(text) != item.source(text) or not on_neo4j:
            headed = item.parts[0].parts[0] if item.parts[0].form == "projection" else item  # r {.id} is headed r
            item.wrap("", " AS " + aliases.setdefault(headed.source(text), f"_column_{len(aliases)}"))
    return {alias: heading for heading, alias in aliases.items()}


def _properties_read(tree: Syntax, values: Values) -> list[tuple[list[str], str]]:
    read = []
    for syntax in tree.walk():
        if syntax.form == "property":
            read.append((values[syntax.parts[0]], syntax.name))
        elif syntax.form == "projection":
            read += [(values[syntax.parts[0]], key.name) for key in syntax.parts[1].parts if key.form == "selector"]
        elif syntax.form in ("node", "relationship"):
            read += [(values[syntax], key.name) for part in syntax.parts if part.form == "map" for key in part.parts]
    distinct = dict.fromkeys((owner.labels, key) for owner, key in read if owner.sort == "element")
    return [(sorted(labels), key) for labels, key in distinct]

"""Adapting a query's clauses to Ladybug: its orderings, its subqueries and the procedures that describe the schema."""

from itertools import takewhile, zip_longest

from graph.query.embedded.matching import check_shortest_paths, use_each_relationship_once
from graph.query.embedded.refusal import unavailable
from graph.query.schema import LABELS
from graph.query.syntax import Syntax
from graph.query.values import Values

_AGGREGATES = ("avg", "collect", "count", "max", "min", "percentilecont", "percentiledisc", "stdev", "stdevp", "sum")
_PROCEDURES = {  # the column that each gives, and the clauses that give the same
    "db.labels": ("label", f"UNWIND {sorted(LABELS)} AS label"),
    "db.relationshiptypes": ("relationshipType", "MATCH ()-[_r]->() WITH DISTINCT label(_r) AS relationshipType"),
}
_SCHEMA = (
    "To see the schema, write MATCH (a)-[r]->(b) RETURN DISTINCT labels(a), type(r), labels(b). For the properties of "
    "one label, write CALL table_info('Ride') RETURN name, type."
)
_NEIGHBOURS = "It has no vector index. Run `ridegraph neighbours ID --entity driver` for the nearest embeddings."
_MISSING = {
    "call subquery": "Go on in the same query, like MATCH (d:Driver) OPTIONAL MATCH (d)-[:DROVE]->(r) WITH d, count(r) "
    "AS rides RETURN d.id, rides.",
    "filter": "Write WITH * WHERE in place of FILTER.",
    "let": "Write WITH *, r.minutes / 60 AS hours in place of LET hours = r.minutes / 60.",
    "for": "Write UNWIND list AS x in place of FOR x IN list.",
    "next": "Write WITH in place of the RETURN before it, and leave NEXT out.",
    "branch": "Write CASE WHEN ... THEN ... ELSE ... END inside a RETURN.",
    "grouping": "Leave it out: the columns that are not aggregates make the groups.",
    "search": _NEIGHBOURS,
}


def adapt_clauses(query: Syntax, text: str, values: Values) -> None:
    """Add each MATCH's conditions and keep each ORDER BY. The variables that this needs stay out of a later `*`."""
    clauses, has_new_variables = query.parts, False
    for place, (clause, following) in enumerate(zip_longest(clauses, clauses[1:])):
        match clause.form:
            case "version":
                clause.replace("")
            case "procedure":
                _adapt_procedure(clause, clauses[place + 1 :], text)
            case "order" if clauses[place - 1].form == "with":
                has_new_variables |= _keep_order(clause, clauses[place + 1 :], text)
            case "match":
                check_shortest_paths(clause, following, text)
                has_new_variables |= use_each_relationship_once(clause, following, text, values)
            case form if form in _MISSING:
                what = "CALL { ... }" if form == "call subquery" else clause.source(text)
                raise unavailable(what, _MISSING[form])
        for star in (part for part in clause.parts if part.form == "everything" and has_new_variables):
            star.replace(", ".join(f"`{name}`" for name in values[star].fields) or "*")  # the user's variables alone


def _adapt_procedure(call: Syntax, later: list[Syntax], text: str) -> None:
    """Put plain clauses in the place of one of Neo4j's procedures, or refuse it."""
    name = call.parts[0].name
    if name not in _PROCEDURES:
        if name.startswith("db."):
            raise unavailable(call.source(text), _NEIGHBOURS if "vector" in name else _SCHEMA)
        return
    column, clauses = _PROCEDURES[name]
    call.replace(clauses if later else f"{clauses} RETURN {column}")
    if later and later[0].form == "yield":
        later[0].rewrites.append(lambda written: ("WITH" if later[1:] else "RETURN") + written[len("YIELD") :])


def _keep_order(order: Syntax, later: list[Syntax], text: str) -> bool:
    """Keep the ORDER BY of a WITH for the clauses after it. Return whether that needed a variable.

    Ladybug asks for a SKIP or a LIMIT there. It drops an ordering that an aggregate follows, even one with a LIMIT, so
    that the mean of the ten dearest rides would be that of any ten. An UNWIND between the two stops it.
    """
    ending = [order, *takewhile(lambda clause: clause.form in ("limit", "where"), later)]
    rest = list(takewhile(lambda clause: clause.form != "union", later[len(ending) - 1 :]))
    reading = list(takewhile(lambda clause: clause.form not in ("match", "unwind"), rest))
    if all(clause.form != "limit" for clause in ending):
        if any(clause.form == "match" for clause in takewhile(lambda clause: clause.form != "limit", rest)):
            advice = "It would lose the order there. Add a LIMIT, or move the ORDER BY to after the last MATCH."
            raise unavailable(f"a MATCH after {order.source(text)}", advice)
        order.wrap("", " SKIP 0")
    if not any(part.form == "call" and part.name in _AGGREGATES for clause in reading for part in clause.walk()):
        return False
    ending[-1].wrap("", f" UNWIND [1] AS _ordered_{ending[-1].start}")
    return True

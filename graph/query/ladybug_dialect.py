"""Keeping Ladybug from quietly giving another answer than Neo4j, where its Cypher differs."""

import re
from collections.abc import Mapping
from functools import cache, partial
from itertools import combinations, takewhile, zip_longest

from graph.errors import BadRequestError
from graph.query.schema import ONE_PER_PAIR
from graph.query.syntax import Syntax
from graph.query.values import Values

_Pair = tuple[Syntax, Syntax]
_AGGREGATES = ("avg", "collect", "count", "max", "min", "percentilecont", "percentiledisc", "sum")


def adapt_to_ladybug(tree: Syntax, text: str, values: Values) -> None:
    """Add to the tree the rewrites that Ladybug needs, or raise BadRequestError with the spelling that works there."""
    for syntax in tree.walk():
        parts = syntax.parts
        match syntax.form, syntax.name:
            case "query", _:
                _adapt_clauses(parts, text, values)
            case "length", _ if re.fullmatch(r"\*[\s\d.]*", syntax.source(text)):
                syntax.rewrites.append(lambda length: f"* TRAIL {length[1:]}")  # no relationship is walked twice
            case "call", "date" if len(parts) == 1 and values[parts[0]].sort in ("localdatetime", "maybe time"):
                parts[0].wrap("CAST(", " AS DATE)")  # date() alone fails on a time of day
            case "call", "log" if len(parts) == 1:
                syntax.rewrites.append(lambda call: "ln" + call[call.index("(") :])  # its own log() is to base 10
            case "call", "substring" if len(parts) > 1 and parts[1].source(text) == "0":
                raise BadRequestError(
                    f"{syntax.source(text)} would be empty, as the embedded store counts characters from 1. Start at "
                    "1, or use left(text, length), which works on both stores."
                )
            case "index", _ if parts[0].form == "call" and parts[0].name == "labels":
                raise BadRequestError(
                    f"{syntax.source(text)} would not be a label, as labels() gives one label on the embedded store, "
                    f"not a list. Write {parts[0].source(text)} alone."
                )


def _adapt_clauses(clauses: list[Syntax], text: str, values: Values) -> None:
    """Add each MATCH's conditions and keep each ORDER BY. The variables that this needs stay out of a later `*`."""
    has_new_variables = False
    for place, (clause, following) in enumerate(zip_longest(clauses, clauses[1:])):
        if clause.form == "order":
            has_new_variables |= _keep_order(clauses[place + 1 :])
        if clause.form == "match":
            has_new_variables |= _use_each_relationship_once(clause, following, text, values)
        for star in (part for part in clause.parts if part.form == "everything" and has_new_variables):
            star.replace(", ".join(f"`{name}`" for name in values[star].fields) or "*")  # the user's variables alone


def _keep_order(later: list[Syntax]) -> bool:
    """Keep the ORDER BY that comes before these clauses, if they aggregate its first rows. Return whether they do.

    Ladybug drops an ordering that an aggregate follows, even one with a LIMIT, so that the mean of the ten dearest
    rides would be that of any ten. An UNWIND between the two stops it.
    """
    ending = list(takewhile(lambda clause: clause.form in ("limit", "where"), later))
    reading = takewhile(lambda clause: clause.form not in ("match", "unwind", "union"), later[len(ending) :])
    calls = (part.name for clause in reading for part in clause.walk() if part.form == "call")
    if not ending or not any(name in _AGGREGATES for name in calls):
        return False
    ending[-1].wrap("", f" UNWIND [1] AS _ordered_{ending[-1].start}")
    return True


def _use_each_relationship_once(match: Syntax, following: Syntax | None, text: str, values: Values) -> bool:
    """Keep one MATCH from using a relationship twice, as Cypher requires. Return whether it needed a condition.

    Ladybug allows it, so that (a)-[:TOOK]->()<-[:TOOK]-(b) would pair every passenger with themselves.
    """
    ends = {
        piece: (before, after)
        for path in match.parts
        for before, piece, after in zip(path.parts, path.parts[1:], path.parts[2:], strict=False)
        if piece.form == "relationship" and all(part.form != "length" for part in piece.parts)
    }
    pairs = [pair for pair in combinations(ends, 2) if values[pair[0]].labels & values[pair[1]].labels]
    if not pairs:
        return False
    variable = cache(partial(_variable_of, text=text))  # so that a piece is named only once
    differences = [
        " OR ".join(f"id({variable(one)}) <> id({variable(other)})" for one, other in _to_compare(*pair, ends, values))
        for pair in pairs
    ]
    condition = " AND ".join(f"({difference})" for difference in differences)
    if following and following.form == "where":
        following.parts[0].wrap("(", f") AND {condition}")
    else:
        match.wrap("", f" WHERE {condition}")
    return True


def _to_compare(one: Syntax, other: Syntax, ends: Mapping[Syntax, _Pair], values: Values) -> list[_Pair]:
    """Return pairs of pieces such that two relationships differ exactly if the pieces of some pair do.

    Where two nodes can have only one such relationship, the ends are compared. Ladybug has their ids at hand, whereas
    reading the ids of relationships can double a query's time and exhaust its memory.
    """
    directions = one.parts[0].name, other.parts[0].name
    if not {*directions} <= {"<", ">"} or not values[one].labels | values[other].labels <= ONE_PER_PAIR:
        return [(one, other)]
    matching = ends[other] if directions[0] == directions[1] else ends[other][::-1]
    return [(end, match) for end, match in zip(ends[one], matching, strict=True) if end is not match]


def _variable_of(piece: Syntax, text: str) -> str:
    """Return the variable of a node or relationship, after giving it one if it has none."""
    if piece.name:
        return f"`{piece.name}`"
    name, bracket = f"_{piece.form}_{piece.start}", "(" if piece.form == "node" else "["
    old, new = (bracket, bracket + name) if bracket in piece.source(text) else ("-", f"-[{name}]")
    piece.rewrites.append(lambda written: written.replace(old, new, 1))
    return name

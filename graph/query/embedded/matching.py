"""Adapting a query's patterns to Ladybug, so that they match what they would on Neo4j."""

import re
from collections.abc import Mapping
from functools import cache, partial
from itertools import combinations

from graph.query.embedded.refusal import unavailable
from graph.query.schema import ONE_PER_PAIR
from graph.query.syntax import Syntax, escaped
from graph.query.values import Values

_Pair = tuple[Syntax, Syntax]
_SEARCHES = {"SHORTESTPATH": "SHORTEST", "ALLSHORTESTPATHS": "ALL SHORTEST"}
_SHORTEST = "Write it like p = shortestPath((a)-[:RODE_WITH*]-(b)), or with allShortestPaths."
_REPEATED = "Put the number of steps inside the brackets, like (a)-[:NEXT_TO*1..3]->(b)."


def adapt_pattern(piece: Syntax, text: str) -> None:
    """Add the rewrites that one piece of a pattern needs, or raise BadRequestError with the spelling that works."""
    written, parts = piece.source(text), {part.form: part for part in piece.parts}
    if piece.form == "match" and piece.details:
        raise unavailable(f"MATCH {piece.details[0]}", "Write MATCH alone. Two MATCH clauses may share a relationship.")
    if piece.form == "path" and piece.details:
        _adapt_search(piece, text)
    if piece.form == "group":
        raise unavailable(written, _REPEATED)
    if "where" in parts:
        raise unavailable(written, "Move the WHERE to after the whole pattern, like MATCH (r:Ride) WHERE r.rating > 3.")
    labels = text[piece.start : parts["map"].start if "map" in parts else piece.end]
    if piece.form in ("node", "relationship") and re.search("[!&%]", labels):
        raise unavailable(written, "Name the labels or types that you want, like (n:Driver|Passenger).")
    if piece.form == "node" and labels.count(":") > 1 and "|" not in labels:
        raise unavailable(written, f"Each node has one label. For any of these, write :{'|'.join(piece.details)}.")
    if (length := parts.get("length")) and length.spelling is None:
        if length.end == piece.end:
            raise unavailable(written, _REPEATED)
        if re.fullmatch(r"\*[\s\d.]*", length.source(text)):
            length.replace(f"* TRAIL {length.source(text)[1:]}")  # no relationship is walked twice


def _adapt_search(path: Syntax, text: str) -> None:
    """Turn shortestPath((a)-[*]-(b)) into Ladybug's (a)-[* SHORTEST]-(b)."""
    inner = path.parts[0].parts[0] if path.parts and path.parts[0].form == "group" else path
    lengths = [part for piece in inner.parts for part in piece.parts if part.form == "length"]
    if path.details[0] not in _SEARCHES or inner is path or len(inner.parts) != 3 or len(lengths) != 1:
        raise unavailable(path.source(text), _SHORTEST)
    if lengths[0].end == inner.parts[1].end:
        raise unavailable(path.source(text), _SHORTEST)
    lengths[0].replace(f"* {_SEARCHES[path.details[0]]} {lengths[0].source(text)[1:]}")
    path.respell("{}" if not path.name else "`" + escaped(path.name) + "` = {}", inner)


def check_shortest_paths(match: Syntax, following: Syntax | None, text: str) -> None:
    """Refuse a condition on a shortest path. Neo4j would search on for one that meets it, and Ladybug would not."""
    searches = [path for path in match.parts if path.details]
    names = {part.name for path in searches for part in path.walk() if part.form in ("path", "relationship")}
    used = {part.name for part in following.walk() if part.form == "variable"} if following else set()
    if following and following.form == "where" and names & used:
        raise unavailable(
            f"a search for the shortest path {following.source(text)}",
            "Name the types and the most steps in the pattern, like [:RODE_WITH*..4], or find the paths first and then "
            "keep some, like WITH length(p) AS steps WHERE steps > 2.",
        )


def use_each_relationship_once(match: Syntax, following: Syntax | None, text: str, values: Values) -> bool:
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

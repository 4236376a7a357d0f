"""Spelling Neo4j's functions and operators, other than those of time, in a way that Ladybug reads alike."""

import re
from itertools import pairwise

from graph.query.embedded.lists import ITEM, adapt_loop, adapt_slice
from graph.query.embedded.refusal import unavailable
from graph.query.syntax import Syntax, escaped
from graph.query.values import UNKNOWN, Values

_NUMBER = "CAST({0} AS DOUBLE)"
_PLAIN_TEXT = "CAST({0} AS STRING)"
_TEXT = (  # Ladybug pads a fraction with zeros, puts a space in a time, and gives True a capital
    f"CASE typeof({{0}}) WHEN 'DOUBLE' THEN regexp_replace({_PLAIN_TEXT}, '([.][0-9]+?)0*$', '\\\\1') "
    f"WHEN 'TIMESTAMP' THEN replace({_PLAIN_TEXT}, ' ', 'T') WHEN 'BOOL' THEN lower({_PLAIN_TEXT}) "
    f"ELSE {_PLAIN_TEXT} END"
)
_LABEL = "CASE WHEN {0} IS NOT NULL THEN label({0}) END"  # alone, it names what an OPTIONAL MATCH did not find
_SQUARES = f"abs(sum(pow({_NUMBER}, 2)) - pow(sum({_NUMBER}), 2) / count({{0}}))"  # about the mean
_PIECES = (  # its own string_split() drops the empty ones
    r"CASE WHEN {0} IS NOT NULL THEN regexp_extract_all({0} + {1}, '(?s)(.*?)\\Q' + {1} + '\\E', 1) END"
)
_FUNCTIONS = {  # by name and number of arguments
    ("type", 1): _LABEL,
    ("labels", 1): _LABEL.replace("label({0})", "[label({0})]"),
    ("startnode", 1): "start_node({0})",
    ("endnode", 1): "end_node({0})",
    ("tofloat", 1): _NUMBER,
    ("tointeger", 1): f"CAST({_NUMBER} - {_NUMBER} % 1 AS INT64)",  # a cast alone would round
    ("tostring", 1): _TEXT,
    ("round", 1): f"floor({_NUMBER} + 0.5)",
    ("log", 1): "ln({0})",  # its own log() is to base 10
    ("exp", 1): "pow(2.718281828459045, {0})",
    ("rand", 0): "random()",
    ("stdev", 1): f"sqrt({_SQUARES} / CASE WHEN count({{0}}) > 1 THEN count({{0}}) - 1 ELSE 1 END)",
    ("stdevp", 1): f"sqrt({_SQUARES} / count({{0}}))",
    ("substring", 2): "substring({0}, ({1}) + 1, size({0}))",
    ("substring", 3): "substring({0}, ({1}) + 1, {2})",
    ("split", 2): _PIECES,
    ("head", 1): ITEM.replace("{1}", "0"),
    ("last", 1): ITEM.replace("{1}", "-1"),
    ("tail", 1): "list_slice({0}, 2, size({0}))",
    ("isempty", 1): "(size({0}) = 0)",
}
_DISTANCE = "Work it out in km like 111.2 * sqrt((a.lat - b.lat)^2 + ((a.lon - b.lon) * cos(radians(a.lat)))^2)."
_MISSING = {
    **dict.fromkeys(("point", "point.distance"), _DISTANCE),
    **dict.fromkeys(("shortestpath", "allshortestpaths"), "Match it first, like MATCH p = shortestPath((a)-[*]-(b))."),
    "elementid": "Use the node's own id, like r.id.",
    "exists": "Write it like r.rating IS NOT NULL.",
}
_COLLECT = "Write OPTIONAL MATCH and collect(), or to count, COUNT { (d)-[:DROVE]->() }."


def adapt_expression(syntax: Syntax, text: str, values: Values) -> None:
    """Add the rewrite that one expression needs, or raise BadRequestError with the spelling that works."""
    parts, written = syntax.parts, syntax.source(text)
    sorts = [values.get(part, UNKNOWN).sort for part in parts]
    match syntax.form:
        case "call":
            _adapt_call(syntax, written, sorts)
        case "index" if parts[1].form == "string":
            syntax.respell("{}." + escaped(f"`{parts[1].name[1:-1].replace('`', '')}`"), parts[0])
        case "index" if sorts[0] not in ("map", "element", "text"):
            syntax.respell(ITEM, *parts)
        case "slice":
            adapt_slice(syntax, text)
        case "loop":
            adapt_loop(syntax, text, values)
        case "comparison" if len(parts) > 2:
            links = zip(pairwise(range(len(parts))), syntax.details, strict=True)
            syntax.respell(f"({' AND '.join(f'{{{a}}} {operator} {{{b}}}' for (a, b), operator in links)})", *parts)
        case "label test":
            _adapt_label_test(syntax, text)
        case "case":
            _keep_fractions(syntax, values)
        case "arithmetic" if syntax.name == "+" and values[syntax].sort == "text":
            _adapt_joining(syntax, values)
        case "projection":
            _adapt_projection(syntax, written)
        case "subquery":
            _adapt_subquery(syntax, text)
        case "pattern" if written.startswith("["):
            raise unavailable(written, _COLLECT)


def _adapt_call(call: Syntax, written: str, sorts: list[str]) -> None:
    name, parts = call.name, call.parts
    is_of_pattern = [part.form for part in parts] == ["pattern"]
    if name == "size" and is_of_pattern:  # Ladybug would give the length of the word True
        raise unavailable(written, "Count a pattern like COUNT { (d)-[:DROVE]->() }.")
    if name == "exists" and is_of_pattern:
        call.respell("({})", *parts)
    elif name in _MISSING:
        raise unavailable(written, _MISSING[name])
    elif name == "keys" and sorts == ["element"]:  # it would list the empty ones too
        advice = "Return the node itself, or list a label's properties with CALL table_info('Ride') RETURN name."
        raise unavailable(written, advice)
    elif name == "sum" and sorts != ["duration"]:
        call.wrap("coalesce(", ", 0)")  # of no rows
    elif name == "reverse" and sorts == ["list"]:
        call.respell("list_reverse({})", *parts)
    elif name == "tointeger" and sorts == ["text"]:
        call.respell("CAST(regexp_replace({}, '[.][0-9]*$', '') AS INT64)", *parts)  # a DOUBLE holds too few digits
    elif (name, len(parts)) in _FUNCTIONS and not call.details:
        call.respell(_FUNCTIONS[name, len(parts)], *parts)


def _adapt_joining(joined: Syntax, values: Values) -> None:
    """Have + turn numbers into text, and give null if a piece is null. Ladybug would leave that piece out."""
    pieces = [joined]
    while pieces[0].form == "arithmetic" and pieces[0].name == "+" and values[pieces[0]].sort == "text":
        pieces[:1] = pieces[0].parts
    slots = [f"{{{place}}}" for place in range(len(pieces))]
    texts = [
        slot if values[piece].sort == "text" else _TEXT.replace("{0}", slot)
        for slot, piece in zip(slots, pieces, strict=True)
    ]
    present = " AND ".join(f"({slot}) IS NOT NULL" for slot in slots)
    joined.respell(f"CASE WHEN {present} THEN {' + '.join(texts)} END", *pieces)


def _adapt_label_test(test: Syntax, text: str) -> None:
    labels = text[test.parts[0].end : test.end].replace(" ", "").replace("`", "")
    if not re.fullmatch(r":\w+(\|:?\w+)*", labels):
        raise unavailable(test.source(text), "Test one label at a time, like n:Driver OR NOT n:Ride.")
    names = re.findall(r"\w+", labels)
    test.respell(f"({_LABEL} IN {names})", test.parts[0])


def _keep_fractions(case: Syntax, values: Values) -> None:
    """Give a CASE's first result the type of all its results, as Ladybug would cut 0.5 to fit a first one of 1."""
    branches = [part for part in case.parts if part.form in ("then", "else")]
    results = [(branch, branch.parts[0]) for branch in branches if values[branch].sort in ("number", "unknown")]
    others = [result for _, result in results[1:] if not result.name.isdecimal()]
    if others and not all(result.form == "property" and result.name == others[0].name for _, result in results):
        branch, first = results[0]
        branch.respell(f"list_extract([{{}}{', {}' * len(others)}], 1)", first, *others)  # a list has one type


def _adapt_projection(projection: Syntax, written: str) -> None:
    """Turn r {.id, stars: r.rating} into a map that is written out."""
    owner, entries = projection.parts[0], projection.parts[1].parts
    if any(entry.form == "everything" for entry in entries):
        raise unavailable(written, "Name each property, like r {.id, .rating}, or return the node itself.")
    parts, fields = [owner], []
    for entry in entries:
        key = escaped(f"`{entry.name.replace('`', '')}`")
        fields.append(f"{key}: {{{len(parts)}}}" if entry.parts else f"{key}: {{0}}.{key}")
        parts += entry.parts
    projection.respell(f"{{{{{', '.join(fields)}}}}}", *parts)


def _adapt_subquery(subquery: Syntax, text: str) -> None:
    """Ladybug's EXISTS and COUNT take one MATCH, which must be written out, and its WHERE."""
    clauses = subquery.parts[0].parts
    if subquery.name == "collect":
        raise unavailable(subquery.source(text), _COLLECT)
    if [clause.form for clause in clauses] not in (["match"], ["match", "where"]):
        advice = "Give it one pattern and a WHERE, like EXISTS { (p)-[t:TOOK]->() WHERE t.rating < 3 }."
        raise unavailable(subquery.source(text), advice)
    if clauses[0].start == clauses[0].parts[0].start:
        clauses[0].wrap("MATCH ", "")

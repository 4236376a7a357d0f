"""Spelling Neo4j's items, slices and comprehensions of lists in a way that Ladybug reads alike."""

from collections.abc import Iterator
from itertools import pairwise

from graph.query.embedded.refusal import unavailable
from graph.query.syntax import Syntax, escaped
from graph.query.values import Values, item_of

# Ladybug counts from 1, includes the end of a slice, and fails on an item that is not there.
ITEM = (
    "list_extract({0}, CASE WHEN ({1}) >= 0 AND ({1}) < size({0}) THEN ({1}) + 1 "
    "WHEN ({1}) < 0 AND ({1}) + size({0}) >= 0 THEN ({1}) END)"
)
_FROM, _UNTIL = "CASE WHEN (#) < 0 THEN (#) ELSE (#) + 1 END", "CASE WHEN (#) < 0 THEN (#) - 1 ELSE (#) END"
# All that Ladybug gets right inside a loop over a long list. A CASE, IS NULL or a parameter there crashes it.
_SAFE_FORMS = {"where", "and", "or", "not", "comparison", "in", "text test", "arithmetic", "sign"}
_SAFE_FORMS |= {"parentheses", "list", "variable", "property", "string", "number", "constant"}
_SAFE_CALLS = ("tolower", "toupper", "size", "abs", "tofloat")
_TOO_MUCH = (
    "Inside a list it can do sums, compare with a number or text and read one property, like "
    "[n IN nodes(p) | n.id]. For more, UNWIND the list and collect() what you want."
)


def adapt_slice(syntax: Syntax, text: str) -> None:
    """Adapt list[a..b]. Ladybug's own list[a:b] stays as it is."""
    whole, *bounds = syntax.parts
    gaps = [text[part.end : after.start] for part, after in pairwise(syntax.parts)]
    gaps.append(text[syntax.parts[-1].end : syntax.end])
    if not any(".." in gap for gap in gaps):
        return
    first = "1" if ".." in gaps[0] else _FROM.replace("#", "{1}")
    last = "size({0})" if ".." in gaps[-1] else _UNTIL.replace("#", f"{{{len(bounds)}}}")
    syntax.respell(f"list_slice({{0}}, {first}, {last})", whole, *bounds)


def adapt_loop(loop: Syntax, text: str, values: Values) -> None:
    """Adapt any(), all() and their like, and turn [x IN list WHERE condition | result] into Ladybug's functions."""
    if loop.details == ["reduce"]:
        raise unavailable(loop.source(text), "UNWIND the list, and use an aggregate such as sum().")
    uses = [use for part in loop.parts[1:] for use in _uses(part, loop.name)]
    item, read = item_of(values[loop.parts[0]]), {part for use, _ in uses for part in use.walk()}
    body = [part for each in loop.parts[1:] for part in each.walk()]
    if item.sort == "map" or not all(part in read or _is_safe(part, values) for part in body):
        raise unavailable(loop.source(text), _TOO_MUCH)
    if item.sort == "element" or any(key for _, key in uses):
        _loop_over_property(loop, uses, text)
    if loop.details != ["list"]:
        return
    template, variable = "{}", escaped(f"`{loop.name}`")
    for part in loop.parts[1:]:
        template = f"{'list_filter' if part.form == 'where' else 'list_transform'}({template}, {variable} -> {{}})"
    loop.respell(template, *(part.parts[0] if part.form == "where" else part for part in loop.parts))


def _is_safe(syntax: Syntax, values: Values) -> bool:
    if syntax.form == "arithmetic":
        return values[syntax].sort != "text"
    if syntax.spelling:  # a time that is sent as a parameter
        return False
    return syntax.form in _SAFE_FORMS or (syntax.form == "call" and syntax.name in _SAFE_CALLS)


def _uses(syntax: Syntax, variable: str) -> Iterator[tuple[Syntax, str]]:
    """Yield each use of a variable, with the property that it reads, or '' where it takes the whole value."""
    is_of_variable = [(part.form, part.name) for part in syntax.parts] == [("variable", variable)]
    if syntax.form == "variable" and syntax.name == variable:
        yield syntax, ""
    elif is_of_variable and syntax.form == "property":
        yield syntax, syntax.name
    elif is_of_variable and syntax.form == "call" and syntax.name in ("type", "labels"):
        yield syntax, "_LABEL"
    elif syntax.form == "index" and [part.name for part in syntax.parts] == ["labels", "0"]:
        yield from ((syntax, key) for _, key in _uses(syntax.parts[0], variable))
    else:
        yield from (use for part in syntax.parts for use in _uses(part, variable))


def _loop_over_property(loop: Syntax, uses: list[tuple[Syntax, str]], text: str) -> None:
    """Go over a list of one property. Past 2,048 nodes, a loop of Ladybug's would read those of the wrong ones."""
    keys = {key for _, key in uses}
    gives_items = loop.details == ["list"] and loop.parts[-1].form == "where"
    if len(keys) != 1 or gives_items or not (key := keys.pop()).isidentifier():
        raise unavailable(loop.source(text), _TOO_MUCH)
    loop.parts[0].wrap("properties(", f", '{key}')")
    for use, _ in uses:
        use.replace(f"[`{loop.name}`]" if (use.form, use.name) == ("call", "labels") else f"`{loop.name}`")

"""Going through a query, to add the rewrites that Ladybug needs."""

import re
from functools import partial

from graph.query.embedded.clauses import adapt_clauses
from graph.query.embedded.expressions import adapt_expression
from graph.query.embedded.matching import adapt_pattern
from graph.query.embedded.refusal import unavailable
from graph.query.embedded.times import adapt_time
from graph.query.syntax import Syntax
from graph.query.values import Values

_NAMING = ("item", "node", "relationship", "path")  # the forms whose name is a variable that they define


def adapt_to_ladybug(tree: Syntax, text: str, values: Values) -> None:
    """Add to the tree the rewrites that Ladybug needs, or raise BadRequestError with the spelling that works there."""
    _adapt_names(tree)
    waiting = [tree]
    while waiting:
        syntax = waiting.pop()
        if syntax.form == "query":
            adapt_clauses(syntax, text, values)
        elif syntax.form in ("match", "path", "group", "node", "relationship"):
            adapt_pattern(syntax, text)
        elif syntax.spelling is None and not adapt_time(syntax, text, values):
            adapt_expression(syntax, text, values)
        waiting += reversed(syntax.spelling[1] if syntax.spelling else syntax.parts)


def _adapt_names(tree: Syntax) -> None:
    """Put variables in backticks, as Ladybug reserves names such as `end`. Refuse two that it would take for one."""
    defined = {syntax.name for syntax in tree.walk() if syntax.form in _NAMING and syntax.name.isidentifier()}
    spellings: dict[str, str] = {}
    for syntax in (
        syntax for syntax in tree.walk() if syntax.form in (*_NAMING, "variable") and syntax.name in defined
    ):
        name = syntax.name
        if syntax.form in _NAMING[1:] and spellings.setdefault(name.lower(), name) != name:
            both = f"a query with both {spellings[name.lower()]} and {name}"
            raise unavailable(both, "It ignores the letter case of variables, so rename one of them.")
        place = rf"(?<= ){name}$" if syntax.form == "item" else rf"^([-<\[( ]*+){name}\b"
        syntax.rewrites.append(partial(re.compile(place).sub, ("" if syntax.form == "item" else r"\1") + f"`{name}`"))

"""The first layer of a read-only query: one statement, made of listed clauses, procedures and functions.

Neither engine's read mode is enough alone: both still read files or URLs in it, and Ladybug writes files.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from graph.errors import BadRequestError
from graph.query.tokens import Token, place, tokenize


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_OPENERS = _words("MATCH OPTIONAL WITH UNWIND RETURN CALL")
# All that may follow a complete expression, which is where a further clause would begin.
_CONNECTIVES = _OPENERS | _words(
    "WHERE ORDER BY SKIP OFFSET LIMIT UNION ALL DISTINCT AS YIELD AND OR XOR NOT IN IS STARTS ENDS CONTAINS "
    "CASE WHEN THEN ELSE"
)
_ENDINGS = _words("END ASC ASCENDING DESC DESCENDING")
# Refused even where a variable could stand, in case the engine sees a clause where this guard sees a name.
_RESERVED = _words(
    "CREATE INSERT MERGE SET DELETE DETACH NODETACH REMOVE FOREACH LOAD COPY DROP ALTER INSTALL UNINSTALL ATTACH "
    "IMPORT EXPORT USE SHOW TERMINATE TRANSACTIONS CHECKPOINT"
)
_PROCEDURES = _words(
    "db.labels db.relationshiptypes db.propertykeys db.schema.visualization db.schema.nodetypeproperties "
    "db.schema.reltypeproperties db.index.vector.querynodes show_tables table_info show_connection"
)
# A function without a namespace is built in. One with a namespace may come from a plug-in and do anything.
_NAMESPACES = _words("date datetime localdatetime time localtime duration point vector.similarity")


@dataclass(frozen=True)
class CheckedQuery:
    """A query that the guard has admitted.

    Attributes:
        text: The query without its comments, which the two engines would end in different places.
        parameters: The names of the parameters that it uses.
    """

    text: str
    parameters: frozenset[str]


def check_query(query: str) -> CheckedQuery:
    """Return the query ready to run, or raise BadRequestError with the place and reason of its first fault."""
    pieces = tokenize(query)
    tokens = [token for token in pieces if token.kind != "gap"]
    while tokens and tokens[-1].text == ";":
        tokens.pop()
    if not tokens:
        raise BadRequestError("The query is empty. Try: MATCH (r:Ride) RETURN count(r)")
    if fault := next(_faults(tokens), None):
        token, reason = fault
        raise BadRequestError(f"Query refused at {place(query, token.offset)}: {reason}")
    text = "".join(" " if token.kind == "gap" else token.text for token in pieces if token.offset <= tokens[-1].offset)
    return CheckedQuery(text, frozenset(token.text[1:] for token in tokens if token.kind == "parameter"))


def _faults(tokens: list[Token]) -> Iterator[tuple[Token, str]]:
    """Yield each token that is not allowed where it stands, with the reason."""
    if tokens[0].text.upper() not in _OPENERS:
        yield tokens[0], _not_reading(tokens[0])
    texts = ["", *(token.text.upper() for token in tokens), ""]
    complete = False  # whether the tokens so far end with a whole expression
    for i, token in enumerate(tokens):
        before, text, after = texts[i : i + 3]
        if text == ";":
            yield token, "only one statement can run at a time."
        if text == "(" and "." in (name := _name_before(tokens, i)) and not _is_listed(name):
            yield token, f"{name} is not on the list of read-only functions and procedures."
        if token.kind != "word":
            is_everything = text == "*" and before in ("WITH", "RETURN", "YIELD", "DISTINCT")
            complete = token.kind != "symbol" or text in (")", "]", "}") or is_everything
        elif before == "." or after == ":" or (before == ":" and text not in _CONNECTIVES):
            complete = True  # a property, label or map key
        else:
            if text in _RESERVED or (complete and text not in _CONNECTIVES | _ENDINGS):
                yield token, _not_reading(token)
            if text == "CALL" and after not in ("{", "(") and not _calls_listed(tokens, i + 1):
                yield token, "only subqueries and the procedures that describe the schema can be called."
            complete = text not in _CONNECTIVES


def _not_reading(token: Token) -> str:
    return (
        f"queries are read-only, and {token.text} is not a reading clause. Use MATCH, WHERE, WITH, UNWIND and RETURN; "
        "if it is a name, put it in backticks."
    )


def _name_before(tokens: list[Token], bracket: int) -> str:
    """Return the dotted name that an opening bracket calls, in lower case, or '' if it calls nothing."""
    parts: list[str] = []
    i = bracket - 1
    while i >= 0 and tokens[i].kind in ("word", "quoted"):
        parts.insert(0, tokens[i].text.replace("`", "").lower())
        if i == 0 or tokens[i - 1].text != ".":
            break
        i -= 2
    return ".".join(parts)


def _is_listed(name: str) -> bool:
    return name in _PROCEDURES or name.rpartition(".")[0] in _NAMESPACES


def _calls_listed(tokens: list[Token], start: int) -> bool:
    """Return whether the tokens from `start` on call one of the allowed procedures."""
    bracket = next((i for i in range(start, len(tokens)) if tokens[i].text == "("), None)
    return bracket is not None and "".join(token.text.lower() for token in tokens[start:bracket]) in _PROCEDURES

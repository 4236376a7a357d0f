"""The first layer of a read-only query: one statement, made of listed clauses, procedures and functions.

Neither engine's read mode is enough alone: both still read files or URLs in it, and Ladybug writes files.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches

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
# Cypher 25's clauses. These words are common names too, so they count as clauses only after a complete expression.
_NEWER = _words("FILTER LET FOR NEXT SEARCH GROUP SCORE")
_BEFORE_A_QUERY = ("", "{", "NEXT", "THEN", "ELSE", "UNION", "ALL")
_INSIDE_CLAUSES = {
    ("VECTOR", "INDEX"),
    ("FULLTEXT", "INDEX"),
    ("REPEATABLE", "ELEMENTS"),
    ("DIFFERENT", "RELATIONSHIPS"),
}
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
_NAMESPACES = _words("date datetime localdatetime time localtime duration point vector.similarity coll string")
_ADVICE = {
    "SELECT": "this is SQL, and queries are in Cypher. Try: MATCH (r:Ride) RETURN r.id, r.rating LIMIT 10",
    "BETWEEN": "Cypher has no BETWEEN. Write it like r.rating >= 2 AND r.rating <= 4.",
    "LIKE": "Cypher has no LIKE. Write STARTS WITH, ENDS WITH or CONTAINS, like d.id STARTS WITH 'a'.",
    "HAVING": "Cypher has no HAVING. Write it like WITH d, count(*) AS rides WHERE rides > 5 RETURN d.id, rides.",
    **dict.fromkeys(("EXPLAIN", "PROFILE"), "a query's plan cannot be shown here. Begin with the query itself."),
}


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
    if tokens[2:] and tokens[0].text.upper() == "CYPHER" and tokens[1].text in ("5", "25"):
        tokens = tokens[2:]
    if tokens[0].text.upper() not in _OPENERS | {"LET", "FOR", "WHEN", "{"}:
        yield tokens[0], _unexpected(tokens[0], _OPENERS)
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
            is_newer = text in _NEWER and (complete or before in _BEFORE_A_QUERY) and (text != "GROUP" or after == "BY")
            is_connective = text in _CONNECTIVES or is_newer or _INSIDE_CLAUSES & {(before, text), (text, after)}
            if text in _RESERVED or (complete and not is_connective and text not in _ENDINGS):
                yield token, _unexpected(token, _CONNECTIVES | _ENDINGS)
            if text == "CALL" and after not in ("{", "(") and not _calls_listed(tokens, i + 1):
                yield token, "only subqueries and the procedures that describe the schema can be called."
            complete = not is_connective


def _unexpected(token: Token, expected: frozenset[str]) -> str:
    """Say why a word cannot stand where it does: it writes, is not Cypher, or is misspelt."""
    word = token.text.upper()
    if word in _ADVICE:
        return _ADVICE[word]
    if word in _RESERVED:
        return (
            f"queries are read-only, and {token.text} is not a reading clause. Use MATCH, WHERE, WITH, UNWIND and "
            "RETURN; if it is a name, put it in backticks."
        )
    if nearest := get_close_matches(word, expected, n=1, cutoff=0.75):
        return f"{token.text} is not a word of Cypher here. Did you mean {nearest[0]}?"
    if expected == _OPENERS:
        return f"a query cannot begin with {token.text}. Begin with MATCH, WITH, UNWIND, RETURN or CALL."
    return f"{token.text} was not expected. Look for a missing comma, operator or AS before it, or a misspelt word."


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

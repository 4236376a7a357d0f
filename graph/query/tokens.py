"""A Cypher tokenizer for the part of the language that Neo4j and Ladybug read alike. It refuses the rest."""

import re
from dataclasses import dataclass

from graph.errors import BadRequestError

_TOKEN = re.compile(
    r"""
      (?P<gap> \s+ | //[^\r\n]* | /\*.*?\*/ )
    | (?P<string> '(?:[^'\\]|\\[^uU])*' | "(?:[^"\\]|\\[^uU])*" )
    | (?P<quoted> (?:`[^`\\]*`)+ )
    | (?P<parameter> \$[A-Za-z_][A-Za-z0-9_]* (?![\w$]) )
    | (?P<number> (?> [0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)? | \.[0-9]+ ) (?! [\w$] | \.(?!\.) ) )
    | (?P<word> [^\W\d]\w* )
    | (?P<symbol> \.\. | /(?!\*) | [-+*%^=<>~!|&:,;.()\[\]{}] )
    """,
    re.VERBOSE | re.DOTALL,
)


@dataclass(frozen=True)
class Token:
    """A piece of a query's text and the offset at which it starts. Its `kind` names a group in `_TOKEN`."""

    kind: str
    text: str
    offset: int


def tokenize(query: str) -> list[Token]:
    """Return every token, gaps included, so that they join up to the whole query. Raise BadRequestError if stuck."""
    tokens, offset = [], 0
    while offset < len(query):
        found = _TOKEN.match(query, offset)
        if found is None or "\0" in found[0]:
            # Neo4j decodes \uXXXX before it parses, so such an escape could end a string early.
            raise BadRequestError(
                f"Query refused: cannot read {query[offset : offset + 20]!r} at {place(query, offset)}. Look for an "
                "unclosed quote or comment, and pass text that needs a \\u escape as a parameter."
            )
        tokens.append(Token(str(found.lastgroup), found[0], offset))
        offset = found.end()
    return tokens


def place(query: str, offset: int) -> str:
    """Return an offset in the query as "line 2, column 7"."""
    lines = query[:offset].split("\n")
    return f"line {len(lines)}, column {len(lines[-1]) + 1}"

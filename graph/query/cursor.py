"""Stepping through a query's tokens, for the parser."""

from collections.abc import Callable

from graph.query.syntax import Syntax
from graph.query.tokens import Token, tokenize


class UnreadableError(Exception):
    """The tokens at hand are not what was expected."""


class Cursor:
    """A position among a query's tokens. Words and symbols are asked for in capitals, with a space between two."""

    def __init__(self, query: str) -> None:
        self._tokens = [token for token in tokenize(query) if token.kind != "gap"]
        self._ending = Token("ending", "", len(query))
        self.at = 0

    def token(self, ahead: int = 0) -> Token:
        """Return the next token, or one that many further on. Past the end it is a token with no text."""
        return self._tokens[self.at + ahead] if self.at + ahead < len(self._tokens) else self._ending

    def sees(self, *choices: str, ahead: int = 0) -> bool:
        """Return whether one of the choices comes next. The choice "" stands for the end of the query."""
        return any(
            all(self.token(ahead + step).text.upper() == word for step, word in enumerate(choice.split(" ")))
            for choice in choices
        )

    def sees_name(self, ahead: int = 0) -> bool:
        """Return whether a word or a name in backticks comes next."""
        return self.token(ahead).kind in ("word", "quoted")

    def take(self, *choices: str) -> str:
        """Step over the first of the choices that comes next and return it, or return '' if none does."""
        found = next((choice for choice in choices if self.sees(choice)), "")
        self.at += len(found.split())
        return found

    def expect(self, wanted: str) -> None:
        """Step over what is wanted, or raise UnreadableError if something else comes next."""
        if not self.take(wanted):
            raise UnreadableError

    def name(self) -> str:
        """Step over a name and return it without backticks, or raise UnreadableError."""
        if not self.sees_name():
            raise UnreadableError
        self.at += 1
        return self.token(-1).text.strip("`")

    def skip_to(self, *endings: str) -> None:
        """Step up to the first of the endings that is not inside a bracket opened on the way."""
        depth = 0
        while depth or not self.sees(*endings):
            if self.sees(""):
                raise UnreadableError
            depth += self.sees("(", "[", "{") - self.sees(")", "]", "}")
            self.at += 1

    def made(self, form: str, first: int, parts: list[Syntax], name: str = "", *details: str) -> Syntax:
        """Return the part that runs from the token `first` to the last one taken."""
        if self.at <= first:
            raise UnreadableError
        last = self.token(-1)
        return Syntax(form, self._tokens[first].offset, last.offset + len(last.text), parts, name, list(details))

    def listed(self, read: Callable[[], Syntax], closing: str = "") -> list[Syntax]:
        """Read parts with commas between them, and then the closing bracket if there is one."""
        parts = [] if closing and self.sees(closing) else [read()]
        while self.take(","):
            parts.append(read())
        if closing:
            self.expect(closing)
        return parts

    def attempt(self, read: Callable[[], Syntax]) -> Syntax | None:
        """Read a part if it comes next, and otherwise stay in place."""
        first = self.at
        try:
            return read()
        except UnreadableError:
            self.at = first
            return None

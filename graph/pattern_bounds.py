"""Checking that a user's pattern counts only the rides and requests from before `$before`.

Every ride and request that a pattern matches must meet a condition such as `r.start_at < $before`, joined to the
others by AND, before the rows are cut by a LIMIT or leave their query. Being earlier than another that does is enough.
"""

from collections.abc import Iterator

from graph.errors import BadRequestError
from graph.query.syntax import Syntax
from graph.query.values import UNKNOWN, Values

_TIMED_TYPES = {"TOOK", "DROVE", "STOPPED_AT", "REQUESTED"}


def check_bounds(tree: Syntax, text: str, values: Values) -> None:
    """Raise BadRequestError, naming the piece of the pattern, if a later ride or request could change its edges."""
    _Bounds(text, values).check(tree, frozenset())


class _Bounds:
    """Follows which of the matched rides and requests are known to be early enough. Each is its piece of a pattern."""

    def __init__(self, text: str, values: Values) -> None:
        self._text, self._values = text, values

    def check(self, syntax: Syntax, bounded: frozenset[Syntax]) -> None:
        """Check every query, subquery and pattern expression at or inside this part."""
        if syntax.form not in ("query", "pattern"):
            for part in syntax.parts:
                self.check(part, bounded)
            return
        waiting: list[Syntax] = []
        earlier: list[tuple[Syntax, Syntax | None]] = []
        optional: list[Syntax] | None = None  # the WHERE of an OPTIONAL MATCH holds only for what that clause adds
        for clause in syntax.parts:
            if clause.form in ("limit", "return", "union"):
                self._refuse_any(waiting)
            pieces = list(_pieces(clause))
            matched = [piece for piece in pieces if self._is_timed(piece)]
            waiting += matched
            if clause.form != "where":
                optional = matched if clause.name == "OPTIONAL" else None
            conditions = [part for piece in pieces for part in piece.parts if part.form == "where"]
            for condition in [clause] if clause.form == "where" else conditions:
                earlier += [pair for pair in self._orderings(condition) if optional is None or pair[0] in optional]
            while found := {one for one, limit in earlier if limit is None or limit in bounded} - bounded:
                bounded |= found
            waiting = [piece for piece in waiting if piece not in bounded]
            self.check(clause, bounded)
        self._refuse_any(waiting)

    def _is_timed(self, piece: Syntax) -> bool:
        """Say whether this piece matches a ride or request that no earlier piece has matched."""
        value = self._values.get(piece, UNKNOWN)
        if value.labels & _TIMED_TYPES and any(part.form == "length" for part in piece.parts):
            raise BadRequestError(
                f"{piece.source(self._text)} would pass through rides after the cut. Write out each step, with a "
                "condition such as r.start_at < $before for every ride."
            )
        return value.origin is piece and bool(value.labels & {"Ride", "REQUESTED"})

    def _orderings(self, condition: Syntax) -> Iterator[tuple[Syntax, Syntax | None]]:
        """Yield each piece that a condition keeps before the cut (None), or no later than another piece."""
        if condition.form in ("where", "and", "parentheses"):
            for part in condition.parts:
                yield from self._orderings(part)
        if condition.form != "comparison":
            return
        for left, operator, right in zip(condition.parts, condition.details, condition.parts[1:], strict=False):
            sides = {"<": [(left, right)], ">": [(right, left)], "=": [(left, right), (right, left)]}
            for early, late in [] if operator in ("<>", "!=") else sides[operator[0]]:
                piece = self._timed_by(early)
                is_strict = operator in ("<", ">") or early.name == "end_at" or late.form == "arithmetic"
                while late.form == "parentheses" or (late.form == "arithmetic" and late.name == "-"):
                    late = late.parts[0]
                if piece and late.form == "parameter" and is_strict:
                    yield piece, None
                elif piece and late.name != "end_at" and (limit := self._timed_by(late)):
                    yield piece, limit

    def _timed_by(self, expression: Syntax) -> Syntax | None:
        value = self._values[expression]
        return value.origin if value.sort == "localdatetime" else None

    def _refuse_any(self, waiting: list[Syntax]) -> None:
        if waiting:
            piece, is_ride = waiting[0], waiting[0].form == "node"
            condition = f"{piece.name or 'x'}.{'start_at' if is_ride else 'at'} < $before"
            raise BadRequestError(
                f"{piece.source(self._text)} would reach {'rides' if is_ride else 'requests'} after the cut. "
                f"{'Add' if piece.name else 'Name it x, and add'} {condition} to the WHERE of its MATCH, joined by AND."
            )


def _pieces(syntax: Syntax) -> Iterator[Syntax]:
    """Yield the nodes, relationships and groups of a MATCH or a path, but not those of its subqueries."""
    if syntax.form in ("node", "relationship", "group"):
        yield syntax
    if syntax.form in ("match", "path", "group"):
        for part in syntax.parts:
            yield from _pieces(part)

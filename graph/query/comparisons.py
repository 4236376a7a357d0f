"""Making a comparison between two sorts of value mean what it says, on both stores.

Neo4j gives null for a stored time compared with text, a date or a zoned time, so such a filter would match nothing.
Ladybug converts the text, but takes an offset to UTC and not to the city's time. So every time that is written out in
the query or given as a parameter is read here, and sent as a local time. On Neo4j the other operands are converted
as the query runs, and a comparison that cannot be mended is refused.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time
from typing import Any

from graph.errors import BadRequestError
from graph.query.syntax import Syntax
from graph.query.values import TEMPORAL, TIMES, Value, Values, item_of

_TIME_MAKERS = ("date", "datetime", "localdatetime", "timestamp")
_AS_LOCAL_TIME = ("localdatetime(replace(toString(", "), ' ', 'T'))")  # for text, a date or a local time
_EXAMPLES = {
    "localtime": "localtime(r.start_at) >= localtime('18:00')",
    "time": "localtime(r.start_at) >= localtime('18:00')",
    "duration": "r.minutes > 30, or duration.inSeconds(r.start_at, r.end_at).seconds > 1800",
}


@dataclass(frozen=True)
class _Operand:
    """One side of a comparison.

    Attributes:
        syntax: Its expression, or None for the stored property that a pattern's map names.
        value: What is known of its value.
        is_list: Whether it is the right side of IN, in which case `value` describes each item.
    """

    syntax: Syntax | None
    value: Value
    is_list: bool = False


@dataclass(frozen=True)
class Comparisons:
    """Rewrites the comparisons of one query.

    Attributes:
        text: The query.
        values: What is known of each of its expressions.
        parameters: Its parameters, to which the times that it spells out are added.
        on_neo4j: Whether it will run on Neo4j, or else on Ladybug.
        to_local: Turns a time that has an offset into the city's time.
        now: The present, which takes the place of an engine's clock, since that is not the city's.
    """

    text: str
    values: Values
    parameters: dict[str, Any]
    on_neo4j: bool
    to_local: Callable[[datetime], datetime]
    now: datetime = field(default_factory=lambda: datetime.now(UTC))

    def mend(self, tree: Syntax) -> None:
        """Add to the tree the rewrites that its comparisons need, or raise BadRequestError with the right spelling."""
        for syntax in tree.walk():
            if syntax.form == "text test" and self.on_neo4j and self.values[syntax.parts[0]].sort in TIMES:
                syntax.parts[0].wrap("replace(toString(", "), 'T', ' ')")  # as Ladybug spells a time
            if syntax.form == "call" and syntax.name in ("date", "localdatetime") and not syntax.parts:
                self._send_the_present(syntax)
            elif syntax.form == "call" and syntax.name == "localdatetime" and not self.on_neo4j:
                self._send_as_local_time(syntax)  # Ladybug cannot read a time that has no seconds
            if self.on_neo4j and syntax.form == "arithmetic" and self._is_time_less_time(syntax):
                syntax.respell("duration.inSeconds({1}, {0})", *syntax.parts)  # Neo4j cannot subtract times
            for operands in self._compared_in(syntax):
                sorts = {operand.value.sort for operand in operands} - {"null"}
                if sorts & TEMPORAL:
                    self._mend_times(syntax, operands, sorts)
                elif self.on_neo4j and sorts == {"text", "number"}:
                    self._mend_numbers(operands)

    def _send_the_present(self, call: Syntax) -> None:
        """Have date() or localdatetime() give the city's day or time."""
        present = self.to_local(self.now)
        self.parameters[f"_{call.name}"] = present.date() if call.name == "date" else present
        call.replace(f"$_{call.name}")

    def _is_time_less_time(self, arithmetic: Syntax) -> bool:
        return arithmetic.name == "-" and {self.values[part].sort for part in arithmetic.parts} == {"localdatetime"}

    def _compared_in(self, syntax: Syntax) -> Iterator[list[_Operand]]:
        """Yield each group of operands that this part of the query compares with one another."""
        parts = syntax.parts
        match syntax.form:
            case "comparison":
                yield self._operands(parts)
            case "in" if parts[1].form == "list":
                yield self._operands([parts[0], *parts[1].parts])
            case "in":
                yield [*self._operands(parts[:1]), _Operand(parts[1], item_of(self.values[parts[1]]), is_list=True)]
            case "case" if parts and parts[0].form != "when":
                choices = [choice for part in parts if part.form == "when" for choice in part.parts]
                yield self._operands([parts[0], *choices])
            case "node" | "relationship":
                for entry in (entry for part in parts if part.form == "map" for entry in part.parts):
                    yield [_Operand(None, self.values[entry]), *self._operands(entry.parts)]

    def _operands(self, parts: list[Syntax]) -> list[_Operand]:
        return [_Operand(part, self.values[part]) for part in parts]

    def _mend_times(self, comparison: Syntax, operands: list[_Operand], sorts: set[str]) -> None:
        """Make every operand a local time, or refuse a comparison that Neo4j would never find true."""
        if self.on_neo4j and "duration" in sorts and {"<", "<=", ">", ">="}.intersection(comparison.details):
            raise self._refusal(comparison, "Neo4j cannot tell which of two durations is longer", "duration")
        if len(sorts) == 1 and not sorts & {"localdatetime", "maybe time"}:
            return
        if other := sorted(sorts & _EXAMPLES.keys()):
            if self.on_neo4j and len(sorts - {"unknown"}) > 1:
                raise self._refusal(comparison, "its two sides are different kinds of value", other[0])
            return
        if sorts == {"datetime", "unknown"}:
            return
        for operand in operands:
            if operand.syntax and not self._send_as_local_time(operand.syntax) and self.on_neo4j:
                self._convert_on_neo4j(comparison, operand.syntax, operand)

    def _send_as_local_time(self, syntax: Syntax) -> bool:
        """Put a parameter in the place of a time that is known already. Return whether it is one."""
        if syntax.form in ("arithmetic", "parentheses") and self.values[syntax].sort == "datetime":
            return self._send_as_local_time(syntax.parts[0])  # as in datetime() - duration('P7D')
        try:
            local = self._local_time(syntax)
        except ValueError:
            return False
        if syntax.form != "parameter" or self.parameters[syntax.name[1:]] != local:
            # The same time gets the same name, so that an expression repeated in ORDER BY is still recognised.
            known = (name for name, value in self.parameters.items() if name.startswith("_time_") and value == local)
            name = next(known, f"_time_{len(self.parameters)}")
            self.parameters[name] = local
            syntax.replace(f"${name}")
        return True

    def _local_time(self, syntax: Syntax) -> Any:
        """Return the local time, or list of them, that an expression spells out. Raise ValueError for any other."""
        if syntax.form == "string":
            return self._read(syntax.name[1:-1])
        if syntax.form == "parameter":
            given = self.parameters[syntax.name[1:]]
            return [self._read(item) for item in given] if isinstance(given, list) else self._read(given)
        if syntax.form == "call" and syntax.name == "datetime" and not syntax.parts:
            return self.to_local(self.now)
        if syntax.form == "call" and syntax.name in _TIME_MAKERS and len(syntax.parts) == 1:
            local = self._local_time(syntax.parts[0])
            if isinstance(local, datetime):
                return datetime.combine(local, time()) if syntax.name == "date" else local
        raise ValueError("not a time that is known before the query runs")

    def _read(self, given: Any) -> datetime:
        if not isinstance(given, str | date):
            raise ValueError("not a time")
        moment = datetime.fromisoformat(given if isinstance(given, str) else given.isoformat())
        return self.to_local(moment) if moment.tzinfo else moment

    def _convert_on_neo4j(self, comparison: Syntax, syntax: Syntax, operand: _Operand) -> None:
        """Have Neo4j turn an operand into a local time as the query runs, or refuse it."""
        sort, written = operand.value.sort, syntax.source(self.text)
        if sort == "datetime":
            reason = f"stored times are local, and {written} has a time zone. Use localdatetime() for datetime()"
            raise self._refusal(comparison, reason, sort)
        if sort == "number" or (sort == "text" and syntax.form in ("string", "parameter")):
            raise self._refusal(comparison, f"{written} is not a time", sort)
        if sort in ("localdatetime", "null"):
            return
        if operand.is_list:
            syntax.wrap("[_time IN ", " | {}_time{}]".format(*_AS_LOCAL_TIME))
        else:
            syntax.wrap(*_AS_LOCAL_TIME)

    def _mend_numbers(self, operands: list[_Operand]) -> None:
        """Let `p.id = 123` and `r.rating = '5'` match on Neo4j as they do on Ladybug."""
        stored = [operand for operand in operands if operand.syntax is None or operand.syntax.form == "property"]
        for literal in (operand.syntax for operand in operands if operand.syntax and len(stored) == 1):
            if literal.form == "number" and stored[0].value.sort == "text":
                literal.wrap("'", "'")
            elif stored[0].value.sort == "number" and re.fullmatch(r"""['"]-?[0-9]+(\.[0-9]+)?['"]""", literal.name):
                literal.wrap("toFloat(", ")")

    def _refusal(self, comparison: Syntax, reason: str, sort: str) -> BadRequestError:
        example = _EXAMPLES.get(sort, "r.start_at >= localdatetime('2024-05-31T18:00')")
        return BadRequestError(
            f"{' '.join(comparison.source(self.text).split())} would match nothing: {reason}. Write it like {example}."
        )

"""Working out what sort of value each expression of a query has, from the schema and the query's own text."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from itertools import product
from typing import Any

from graph.query.schema import ENDS, LABELS, PROPERTIES, TYPES
from graph.query.syntax import Syntax


@dataclass(frozen=True)
class Value:
    """What is known of an expression's value before the query runs.

    Attributes:
        sort: "text", "number", "list", "map", "element" (a node or relationship), "null" or "unknown"; the Neo4j
            function that makes it, if it is temporal; or "maybe time", if it is a time in some rows at least.
        labels: The labels or relationship types that an element may have.
        item: What a list holds.
        fields: What a map holds.
        origin: The piece of a pattern that matched this element, or whose stored time this is, in the same row.
    """

    sort: str
    labels: frozenset[str] = frozenset()
    item: "Value | None" = None
    fields: Mapping[str, "Value"] = field(default_factory=dict)
    origin: Syntax | None = None


Values = dict[Syntax, Value]
Scope = dict[str, Value]
UNKNOWN = Value("unknown")
TIMES = frozenset({"localdatetime", "date", "datetime", "maybe time"})
TEMPORAL = TIMES | {"localtime", "time", "duration"}

_COLUMN_SORTS = {"STRING": "text", "DOUBLE": "number", "INT64": "number", "TIMESTAMP": "localdatetime", "DATE": "date"}
_TEXT_FUNCTIONS = ("tostring", "left", "right", "substring", "replace", "trim", "tolower", "toupper", "type")
_NODE, _RELATIONSHIP = Value("element", LABELS), Value("element", TYPES)
_RESULTS = {
    **dict.fromkeys(_TEXT_FUNCTIONS, Value("text")),
    **dict.fromkeys(("startnode", "endnode"), _NODE),
    "timestamp": Value("localdatetime"),
    "range": Value("list"),
    **dict.fromkeys(("split", "labels"), Value("list", item=Value("text"))),
    "nodes": Value("list", item=_NODE),
    "relationships": Value("list", item=_RELATIONSHIP),
}


def infer_values(tree: Syntax, parameters: Mapping[str, Any]) -> Values:
    """Return the value of every expression, node and relationship in a query, and of every key in a pattern's map.

    The value of the `*` in WITH or RETURN is a map of the variables that it stands for.
    """
    inference = _Inference(parameters)
    inference.query(tree, {})
    return inference.values


def item_of(values: Value) -> Value:
    """Return what is known of each item of a list."""
    return replace(values.item, origin=None) if values.item else UNKNOWN


def _property_of(owner: Value, key: str) -> Value:
    if owner.sort == "map" and (key in owner.fields or not owner.labels):
        return owner.fields.get(key, UNKNOWN)
    if owner.sort in TEMPORAL:
        return UNKNOWN
    columns = {PROPERTIES.get(label, {}).get(key) for label in owner.labels or PROPERTIES}
    sort = next((_COLUMN_SORTS[column] for column in columns if column in _COLUMN_SORTS), "unknown")
    if owner.labels:
        return Value(sort, origin=owner.origin if sort == "localdatetime" else None)
    return Value("maybe time") if sort == "localdatetime" else UNKNOWN


def _any_of(choices: Iterable[Value]) -> Value:
    """Return what is known of a value that is one of several."""
    values = [value for value in choices if value.sort != "null"]
    sorts = {value.sort for value in values}
    if len(sorts) != 1:
        return Value("maybe time") if sorts & TIMES else UNKNOWN
    keys = {key for value in values for key in value.fields}
    return Value(
        values[0].sort,
        frozenset().union(*(value.labels for value in values)),
        _any_of(map(item_of, values)) if sorts == {"list"} else None,
        {key: _any_of(value.fields[key] for value in values if key in value.fields) for key in keys},
    )


def _merged(results: list[Scope]) -> Scope:
    """Return the columns of a query, given those of each of its RETURN clauses."""
    names = {name for result in results for name in result}
    return {name: _any_of(result.get(name, UNKNOWN) for result in results) for name in names}


def _given(parameter: Any) -> Value:
    """Return what is known of a parameter's value."""
    match parameter:
        case None:
            return Value("null")
        case str():
            return Value("text")
        case int() | float():
            return Value("number")
        case date():
            return Value("localdatetime" if isinstance(parameter, datetime) else "date")
        case list() | tuple():
            return Value("list", item=_any_of(map(_given, parameter)))
        case dict():
            return Value("map", fields={key: _given(value) for key, value in parameter.items()})
    return UNKNOWN


def _returned_by(function: str, arguments: list[Value]) -> Value:
    """Return what is known of a function's result."""
    first, family = arguments[0] if arguments else UNKNOWN, function.partition(".")[0]
    if family in TEMPORAL:
        return Value(family)
    match function:
        case "min" | "max" | "coalesce" | "tail" | "reverse":
            return _any_of(arguments)
        case "head" | "last":
            return item_of(first)
        case "collect":
            return Value("list", item=first)
        case "properties":
            return replace(first, sort="map")
        case "timestamp" if not arguments:
            return Value("number")
    return _RESULTS.get(function, UNKNOWN)


def _computed(operator: str, left: Value, right: Value) -> Value:
    """Return what is known of the result of an arithmetic operator."""
    sorts = [left.sort, right.sort]
    if "list" in sorts:
        return Value("list", item=_any_of(item_of(side) if side.sort == "list" else side for side in (left, right)))
    if "text" in sorts:
        return Value("text")
    if operator == "-" and right.sort in TIMES:
        return Value("duration")
    if temporal := sorted(TEMPORAL.intersection(sorts), key="duration".__eq__):
        return UNKNOWN if temporal == ["duration"] and "unknown" in sorts else Value(temporal[0])
    return Value("number") if sorts == ["number", "number"] else UNKNOWN


class _Inference:
    """Goes through a query in order, keeping track of what each variable in scope holds."""

    def __init__(self, parameters: Mapping[str, Any]) -> None:
        self.values: Values = {}
        self._parameters = {f"${name}": _given(value) for name, value in parameters.items()}

    def query(self, query: Syntax, outer: Scope) -> Scope:
        """Return the columns that a query or subquery gives."""
        start, scope = outer, dict(outer)
        results: list[Scope] = []
        dropped: Scope = {}  # ORDER BY and WHERE still see the variables that the WITH before them left behind
        for clause in query.parts:
            match clause.form:
                case "match":
                    dropped = {}
                    for path in clause.parts:
                        self._path(path, scope)
                case "with" | "return":
                    kept = scope if any(item.form == "everything" for item in clause.parts) else outer
                    columns = self._columns(clause, scope)
                    dropped, scope = scope, kept | columns
                    if clause.form == "return":
                        results.append(scope if kept is dropped else columns)
                case "let":
                    scope |= self._columns(clause, scope)
                case "next":
                    start = outer | _merged(results)
                    scope, dropped, results = dict(start), {}, []
                case "union" | "branch":
                    scope, dropped = dict(start), {}
                    self.value(clause, scope)
                case "unwind" | "for":
                    scope |= {name: item_of(value) for name, value in self._columns(clause, scope).items()}
                case "yield":
                    scope |= self._columns(clause, {"node": _NODE})
                case "call subquery":
                    columns = self.query(clause.parts[0], scope)
                    scope = columns | scope
                    results += [columns] if clause.name == "alone" else []
                case _:
                    self.value(clause, dropped | scope)
        return _merged(results)

    def value(self, syntax: Syntax, scope: Scope) -> Value:
        """Work out, record and return the value of an expression."""
        self.values[syntax] = self._work_out(syntax, scope)
        return self.values[syntax]

    def _columns(self, clause: Syntax, scope: Scope) -> Scope:
        """Return the variables that a WITH, RETURN, UNWIND or YIELD defines."""
        self.values |= {star: Value("map", fields=dict(scope)) for star in clause.parts if star.form == "everything"}
        items = [item for item in clause.parts if item.form == "item"]
        names = [item.name or (item.parts[0].name if item.parts[0].form == "variable" else "") for item in items]
        return {name: self.value(item, scope) for name, item in zip(names, items, strict=True)}

    def _path(self, path: Syntax, scope: Scope) -> None:
        """Add a pattern's variables to the scope. A node has only the labels that its relationships allow."""
        pieces = path.parts
        if path.name:
            scope[path.name] = UNKNOWN
        labels = {piece: self._stated_labels(piece, scope) for piece in pieces}
        for before, link, after in zip(pieces, pieces[1:], pieces[2:], strict=False):
            if link.form != "relationship":
                continue
            ends = [pair for name in labels[link] for pair in ENDS.get(name, [])]
            turned = [(target, source) for source, target in ends]
            pairs = {">": ends, "<": turned}.get(link.parts[0].name, ends + turned)
            if any(part.form == "length" for part in link.parts):
                reached = {label for pair in ends for label in pair}
                pairs = list(product(reached, reached))
            if fitting := [pair for pair in pairs if pair[0] in labels[before] and pair[1] in labels[after]]:
                labels[before], labels[after] = map(frozenset, zip(*fitting, strict=True))
        for piece in pieces:
            if piece.form == "group":
                known = set(scope)
                self._path(piece.parts[0], scope)
                for condition in piece.parts[1:]:
                    self.value(condition, scope)
                if piece.name == "repeated":
                    scope |= {name: Value("list", item=scope[name]) for name in scope.keys() - known}
                continue
            origin = scope[piece.name].origin if piece.name in scope else piece
            self.values[piece] = element = Value("element", labels[piece], origin=origin)
            if piece.name:
                scope[piece.name] = element
            for part in piece.parts:
                self.value(part, scope)
                if part.form == "map":
                    self.values |= {entry: _property_of(element, entry.name) for entry in part.parts}
            if piece.name and any(part.form == "length" for part in piece.parts):
                scope[piece.name] = Value("list", item=element)

    def _stated_labels(self, piece: Syntax, scope: Scope) -> frozenset[str]:
        """Return the labels or types that a piece names, else those of its variable, else all."""
        every = TYPES if piece.form == "relationship" else LABELS
        spelling = {name.lower(): name for name in every}  # Ladybug ignores letter case
        stated = frozenset(spelling.get(name.lower(), name) for name in piece.details)
        return stated or scope.get(piece.name, UNKNOWN).labels or every

    def _work_out(self, syntax: Syntax, scope: Scope) -> Value:
        """Handle the expressions that bring variables of their own, and hand the rest to `_from_parts`."""
        parts = syntax.parts
        match syntax.form:
            case "subquery":
                columns = self.query(parts[0], scope)
                return Value("list", item=_any_of(columns.values())) if syntax.name == "collect" else UNKNOWN
            case "pattern":
                self._path(parts[0], inner := dict(scope))
                return Value("list", item=_any_of([self.value(part, inner) for part in parts[1:]][-1:]))
            case "loop":
                item = item_of(self.value(parts[0], scope))
                results = {part.form == "where": self.value(part, scope | {syntax.name: item}) for part in parts[1:]}
                return Value("list", item=results.get(False, item)) if syntax.details == ["list"] else UNKNOWN
            case "variable":
                return scope.get(syntax.name, UNKNOWN)
            case "parameter":
                return self._parameters.get(syntax.name, UNKNOWN)
        return _from_parts(syntax, [self.value(part, scope) for part in parts])


def _from_parts(syntax: Syntax, inner: list[Value]) -> Value:
    """Return an expression's value, given those of its parts."""
    parts = syntax.parts
    match syntax.form:
        case "string" | "number":
            return Value("text" if syntax.form == "string" else "number")
        case "constant" if syntax.name.upper() == "NULL":
            return Value("null")
        case "item" | "entry" | "parentheses" | "slice" | "sign" | "then" | "else" if inner:
            return inner[0]
        case "property":
            return _property_of(inner[0], syntax.name)
        case "index" if parts[-1].form == "string":
            return _property_of(inner[0], parts[-1].name[1:-1])
        case "index":
            return item_of(inner[0])
        case "list":
            return Value("list", item=_any_of(inner))
        case "map":
            entries = zip(parts, inner, strict=True)
            return Value("map", fields={part.name: value for part, value in entries if part.form == "entry"})
        case "projection":
            return Value("map", inner[0].labels, fields={**inner[0].fields, **inner[1].fields})
        case "case":
            return _any_of(value for part, value in zip(parts, inner, strict=True) if part.form in ("then", "else"))
        case "cast":
            return Value(_COLUMN_SORTS.get(syntax.name, "unknown"))
        case "call":
            return _returned_by(syntax.name, inner)
        case "arithmetic":
            return _computed(syntax.name, *inner)
    return UNKNOWN

"""Which column of a sheet holds which field."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ridegraph.errors import InputError
from ridegraph.ingest.files import Sheet
from ridegraph.ingest.rules import ColumnRules, plain_name
from ridegraph.ingest.tables import FACTOR, Table

_MAYBE_RATING = re.compile(r"(?<!ope)rating|score|(^|_)stars?(_|$)")
_SUMMARY = re.compile(r"(^|_)(avg|average|mean|count|total|lifetime)(_|$)")


@dataclass(frozen=True)
class Layout:
    """Positions in the sheet, by the name that each column is stored under."""

    fields: dict[str, int]
    extras: dict[str, int]


def with_choices(
    rules: ColumnRules,
    table: Table,
    sheets: Sequence[Sheet],
    mapping: Mapping[str, str],
    ignore: Sequence[str],
    factors: Sequence[str],
) -> ColumnRules:
    """`rules` with the user's new choices, each of which replaces any earlier choice for its column."""
    present = {name for sheet in sheets for name in _names(sheet)}
    for name in mapping:
        if name not in table.fields:
            raise InputError(f"--map names {name!r}, which is no field of {table.name}. Use {', '.join(table.fields)}.")
    chosen = [*mapping.values(), *ignore, *factors]
    for column in chosen:
        if plain_name(column) not in present:
            raise InputError(
                f"{sheets[0].path} has no column {column!r}. Its columns are {_listed(sheets[0].headers)}."
            )
    counts = Counter(map(plain_name, [*mapping.values(), *set(ignore), *set(factors)]))
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise InputError(f"Column {repeated[0]!r} is given two uses by --map, --ignore or --factor. Give it one.")
    # Another column remembered for the same field stays, for the files that have it, unless it is in these too.
    fields = {
        column: name
        for column, name in rules.fields.items()
        if column not in counts and not (name in mapping and column in present)
    }
    return ColumnRules(
        fields=fields | {plain_name(column): name for name, column in mapping.items()},
        ignored=sorted(set(rules.ignored) - counts.keys() | set(map(plain_name, ignore))),
        factors=sorted(set(rules.factors) - counts.keys() | set(map(plain_name, factors))),
    )


def find_layout(sheet: Sheet, table: Table, rules: ColumnRules, *, needs_rating: bool) -> Layout:
    """Remembered mappings first, then each field's own name, then its usual spellings. The rest are extras."""
    free = {name: i for i, name in enumerate(_names(sheet)) if name not in rules.ignored}
    fields: dict[str, int] = {}
    for column, name in reversed(rules.fields.items()):
        if column in free and name not in fields:
            fields[name] = free.pop(column)
    for name, field in table.fields.items():
        for spelling in (name.replace("_", ""), *field.spellings):
            found = [c for c in free if c not in rules.factors and re.fullmatch(spelling, c.replace("_", ""))]
            if name in fields or not found:
                continue
            twins = [sheet.headers[i] for i, other in enumerate(sheet.headers) if plain_name(other) in found]
            if len(twins) > 1:
                raise _undecided(sheet, name, twins, found[0])
            fields[name] = free.pop(found[0])

    if needs_rating and "rating" in table.fields and "rating" not in fields:
        # A score may be the passenger's of the ride or the driver's of the passenger, so none is ever guessed.
        maybe = [c for c in free if _MAYBE_RATING.search(c) and not _SUMMARY.search(c) and c not in rules.factors]
        if maybe:
            raise _undecided(sheet, "rating", [sheet.headers[free[column]] for column in maybe], maybe[0])
    used = {column: i for column, i in free.items() if sheet.cells[i].notna().any()}
    return Layout(fields, {FACTOR + extra_name(column, table): i for column, i in used.items()})


def remapped(sheet: Sheet, table: Table, old: ColumnRules, new: ColumnRules) -> dict[str, str]:
    """The fields that the old rules would have read from another column, with that column's header."""
    try:
        before, after = (find_layout(sheet, table, rules, needs_rating=False).fields for rules in (old, new))
    except InputError:  # the old rules could not have read this sheet
        return {}
    return {name: sheet.headers[i] for name, i in before.items() if after.get(name) != i}


def extra_name(column: str, table: Table) -> str:
    """The name of a column that is not a field, kept apart from a field of the same name."""
    return f"{column}_column" if column in table.fields else column


def missing_columns(sheet: Sheet, table: Table, groups: Sequence[tuple[str, ...]]) -> InputError:
    wanted = ", ".join(" or ".join(group) for group in groups)
    return InputError(
        f"{sheet.path} has no column for {wanted}, which a new row of {table.name} needs. Its columns are "
        f"{_listed(sheet.headers)}. If one of them holds it, say so with --map {groups[0][0]}=COLUMN."
    )


def _names(sheet: Sheet) -> list[str]:
    """A distinct plain name for every column; a repeated header is numbered from its second use."""
    names: list[str] = []
    for i, header in enumerate(sheet.headers):
        name = base = plain_name(header) or f"column_{i + 1}"
        repeat = 1
        while name in names:
            repeat += 1
            name = f"{base}_{repeat}"
        names.append(name)
    return names


def _undecided(sheet: Sheet, field: str, headers: list[str], example: str) -> InputError:
    meaning = "the passenger's rating of the ride" if field == "rating" else field
    return InputError(
        f"{sheet.path}: cannot tell whether {' or '.join(map(repr, headers))} holds {meaning}. Name the column, as in "
        f"--map {field}={example}, or leave out with --ignore COLUMN each one that does not."
    )


def _listed(headers: list[str]) -> str:
    return ", ".join(repr(header[:40]) for header in headers[:40]) + (", ..." if len(headers) > 40 else "")

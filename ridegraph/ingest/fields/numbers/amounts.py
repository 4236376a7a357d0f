"""The number fields and extra columns of a sheet: which decimal mark they use, and which extras are numbers at all."""

import re
from collections.abc import Sequence

import pandas as pd
import pyarrow.compute as pc

from ridegraph.errors import InputError
from ridegraph.ingest.fields.contact_columns import without_contacts
from ridegraph.ingest.fields.numbers.currencies import check_currency
from ridegraph.ingest.fields.numbers.spellings import NumberReadings, without_float_tail
from ridegraph.ingest.fields.times.extra_times import settle_extra_times
from ridegraph.ingest.fields.typed_sheet import TypedSheet
from ridegraph.ingest.schema.rules import Decimal, plain_name
from ridegraph.ingest.schema.sheet import arrow, by_value
from ridegraph.ingest.schema.tables import FACTOR, Table

_MOSTLY = 0.9  # of an extra column's cells must be numbers for it to be read as numbers
_CODE = re.compile(r"(^|_)(id|code|zip|postcode|phone)$")


def read_amounts(typed: TypedSheet, table: Table, decimal: Decimal | None) -> None:
    """Fills the number fields, and `typed.numbers`. `decimal` is the user's word on cells such as 1,234."""
    fields = [name for name in typed.layout.fields if table.fields[name].kind == "number"]
    readings = {name: NumberReadings.of(typed.text(name)) for name in (*fields, *typed.layout.extras)}
    numeric = [
        name
        for name, column in readings.items()
        if name in fields
        or (column.readable >= _MOSTLY * column.text.count() and not _is_code(name) and name not in typed.times)
    ]
    for name, column in readings.items():
        mark = column.mark
        if mark is None and name in numeric and column.doubtful.any():
            mark = _settled_mark(typed, table, name, [readings[other] for other in numeric], column, decimal)
        if name not in fields:
            typed.numbers[name] = column.values(mark)
            continue
        typed.put(name, column.values(mark), "is not a number")
        check_currency(typed, name)


def settle_extras(files: Sequence[TypedSheet], stored: pd.DataFrame) -> None:
    """Numbers or labels, for all files at once. Stored numbers count too, so that one odd cell turns no column."""
    times = settle_extra_times(files, stored)
    for name in dict.fromkeys(name for typed in files for name in typed.layout.extras if name not in times):
        having = [typed for typed in files if name in typed.layout.extras]
        if name in stored:
            is_label, earlier = stored[name].dtype == "str", stored[name].count()
        else:
            is_label, earlier = _is_code(name) or any(_has_padded(typed.text(name)) for typed in having), 0
        numbers = earlier + sum(typed.numbers[name].count() for typed in having)
        turns = numbers < _MOSTLY * (earlier + sum(typed.text(name).count() for typed in having))
        if turns and earlier and not is_label:
            _check_turn_to_labels(having, name)
        for typed in having:
            values = typed.numbers.pop(name)
            if is_label or turns:
                typed.rows[name] = by_value(typed.text(name), _labels)
                if plain_name(typed.header(name)) not in typed.rules.factors:
                    _hide_contacts(typed, name)
            else:
                typed.put(name, values, "is not a number, unlike the rest of its column")


def _hide_contacts(typed: TypedSheet, name: str) -> None:
    """Free text, such as a note for the driver, can hold a phone number or an e-mail address here and there."""
    labels = typed.rows[name]
    typed.rows[name] = by_value(labels, without_contacts)
    hidden = labels.notna() & (labels != typed.rows[name])
    typed.remark(name, hidden, "took a phone number or e-mail address out of {row}")


def _check_turn_to_labels(files: Sequence[TypedSheet], name: str) -> None:
    """Stored numbers lose their order for good once they are labels, so that takes the user's word."""
    typed = max(files, key=lambda typed: typed.text(name).count() - typed.numbers[name].count())
    column, words = plain_name(typed.header(name)), typed.text(name).notna() & typed.numbers[name].isna()
    if column not in typed.rules.factors:
        raise InputError(
            f"{typed.where(name, words)}: {typed.written(name, words.index[words][:1]).iloc[0]!r} is not a number, "
            f"but the column's stored values are. Correct the file; or add --factor {column} to make all its values "
            f"labels, or --ignore {column} to leave it out."
        )
    typed.notes.append(f"{column} held numbers and now holds text, so its values are labels from here on.")


def _settled_mark(
    typed: TypedSheet,
    table: Table,
    name: str,
    columns: list[NumberReadings],
    column: NumberReadings,
    decimal: Decimal | None,
) -> Decimal:
    """For a column whose own cells cannot tell: by the user's word, else by the rest of the file."""
    if typed.sheet.separator is None:
        return "point"
    if decimal:
        return decimal
    marks = {other.mark for other in columns} - {None}
    for lat, lon in table.places:
        if lat in typed.layout.fields and typed.layout.fields[lat] != typed.layout.fields.get(lon):
            marks |= {NumberReadings.of(typed.text(lat).head(1000)).mark} - {None}
    mark = next(iter(marks)) if len(marks) == 1 else "point" if not marks and typed.sheet.separator == "," else None
    doubtful = pd.Series(column.doubtful, index=column.text.index)
    example = column.text[doubtful].iloc[0]
    is_fraction = ("," if mark == "comma" else ".") in example.strip("RrSspk/. ")
    if mark is None or column.is_mixed or (is_fraction and column.looks_grouped):
        raise InputError(
            f"{typed.where(name, doubtful)}: {example!r} may have a decimal mark or a thousands separator. Say which "
            "mark is the decimal one, with --decimal point or comma."
        )
    return mark


def _is_code(name: str) -> bool:
    return bool(_CODE.search(name.removeprefix(FACTOR)))


def _has_padded(text: pd.Series) -> bool:
    cells = arrow(text)
    longer = cells.filter(pc.and_(pc.starts_with(cells, "0"), pc.greater(pc.binary_length(cells), 1)))
    return bool(pc.any(pc.ascii_is_decimal(longer)).as_py())


def _labels(text: pd.Series) -> pd.Series:
    lower = text.str.lower()
    return without_float_tail(text.mask(lower.isin(["true", "false"]), lower))

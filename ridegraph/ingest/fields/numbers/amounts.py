"""Reading the number fields and extra columns of a sheet: their decimal mark, and which extras are numbers at all."""

import re
from collections.abc import Mapping, Sequence

import pandas as pd

from ridegraph.errors import InputError
from ridegraph.ingest.fields.contact_columns import without_contacts
from ridegraph.ingest.fields.numbers.currencies import check_currency
from ridegraph.ingest.fields.numbers.spellings import NumberReadings, without_float_tail
from ridegraph.ingest.fields.times.extra_times import settle_extra_times
from ridegraph.ingest.fields.typed_sheet import TypedSheet
from ridegraph.ingest.schema.rules import Decimal, plain_name
from ridegraph.ingest.schema.sheet import by_value, is_typed
from ridegraph.ingest.schema.tables import FACTOR, StoredColumns, Table

_MOSTLY = 0.9  # of an extra column's cells must be numbers for it to be read as numbers
_CODE = re.compile(r"(^|_)(id|code|zip|postcode|phone)$")


def read_amounts(typed: TypedSheet, table: Table) -> None:
    """Store the number fields, and put every extra column, read as numbers, into `typed.numbers`.

    Raises:
        InputError: Nothing tells whether cells such as 1,234 have a decimal mark, or a field mixes currencies.
    """
    fields = [name for name in typed.layout.fields if table.fields[name].kind == "number"]
    readings = {name: NumberReadings.of(typed.cells(name)) for name in (*fields, *typed.layout.extras)}
    numeric = {
        name: column
        for name, column in readings.items()
        if name in fields
        or (column.readable >= _MOSTLY * column.text.count() and not _is_code(name) and name not in typed.times)
    }
    for name, column in readings.items():
        mark = column.mark
        if mark is None and name in numeric and column.doubtful.any():
            mark = _settled_mark(typed, table, name, numeric)
        if name in fields:
            typed.put(name, column.values(mark), "is not a number")
            check_currency(typed, name)
        else:
            typed.numbers[name] = column.values(mark)


def settle_extras(files: Sequence[TypedSheet], stored: StoredColumns) -> None:
    """Store each extra column as minutes, numbers or labels, deciding once for all the files of a load.

    A column is numbers if 90% of its values are. The values in the `stored` table count too, so that one odd cell does
    not turn a column into labels. A new column of codes, told by its name or by leading zeros, is labels.

    Raises:
        InputError: A column of stored numbers would become labels, and --factor does not name it.
    """
    times = settle_extra_times(files, stored)
    for name in dict.fromkeys(name for typed in files for name in typed.layout.extras if name not in times):
        having = [typed for typed in files if name in typed.layout.extras]
        if name in stored:
            values = stored[name]
            is_label, earlier = values.dtype == "str", values.count()
        else:
            is_label, earlier = _is_code(name) or any(_has_leading_zeros(typed.cells(name)) for typed in having), 0
        numbers = earlier + sum(typed.numbers[name].count() for typed in having)
        too_few = numbers < _MOSTLY * (earlier + sum(typed.cells(name).count() for typed in having))
        if too_few and earlier and not is_label:
            _check_turn_to_labels(having, name)
        for typed in having:
            values = typed.numbers.pop(name)
            if is_label or too_few:
                typed.rows[name] = by_value(typed.cells(name), _labels)
                if plain_name(typed.header(name)) not in typed.rules.factors:
                    _hide_contacts(typed, name)
            else:
                typed.put(name, values, "is not a number, unlike the rest of its column")


def _hide_contacts(typed: TypedSheet, name: str) -> None:
    """Take the odd phone number or e-mail address out of free text, such as a note for the driver."""
    labels = typed.rows[name]
    typed.rows[name] = by_value(labels, without_contacts)
    hidden = labels.notna() & (labels != typed.rows[name])
    typed.remark(name, hidden, "took a phone number or e-mail address out of {row}")


def _check_turn_to_labels(files: Sequence[TypedSheet], name: str) -> None:
    """Raise unless --factor names the column: stored numbers lose their order for good once they are labels."""
    typed = max(files, key=lambda typed: typed.text(name).count() - typed.numbers[name].count())
    column, words = plain_name(typed.header(name)), typed.text(name).notna() & typed.numbers[name].isna()
    if column not in typed.rules.factors:
        raise InputError(
            f"{typed.where(name, words)}: {typed.written(name, words.index[words][:1]).iloc[0]!r} is not a number, "
            f"but the column's stored values are. Correct the file; or add --factor {column} to make all its values "
            f"labels, or --ignore {column} to leave it out."
        )
    typed.notes.append(f"{column} held numbers and now holds text, so its values are labels from here on.")


def _settled_mark(typed: TypedSheet, table: Table, name: str, numeric: Mapping[str, NumberReadings]) -> Decimal:
    """Return the decimal mark of a column whose own cells cannot tell: the user's, else that of the file's others."""
    if typed.sheet.separator is None:  # the file stores numbers as numbers
        return "point"
    if typed.rules.decimal:
        return typed.rules.decimal
    column, marks = numeric[name], {other.mark for other in numeric.values()} - {None}
    for lat, lon in table.places:
        if lat in typed.layout.fields and typed.layout.fields[lat] != typed.layout.fields.get(lon):
            marks |= {NumberReadings.of(typed.text(lat).head(1000)).mark} - {None}
    if not marks and typed.sheet.separator == ",":
        marks.add("point")
    mark = marks.pop() if len(marks) == 1 else None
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


def _has_leading_zeros(text: pd.Series) -> bool:
    if is_typed(text):
        return False
    return bool(text[text.str.startswith("0")].str.fullmatch("0[0-9]+").any())  # spares most cells the pattern


def _labels(text: pd.Series) -> pd.Series:
    """Return cells as labels, with true and false in lower case and 1.0 as 1."""
    lower = text.str.lower()
    return without_float_tail(text.mask(lower.isin(["true", "false"]), lower))

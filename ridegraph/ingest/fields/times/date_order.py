"""Deciding whether the day or the month comes first in a file's dates.

The file's own dates may prove it. If not, the order that is known for its kind of export holds, and failing that the
user is asked. A kind of export is a table together with the headers of its time columns.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from ridegraph.errors import InputError
from ridegraph.ingest.fields.times.assembly import written_times
from ridegraph.ingest.fields.times.spellings import DASH
from ridegraph.ingest.schema.rules import DateOrder, ReadingRules, plain_name

_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_REDO = "Export it again from its source with one spelling, best YYYY-MM-DD, and do not save it from a spreadsheet."


@dataclass
class DateEvidence:
    """What the dates of one file show about their order. Each example names a cell, with its row and column.

    Attributes:
        path: The file.
        kind: Its kind of export, as a key of `ReadingRules.date_orders`.
        proofs: For each order, an example that can be read in no other, such as 31/05/2024.
        doubtful: An example that can be day or month first, such as 03/04/2024.
        open_year: An example in which either end may be the year, such as 24-03-01.
        unlikely: The orders that would put every row on one day of several months.
        notes: Warnings about the file's dates.
    """

    path: Path
    kind: str
    proofs: dict[DateOrder, str] = field(default_factory=dict)
    doubtful: str | None = None
    open_year: str | None = None
    unlikely: set[DateOrder] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)


def date_evidence(path: Path, table: str, columns: Mapping[str, pd.DataFrame]) -> DateEvidence:
    """Gather what a file's dates show about their order.

    Args:
        path: The file.
        table: The name of the table that it fills.
        columns: The parts of each time column, from `split_times`, by header.

    Raises:
        InputError: A spreadsheet seems to have swapped the day and month of some dates.
    """
    dates = DateEvidence(path, f"{table}: {', '.join(sorted(map(plain_name, columns)))}")
    for header, parts in columns.items():
        first, second, short, mark = (parts[name].to_numpy() for name in ("first", "second", "short_year", "mark"))
        if np.isnan(first).all():
            continue
        shown: dict[DateOrder, np.ndarray] = {
            "dmy": (first > 12) & (first <= 31) & (second <= 12),
            "mdy": (second > 12) & (second <= 31) & (first <= 12),
        }
        for order, rows in shown.items():
            if rows.any():
                dates.proofs.setdefault(order, _example(header, parts, rows))
                _check_not_swapped(path, header, parts, rows, order)
        doubtful = (first <= 12) & (second <= 12) & (first != second) & (first * second > 0)
        if doubtful.any():
            dates.doubtful = dates.doubtful or _example(header, parts, doubtful)
        two_digits = short < 69
        steady_front = len(np.unique(first[two_digits])) <= 2 < len(np.unique(short[two_digits]))
        if (rows := two_digits & (second <= 12) & ((mark == DASH) | steady_front & (first > 12))).any():
            dates.open_year = dates.open_year or _example(header, parts, rows)
        if (parts["clock"] > 0).any() and doubtful.any():
            firsts, seconds = (len(np.unique(part[~np.isnan(part)])) for part in (first, second))
            if min(firsts, seconds) == 1 < max(firsts, seconds):
                dates.unlikely.add("dmy" if firsts == 1 else "mdy")
        spelling = np.where(parts["year"].notna() | parts["epoch"].notna(), -1, mark)
        if len(kinds := np.unique(spelling[spelling != 0])) > 1:
            one, other = (_example(header, parts, spelling == kind) for kind in kinds[:2])
            dates.notes.append(f"its dates are spelled in several ways: {one}, but {other}. Check that they agree.")
    if dates.open_year:
        dates.kind += ", short year"
    return dates


def decide_orders(
    files: Sequence[DateEvidence], rules: ReadingRules, given: DateOrder | None
) -> tuple[list[DateOrder | None], ReadingRules]:
    """Decide the date order of each file. Files that are loaded together vouch for each other.

    Args:
        files: The evidence of each file. One that departs from the order of its kind gets a note.
        rules: The rules, with the orders of earlier loads.
        given: The value of --date-order.

    Returns:
        The order of each file, and the rules with what was learned.

    Raises:
        InputError: A file's order cannot be told, is mixed, or contradicts `given`.
    """
    orders = [_order(dates, files, rules, given) for dates in files]
    usual, known, unsteady = rules.date_order, dict(rules.date_orders), set(rules.unsteady)
    for dates, order in zip(files, orders, strict=True):
        if given and (dates.proofs or dates.doubtful or dates.open_year or not known):
            usual = given if usual is None or dates.kind in known or not known else usual
            known[dates.kind] = given
            unsteady.discard(dates.kind)
        elif order and order in dates.proofs and not dates.open_year:
            usual = usual or order
            if known.setdefault(dates.kind, order if known else usual) != order:
                unsteady.add(dates.kind)
                dates.notes.append(
                    f"its dates can only be {order}, and were read so. Other files stay {known[dates.kind]}."
                )
    return orders, rules.model_copy(update={"date_order": usual, "date_orders": known, "unsteady": sorted(unsteady)})


def _order(
    dates: DateEvidence, files: Sequence[DateEvidence], rules: ReadingRules, given: DateOrder | None
) -> DateOrder | None:
    """Return the order of one of the `files`, or raise an `InputError` that asks for it."""
    path, proofs, own = dates.path, dates.proofs, rules.date_orders.get(dates.kind)
    if dates.open_year and not (given or own):
        raise InputError(
            f"{path}: {dates.open_year}, where either end may be the year. Add --date-order dmy, mdy or ymd."
        )
    if (given or own) == "ymd":
        return "ymd"
    if len(proofs) == 2:
        raise InputError(f"{path} mixes day-first and month-first dates: {proofs['dmy']}, but {proofs['mdy']}. {_REDO}")
    if proofs:
        ((order, where),) = proofs.items()
        if given not in (None, order):
            raise InputError(f"{path}: {where}, which is {_NAMES[order]}. Use --date-order {order}.")
        return order
    if given or not dates.doubtful:
        return given or own or "dmy"  # with no doubtful date, either order gives the same

    alike = {order for other in files if other.kind == dates.kind for order in other.proofs} | ({own} if own else set())
    others = {order for other in files for order in other.proofs} | {*rules.date_orders.values(), rules.date_order}
    candidates = alike or others - {None, "ymd"}
    doubt = f"{path}: {dates.doubtful}, which may be day or month first"
    if len(candidates) != 1:
        both = ", and other files have come in both orders" if candidates else ""
        raise InputError(f"{doubt}{both}. Add --date-order dmy or mdy.")
    (chosen,) = candidates
    assert chosen
    is_vouched_for = any(chosen in other.proofs for other in files)
    is_familiar = any(_shares_columns(dates.kind, kind) for kind in rules.date_orders)
    if dates.kind in rules.unsteady and not is_vouched_for:
        objection = "such files have come in both orders"
    elif chosen in dates.unlikely:
        objection = "that would put its rows on one day of several months"
    elif rules.date_orders and not (is_familiar or is_vouched_for):
        objection = "those had other columns"
    else:
        return chosen
    remedy = "Add --date-order dmy or mdy, or write the dates as YYYY-MM-DD."
    raise InputError(f"{doubt}. Other files were {_NAMES[chosen]}, but {objection}. {remedy}")


def _shares_columns(kind: str, other: str) -> bool:
    """Say whether two kinds of export fill the same table, and have a time column in common."""
    (table, _, columns), (other_table, _, other_columns) = kind.partition(": "), other.partition(": ")
    return table == other_table and not set(columns.split(", ")).isdisjoint(other_columns.split(", "))


def _check_not_swapped(path: Path, header: str, parts: pd.DataFrame, proof: np.ndarray, order: DateOrder) -> None:
    """Raise an `InputError` if a spreadsheet seems to have swapped the day and month of some dates.

    A spreadsheet set to the other order converts the dates that it can, and leaves the rest, which `proof` marks. Two
    exports joined on the 12th look the same, but their dates lie far closer together as they are written.
    """
    converted = parts["year"].between(1990, 2199).to_numpy()
    swappable = converted & (parts["day"] != parts["month"]).to_numpy()
    if not swappable.any() or (parts["day"][converted] > 12).any() or (parts["first"].notna() & ~proof).any():
        return
    swapped = parts.assign(day=parts["month"], month=parts["day"])
    as_written, as_swapped = (pd.Series(written_times(version, order)).std() for version in (parts, swapped))
    if not as_written < as_swapped / 2:
        raise InputError(
            f"{path}: {_example(header, parts, swappable)}, but {_example(header, parts, proof)}. Only the dates that "
            f"could be read either way are converted, so a spreadsheet has probably swapped their day and month. "
            f"{_REDO}"
        )


def _example(header: str, parts: pd.DataFrame, rows: np.ndarray) -> str:
    at = int(rows.argmax())
    return f"row {parts.index[at]}, column {header!r} has {parts['text'].iloc[at]!r}"

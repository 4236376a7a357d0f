"""Day or month first: as a file's dates prove, else as its kind of export is known to be, else the user is asked."""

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
_AGAIN = "Export it again from its source with one spelling, best YYYY-MM-DD, and do not save it from a spreadsheet."


@dataclass
class DateEvidence:
    """What the dates of one file show. Each text is an example, with its row and column."""

    path: Path
    kind: str  # of export
    proofs: dict[DateOrder, str] = field(default_factory=dict)
    doubtful: str | None = None
    open_year: str | None = None  # either end may be the year
    unlikely: set[DateOrder] = field(default_factory=set)  # would put every row on one day of several months
    notes: list[str] = field(default_factory=list)


def study_dates(path: Path, table: str, columns: Mapping[str, pd.DataFrame]) -> DateEvidence:
    """`columns` are the parts of each time column, by header."""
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
                _check_spreadsheet_trip(path, header, parts, rows, order)
        doubtful = (first <= 12) & (second <= 12) & (first != second) & (first * second > 0)
        if doubtful.any():
            dates.doubtful = dates.doubtful or _example(header, parts, doubtful)
        two_digits = short < 69
        steady_front = len(np.unique(first[two_digits])) <= 2 < len(np.unique(short[two_digits]))
        if (rows := two_digits & (second <= 12) & ((mark == DASH) | steady_front & (first > 12))).any():
            dates.open_year = dates.open_year or _example(header, parts, rows)
        if (parts["clock"] > 0).any() and doubtful.any():
            days, months = (len(np.unique(part[~np.isnan(part)])) for part in (first, second))
            dates.unlikely |= {"dmy"} if days == 1 < months else {"mdy"} if months == 1 < days else set()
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
    """The order of each file, and the rules with what was learned. Files loaded together vouch for each other."""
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
    path, proofs, own = dates.path, dates.proofs, rules.date_orders.get(dates.kind)
    if dates.open_year and not (given or own):
        raise InputError(
            f"{path}: {dates.open_year}, where either end may be the year. Add --date-order dmy, mdy or ymd."
        )
    if (given or own) == "ymd":
        return "ymd"
    if len(proofs) == 2:
        raise InputError(
            f"{path} mixes day-first and month-first dates: {proofs['dmy']}, but {proofs['mdy']}. {_AGAIN}"
        )
    for order, where in proofs.items():
        if given not in (None, order):
            raise InputError(f"{path}: {where}, which is {_NAMES[order]}. Use --date-order {order}.")
        return order
    if given or not dates.doubtful:
        return given or own or "dmy"  # with no doubtful date, either order gives the same

    alike = {order for other in files if other.kind == dates.kind for order in other.proofs} | ({own} if own else set())
    others = {order for other in files for order in other.proofs} | {*rules.date_orders.values(), rules.date_order}
    candidates = alike or others - {None, "ymd"}
    if len(candidates) != 1:
        both = ", and other files have come in both orders" if candidates else ""
        raise InputError(
            f"{path}: {dates.doubtful}, which may be day or month first{both}. Add --date-order dmy or mdy."
        )
    (chosen,) = candidates
    assert chosen
    is_vouched_for = any(chosen in other.proofs for other in files)
    is_familiar = any(_shares_columns(dates.kind, kind) for kind in rules.date_orders)
    doubts = {
        "such files have come in both orders": dates.kind in rules.unsteady and not is_vouched_for,
        "that would put its rows on one day of several months": chosen in dates.unlikely,
        "those had other columns": bool(rules.date_orders) and not (is_familiar or is_vouched_for),
    }
    if doubt := next((doubt for doubt, holds in doubts.items() if holds), None):
        raise InputError(
            f"{path}: {dates.doubtful}, which may be day or month first. Other files were {_NAMES[chosen]}, but "
            f"{doubt}. Add --date-order dmy or mdy, or write the dates as YYYY-MM-DD."
        )
    return chosen


def _shares_columns(kind: str, other: str) -> bool:
    """Whether two kinds of export fill the same table, and have a time column in common."""
    (table, _, columns), (other_table, _, other_columns) = kind.partition(": "), other.partition(": ")
    return table == other_table and not set(columns.split(", ")).isdisjoint(other_columns.split(", "))


def _check_spreadsheet_trip(path: Path, header: str, parts: pd.DataFrame, proof: np.ndarray, order: DateOrder) -> None:
    """A spreadsheet set to the other order converts the dates that it can, swapping day and month, and leaves the rest.

    Two exports joined on the 12th look the same, but their dates lie far closer together as they are written.
    """
    converted = parts["year"].between(1990, 2199).to_numpy()
    turned = converted & (parts["day"] != parts["month"]).to_numpy()
    if not turned.any() or (parts["day"][converted] > 12).any() or (parts["first"].notna() & ~proof).any():
        return
    swapped = parts.assign(day=parts["month"], month=parts["day"])
    as_written, as_swapped = (pd.Series(written_times(version, order)).std() for version in (parts, swapped))
    if not as_written < as_swapped / 2:
        raise InputError(
            f"{path}: {_example(header, parts, turned)}, but {_example(header, parts, proof)}. Only the dates that "
            f"could be read either way are converted, so a spreadsheet has probably swapped their day and month. "
            + _AGAIN
        )


def _example(header: str, parts: pd.DataFrame, rows: np.ndarray) -> str:
    at = int(rows.argmax())
    return f"row {parts.index[at]}, column {header!r} has {parts['text'].iloc[at]!r}"

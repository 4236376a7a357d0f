"""Finding where a table begins and ends among the titles, totals and footers that reports put around it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path

import pandas as pd

from ridegraph.errors import InputError
from ridegraph.ingest.schema.sheet import Sheet, count
from ridegraph.ingest.schema.tables import is_known_header

HEADER_WITHIN = 50  # rows that are not empty
_VALUE = re.compile(r"\W*[0-9]")
_CLOCK = re.compile(r"[0-9]:[0-9]{2}")
_TOTAL = (
    r"(?:(?:grand|sub)[ -]?)?totals?(?: g[eé]n[eé]?ral| geral)?|totale|totaal|sum|summe|gesamt|итого|合计|总计|小计"
)
_TOTALS_ROW = rf"""[\s"',;|]*(?i:{_TOTAL})(?:[^\pL]|\b[A-Z]{{3}}\b|\b(?:rows|rides|trips)\b)*"""
_RULE = r"[\s,;|+:]*[-=]{3,}[-=\s,;|+:]*"  # under the header, from database shells
_FOOTER = r"```|#.*|.*\pL.*\s.*|.*\s.*\pL.*"
_FOOTER_ROWS = 5


def find_header(rows: Sequence[Sequence[str]]) -> int:
    """Return the position of the header among a file's first rows that are not empty.

    It is the first row that is over half full, unless another row names more known columns, and at least two.
    """
    filled = [[cell for cell in row if cell.strip()] for row in rows]
    widths = Counter(map(len, rows))
    usual = max(widths, key=lambda width: (widths[width], width))
    full = max(len(cells) for cells, row in zip(filled, rows, strict=True) if len(row) == usual)
    first = next(i for i, cells in enumerate(filled) if 2 * len(cells) > full)
    known = {
        i: known_headers(cells) for i, cells in enumerate(filled) if i == first or not any(map(_VALUE.match, cells))
    }
    best = max(known, key=lambda i: known[i])
    return best if known[best] > max(1, known[first]) else first


def known_headers(row: Sequence[str]) -> int:
    """Count the distinct cells of a row that are usual spellings of fields."""
    return sum(map(is_known_header, set(row)))


def skipped_above(path: Path, rows: Sequence[Sequence[str]], header: Sequence[str], header_row: int) -> list[str]:
    """Return a warning about the `rows` above the header, if there are any.

    Raises:
        InputError: If one of them looks like data, which skipping would lose.
    """
    if not rows:
        return []
    named = [i for i, name in enumerate(header) if name.strip()]
    for row in rows:
        cells = [row[i].strip() for i in named if i < len(row) and row[i].strip()]
        is_full = len(row) == len(header) and 4 * len(cells) >= 3 * len(named)
        if is_full and sum(bool(_VALUE.match(cell)) for cell in cells) > 2 and any(map(_CLOCK.search, cells)):
            raise InputError(
                f"{path}: the header is in row {header_row}, below a row that looks like data ({cells[0][:40]!r}). "
                "Move the header to the top, or delete the rows above it."
            )
    title = next(cell for cell in rows[0] if cell.strip()).strip()[:40]
    return [f"{path}: took row {header_row} as the header, and skipped {count(len(rows), 'row')} above it ({title!r})."]


def without_summaries(sheet: Sheet) -> Sheet:
    """Return the sheet without its totals, rules of dashes, footers and repeats of the header.

    They are named in a warning, and are not counted as rows.

    Raises:
        InputError: If a second header begins with other columns, or with the same in another order.
    """
    cells = sheet.cells
    if len(sheet.headers) < 2:
        return sheet
    first = reduce(lambda left, right: left.fillna(right) if left.hasnans else left, (cells[i] for i in cells))
    maybe = cells[first.str.match(rf"(?i:{_TOTAL})|---|===")]
    found = {"of totals": pd.Index([]), "repeating the header": _repeated_headers(sheet)}
    if len(maybe) or sheet.ragged:
        text = pd.concat([row_text(maybe), pd.Series(sheet.ragged, dtype="str")])
        found["of totals"] = text.index[text.str.fullmatch(_TOTALS_ROW) & ~text.str.contains(_CLOCK.pattern)]
        found["of dashes"] = text.index[text.str.fullmatch(_RULE)]
    found["below the table"] = _footers(sheet, found["of totals"])
    found = {kind: rows for kind, rows in found.items() if len(rows)}
    if not found:
        return sheet
    gone = {row for rows in found.values() for row in rows}
    notes = [
        f"{sheet.path}: skipped {count(len(rows), 'row')} {kind}, from row {min(rows)}." for kind, rows in found.items()
    ]
    return replace(
        sheet,
        cells=cells[~cells.index.isin(gone)],
        ragged={row: text for row, text in sheet.ragged.items() if row not in gone},
        warnings=sheet.warnings + notes,
    )


def row_text(cells: pd.DataFrame) -> pd.Series:
    """Return each row as one text, with " | " between its cells."""
    if cells.empty:
        return pd.Series(dtype="str")
    return reduce(lambda left, right: left + " | " + right, (cells[i].fillna("") for i in cells))


def _repeated_headers(sheet: Sheet) -> pd.Index:
    """Return the rows that repeat the header, as in exports that were joined end to end.

    A header with other columns is refused, since the rows below it would be read under the wrong names.
    """
    named = {i: header.casefold() for i, header in enumerate(sheet.headers) if header and not _VALUE.match(header)}
    if len(named) < 2:
        return pd.Index([])
    one, two = (sheet.cells[i].str.lower().isin(named.values()) for i in list(named)[:2])
    if not (one | two).any():
        return pd.Index([])
    rows = sheet.cells.loc[one | two, list(named)].apply(lambda column: column.str.lower())
    same = (rows == pd.Series(named)).all(axis=1)
    other = ~same & (rows.isin(list(named.values())).sum(axis=1) > max(2, len(sheet.headers) / 2))
    if other.any():
        raise InputError(
            f"{sheet.path}, row {other.idxmax()}: a second header begins, with other columns or another order. "
            "Save each table as a file of its own."
        )
    return rows.index[same]


def _footers(sheet: Sheet, totals: pd.Index) -> pd.Index:
    """Return the last rows, as long as each is one piece of prose such as '(200 rows)'."""
    last = sheet.cells.tail(_FOOTER_ROWS)
    alone = last.count(axis=1) == 1
    if len(sheet.headers) < 4 or not (alone.any() or sheet.ragged):
        return pd.Index([])
    ragged = pd.Series(sheet.ragged, dtype="str")
    ragged = ragged.mask(ragged.str.contains(sheet.separator or "{", regex=False))
    prose = pd.concat([last[0].where(alone), ragged]).sort_index().drop(totals, errors="ignore").tail(_FOOTER_ROWS)
    is_footer = prose.str.fullmatch(_FOOTER)[::-1].cummin()
    return pd.Index([]) if is_footer.all() else is_footer.index[is_footer]

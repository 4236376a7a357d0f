"""Reading Excel and OpenDocument workbooks. Cells are read by value: formats are ignored, and no formula is run."""

import datetime
import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ridegraph.errors import InputError
from ridegraph.ingest.readers.table_bounds import HEADER_WITHIN, find_header, known_headers, skipped_above
from ridegraph.ingest.readers.trial_read import fits_in_memory
from ridegraph.ingest.readers.workbook_extent import cell_name, refuse_stray_cells, stray_cell
from ridegraph.ingest.schema.limits import MAX_COLUMNS, MemoryAllowance, check_columns
from ridegraph.ingest.schema.sheet import PADDING, Sheet, text_cells
from ridegraph.ingest.schema.tables import TABLES

_CELL_BYTES = 48  # in the reader and in Python, for each cell of a sheet's rectangle, empty or not
_EXCEL_ROWS = (65_536, 1_048_576)
_FAR = 1_000  # empty rows or columns between a table and a stray cell


def read_workbook(
    path: Path, content: bytes, tab: str | None, likely: Sequence[str], allowance: MemoryAllowance, warnings: list[str]
) -> list[Sheet]:
    """Return the sheets of a workbook that together hold one table.

    Args:
        path: The workbook's name, for messages.
        content: Its bytes.
        tab: The sheet that the user asked for. Without it, the choice is made among the visible sheets.
        likely: The names to look for if those sheets have different columns, the likeliest first.
        allowance: The memory that the sheets may take.
        warnings: Gains a note of the sheets that were not read.

    Raises:
        InputError: If the workbook is empty, too large or cut short, or if it is unclear which sheets to read.
    """
    if not fits_in_memory("workbook", content, allowance.left, tab or ""):
        refuse_stray_cells(path, content)
        raise allowance.refusal(path)
    read: dict[str, Sheet | None] = {}
    with CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
        tabs = {found.name: found for found in book.sheets_metadata if found.typ == SheetTypeEnum.WorkSheet}
        names = _first_named(tabs, [tab]) if tab else [n for n in tabs if tabs[n].visible == SheetVisibleEnum.Visible]
        if tab and not names:
            raise InputError(f"{path} has no sheet {tab!r}. Give --sheet one of {', '.join(map(repr, tabs))}.")
        for name in names:
            try:
                values = _values(path, book.get_sheet_by_name(name), allowance)
            except (CalamineError, InputError):
                refuse_stray_cells(path, content)
                raise
            read[name] = _as_sheet(path / name if len(tabs) > 1 else path, values)
    sheets = {name: sheet for name, sheet in read.items() if sheet}
    if not sheets:
        raise InputError(f"{path} is empty. Export it again with a header and its rows.")
    chosen = list(sheets) if tab else _choose_tabs(path, sheets, likely)
    _check_is_whole(sheets[chosen[-1]])
    others = [name for name in tabs if name not in chosen and (name in sheets or name not in read)]
    if others and not tab:
        warnings.append(f"{path}: did not read {', '.join(map(repr, others))}. Choose a sheet with --sheet NAME.")
    return [sheets[name] for name in chosen]


def _values(path: Path, sheet: CalamineSheet, allowance: MemoryAllowance) -> list[list]:
    """Return a sheet's cells row by row from A1, after spending the memory that they take."""
    last_row, last_column = sheet.end or (0, 0)
    allowance.spend(path, _CELL_BYTES * (last_row + 1) * (last_column + 1))
    return sheet.to_python(skip_empty_area=False)


def _choose_tabs(path: Path, sheets: dict[str, Sheet], likely: Sequence[str]) -> list[str]:
    """Return the sheets of one table. Refuse to leave out a sheet that may hold more of its rows."""
    named = _first_named(sheets, likely)
    other_tables = {name for name in sheets if named and name not in named and name.strip().casefold() in TABLES}
    offered = [name for name in sheets if name not in other_tables]
    wide = [name for name in offered if len(sheets[name].headers) > 1 and len(sheets[name].cells)] or offered
    chosen = [name for name in wide if known_headers(sheets[name].headers)] or wide
    if len({tuple(sheets[name].headers) for name in chosen}) > 1:
        if not named:
            raise InputError(
                f"{path} has sheets with different columns: {', '.join(map(repr, sheets))}. Choose one with "
                "--sheet NAME."
            )
        if named[0].strip().casefold() not in TABLES:  # the user chose it with --sheet in an earlier load
            return named
        chosen = [name for name in offered if sheets[name].headers == sheets[named[0]].headers]
    for name in wide:
        if name not in chosen and _may_continue(sheets[name], sheets[chosen[0]]):
            raise InputError(
                f"{path}: sheet {name!r} may hold more rows of {chosen[0]!r}, but has another header or none. Give "
                "both the same header, or load one at a time with --sheet NAME."
            )
    return chosen


def _may_continue(sheet: Sheet, table: Sheet) -> bool:
    """Return whether a sheet has nearly all of a table's columns, or is as wide and has values for headers."""
    mine, theirs = set(sheet.headers) - {""}, set(table.headers) - {""}
    values = sum(header.lstrip("-")[:1].isdigit() for header in sheet.headers)
    return len(mine & theirs) >= 0.8 * len(mine | theirs) or (len(sheet.headers) == len(table.headers) and values > 2)


def _check_is_whole(sheet: Sheet) -> None:
    """Refuse a last sheet that is full: Excel drops the further rows of a longer export when it opens it."""
    rows = sheet.cells.index
    if len(rows) and rows[-1] in _EXCEL_ROWS:
        raise InputError(
            f"{sheet.path} ends at Excel's last row, {rows[-1]:,}, so the rows after it were probably lost. Export it "
            "again as CSV from its source. If no row is missing, save this sheet as CSV."
        )


def _first_named(tabs: Sequence[str] | dict, wanted: Sequence[str]) -> list[str]:
    """Return a list of the first wanted tab that exists, ignoring case and padding, or an empty list."""
    return [name for one in wanted for name in tabs if name.strip().casefold() == one.strip().casefold()][:1]


def _as_sheet(path: Path, values: list[list]) -> Sheet | None:
    """Return the table in a sheet's values, or None if they are all blank."""
    grid = np.array(values, dtype=object, ndmin=2)
    filled = grid != ""
    used = np.flatnonzero(filled.any(axis=1))
    trimmed = {row: [str(value).strip(PADDING) for value in grid[row]] for row in used[:HEADER_WITHIN]}
    top = {row: cells for row, cells in trimmed.items() if any(cells)}
    if not top:
        return None
    _check_for_strays(path, filled)
    check_columns(path, grid.shape[1])
    first_rows = list(top.values())
    at = find_header(first_rows)
    header_row, left = list(top)[at] + 1, int(filled.any(axis=0).argmax())
    headers, rows = first_rows[at][left:], np.arange(header_row, len(grid)) + 1
    cells = text_cells(path, headers, [_text(column) for column in grid[header_row:, left:].T], rows)
    return Sheet(path, headers, cells, warnings=skipped_above(path, first_rows[:at], first_rows[at], header_row))


def _check_for_strays(path: Path, filled: np.ndarray) -> None:
    """Name a lone cell in Excel's last row or past the limit on columns, or it is refused for the wrong reason."""
    height, width = filled.shape
    if height in _EXCEL_ROWS and not filled[-_FAR:-1].any():
        raise stray_cell(path, cell_name(height, int(filled[-1].argmax()) + 1))
    if width > MAX_COLUMNS and not filled[:, -_FAR:-1].any():
        raise stray_cell(path, cell_name(int(filled[:, -1].argmax()) + 1, width))


def _text(values: np.ndarray) -> pa.Array:
    """Return a column's values as text."""
    text, kinds = pd.Series(values, dtype=object).astype("str"), np.frompyfunc(type, 1, 1)(values)
    if np.isin(kinds, np.array([datetime.datetime])).any():  # among times, Excel cannot tell midnight from a date alone
        text = text.mask(np.isin(kinds, np.array([datetime.date])), text + " 00:00:00")
    return pa.array(text)

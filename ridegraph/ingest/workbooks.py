"""Excel and OpenDocument workbooks. Cells are read by value, so a format changes nothing and no formula is run."""

import datetime
import io
import re
import zipfile
from collections.abc import Sequence
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ridegraph.errors import InputError
from ridegraph.ingest.framing import HEADER_WITHIN, find_header, known_headers, skipped_above
from ridegraph.ingest.limits import check_columns, check_size
from ridegraph.ingest.sheet import PADDING, Sheet, text_cells

_CELL_BYTES = 32  # in the reader, which holds the whole rectangle, empty cells too
_EXCEL_ROWS = (65_536, 1_048_576)


def read_workbook(
    path: Path, content: bytes, tab: str | None, likely: Sequence[str], warnings: list[str]
) -> list[Sheet]:
    """The `tab` asked for; else those that hold tables, if their headers agree; else one with a `likely` name."""
    _check_extent(path, content)
    with CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
        tabs = {found.name: found for found in book.sheets_metadata if found.typ == SheetTypeEnum.WorkSheet}
        names = _named(tabs, [tab]) if tab else [n for n in tabs if tabs[n].visible == SheetVisibleEnum.Visible]
        if tab and not names:
            raise InputError(f"{path} has no sheet {tab!r}. Give --sheet one of {', '.join(map(repr, tabs))}.")
        read = {
            name: _sheet(path / name if len(tabs) > 1 else path, book.get_sheet_by_name(name).to_python(False))
            for name in names
        }
    sheets = {name: sheet for name, sheet in read.items() if sheet}
    if not sheets:
        raise InputError(f"{path} is empty. Export it again with a header and its rows.")
    wide = [name for name in sheets if len(sheets[name].headers) > 1 and len(sheets[name].cells)] or list(sheets)
    chosen = [name for name in wide if known_headers(sheets[name].headers)] or wide
    if len({tuple(sheets[name].headers) for name in chosen}) > 1 and not (chosen := _named(sheets, likely)):
        raise InputError(
            f"{path} has sheets with different columns: {', '.join(map(repr, sheets))}. Choose one with --sheet NAME."
        )
    if not tab and (others := [name for name in tabs if name not in chosen and (name in sheets or name not in read)]):
        warnings.append(f"{path}: did not read {', '.join(map(repr, others))}. Choose a sheet with --sheet NAME.")
    return [sheets[name] for name in chosen]


def _named(tabs: Sequence[str] | dict, wanted: Sequence[str]) -> list[str]:
    return [name for one in wanted for name in tabs if name.strip().casefold() == one.strip().casefold()][:1]


def _sheet(path: Path, values: list[list]) -> Sheet | None:
    grid = np.array(values, dtype=object, ndmin=2)
    used = np.flatnonzero((grid != "").any(axis=1))
    top = {row: cells for row in used[:HEADER_WITHIN] if any(cells := [str(v).strip(PADDING) for v in grid[row]])}
    if not top:
        return None
    check_columns(path, grid.shape[1])
    first_rows = list(top.values())
    at = find_header(first_rows)
    header_row, left = list(top)[at] + 1, int((grid != "").any(axis=0).argmax())
    headers, rows = first_rows[at][left:], np.arange(header_row, len(grid)) + 1
    cells = text_cells(path, headers, [_text(column) for column in grid[header_row:, left:].T], rows)
    warnings = skipped_above(path, first_rows[:at], header_row)
    if len(grid) in _EXCEL_ROWS:
        warnings.append(f"{path} ends at Excel's last row, {len(grid):,}, so later rows may be lost. Export it as CSV.")
    return Sheet(path, headers, cells, warnings=warnings)


def _text(values: np.ndarray) -> pa.Array:
    text, kinds = pd.Series(values, dtype=object).astype("str"), np.frompyfunc(type, 1, 1)(values)
    if np.isin(kinds, np.array([datetime.datetime])).any():  # among times, Excel cannot tell midnight from a date alone
        text = text.mask(np.isin(kinds, np.array([datetime.date])), text + " 00:00:00")
    return pa.array(text)


def _check_extent(path: Path, content: bytes) -> None:
    """One stray cell far from the table makes the rectangle too large for memory, however small the file."""
    if not content.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for name in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                xml = archive.read(name)
                letters = set(re.findall(rb'<c r="([A-Z]{2,3})[0-9]+"[^>/]*>', xml)) | {b"Z"}
                columns = max(reduce(lambda number, letter: 26 * number + letter - 64, word, 0) for word in letters)
                check_columns(path, columns)
                last = re.match(rb'<c r="[A-Z]+([0-9]+)"', xml[xml.rfind(b"<c ", 0, xml.rfind(b"</c>")) :][:30])
                check_size(path, _CELL_BYTES * columns * int(last[1] if last else 0))

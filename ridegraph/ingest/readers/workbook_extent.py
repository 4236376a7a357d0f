"""Naming the stray cell that makes a sheet too large. A reader holds the whole rectangle up to it, empty cells too."""

import io
import re
import zipfile
from functools import reduce
from pathlib import Path

from ridegraph.errors import InputError

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})([0-9]{1,7})"[^>/]*>')
_MOSTLY_EMPTY = 20  # cells in the rectangle for each that is filled
_SMALL = 1_000_000  # cells


def cell_name(row: int, column: int) -> str:
    """Return a cell's name in a spreadsheet, such as AA3 for row 3 and column 27."""
    before, last = divmod(column - 1, 26)
    return (cell_name(row, before).rstrip("0123456789") if before else "") + chr(ord("A") + last) + str(row)


def stray_cell(path: Path, cell: str) -> InputError:
    """Return the error that names a cell far from its table."""
    return InputError(
        f"{path} has a stray cell at {cell}, far from its table, which makes the sheet too large. Delete that cell, "
        "and save the workbook again."
    )


def refuse_stray_cells(path: Path, content: bytes) -> None:
    """Refuse an xlsx file in which a sheet is a large and mostly empty rectangle, naming the cell that stretches it."""
    if not content.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for name in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name) and (cell := _farthest_cell(archive.read(name))):
                raise stray_cell(path, cell)


def _farthest_cell(xml: bytes) -> str | None:
    """Return the name of the cell that stretches a large and mostly empty sheet, or None if the sheet is not one.

    Cells are stored row by row, so the last that is seen of each column is its lowest.
    """
    lowest: dict[bytes, bytes] = {cell[1]: cell[2] for cell in _FILLED_CELL.finditer(xml)}
    corners = [
        (int(row), reduce(lambda number, letter: 26 * number + letter - ord("@"), letters, 0))
        for letters, row in lowest.items()
    ]
    if not corners:
        return None
    bottom, right = max(corners), max(corners, key=lambda corner: corner[1])
    if bottom[0] * right[1] < max(_SMALL, _MOSTLY_EMPTY * xml.count(b"c>")):
        return None
    skips_most_rows = bottom[0] > _MOSTLY_EMPTY * xml.count(b"row>")
    return cell_name(*(bottom if skips_most_rows else right))

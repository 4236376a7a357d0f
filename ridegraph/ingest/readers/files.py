"""Reading any supported file as sheets of cells. Its content decides how it is read, not its name."""

import csv
import hashlib
import lzma
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import duckdb
import pyarrow as pa
from python_calamine import CalamineError

from ridegraph.errors import InputError
from ridegraph.ingest.readers.decoding import as_utf8, check_encoding
from ridegraph.ingest.readers.delimited import read_delimited
from ridegraph.ingest.readers.frames import Source, TableInMemory, read_frame
from ridegraph.ingest.readers.json_lines import is_json, read_json
from ridegraph.ingest.readers.parquet import read_parquet
from ridegraph.ingest.readers.sources import read_contents
from ridegraph.ingest.readers.table_bounds import without_summaries
from ridegraph.ingest.readers.workbooks import read_workbook
from ridegraph.ingest.schema.limits import MemoryAllowance
from ridegraph.ingest.schema.sheet import Sheet

_DAMAGE = (
    *(OSError, EOFError, NotImplementedError, zlib.error, lzma.LZMAError, zipfile.BadZipFile),
    *(UnicodeError, csv.Error, pa.ArrowException, CalamineError, duckdb.Error),
)


def read_sheets(
    path: Source,
    *,
    encoding: str | None = None,
    tab: str | None = None,
    likely_tabs: Sequence[str] = (),
    keep_types: bool = False,
) -> list[Sheet]:
    """Return every table of a file. An archive or a workbook may hold several.

    Args:
        path: A delimited, JSON, Parquet or workbook file, which may be compressed or in a zip archive. Or a
            table in memory.
        encoding: The encoding of text that is not UTF-8 or UTF-16.
        tab: The workbook sheet that the user asked for.
        likely_tabs: Without `tab`, the names to look for if a workbook's sheets differ, the likeliest first.
        keep_types: Whether a Parquet file's numbers and times stay so. Otherwise every cell is text.

    Raises:
        InputError: If the file is missing, damaged, too large or not a table.
    """
    if encoding:
        check_encoding(encoding)
    if isinstance(path, TableInMemory):
        return [read_frame(path)]
    sheets: list[Sheet] = []
    warnings: list[str] = []
    try:
        for name, content, allowance in read_contents(path, warnings):
            if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):  # a zipped workbook, or an old .xls
                tabs = read_workbook(name, content, tab, likely_tabs, allowance, warnings)
                found = [without_summaries(sheet) for sheet in tabs]
            elif content.startswith(b"PAR1"):
                found = [read_parquet(name, content, allowance, keep_types=keep_types)]
            else:
                found = [_text_table(name, content, encoding, allowance)]
            sha256 = hashlib.sha256(content).hexdigest()
            sheets += [replace(sheet, sha256=sha256) for sheet in found]
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the path.") from None
    except IsADirectoryError:
        raise InputError(f"{path} is a folder. Name one of the files in it.") from None
    except PermissionError:
        raise InputError(f"{path} cannot be opened. Check its permissions, and close it in other programs.") from None
    except _DAMAGE as error:
        raise InputError(f"{path} cannot be read: {error}. It may be cut short or damaged; export it again.") from error
    sheets[0].warnings[:0] = warnings
    return sheets


def read_sheet(
    path: Source, *, may_be_empty: bool = False, encoding: str | None = None, likely_tabs: Sequence[str] = ()
) -> Sheet:
    """Return the only table of a file, as `read_sheets` reads it.

    Raises:
        InputError: If the file cannot be read, holds several tables, or has no rows and `may_be_empty` is false.
    """
    sheet, *more = read_sheets(path, encoding=encoding, likely_tabs=likely_tabs)
    if more:
        raise InputError(f"{path} holds {len(more) + 1:,} tables, and one is needed. Save it as a file of its own.")
    if is_empty(sheet) and not may_be_empty:
        raise no_rows(sheet)
    return sheet


def is_empty(sheet: Sheet) -> bool:
    """Return whether a sheet has no rows, not even ragged ones."""
    return sheet.cells.empty and not sheet.ragged


def no_rows(sheet: Sheet) -> InputError:
    """Return the error for a sheet that has only a header."""
    return InputError(f"{sheet.path} is empty: it has a header and no rows. Export it again with its rows.")


def _text_table(path: Path, content: bytes, encoding: str | None, allowance: MemoryAllowance) -> Sheet:
    content = as_utf8(path, content, encoding)
    if is_json(content):
        return read_json(path, content, allowance)
    return without_summaries(read_delimited(path, content, allowance))

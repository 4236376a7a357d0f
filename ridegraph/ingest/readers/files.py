"""Any file as sheets of text cells. The content decides how it is read, not the name."""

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
    path: Path, *, encoding: str | None = None, tab: str | None = None, likely_tabs: Sequence[str] = ()
) -> list[Sheet]:
    """Every table of a file: an archive or a workbook may hold several."""
    if encoding:
        check_encoding(encoding)
    sheets: list[Sheet] = []
    warnings: list[str] = []
    try:
        for name, content, allowance in read_contents(path, warnings):
            if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
                found = list(
                    map(without_summaries, read_workbook(name, content, tab, likely_tabs, allowance, warnings))
                )
            else:
                found = [_one_table(name, content, encoding, allowance)]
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
    path: Path, *, may_be_empty: bool = False, encoding: str | None = None, likely_tabs: Sequence[str] = ()
) -> Sheet:
    """The one table of a file."""
    sheet, *more = read_sheets(path, encoding=encoding, likely_tabs=likely_tabs)
    if more:
        raise InputError(f"{path} holds {len(more) + 1:,} tables, and one is needed. Save it as a file of its own.")
    if is_empty(sheet) and not may_be_empty:
        raise no_rows(sheet)
    return sheet


def is_empty(sheet: Sheet) -> bool:
    return sheet.cells.empty and not sheet.ragged


def no_rows(sheet: Sheet) -> InputError:
    return InputError(f"{sheet.path} is empty: it has a header and no rows. Export it again with its rows.")


def _one_table(path: Path, content: bytes, encoding: str | None, allowance: MemoryAllowance) -> Sheet:
    if content.startswith(b"PAR1"):
        return read_parquet(path, content, allowance)
    content = as_utf8(path, content, encoding)
    if is_json(content):
        return read_json(path, content, allowance)
    return without_summaries(read_delimited(path, content, allowance))

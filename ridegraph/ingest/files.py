"""A file as a sheet of text cells."""

import codecs
import csv
import gzip
import hashlib
import io
import zlib
from dataclasses import dataclass, field, replace
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from ridegraph.errors import InputError

_BLANKS = ["", "NULL", "null", "Null", "N/A", "n/a", "NA", "#N/A", "NaN", "nan", "NaT", "None", r"\N"]
_SEPARATORS = ",;\t|"


@dataclass(frozen=True)
class Sheet:
    path: Path
    headers: list[str]
    cells: pd.DataFrame  # trimmed text or missing; columns by position; indexed by row, as a spreadsheet shows it
    ragged: dict[int, str] = field(default_factory=dict)  # rows whose cells do not line up with the headers, as text
    warnings: list[str] = field(default_factory=list)
    sha256: str = ""


def read_sheet(path: Path, *, may_be_empty: bool = False) -> Sheet:
    """Read delimited text, plain or gzipped, or Parquet. The content decides which, not the name."""
    try:
        content = path.read_bytes()
        if content.startswith(b"\x1f\x8b"):
            content = gzip.decompress(content)
        if content.startswith(b"PK\x03\x04"):
            raise InputError(f"{path} is a workbook or zip archive. Save or unpack it as CSV or Parquet.")
        sheet = _parquet(path, content) if content.startswith(b"PAR1") else _delimited(path, content)
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the path.") from None
    except IsADirectoryError:
        raise InputError(f"{path} is a folder. Name the files in it, such as {path / '*.csv'}.") from None
    except (OSError, EOFError, zlib.error, UnicodeError, csv.Error, pa.ArrowException) as error:
        raise InputError(f"{path} cannot be read: {error}. Export it again as CSV or Parquet.") from error
    if sheet.cells.empty and not sheet.ragged and not may_be_empty:
        raise InputError(f"{path} is empty: it has a header and no rows. Export it again with its rows.")
    return replace(sheet, sha256=hashlib.sha256(content).hexdigest())


def _parquet(path: Path, content: bytes) -> Sheet:
    table = pq.read_table(pa.BufferReader(content))
    table = table.select([i for i, name in enumerate(table.column_names) if not name.startswith("__index_level_")])
    text = pa.Table.from_arrays([_spelled_out(column) for column in table.columns], table.column_names)
    return Sheet(path, table.column_names, _cells(text, np.arange(1, table.num_rows + 1)))


def _spelled_out(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Arrow has no text for a list, and gives a long id stored as a float an exponent. DuckDB spells both out."""
    if not (pa.types.is_nested(column.type) or pa.types.is_floating(column.type) or pa.types.is_binary(column.type)):
        return column
    with duckdb.connect() as sql:
        return sql.from_arrow(pa.table({"value": column})).project("value::VARCHAR").to_arrow_table().column(0)


def _delimited(path: Path, content: bytes) -> Sheet:
    text, warnings = _decoded(path, content)
    if not text.strip():
        raise InputError(f"{path} is empty. Export it again with a header and its rows.")
    body = text.lstrip("\r\n")
    skipped = text[: len(text) - len(body)].count("\n")
    first_line = io.StringIO(body[:1_000_000], newline=None).readline()
    separator = max(_SEPARATORS, key=lambda mark: len(next(csv.reader([first_line], delimiter=mark))))
    width = len(next(csv.reader(io.StringIO(body[:1_000_000], newline=None), delimiter=separator)))
    ragged: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged[row.number + skipped] = row.text
        return "skip"

    names = [str(i) for i in range(width)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader((body if body.endswith("\n") else body + "\n").encode()),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**24),  # threads lose row numbers
        pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    for row, cells in ragged.items():
        if "\n" in cells.strip() and cells.count('"') % 2:  # it has swallowed the rows after it
            raise InputError(f"{path}, row {row}: a quote is never closed. Close or remove it.")
    rows = np.setdiff1d(np.arange(table.num_rows + len(ragged)) + skipped + 1, list(ragged), assume_unique=True)
    headers = [column[0].as_py().strip() for column in table.columns]
    ragged = {row: cells for row, cells in ragged.items() if cells.strip(f" {_SEPARATORS}")}
    return Sheet(path, headers, _cells(table.slice(1), rows[1:]), ragged, warnings)


def _decoded(path: Path, content: bytes) -> tuple[str, list[str]]:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16"), []
    if b"\0" in content:
        raise InputError(f"{path} is not a text table. Export it again as CSV in UTF-8, or as Parquet.")
    try:
        return content.decode("utf-8-sig"), []
    except UnicodeDecodeError:
        warning = f"{path} is not UTF-8, so it was read as Windows-1252. If names look wrong, save it as UTF-8."
        return content.decode("cp1252"), [warning]


def _cells(table: pa.Table, rows: np.ndarray) -> pd.DataFrame:
    columns = {}
    for i, column in enumerate(table.columns):
        text = pd.Series(column.cast(pa.large_string()), index=rows, dtype="str").str.strip()
        columns[i] = text.mask(text.isin(_BLANKS))
    return pd.DataFrame(columns).dropna(how="all")

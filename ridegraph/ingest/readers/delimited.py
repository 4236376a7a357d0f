"""Reading CSV and other delimited text. The separator and the header are chosen here, and Arrow parses the rows.

DuckDB's sniffer cannot choose them instead. In version 2.0.1, one ragged row or a footer makes it read the whole file
as one column. With `store_rejects` it gets those right, but loses the table under title rows or a `sep=` line. Either
way it lets two stray quotes turn six rows into three with no error.
"""

import csv
import io
import re
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ridegraph.errors import InputError
from ridegraph.ingest.readers.table_bounds import HEADER_WITHIN, find_header, known_headers, skipped_above
from ridegraph.ingest.schema.limits import BROKEN_ROW_BYTES, MAX_CELL, MemoryAllowance, check_columns, long_cell
from ridegraph.ingest.schema.sheet import PADDING, Sheet, text_cells

_SEPARATORS = ",;\t|"
_SAMPLE = 130_000  # bytes: within the csv module's limit on one cell
_BLOCK = 2**24  # bytes that Arrow parses at a time


@dataclass(frozen=True)
class _FirstRows:
    """The first rows of a file that are not empty, split at one separator.

    Attributes:
        separator: The mark between cells.
        above: The rows above the header, such as titles.
        header: The header's cells as they were written.
        below: The rows below it.
        row: The header's row number.
        line: The line on which the header ends. It is past `row` if a cell up to there has a line break.
    """

    separator: str
    above: list[list[str]]
    header: list[str]
    below: list[list[str]]
    row: int
    line: int

    @property
    def fit(self) -> tuple[int, int, int]:
        """How well the separator fits, as a sort key: known headers, then rows as wide as the header, then width."""
        width = len(self.header)
        if width < 2:
            return 0, 0, 0
        return known_headers(self.header), sum(len(row) == width for row in self.below), width

    @property
    def headers(self) -> list[str]:
        """The trimmed headers, made as wide as the rows if only the header or only the rows end in a separator."""
        headers = [header.strip(PADDING) for header in self.header]
        widths = [len(row) for row in self.below] or [len(headers)]
        width = max(widths, key=widths.count)
        surplus = [*headers[width:], *(cell.strip() for row in self.below for cell in row[len(headers) : width])]
        return headers if any(surplus) else (headers + [""] * width)[:width]


def read_delimited(path: Path, content: bytes, allowance: MemoryAllowance) -> Sheet:
    """Return the table in `content`, which is UTF-8 with line feeds. Rows of the wrong width go to `Sheet.ragged`.

    Raises:
        InputError: If the file is empty, passes a limit, has data above its header or has a quote that is never closed.
    """
    declared = re.match(rb'"?sep=([^\w\n"])"?[,;\t|]*\n', content, re.I)  # a hint for Excel, which shows no row for it
    content = content[declared.end() :] if declared else content
    sample = content[:_SAMPLE].decode(errors="ignore")
    separators = declared[1].decode() if declared else _SEPARATORS
    tops = [top for separator in separators if (top := _first_rows(sample, separator))]
    if not tops or not sample.strip(PADDING + _SEPARATORS):
        raise InputError(f"{path} is empty. Export it again with a header and its rows.")
    top = max(tops, key=lambda top: top.fit)
    headers = top.headers
    check_columns(path, len(headers))
    if (sample.count("\n") < top.line and len(content) > _SAMPLE) or top.line > top.row + len(headers):
        raise InputError(f"{path}, row {top.row}: the header does not end, or a quote is never closed. Correct it.")
    line_count = content.count(b"\n")
    allowance.spend_on_cells(path, line_count, line_count * len(headers), text_bytes=len(content))
    warnings = skipped_above(path, top.above, top.header, top.row)
    body = b"".join(content.split(b"\n", top.line)[top.line :])
    written = sample.split("\n")[top.line - 1].split(top.separator)
    if len(headers) > 1 and all(header.startswith(" ") for header in written[1:]):
        body = body.replace(f'{top.separator} "'.encode(), f'{top.separator}"'.encode())  # or the quote would not count

    table, ragged = _parse_body(path, body, top, len(headers), allowance)
    is_one_quoted_column = len(headers) == 1 and b'"' in content[:_SAMPLE] and not ragged
    if is_one_quoted_column and known_headers(re.split(f"[{_SEPARATORS}]", headers[0])) > 1:
        # A spreadsheet that expected another separator saves each line as one quoted cell.
        lines = ["\n" * (top.row - 1) + headers[0], *table.column(0).to_pylist()]
        unquoted = read_delimited(path, "\n".join(lines).encode(), allowance)
        return replace(unquoted, warnings=warnings + unquoted.warnings)
    rows = np.setdiff1d(np.arange(table.num_rows + len(ragged)) + top.row + 1, list(ragged), assume_unique=True)
    breaks = {0: top.line - top.row + bool(declared)} | {row: text.strip().count("\n") for row, text in ragged.items()}
    inner = _inner_breaks(path, table, rows, top.separator) if b'"' in body else pd.Series(dtype="int64")
    return Sheet(
        path,
        headers,
        text_cells(path, headers, table.columns, rows),
        {row: text for row, text in ragged.items() if text.strip(PADDING + _SEPARATORS)},
        warnings,
        separator=top.separator,
        breaks=pd.concat([pd.Series(breaks), inner]).sort_index(),
    )


def _first_rows(sample: str, separator: str) -> _FirstRows | None:
    reader = csv.reader(io.StringIO(sample, newline="\n"), delimiter=separator, skipinitialspace=True)
    numbered = ((cells, row, reader.line_num) for row, cells in enumerate(reader, 1) if "".join(cells).strip())
    found = list(islice(numbered, HEADER_WITHIN))
    if not found:
        return None
    rows = [cells for cells, _, _ in found]
    at = find_header(rows)
    header, row, line = found[at]
    return _FirstRows(separator, rows[:at], header, rows[at + 1 :], row, line)


def _parse_body(
    path: Path, body: bytes, top: _FirstRows, width: int, allowance: MemoryAllowance
) -> tuple[pa.Table, dict[int, str]]:
    """Return the rows below the header as text columns, and the text of each ragged row by its number.

    Arrow runs on one thread, because with more it does not know the numbers of the ragged rows.
    """
    ragged: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged[row.number + top.row] = row.text
        return "skip" if BROKEN_ROW_BYTES * len(ragged) <= allowance.left else "error"

    names = [str(i) for i in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body if body.endswith(b"\n") else body + b"\n"),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK),
            pyarrow.csv.ParseOptions(
                delimiter=top.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid as error:
        allowance.spend(path, BROKEN_ROW_BYTES * len(ragged))
        if len(body) < _BLOCK:  # in a longer body, what stops Arrow is a row that is longer than a block
            raise
        raise long_cell(path, "in one row") from error
    allowance.spend(path, BROKEN_ROW_BYTES * len(ragged))
    for row, text in ragged.items():
        if "\n" in text.strip() and text.count('"') % 2:  # it has swallowed the rows after it
            raise _open_quote(path, row)
        if len(text) > MAX_CELL:
            raise long_cell(path, f"row {row}")
    return table, ragged


def _inner_breaks(path: Path, table: pa.Table, rows: np.ndarray, separator: str) -> pd.Series:
    """Count line breaks inside cells, by row. Refuse a cell that is really several rows, taken in by a stray quote."""
    total, gaps = np.zeros(len(rows), np.int64), table.num_columns - 1
    for column in table.columns:
        breaks = pc.count_substring(column, "\n").to_numpy()
        if breaks.any():
            total += breaks
            cells = pd.Series(column, index=rows, dtype="str")[breaks > 0].str.strip("\n")
            joins, marks = cells.str.count(r"\n+"), cells.str.count(re.escape(separator))
            swallowed = (joins > 0) & (marks == joins * gaps) & ((marks > 2) | (gaps == 0))
            if swallowed.any():
                raise _open_quote(path, swallowed.idxmax())
    return pd.Series(total, index=rows)[total > 0]


def _open_quote(path: Path, row: int) -> InputError:
    return InputError(f"{path}, row {row}: a quote is never closed, so it takes in the rows below. Close or remove it.")

"""A table as cells, which is what every kind of file is read into, and fast operations on columns of text."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ridegraph.ingest.schema.limits import MAX_CELL, long_cell

_NULLS = ["NULL", "null", "Null", "(null)", "None", r"\N"]
_NOT_AVAILABLE = ["N/A", "n/a", "N/a", "NA", "#N/A", "<NA>", "NaN", "nan", "NaT"]
BLANKS = ["", *_NULLS, *_NOT_AVAILABLE]  # how exports write a missing value
PADDING = " \t\r\n\0\x1a\u00a0\u2007\u2009\u200b\u200e\u200f\u202f\u3000\ufeff"


@dataclass(frozen=True)
class Sheet:
    """One table of a file. Rows are numbered from 1, as a spreadsheet shows them.

    Attributes:
        path: The file. A member of an archive, or one of several tabs, is named below it, as in a.zip/rides.csv.
        headers: The name of each column.
        cells: Trimmed text or missing values. Columns go by position, and the index is the row number. Where the reader
            was asked to keep types, a column may hold Arrow's numbers or times instead, and `as_text` spells those.
        ragged: The text of each row that could not be split into cells, by row number.
        warnings: What the user is told about the reading, such as which rows were skipped.
        sha256: The digest of the unpacked file.
        separator: The mark between cells, or None for a format that stores numbers as numbers.
        ragged_because: What is wrong with the ragged rows, worded to follow "row 5".
        breaks: The number of line breaks inside each row that has any. Row 0 stands for those above the first row of
            data.
    """

    path: Path
    headers: list[str]
    cells: pd.DataFrame
    ragged: dict[int, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    sha256: str = ""
    separator: str | None = None
    ragged_because: str = "does not have as many cells as the header"
    breaks: pd.Series = field(default_factory=lambda: pd.Series(dtype="int64"))

    def where(self, row: int, column: int) -> str:
        """Return a cell's file, row and header, for the start of a message."""
        return f"{self.path}, row {row}, column {self.headers[column]!r}"

    def lines(self, rows: pd.Index) -> np.ndarray:
        """Return the line on which each row begins, as a text editor shows it."""
        return rows.to_numpy() + np.append(0, self.breaks.cumsum())[self.breaks.index.searchsorted(rows)]


def text_cells(
    path: Path,
    headers: Sequence[str],
    columns: Sequence[pa.Array | pa.ChunkedArray],
    rows: np.ndarray,
    typed: Collection[int] = (),
) -> pd.DataFrame:
    """Return columns as `Sheet.cells`: trimmed text, with `BLANKS` as missing values and without the empty rows.

    `rows` gives the row numbers. `path` and `headers` serve to name a cell that is refused for being too long. The
    columns at the positions `typed` stay numbers or times.
    """
    cells, filled = [], np.zeros(len(rows), bool)
    for place, (header, column) in enumerate(zip(headers, columns, strict=True)):
        if place in typed:
            values = pc.if_else(pc.is_nan(column), None, column) if pa.types.is_floating(column.type) else column
            filled |= pc.is_valid(values).to_numpy(zero_copy_only=False)
            cells.append(pd.arrays.ArrowExtensionArray(values))
            continue
        text = column.cast(pa.large_string())
        if (pc.max(pc.binary_length(text)).as_py() or 0) > MAX_CELL:
            long = pc.index(pc.greater(pc.utf8_length(text), MAX_CELL), True).as_py()
            if long >= 0:
                raise long_cell(path, f"row {rows[long]}, column {header[:40]!r}")
        chunks = text.chunks if isinstance(text, pa.ChunkedArray) else [text]
        text = pa.chunked_array([_cleaned(chunk) for chunk in chunks], pa.large_string())
        filled |= pc.is_valid(text).to_numpy(zero_copy_only=False)
        cells.append(pd.array(text, dtype="str"))
    frame = pd.DataFrame(dict(enumerate(cells)), index=rows)
    return frame if filled.all() else frame[filled]


def _cleaned(text: pa.Array) -> pa.Array:
    """Normalise and trim cells, and turn `BLANKS` into nulls.

    Each step is taken only if the cells hold a byte that could call for it, which most columns do not.
    """
    if not len(text):
        return text
    _, offsets, data = text.buffers()
    first, last = np.frombuffer(offsets, np.int64)[[text.offset, text.offset + len(text)]]
    content = np.frombuffer(data or b"", np.uint8)[first:last]
    is_ascii = content.max(initial=0) < 0x80
    if not is_ascii:
        text = pc.utf8_normalize(text, "NFC")  # macOS writes an accent as a character of its own
    if (content == ord("=")).any():
        text = pc.replace_substring_regex(text, r'^="([^"]*)"$', r"\1")  # how exports keep zeros from Excel
    if not is_ascii or content.min(initial=0xFF) <= ord(" "):
        text = pc.utf8_trim(text, PADDING)
    if is_ascii and not ((content | 0x20) == ord("n")).any():  # every word for a blank has an N
        blank = pc.equal(pc.binary_length(text), 0)
    else:
        blank = pc.is_in(text, pa.array(BLANKS, pa.large_string()))
    return pc.if_else(blank, None, text) if pc.any(blank).as_py() else text


def is_typed(cells: pd.Series) -> bool:
    """Return whether a sheet's column has kept the numbers or times of its file."""
    return isinstance(cells.dtype, pd.ArrowDtype)


def as_text(cells: pd.Series) -> pd.Series:
    """Return a sheet's column as text, which it may be already."""
    if not is_typed(cells):
        return cells
    values = pa.table({"value": cells.array})
    if cells.dtype.kind == "f":  # Arrow would give an exponent to a long id that is stored as a float
        with duckdb.connect() as sql:
            values = sql.from_arrow(values).project("value::VARCHAR").to_arrow_table()
    return pd.Series(values.column(0).cast(pa.large_string()), cells.index, "str", cells.name)


def as_numbers(cells: pd.Series) -> np.ndarray | None:
    """Return a column that has kept its numbers as floats, with NaN for any that is not finite. Otherwise None."""
    if not is_typed(cells) or cells.dtype.kind not in "fiu":
        return None
    numbers = cells.to_numpy(np.float64, na_value=np.nan)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def first_texts(cells: pd.Series, most: int = 200) -> pd.Series:
    """Return a column's first values that are not missing, as text."""
    return as_text(cells.iloc[np.flatnonzero(cells.notna())[:most]]).astype("str")


def arrow(text: pd.Series) -> pa.Array:
    """Return a column as one Arrow array of text."""
    cells = pa.array(as_text(text), pa.large_string())
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells


def distinct(text: pd.Series) -> tuple[pd.Series, np.ndarray]:
    """Return each value once as text, a missing one included, and the position of each cell's value among them."""
    if is_typed(text):
        row, values = text.factorize(use_na_sentinel=False)
        return as_text(pd.Series(values)), row
    coded = pc.dictionary_encode(arrow(text), null_encoding="encode")
    return pd.Series(coded.dictionary, dtype="str"), coded.indices.to_numpy()


def by_value(text: pd.Series, change: Callable[[pd.Series], pd.Series]) -> pd.Series:
    """Return `change(text)`, computed once for each distinct value. This is fast for a column that has few."""
    values, row = distinct(text)
    return change(values).take(row).set_axis(text.index)


def among(text: pd.Series, others: pd.Series | pd.Index) -> pd.Series:
    """Return which values are in `others`; a missing one never is. pandas' `isin` would loop over them in Python."""
    if text.dtype.kind == "M":  # times, which it compares as numbers
        return text.isin(others) & text.notna()
    found = pc.is_in(arrow(text), arrow(others), skip_nulls=True)
    return pd.Series(found.to_numpy(zero_copy_only=False), index=text.index)


def count(number: int, noun: str) -> str:
    """Return a number with its noun, such as "1 row" or "1,200 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"

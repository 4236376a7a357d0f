"""Writing a table to a user's file, whole or not at all."""

import json
import os
from pathlib import Path
from typing import BinaryIO

import pandas as pd

from ridegraph.errors import InputError

_FORMULA = r"\s*[=+\-@]|[\t\r]"
_NUMBER = r"[+-]?[0-9]+(?:\.[0-9]+)?"


def check_destination(path: Path) -> None:
    """Raise `InputError` unless `path` can name a CSV or Parquet file."""
    if path.suffix.lower() not in (".csv", ".parquet") or path.is_dir():
        raise InputError(f"Cannot write {path}. Name a file that ends in .csv or .parquet.")


def write_table(frame: pd.DataFrame, path: Path) -> None:
    """Write a table as CSV or Parquet, by the extension of `path`. The file appears whole or not at all."""
    check_destination(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        if path.suffix.lower() == ".parquet":
            flattened(frame).to_parquet(partial, index=False)
        else:
            write_csv(frame, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_csv(frame: pd.DataFrame, target: Path | BinaryIO) -> None:
    """Write a table as CSV, in which no text can start a spreadsheet formula."""
    headers = list(_defused(pd.Series(frame.columns, dtype="str")))
    flattened(frame).apply(_defused).to_csv(target, index=False, header=headers)


def flattened(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a table with its lists and maps as JSON text, which both formats can hold."""
    return frame.apply(lambda column: column.map(_as_text).astype("str") if column.dtype == object else column)


def _defused(column: pd.Series) -> pd.Series:
    """Put an apostrophe before text that a spreadsheet would run. A bare number, such as a phone number, is safe."""
    if not pd.api.types.is_string_dtype(column.dtype):
        return column
    risky = (column.str.match(_FORMULA) & ~column.str.fullmatch(_NUMBER)).fillna(False)
    return column.mask(risky, "'" + column)


def _as_text(value: object) -> object:
    """The lists and maps that a query can return are written as JSON."""
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value

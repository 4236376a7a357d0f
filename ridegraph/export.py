"""Writing a table to a user's file, whole or not at all."""

import json
import os
from pathlib import Path

import pandas as pd

from ridegraph.errors import InputError

_FORMULA = r"\s*[=+\-@]|[\t\r]"
_NUMBER = r"[+-]?[0-9]+(?:\.[0-9]+)?"


def check_destination(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".parquet") or path.is_dir():
        raise InputError(f"Cannot write {path}. Name a file that ends in .csv or .parquet.")


def write_table(frame: pd.DataFrame, path: Path) -> None:
    check_destination(path)
    frame = frame.apply(lambda column: column.map(_as_text).astype("str") if column.dtype == object else column)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        if path.suffix.lower() == ".parquet":
            frame.to_parquet(partial, index=False)
        else:
            headers = list(_defused(pd.Series(frame.columns, dtype="str")))
            frame.apply(_defused).to_csv(partial, index=False, header=headers)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _defused(column: pd.Series) -> pd.Series:
    """Put an apostrophe before text that a spreadsheet would run. A bare number, such as a phone number, is safe."""
    if not pd.api.types.is_string_dtype(column.dtype):
        return column
    risky = (column.str.match(_FORMULA) & ~column.str.fullmatch(_NUMBER)).fillna(False)
    return column.mask(risky, "'" + column)


def _as_text(value: object) -> object:
    """The lists and maps that a query can return are written as JSON."""
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value

"""Writing a table to a user's file or database, whole or not at all."""

import json
import os
from pathlib import Path
from typing import BinaryIO

import pandas as pd

from ridegraph.destination import Destination
from ridegraph.errors import InputError

_FORMULA = r"\s*[=+\-@]|[\t\r]"
_NUMBER = r"[+-]?[0-9]+(?:\.[0-9]+)?"


def check_destination(path: Path) -> None:
    """Raise `InputError` unless `path` can name a CSV or Parquet file."""
    if path.suffix.lower() not in (".csv", ".parquet") or path.is_dir():
        raise InputError(f"Cannot write {path}. Name a file that ends in .csv or .parquet.")


def write_table(frame: pd.DataFrame, out: Path | Destination) -> None:
    """Write a table to a file, to a database, or to both. Each gets all of it or nothing.

    A file is CSV or Parquet, by its extension.
    """
    out = Destination(out) if isinstance(out, Path) else out
    if out.table:
        out.table.write(flattened(frame))
    if out.file:
        _write_file(frame, out.file)


def write_sql(frame: pd.DataFrame, url: str, table: str, *, schema: str | None = None) -> None:
    """Make a table of a SQL database hold exactly a frame's rows, in one transaction, as `--out-sql` does.

    A table that has the frame's columns is refilled, so that its views, indexes and grants stay. One with other columns
    is replaced only if RideGraph made it.

    Args:
        frame: The rows. Its index is not written.
        url: The database's SQLAlchemy URL. The password may be left to RIDEGRAPH_OUT_SQL_PASSWORD.
        table: The table's name, exactly as it is to be spelled.
        schema: The table's schema. Default: the user's own.

    Raises:
        InputError: The URL is wrong, the table is your own and has other columns, or the database refuses the rows.
        RideGraphError: The database cannot be reached, or the connection was lost.

    Examples:
        >>> write_sql(city.predict(), "postgresql://analyst@warehouse/rides", "ride_scores")
    """
    from ridegraph.warehouse.tables import SqlTable  # only here, since SQLAlchemy is slow to import

    write_table(frame, Destination(table=SqlTable.named(url, table, schema)))


def _write_file(frame: pd.DataFrame, path: Path) -> None:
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
    """Return a table with its lists and maps as JSON text, which every format can hold."""
    flat = frame.copy(deep=False)
    for place, (_, column) in enumerate(frame.items()):
        if column.dtype == object:
            flat.isetitem(place, column.map(_as_text).astype("str"))
    return flat


def _defused(column: pd.Series) -> pd.Series:
    """Put an apostrophe before text that a spreadsheet would run. A bare number, such as a phone number, is safe."""
    if not pd.api.types.is_string_dtype(column.dtype):
        return column
    risky = (column.str.match(_FORMULA) & ~column.str.fullmatch(_NUMBER)).fillna(False)
    return column.mask(risky, "'" + column)


def _as_text(value: object) -> object:
    """The lists and maps that a query can return are written as JSON."""
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value

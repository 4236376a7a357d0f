"""Reading and staging the entries of the record: the checked input rows, the grid, and the logs and lists.

Each entry is a Parquet file that the manifest names, and an input table may have further `parts`. The graph and the
runs are derived from them.
"""

from collections.abc import Callable, Hashable, Mapping
from functools import cached_property, wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import pandas as pd
import pyarrow.compute as pc

from graph.spots.grid import SpotGrid
from ridegraph.ingest.schema.tables import TABLES
from ridegraph.workspace.commit import Transaction
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.manifest import Manifest
from ridegraph.workspace.record.parts import ROW_GROUP, StoredTable, reading

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class Record:
    """One state of the record, whose entries are read when they are first needed.

    Reading an entry whose file is missing or damaged raises `RideGraphError`.

    Attributes:
        manifest: The state.
        narrowed_from: The whole record, if this one came from `narrowed`.
        derived: The results of the functions that `once_per_record` decorates.
    """

    def __init__(self, folder: Folder, manifest: Manifest) -> None:
        self.manifest = manifest
        self.narrowed_from: Record | None = None
        self.derived: dict[Hashable, Any] = {}
        self._folder = folder
        self._tables: dict[str, pd.DataFrame] = {}

    def table(self, name: str) -> pd.DataFrame:
        """Return an entry's rows, or none if it is absent. The result is cached, so do not change it in place."""
        if name not in self._tables:
            self._tables[name] = self._read(name)
        return self._tables[name]

    def typed_table(self, name: str, dtypes: dict[str, str]) -> pd.DataFrame:
        """Return an entry with exactly these columns and types, even if it is absent."""
        return self.table(name).reindex(columns=list(dtypes)).astype(dtypes)

    def columns(self, name: str, columns: list[str], *, in_order: bool = True) -> pd.DataFrame:
        """Return some columns of an input table, without reading the rest. It is quicker without `in_order`."""
        is_quicker = name in self.manifest.record and name not in self._tables
        return self.stored(name).read(columns, in_order=in_order) if is_quicker else self.table(name)[columns]

    def column_names(self, name: str) -> list[str]:
        """Return the names of an input table's columns, without reading any."""
        return self.stored(name).schema.names

    def stored(self, name: str) -> StoredTable:
        """Open an input table, to read some of its rows or columns."""
        return StoredTable(TABLES[name], self.files(name), self.manifest.rules)

    def narrowed(self, filters: Mapping[str, pc.Expression]) -> "Record":
        """Return this state with only those rows of some input tables that match an Arrow filter for each."""
        narrow = Record(self._folder, self.manifest)
        narrow.narrowed_from = self
        narrow._tables = {name: self.stored(name).read(where=where) for name, where in filters.items()}
        return narrow

    def row_counts(self) -> dict[str, int]:
        """Return the number of rows of each input table that is stored."""
        return {name: len(self.stored(name)) for name in TABLES if name in self.manifest.record}

    @cached_property
    def grid(self) -> SpotGrid | None:
        """The spots, or None if none have been drawn."""
        if "grid" not in self.manifest.record:
            return None
        with reading(self.path("grid")):
            return SpotGrid.load(self.path("grid"))

    def files(self, name: str) -> list[Path]:
        """Return the files of an entry, oldest first. Only an input table may have several."""
        return [self._folder.path / "record" / file for file in self.manifest.files(name)]

    def path(self, name: str) -> Path:
        """Return the first file of an entry, which must be in the record. It has all the entry's columns."""
        return self.files(name)[0]

    def _read(self, name: str) -> pd.DataFrame:
        if name not in self.manifest.record:
            return TABLES[name].empty(self.manifest.rules.zone) if name in TABLES else pd.DataFrame()
        if name in TABLES:
            return self.stored(name).read()
        with reading(self.path(name)):
            return pd.read_parquet(self.path(name))


def once_per_record(
    work: Callable[Concatenate[Record, _Arguments], _Result],
) -> Callable[Concatenate[Record, _Arguments], _Result]:
    """Decorate a function so that its results are kept with their record. Callers must not change them."""

    @wraps(work)
    def remembered(record: Record, /, *arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        if (key := (work, arguments, *options.items())) not in record.derived:
            record.derived[key] = work(record, *arguments, **options)
        return record.derived[key]

    return remembered


def stage(transaction: Transaction, name: str, content: pd.DataFrame | SpotGrid) -> None:
    """Write a new version of a whole entry of the record, to become current when the transaction commits."""
    path = transaction.new_path("record", f"{name}-{{}}.parquet")
    if isinstance(content, SpotGrid):
        content.save(path)
    else:
        write_rows(content, path)
    manifest = transaction.manifest
    transaction.update(record=manifest.record | {name: path.name}, appended=_without(manifest.appended, name))


def unstage(transaction: Transaction, *names: str) -> None:
    """Take entries out of the record when the transaction commits."""
    manifest = transaction.manifest
    transaction.update(record=_without(manifest.record, *names), appended=_without(manifest.appended, *names))


def write_rows(rows: pd.DataFrame, file: Path) -> None:
    """Write one of the record's files."""
    rows.to_parquet(file, index=False, row_group_size=ROW_GROUP)


def _without(files: Mapping[str, object], *names: str) -> dict[str, object]:
    return {name: each for name, each in files.items() if name not in names}

"""The record: the checked input rows, grid, load log and cohorts, as Parquet. Everything else derives from it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from graph.spots.grid import SpotGrid
from ridegraph.errors import RideGraphError
from ridegraph.ingest.fields.statuses import marked_statuses
from ridegraph.ingest.schema.tables import TABLES
from ridegraph.workspace.commit import Transaction
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.manifest import Manifest


class Record:
    """One state of the record, read as it is needed."""

    def __init__(self, folder: Folder, manifest: Manifest) -> None:
        self.manifest = manifest
        self._folder = folder
        self._tables: dict[str, pd.DataFrame] = {}

    def table(self, name: str) -> pd.DataFrame:
        if name not in self._tables:
            self._tables[name] = self._read(name) if name in self.manifest.record else self._empty(name)
        return self._tables[name]

    def columns(self, name: str, columns: list[str]) -> pd.DataFrame:
        """Part of an input table, without reading the rest."""
        is_quicker = name in self.manifest.record and name not in self._tables
        return self._read(name, columns) if is_quicker else self.table(name)[columns]

    def row_counts(self) -> dict[str, int]:
        return {name: self._row_count(name) for name in TABLES if name in self.manifest.record}

    @cached_property
    def grid(self) -> SpotGrid | None:
        with self.reading("grid"):
            return SpotGrid.load(self.path("grid")) if "grid" in self.manifest.record else None

    def path(self, name: str) -> Path:
        return self._folder.path / "record" / self.manifest.record[name]

    def _row_count(self, name: str) -> int:
        with self.reading(name):
            return pq.read_metadata(self.path(name)).num_rows

    def _empty(self, name: str) -> pd.DataFrame:
        return TABLES[name].empty(self.manifest.rules.zone) if name in TABLES else pd.DataFrame()

    def _read(self, name: str, columns: list[str] | None = None) -> pd.DataFrame:
        with self.reading(name):
            rows = pd.read_parquet(self.path(name), columns=columns)
        if name == "rides" and "status" in rows:  # the user may have settled a status since these rows were stored
            rows["status"] = marked_statuses(rows["status"], self.manifest.rules.columns("rides"))
        return rows

    @contextmanager
    def reading(self, name: str) -> Iterator[None]:
        """Explains a failure to read one part's file."""
        try:
            yield
        except (OSError, pa.ArrowException) as error:
            raise RideGraphError(
                f"{self.path(name)} is missing or damaged. Try again if another command was changing the workspace; "
                "otherwise restore the folder from a copy. `ridegraph doctor` checks every file."
            ) from error


def stage(change: Transaction, name: str, content: pd.DataFrame | SpotGrid) -> None:
    """Write a new version of one part of the record, to become current when `change` commits."""
    path = change.new_path("record", f"{name}-{{}}.parquet")
    if isinstance(content, SpotGrid):
        content.save(path)
    else:
        content.to_parquet(path, index=False)
    change.update(record=change.manifest.record | {name: path.name})


def unstage(change: Transaction, *names: str) -> None:
    """Take parts out of the record."""
    change.update(record={name: file for name, file in change.manifest.record.items() if name not in names})

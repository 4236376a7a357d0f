"""Reading and staging the parts of the record: the checked input rows, the grid, and the logs and lists.

Each part is one Parquet file that the manifest names. The graph and the runs are derived from them.
"""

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
    """One state of the record, whose parts are read when they are first needed.

    Reading a part whose file is missing or damaged raises `RideGraphError`.
    """

    def __init__(self, folder: Folder, manifest: Manifest) -> None:
        self.manifest = manifest
        self._folder = folder
        self._tables: dict[str, pd.DataFrame] = {}

    def table(self, name: str) -> pd.DataFrame:
        """Return the rows of a part, or none if it is absent. The result is cached, so do not change it in place."""
        if name not in self._tables:
            self._tables[name] = self._read(name)
        return self._tables[name]

    def typed_table(self, name: str, dtypes: dict[str, str]) -> pd.DataFrame:
        """Return a part with exactly these columns and types, even if it is absent."""
        return self.table(name).reindex(columns=list(dtypes)).astype(dtypes)

    def columns(self, name: str, columns: list[str]) -> pd.DataFrame:
        """Return some columns of an input table, without reading the rest."""
        is_quicker = name in self.manifest.record and name not in self._tables
        return self._read(name, columns) if is_quicker else self.table(name)[columns]

    def row_counts(self) -> dict[str, int]:
        """Return the number of rows of each input table that is stored."""
        return {name: self._row_count(name) for name in TABLES if name in self.manifest.record}

    @cached_property
    def grid(self) -> SpotGrid | None:
        """The spots, or None if none have been drawn."""
        with self.reading("grid"):
            return SpotGrid.load(self.path("grid")) if "grid" in self.manifest.record else None

    def path(self, name: str) -> Path:
        """Return the file of a part, which must be in the record."""
        return self._folder.path / "record" / self.manifest.record[name]

    def _row_count(self, name: str) -> int:
        with self.reading(name):
            return pq.read_metadata(self.path(name)).num_rows

    def _read(self, name: str, columns: list[str] | None = None) -> pd.DataFrame:
        if name not in self.manifest.record:
            return TABLES[name].empty(self.manifest.rules.zone) if name in TABLES else pd.DataFrame()
        with self.reading(name):
            rows = pd.read_parquet(self.path(name), columns=columns)
        if name == "rides" and "status" in rows:  # the user may have settled a status since these rows were stored
            rows["status"] = marked_statuses(rows["status"], self.manifest.rules.columns("rides"))
        return rows

    @contextmanager
    def reading(self, name: str) -> Iterator[None]:
        """Turn a failure to read one part's file into a `RideGraphError` that names the file."""
        try:
            yield
        except (OSError, pa.ArrowException) as error:
            raise RideGraphError(
                f"{self.path(name)} is missing or damaged. Try again if another command was changing the workspace; "
                "otherwise restore the folder from a copy. `ridegraph doctor` checks every file."
            ) from error


def stage(transaction: Transaction, name: str, content: pd.DataFrame | SpotGrid) -> None:
    """Write a new version of one part of the record, to become current when the transaction commits."""
    path = transaction.new_path("record", f"{name}-{{}}.parquet")
    if isinstance(content, SpotGrid):
        content.save(path)
    else:
        content.to_parquet(path, index=False)
    transaction.update(record=transaction.manifest.record | {name: path.name})


def unstage(transaction: Transaction, *names: str) -> None:
    """Take parts out of the record when the transaction commits."""
    transaction.update(record={name: file for name, file in transaction.manifest.record.items() if name not in names})

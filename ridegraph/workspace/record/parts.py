"""Reading an input table from its parts, which are Parquet files with the same columns, each in the table's order.

A load appends the rows that it touched as a new part. They take the place of all earlier rows with the same value of
`Table.touched_by`, so a ride is replaced with all its seats. Readers see one table, however it is divided.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from ridegraph.errors import RideGraphError
from ridegraph.ingest.fields.statuses import marked_statuses
from ridegraph.ingest.schema.rules import ReadingRules
from ridegraph.ingest.schema.tables import Table

ROW_GROUP = 50_000  # rows, which are read or skipped together
Values: TypeAlias = pd.Series | pd.Index | pa.Array | pa.ChunkedArray


def is_in(column: str, *values: Values) -> pc.Expression:
    """Return the filter for rows whose value of `column` is among any of `values`. A missing one never is."""
    arrays = [each if isinstance(each, pa.Array | pa.ChunkedArray) else pa.array(each) for each in values]
    chunks = [pc.unique(each).drop_null() for each in arrays if len(each)]
    if not any(map(len, chunks)):
        return pc.scalar(False)
    return pc.field(column).isin(pa.concat_arrays([each.cast(chunks[0].type) for each in chunks]))


@contextmanager
def reading(file: Path) -> Iterator[None]:
    """Turn a failure to read one of the record's files into a `RideGraphError` that names the file."""
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        raise RideGraphError(
            f"{file} is missing or damaged. Try again if another command was changing the workspace; "
            "otherwise restore the folder from a copy. `ridegraph doctor` checks every file."
        ) from error


class StoredTable:
    """An input table on the disk, of which only the columns and rows that are asked for are read.

    Its files stay open while it lives, so a writer's later commits cannot take them away. For the checks of a load it
    stands in for a frame: `table[column]`, `table[columns]`, `column in table` and `table.empty` work, though the first
    two give the rows in no set order.

    Args:
        definition: The table's schema.
        files: Its parts, oldest first. There may be none.
        rules: The rules by which statuses are settled and times are zoned.

    Attributes:
        schema: The Arrow types of its columns.

    Raises:
        RideGraphError: A file is missing or damaged, which any method may find too.
    """

    def __init__(self, definition: Table, files: Sequence[Path], rules: ReadingRules) -> None:
        self.definition, self._rules = definition, rules
        self._parts: dict[Path, ds.ParquetFileFragment] = {}
        for file in files:
            with reading(file):
                self._parts[file] = ds.ParquetFileFormat().make_fragment(pa.OSFile(str(file)))
                self._parts[file].ensure_complete_metadata()
        schemas = [part.physical_schema for part in self._parts.values()]
        self.schema = schemas[0] if files else pa.Schema.from_pandas(definition.empty(rules.zone), preserve_index=False)

    def __len__(self) -> int:
        rows = 0
        for file, is_current in self._current.items():
            with reading(file):
                part = self._parts[file]
                rows += part.metadata.num_rows if is_current is None else int(_matches(part, is_current).sum())
        return rows

    def __contains__(self, column: str) -> bool:
        return column in self.schema.names

    def __getitem__(self, columns: str | list[str]) -> pd.Series | pd.DataFrame:
        return self.read([columns] if isinstance(columns, str) else columns, in_order=False)[columns]

    @property
    def empty(self) -> bool:
        """Whether it has no rows."""
        return not any(self.part_rows)

    @property
    def part_rows(self) -> list[int]:
        """The number of rows in each part, counting those that have been replaced."""
        return [part.metadata.num_rows for part in self._parts.values()]

    def read(
        self, columns: Sequence[str] | None = None, where: pc.Expression | None = None, *, in_order: bool = True
    ) -> pd.DataFrame:
        """Return some columns, or all, of the rows that match an Arrow filter, or of all rows.

        Without `in_order`, the rows are not sorted by `Table.order`, which saves reading those columns.
        """
        columns = list(self.schema.names if columns is None else columns)
        order = self.definition.order if in_order and len(self._parts) > 1 else ()
        wanted = list(dict.fromkeys([*columns, *order]))
        pieces = [self._scan(file, wanted, where) for file in self._parts] or [self.schema.empty_table().select(wanted)]
        rows = (_merged(pieces, order) if order else pa.concat_tables(pieces)).select(columns).to_pandas()
        if self.definition.name == "rides" and "status" in rows:  # the user may have settled a status since
            rows["status"] = marked_statuses(rows["status"], self._rules.columns("rides"))
        return rows

    def batches(self, column: str, size: int) -> Iterator[pa.Array]:
        """Yield one column in pieces of at most `size` values, with those of replaced rows."""
        for file, part in self._parts.items():
            with reading(file):
                yield from (batch.column(0) for batch in part.to_batches(columns=[column], batch_size=size))

    @cached_property
    def _current(self) -> dict[Path, pc.Expression | None]:
        """For each part, the filter for its rows that no later part has replaced."""
        filters: dict[Path, pc.Expression | None] = {}
        column = self.definition.touched_by
        later: list[pa.ChunkedArray] = []
        for place, (file, part) in reversed(list(enumerate(self._parts.items()))):
            filters[file] = ~is_in(column, *later) if later else None
            if place:
                with reading(file):
                    later.append(part.to_table(columns=[column])[column])
        return filters

    def _scan(self, file: Path, columns: list[str], where: pc.Expression | None) -> pa.Table:
        """Read some columns of a part's current rows that match, from only the row groups that hold any."""
        part, is_current = self._parts[file], self._current[file]
        if is_current is not None:
            where = is_current if where is None else where & is_current
        with reading(file):
            if where is None:
                return part.to_table(columns=columns, batch_readahead=2)
            sizes, matches = [group.num_rows for group in part.row_groups], _matches(part, where)
            is_read = [bool(each.any()) for each in np.split(matches, np.cumsum(sizes))[:-1]]
            part = part.subset(row_group_ids=np.flatnonzero(is_read).tolist())
            left, batches = matches[np.repeat(np.array(is_read, bool), np.array(sizes, int))], []
            scanner = part.scanner(columns=columns, batch_readahead=2)
            for batch in scanner.to_batches():
                batches.append(batch.filter(left[: len(batch)]))
                left = left[len(batch) :]
            return pa.Table.from_batches(batches, scanner.projected_schema)


def _matches(part: ds.ParquetFileFragment, where: pc.Expression) -> np.ndarray:
    """Return whether each row matches. Given as a scan's filter, a set of ids would be hashed for each row group."""
    return part.to_table(columns={"matches": where}, batch_readahead=2)["matches"].fill_null(False).to_numpy()


def _merged(pieces: list[pa.Table], order: Sequence[str]) -> pa.Table:
    """Return sorted pieces as one sorted table. New rows mostly belong near the end, so only that is sorted."""
    first, later = pieces[0], pa.concat_tables(pieces[1:])
    if not later.num_rows:
        return first
    settled = pc.sum(pc.less(first[order[0]], pc.min(later[order[0]]))).as_py() or 0
    rest = pa.concat_tables([first[settled:], later]).sort_by([(name, "ascending") for name in order])
    return pa.concat_tables([first[:settled], rest])

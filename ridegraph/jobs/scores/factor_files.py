"""The files of the factors behind stored scores. They are too wide to rewrite each time, so they come in parts.

The first has every ride: it is the run's own, unless the folder of newer scores has one. Each later one has the rides
that were scored again since, and of a ride's rows only those in the latest file count.
"""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ml.history.asof import positions
from ridegraph.workspace.record.appending import MOST_PARTS
from ridegraph.workspace.record.parts import ROW_GROUP
from ridegraph.workspace.runs.rating_runs import Run

WHOLE = "ride-factors.parquet"
_LATER = "ride-factors-{}.parquet"


def factor_files(run: Run) -> list[Path]:
    """Return the files of the factors of a run's latest stored scores, oldest first."""
    folder = run.scores.path if run.scores else run.path
    first = folder / WHOLE if (folder / WHOLE).exists() else run.path / WHOLE
    return [first, *sorted(folder.glob(_LATER.format("*")))]


def carry_over(run: Run, folder: Path) -> Path:
    """Give a new folder of scores the factors that the run does not hold itself. Return the path for its next file."""
    first, *later = factor_files(run)
    if first.parent != run.path:
        shutil.copyfile(first, folder / WHOLE)
    if len(later) + 2 > MOST_PARTS:
        later, rows = later[:1], pa.concat_tables(factors_in(later), promote_options="permissive")
        pq.write_table(rows, folder / _LATER.format(1), ROW_GROUP)
    else:
        for file in later:
            shutil.copyfile(file, folder / file.name)
    return folder / _LATER.format(len(later) + 1)


def factors_in(files: Sequence[Path | pa.Buffer], ride_ids: pd.Series | None = None) -> Iterator[pa.Table]:
    """Yield the latest rows of these rides, or of all, reading only the row groups that hold any.

    Each file begins with a table of no rows, so that the columns are always known.
    """
    ids = [pq.ParquetFile(file).read(["ride_id"])["ride_id"].to_pandas() for file in files]
    for place, (source, own) in enumerate(zip(files, ids, strict=True)):
        is_wanted = np.ones(len(own), bool) if ride_ids is None else positions(own, ride_ids) >= 0
        if later := ids[place + 1 :]:
            is_wanted &= positions(own, pd.concat(later)) < 0
        with pq.ParquetFile(source) as file:
            yield file.schema_arrow.empty_table()
            ends = np.cumsum([file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)])
            for group, wanted in enumerate(np.split(is_wanted, ends)[:-1]):
                if wanted.any():
                    yield file.read_row_group(group).filter(wanted)

"""A run's scores of every stored ride, which `predict`, `calls`, cohorts, the graph and the app all read.

Training stores the first. A command that changes the rides stages newer ones in a folder beside the run, which stays as
it is. PyTorch takes seconds to import, so it is imported only if some ride must be scored or explained.
"""

from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from graph.spots.grid import SpotGrid
from ml.factors.ride_factors import Factors
from ml.history.asof import positions
from ml.history.data import RideData
from ridegraph.jobs.scores.staleness import HOUR_DIGESTS, follows_a_change, hour_digests, input_version
from ridegraph.results import Progress
from ridegraph.workspace.commit import Transaction
from ridegraph.workspace.failures import public_errors
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import ride_data
from ridegraph.workspace.record.usable_columns import without_columns
from ridegraph.workspace.runs.rating_runs import Run, RunFolder

if TYPE_CHECKING:
    from ml.rating.model import RatingModel

_KEY = ["ride_id", "passenger_id"]
_FACTORS = "ride-factors.parquet"
TYPICAL_RIDES = 20_000  # the latest, which say what is usual


class RideScores:
    """One run's scores of one state of the record. Stale rides are scored in memory when first needed.

    Args:
        record: The state to score, which may be staged.
        run: The run whose model scores it.
        progress: Is told of any scoring.
        device: Where the model runs, if it has to.

    Raises:
        InputError: The run learned only embeddings, so it cannot predict.
    """

    def __init__(self, record: Record, run: Run, progress: Progress, device: str = "cpu") -> None:
        run.require_predictions()
        self.record, self.run, self._progress, self._device = record, run, progress, device
        self._stored = run.scores or RunFolder(run.path)
        self.is_current = self._stored.summary["data"].get("version") == input_version(record.manifest)

    @property
    def table(self) -> pd.DataFrame:
        """The columns of `RatingModel.predict`, with a row for each passenger of each stored ride, in their order."""
        return self._table_and_factors[0]

    @cached_property
    def model(self) -> "RatingModel":
        """The run's model."""
        from ml.rating.model import RatingModel
        from ridegraph.jobs.hardware import choose_device

        with public_errors():
            return RatingModel.load(self.run.path, SpotGrid.load(self.run.grid_file), choose_device(self._device))

    def ride_data(self, rides: pd.DataFrame | None = None) -> RideData:
        """Return the stored rides, or the given ones, with the columns that the run was trained with."""
        data = ride_data(self.record, rides, self.model.featuriser.supplied_columns)
        return without_columns(data, self.run.giveaways)

    def factors_of(self, ride_ids: pd.Series) -> Factors:
        """Return the factors behind the scores of these rides, for all their passengers, in the stored order."""
        with pq.ParquetFile(self._table_and_factors[1]) as file:
            table = pa.concat_tables([file.schema_arrow.empty_table(), *_rows_of(file, ride_ids)])
        return Factors.from_table(table.to_pandas(), self.model.featuriser.priors.pace)

    @cached_property
    def typical(self) -> Factors:
        """The factors of the latest rides, which stand for a usual ride."""
        return self.factors_of(self.table["ride_id"].tail(TYPICAL_RIDES))

    def reasons(self, rides: pd.DataFrame) -> pd.DataFrame:
        """Return the `reasons` and the `flag` of each `ride_id` and `passenger_id` of `rides`, under their index."""
        from ml.rating.explain.reasons import explain

        found = [pd.DataFrame(columns=[*_KEY, "reasons", "flag"], dtype="str")]
        ride_ids, progress = rides["ride_id"].drop_duplicates(), partial(self._progress, "Finding reasons")
        for start in range(0, len(ride_ids), TYPICAL_RIDES):
            factors = self.factors_of(ride_ids.iloc[start : start + TYPICAL_RIDES])
            found.append(factors.ids[_KEY].join(explain(self.model, factors, self.typical, progress)))
        return rides[_KEY].merge(pd.concat(found), how="left").drop(columns=_KEY).set_axis(rides.index)

    def save(self, folder: RunFolder) -> None:
        """Write the scores into a new folder, with their factors and what tells when they are stale."""
        folder.path.mkdir(exist_ok=True)
        table, digests = self._bring_up_to_date(str(folder.path / _FACTORS))
        data = {"version": input_version(self.record.manifest)}
        summary = {"kind": "scores", "run": self.run.path.name, "data": data}
        folder.save(summary, {"predictions": table, HOUR_DIGESTS: digests})

    @cached_property
    def _table_and_factors(self) -> tuple[pd.DataFrame, Path | pa.Buffer]:
        """The scores, and their factors as Parquet, in a file or in memory."""
        if self.is_current:
            return self._stored.table("predictions"), self._stored.path / _FACTORS
        factors = pa.BufferOutputStream()
        return self._bring_up_to_date(factors)[0], factors.getvalue()

    def _bring_up_to_date(self, factors_to: pa.NativeFile | str) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Score the stale rides. Return all rides' scores and their `hour_digests`, and write all rides' factors."""
        from ml.rating.scoring import score

        past, stored = self.ride_data(), self._stored.table("predictions")
        rides, digests = past.rides, hour_digests(past)
        is_stale, kept = np.ones(len(rides), bool), stored.iloc[:0]
        if (self._stored.path / f"{HOUR_DIGESTS}.parquet").exists():
            is_stale = follows_a_change(rides, self._stored.table(HOUR_DIGESTS), digests)
            fresh = rides.loc[~is_stale, _KEY].reset_index(drop=True)
            kept = stored[positions(stored["ride_id"], fresh["ride_id"]) >= 0].reset_index(drop=True)
            if not kept[_KEY].equals(fresh):  # as when `forget` took rows out, and the same rides were loaded again
                is_stale, kept = np.ones(len(rides), bool), stored.iloc[:0]
        stale, progress = np.flatnonzero(is_stale), partial(self._progress, "Scoring rides")
        scored = score(self.model, past.take(stale), past, progress, factors_to, self._kept_factors(kept))
        kept = kept.set_axis(np.flatnonzero(~is_stale))
        parts = [part for part in (kept, scored.set_axis(stale)) if len(part)]
        return (pd.concat(parts).sort_index().reset_index(drop=True) if parts else kept), digests

    def _kept_factors(self, kept: pd.DataFrame) -> Iterator[pa.Table]:
        if len(kept):
            with pq.ParquetFile(self._stored.path / _FACTORS) as file:
                yield from _rows_of(file, kept["ride_id"])


def stage_scores(transaction: Transaction, progress: Progress, device: str = "cpu") -> bool:
    """Stage the serving run's scores of the staged record, unless none is stale. Return whether any were staged.

    Call it before the graph is published, so that the graph gets them too.
    """
    manifest = transaction.manifest
    run = Run.find(transaction.folder, manifest) if manifest.rating_run else None
    if run is None or not run.predicts:
        return False
    scores = partial(RideScores, Record(transaction.folder, manifest), run, progress, device)
    if scores().is_current:
        return False

    from ridegraph.jobs.hardware import computing

    folder = RunFolder(transaction.new_path("runs", "{}-scores"))
    computing(lambda _: scores().save(folder))(transaction.folder)  # anew, since it may start again on the CPU
    transaction.update(scores=manifest.scores | {run.path.name: folder.path.name})
    return True


def _rows_of(file: pq.ParquetFile, ride_ids: pd.Series) -> Iterator[pa.Table]:
    """Yield these rides' rows of a file, reading only the row groups that hold any."""
    is_wanted = positions(file.read(["ride_id"])["ride_id"].to_pandas(), ride_ids) >= 0
    ends = np.cumsum([file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)])
    for group, wanted in enumerate(np.split(is_wanted, ends)[:-1]):
        if wanted.any():
            yield file.read_row_group(group).filter(wanted)

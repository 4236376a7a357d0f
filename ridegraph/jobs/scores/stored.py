"""A run's scores of every stored ride, which `predict`, `calls`, cohorts, the graph and the app all read.

Training stores the first. A command that changes the rides stages newer ones in a folder beside the run, which stays as
it is. PyTorch takes seconds to import, so it is imported only if some ride must be scored or explained.
"""

import shutil
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graph.spots.grid import SpotGrid
from ml.factors.ride_factors import Factors
from ml.history.asof import positions
from ml.history.data import RideData
from ridegraph.ingest.schema.sheet import among
from ridegraph.jobs.scores.factor_files import WHOLE, carry_over, factor_files, factors_in
from ridegraph.jobs.scores.reach import Reach, history_of, reach_of_change
from ridegraph.jobs.scores.staleness import HOUR_DIGESTS, follows_a_change, hour_digests, input_version
from ridegraph.results import Progress
from ridegraph.workspace.commit import Transaction
from ridegraph.workspace.failures import public_errors
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import is_ride, ride_data
from ridegraph.workspace.record.usable_columns import without_columns
from ridegraph.workspace.runs.rating_runs import Run, RunFolder

if TYPE_CHECKING:
    from ml.rating.model import RatingModel

_KEY = ["ride_id", "passenger_id"]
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
    def by_row(self) -> pd.DataFrame:
        """The scores of `table` without its ids, under the index of each ride's row in the record's rides."""
        rows, table = self.record.columns("rides", [*_KEY, "driver_id", "status"]), self.table
        keys = rows.loc[is_ride(rows), _KEY]
        if not keys.reset_index(drop=True).equals(table[_KEY]):  # they usually are, which spares a slow join on text
            table = keys.merge(table, how="left", on=_KEY)
        return table.drop(columns=_KEY).set_axis(keys.index)

    @cached_property
    def model(self) -> "RatingModel":
        """The run's model."""
        from ml.rating.model import RatingModel
        from ridegraph.jobs.hardware import choose_device

        with public_errors():
            return RatingModel.load(self.run.path, SpotGrid.load(self.run.grid_file), choose_device(self._device))

    def ride_data(self, rides: pd.DataFrame | None = None) -> RideData:
        """Return the stored rides, or the given ones, with the columns that the run was trained with."""
        return self._data_of(self.record, rides)

    def factors_of(self, ride_ids: pd.Series) -> Factors:
        """Return the factors behind the scores of these rides, for all their passengers, in the stored order."""
        table = pa.concat_tables(factors_in(self._table_and_factors[1], ride_ids), promote_options="permissive")
        seats = self.table.loc[among(self.table["ride_id"], ride_ids), _KEY]
        return Factors.from_table(seats.merge(table.to_pandas()), self.model.featuriser.priors.pace)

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

    def reach_since(self, before: Record) -> Reach | None:
        """Return what the change since an earlier state does to the stored scores, if it is small and they are its."""
        versions = [state.manifest.version("suspect_ratings") for state in (before, self.record)]
        if self._stored.summary["data"].get("version") != input_version(before.manifest) or len(set(versions)) > 1:
            return None
        return reach_of_change(before, self.record, self._stored.table(HOUR_DIGESTS), self._data_of)

    def save(self, folder: RunFolder, reach: Reach | None) -> None:
        """Write the scores into a new folder, with their factors and what tells when they are stale.

        Without a `reach`, all the rides are read to find the stale ones.
        """
        folder.path.mkdir(exist_ok=True)
        if reach:
            tables = self._save_reach(reach, folder.path)
        else:
            table, digests = self._bring_up_to_date(str(folder.path / WHOLE))
            tables = {"predictions": table, HOUR_DIGESTS: digests}
        data = {"version": input_version(self.record.manifest)}
        folder.save({"kind": "scores", "run": self.run.path.name, "data": data}, tables)

    def _data_of(self, record: Record, rides: pd.DataFrame | None = None) -> RideData:
        return without_columns(ride_data(record, rides, self.run.supplied_columns), self.run.giveaways)

    def _save_reach(self, reach: Reach, folder: Path) -> dict[str, pd.DataFrame]:
        """Score the rides that a change reaches, write the factors, and return the other tables to be written."""
        next_file, rides = carry_over(self.run, folder), reach.stale.rides
        if rides.empty and reach.gone.empty:
            shutil.copyfile(self._stored.file("predictions"), folder / "predictions.parquet")
            return {HOUR_DIGESTS: reach.digests}
        stored = self._stored.table("predictions")
        table = stored[~among(stored["ride_id"], reach.gone)]
        if len(rides):
            scored = self._score(reach.stale, history_of(self.record, reach.stale), str(next_file))
            is_later = pc.field("start_at") >= rides["start_at"].min()
            later = self.record.stored("rides").read(["ride_id", "driver_id", "status"], is_later).loc[is_ride]
            is_earlier = np.zeros(len(table) + len(scored) - len(later), bool)
            table = _interleaved(table, scored, np.append(is_earlier, among(later["ride_id"], rides["ride_id"])))
        return {"predictions": table, HOUR_DIGESTS: reach.digests}

    @cached_property
    def _table_and_factors(self) -> tuple[pd.DataFrame, Sequence[Path | pa.Buffer]]:
        """The scores, and their factors as Parquet, in files or in memory."""
        if self.is_current:
            return self._stored.table("predictions"), factor_files(self.run)
        factors = pa.BufferOutputStream()
        return self._bring_up_to_date(factors)[0], [factors.getvalue()]

    def _bring_up_to_date(self, factors_to: pa.NativeFile | str) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Score the stale rides. Return all rides' scores and their `hour_digests`, and write all rides' factors."""
        past, stored = self.ride_data(), self._stored.table("predictions")
        rides, digests = past.rides, hour_digests(past)
        is_stale, kept = np.ones(len(rides), bool), stored.iloc[:0]
        if (self._stored.path / f"{HOUR_DIGESTS}.parquet").exists():
            is_stale = follows_a_change(rides, self._stored.table(HOUR_DIGESTS), digests)
            fresh = rides.loc[~is_stale, _KEY].reset_index(drop=True)
            kept = stored[positions(stored["ride_id"], fresh["ride_id"]) >= 0].reset_index(drop=True)
            if not kept[_KEY].equals(fresh):  # as when `forget` took rows out, and the same rides were loaded again
                is_stale, kept = np.ones(len(rides), bool), stored.iloc[:0]
        earlier = filter(len, factors_in(factor_files(self.run), kept["ride_id"])) if len(kept) else ()
        scored = self._score(past.take(np.flatnonzero(is_stale)), past, factors_to, earlier)
        return _interleaved(kept, scored, is_stale), digests

    def _score(
        self, rides: RideData, past: RideData, factors_to: pa.NativeFile | str, earlier: Iterable[pa.Table] = ()
    ) -> pd.DataFrame:
        from ml.rating.scoring import score

        return score(self.model, rides, past, partial(self._progress, "Scoring rides"), factors_to, earlier)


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
    reach = scores().reach_since(Record(transaction.folder, transaction.folder.manifest(or_new=True)))
    folder = RunFolder(transaction.new_path("runs", "{}-scores"))
    if reach and reach.stale.rides.empty:
        scores().save(folder, reach)
    else:
        from ridegraph.jobs.hardware import computing

        computing(lambda _: scores().save(folder, reach))(transaction.folder)  # anew, as it may start again on the CPU
    transaction.update(scores=manifest.scores | {run.path.name: folder.path.name})
    return True


def _interleaved(kept: pd.DataFrame, scored: pd.DataFrame, is_scored: np.ndarray) -> pd.DataFrame:
    """Return the rows of both tables, each in its own order, with those of `scored` where `is_scored` is true."""
    if kept.empty or scored.empty:
        return scored if len(scored) else kept
    order = np.where(is_scored, len(kept) + np.cumsum(is_scored), np.cumsum(~is_scored)) - 1
    return pd.concat([kept, scored], ignore_index=True).take(order).reset_index(drop=True)

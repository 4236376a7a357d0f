"""`predict`: score stored rides, or a file's rides without storing them."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from graph.spots.grid import SpotGrid
from ml.factors.ride_factors import Factors
from ml.history.asof import positions
from ml.history.data import RideData
from ml.phine.config import PhineConfig
from ml.rating.explain.reasons import TYPICAL_RIDES, reasons
from ml.rating.model import RatingModel, choose_device
from ml.rating.scoring import score
from ridegraph.errors import InputError, InputWarning
from ridegraph.ingest.check_and_merge import ReadOptions, check_and_merge
from ridegraph.ingest.fields.headers import with_choices
from ridegraph.ingest.fields.statuses import is_cancelled
from ridegraph.ingest.readers.files import read_sheet
from ridegraph.ingest.schema.rules import DateOrder, one_of
from ridegraph.ingest.schema.tables import FACTOR, TABLES
from ridegraph.jobs.data.load import city_centre
from ridegraph.jobs.rating.memory_estimate import check_fit
from ridegraph.results import Progress
from ridegraph.workspace.failures import public_errors
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import ride_data
from ridegraph.workspace.record.usable_columns import without_columns
from ridegraph.workspace.runs.rating_runs import Run
from ridegraph.workspace.settings import overridden, read_settings


@dataclass(frozen=True)
class RideScorer:
    """A run's model, with the stored rides as its history."""

    record: Record
    past: RideData
    model: RatingModel
    run: Run
    progress: Progress

    @classmethod
    def open(cls, folder: Folder, progress: Progress, run_name: str | None, device: str | None) -> Self:
        record = Record(folder, folder.manifest())
        return cls.of(folder, record, Run.find(folder, record.manifest, run_name), progress, device)

    @classmethod
    def of(cls, folder: Folder, record: Record, run: Run, progress: Progress, device: str | None) -> Self:
        run.require_predictions()
        check_fit("predict", record, PhineConfig(**run.summary["config"]))
        chosen_device = choose_device(overridden(read_settings(folder.path).train, device=device).device)
        model = RatingModel.load(run.path, SpotGrid.load(run.grid_file), chosen_device)
        return cls(record, _as_learned(record, run, model), model, run, progress)

    def factors(self, scored: RideData) -> Factors:
        self.progress("Scoring rides", 0, 0)
        return self.model.factors(scored, self.past)

    def reasons(self, factors: Factors, rows: NDArray[np.int64]) -> pd.Series:
        """For some rows of `factors`, indexed by them. What is usual comes from the latest stored rides."""
        if not len(rows):
            return pd.Series(dtype="str")
        ride_ids = factors.ids["ride_id"]
        whole_rides = factors.take(np.flatnonzero(positions(ride_ids, ride_ids.iloc[rows]) >= 0))
        return reasons(self.model, whole_rides, self._typical, partial(self.progress, "Finding reasons")).loc[rows]

    def reasons_in_parts(self, scored: RideData, rows: NDArray[np.int64]) -> pd.Series:
        """The same for rides whose factors would not fit in memory at once."""
        said = []
        for part in scored.parts(TYPICAL_RIDES):
            own = np.flatnonzero(np.isin(part, rows))
            said.append(self.reasons(self.model.factors(scored.take(part), self.past), own).set_axis(part[own]))
        return pd.concat(said)

    @cached_property
    def _typical(self) -> Factors:
        return self.model.factors(replace(self.past, rides=self.past.rides.tail(TYPICAL_RIDES)), self.past)


def _as_learned(record: Record, run: Run, model: RatingModel, rides: pd.DataFrame | None = None) -> RideData:
    """The stored rides, or the given ones, with the columns that the run was trained with."""
    return without_columns(ride_data(record, rides, model.featuriser.supplied_columns), run.giveaways)


@public_errors()
def predict(
    folder: Folder,
    progress: Progress,
    file: Path | None,
    *,
    run_name: str | None,
    include_rated: bool,
    mapping: Mapping[str, str],
    date_order: str | None,
    device: str | None,
    with_reasons: bool = False,
    encoding: str | None = None,
) -> pd.DataFrame:
    scorer = RideScorer.open(folder, progress, run_name, device)
    record, past = scorer.record, scorer.past
    rides, rows = (None, None) if file is None else _file_rides(record, past, file, mapping, date_order, encoding)
    scored = past if rides is None else _as_learned(record, scorer.run, scorer.model, rides)
    predictions = score(scorer.model, scored, past, partial(progress, "Scoring rides"))
    if rows is None and not include_rated:
        predictions = predictions[past.rides["rating"].isna()]
    if with_reasons:
        predictions = predictions.assign(reasons=scorer.reasons_in_parts(scored, np.asarray(predictions.index)))
    if rows is not None:
        return rows.merge(predictions, on=["ride_id", "passenger_id"])[[*predictions.columns, *rows.columns[2:]]]
    return predictions.reset_index(drop=True)


def _file_rides(
    record: Record, past: RideData, file: Path, mapping: Mapping[str, str], date_order: str | None, encoding: str | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The file's rides, read as `load` would read them, and their keys in the file's order.

    Where the file has no ride ids to join the scores by, the keys come with their `row` in it.
    """
    table, known, columns = TABLES["rides"], record.table("rides"), record.manifest.rules.columns("rides")
    sheet = read_sheet(file, encoding=encoding or columns.encoding, likely_tabs=[columns.sheet or "", "rides"])
    rules = record.manifest.rules.with_columns("rides", with_choices(columns, table, [sheet], mapping, (), ()))
    occasion = ReadOptions(one_of(date_order, DateOrder, "--date-order"), city=city_centre(record), needs_rating=False)
    intake = check_and_merge([sheet], table, known.iloc[:0], rules, occasion)
    rows, (account,) = intake.table, intake.accounts
    if account.too_many_rejects:
        raise account.refusal("Nothing was scored. Correct or remove them.")
    cancelled = is_cancelled(rows)
    if cancelled.all():
        raise InputError(
            f"{file} holds only cancelled requests, so there is no ride to score. Check its status column."
        )
    notes = list(account.warnings)
    if cancelled.any():
        notes.append(f"{file}: left out {cancelled.sum():,} cancelled requests.")
    factors = past.rides.filter(regex=f"^{FACTOR}").columns.str.removeprefix(FACTOR)
    stored_as = {name: name if name in table.fields else FACTOR + name for name in factors}
    if absent := [name for name, column in stored_as.items() if known[column].count() and not rows[column].count()]:
        notes.append(f"{file} has no values for {', '.join(absent)}, so its rides were scored without them.")
    for note in notes:
        warnings.warn(note, InputWarning, stacklevel=5)
    keys = account.keys.drop_duplicates()
    return rows[~cancelled], keys if "ride_id" in account.columns else keys.assign(row=keys.index)

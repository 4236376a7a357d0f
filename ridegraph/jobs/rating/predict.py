"""`predict`: score the stored rides, or a file's rides without storing them."""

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
from ml.rating.model import RatingModel
from ml.rating.scoring import score
from ridegraph.errors import InputError, InputWarning
from ridegraph.ingest.check_and_merge import ReadOptions, check_and_merge
from ridegraph.ingest.fields.headers import with_choices
from ridegraph.ingest.fields.statuses import is_cancelled
from ridegraph.ingest.readers.files import read_sheet
from ridegraph.ingest.schema.rules import DateOrder, one_of
from ridegraph.ingest.schema.tables import FACTOR, TABLES
from ridegraph.jobs.data.load import city_centre
from ridegraph.jobs.hardware import choose_device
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
    """A run's model, ready to score rides with the stored rides as their history.

    Attributes:
        past: The stored rides, with the columns that the run was trained with.
    """

    record: Record
    past: RideData
    model: RatingModel
    run: Run
    progress: Progress

    @classmethod
    def open(cls, folder: Folder, progress: Progress, run_name: str | None, device: str | None) -> Self:
        """Load the named run, or else the serving one, with the workspace's committed record."""
        record = Record(folder, folder.manifest())
        return cls.of(folder, record, Run.find(folder, record.manifest, run_name), progress, device)

    @classmethod
    def of(cls, folder: Folder, record: Record, run: Run, progress: Progress, device: str | None) -> Self:
        """Load a run's model onto `device`, or else onto the one that ridegraph.toml names. `record` may be staged.

        Raises:
            InputError: The run learned only embeddings, so it cannot predict.
        """
        run.require_predictions()
        check_fit("predict", record, PhineConfig(**run.summary["config"]))
        chosen_device = choose_device(overridden(read_settings(folder.path).train, device=device).device)
        model = RatingModel.load(run.path, SpotGrid.load(run.grid_file), chosen_device)
        return cls(record, _with_trained_columns(record, run, model), model, run, progress)

    def factors(self, scored: RideData) -> Factors:
        """Return the model's inputs for the rides in `scored`."""
        self.progress("Scoring rides", 0, 0)
        return self.model.factors(scored, self.past)

    def reasons(self, factors: Factors, rows: NDArray[np.int64]) -> pd.Series:
        """Return the reasons for the predictions at these positions of `factors`, indexed by position.

        A reason says how a ride differs from the usual, and what is usual comes from the latest stored rides.
        """
        if not len(rows):
            return pd.Series(dtype="str")
        ride_ids = factors.ids["ride_id"]
        whole_rides = factors.take(np.flatnonzero(positions(ride_ids, ride_ids.iloc[rows]) >= 0))
        return reasons(self.model, whole_rides, self._typical, partial(self.progress, "Finding reasons")).loc[rows]

    def reasons_in_parts(self, scored: RideData, rows: NDArray[np.int64]) -> pd.Series:
        """Return the reasons for these positions of `scored`, whose factors need not fit in memory at once."""
        parts = []
        for part in scored.parts(TYPICAL_RIDES):
            own = np.flatnonzero(np.isin(part, rows))
            parts.append(self.reasons(self.model.factors(scored.take(part), self.past), own).set_axis(part[own]))
        return pd.concat(parts)

    @cached_property
    def _typical(self) -> Factors:
        return self.model.factors(replace(self.past, rides=self.past.rides.tail(TYPICAL_RIDES)), self.past)


def _with_trained_columns(record: Record, run: Run, model: RatingModel, rides: pd.DataFrame | None = None) -> RideData:
    """Return the stored rides, or the given ones, with the columns that the run was trained with."""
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
    """Return the predictions for a file's rides or the stored ones, with a row for each ride and passenger.

    Args:
        file: The rides to score, or None for the stored ones. A file's rows keep their order.
        run_name: The run to use, or None for the serving one.
        include_rated: Whether to score stored rides that have a rating too.
        mapping: The columns of the file that `--map` names.
        date_order: The order of day and month in the file's dates, where they leave it in doubt.
        device: Where the model runs. None leaves the choice to ridegraph.toml.
        with_reasons: Whether to add a `reasons` column.
        encoding: The file's encoding, if it is not UTF-8.

    Raises:
        InputError: No run can predict, or the file has too many bad rows or only cancelled requests.
    """
    scorer = RideScorer.open(folder, progress, run_name, device)
    record, past = scorer.record, scorer.past
    scored, keys = past, None
    if file is not None:
        rides, keys = _read_rides(record, past, file, mapping, date_order, encoding)
        scored = _with_trained_columns(record, scorer.run, scorer.model, rides)
    predictions = score(scorer.model, scored, past, partial(progress, "Scoring rides"))
    if keys is None and not include_rated:
        predictions = predictions[past.rides["rating"].isna()]
    if with_reasons:
        predictions = predictions.assign(reasons=scorer.reasons_in_parts(scored, np.asarray(predictions.index)))
    if keys is not None:
        return keys.merge(predictions, on=["ride_id", "passenger_id"])[[*predictions.columns, *keys.columns[2:]]]
    return predictions.reset_index(drop=True)


def _read_rides(
    record: Record, past: RideData, file: Path, mapping: Mapping[str, str], date_order: str | None, encoding: str | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the file's rides, read as `load` would read them, and their keys in the file's order.

    Where the file has no ride ids to join the scores by, the keys come with their `row` in it.
    """
    table, known, columns = TABLES["rides"], record.table("rides"), record.manifest.rules.columns("rides")
    sheet = read_sheet(file, encoding=encoding or columns.encoding, likely_tabs=[columns.sheet or "", "rides"])
    rules = record.manifest.rules.with_columns("rides", with_choices(columns, table, [sheet], mapping, (), ()))
    options = ReadOptions(one_of(date_order, DateOrder, "--date-order"), city=city_centre(record), needs_rating=False)
    checked = check_and_merge([sheet], table, known.iloc[:0], rules, options)
    rows, (report,) = checked.table, checked.accounts
    if report.too_many_rejects:
        raise report.refusal("Nothing was scored. Correct or remove them.")
    cancelled = is_cancelled(rows)
    if cancelled.all():
        raise InputError(
            f"{file} holds only cancelled requests, so there is no ride to score. Check its status column."
        )
    notes = list(report.warnings)
    if cancelled.any():
        notes.append(f"{file}: left out {cancelled.sum():,} cancelled requests.")
    factors = past.rides.filter(regex=f"^{FACTOR}").columns.str.removeprefix(FACTOR)
    stored_as = {name: name if name in table.fields else FACTOR + name for name in factors}
    if absent := [name for name, column in stored_as.items() if known[column].count() and not rows[column].count()]:
        notes.append(f"{file} has no values for {', '.join(absent)}, so its rides were scored without them.")
    for note in notes:
        warnings.warn(note, InputWarning, stacklevel=5)
    keys = report.keys.drop_duplicates()
    return rows[~cancelled], keys if "ride_id" in report.columns else keys.assign(row=keys.index)

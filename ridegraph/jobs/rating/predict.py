"""`predict`: read the stored rides' scores, or score a file's rides without storing them."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Self

import pandas as pd

from ml.factors.ride_factors import Factors
from ml.history.data import RideData
from ml.phine.config import PhineConfig
from ridegraph.errors import InputError, InputWarning
from ridegraph.ingest.check_and_merge import ReadOptions, merge_files, read_files
from ridegraph.ingest.fields.headers import with_choices
from ridegraph.ingest.fields.statuses import is_cancelled
from ridegraph.ingest.readers.files import read_sheet
from ridegraph.ingest.readers.frames import Source
from ridegraph.ingest.schema.rules import DateOrder, one_of
from ridegraph.ingest.schema.tables import FACTOR, TABLES
from ridegraph.jobs.data.load import city_centre
from ridegraph.jobs.rating.candidates import in_turns, marked_ids, unmarked
from ridegraph.jobs.rating.memory_estimate import check_fit
from ridegraph.jobs.scores.stored import TYPICAL_RIDES, RideScores
from ridegraph.results import Progress
from ridegraph.workspace.failures import public_errors
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import is_ride
from ridegraph.workspace.record.suspect_ratings import SuspectRatings
from ridegraph.workspace.runs.rating_runs import Run
from ridegraph.workspace.settings import overridden, read_settings

if TYPE_CHECKING:
    from ml.rating.model import RatingModel


@dataclass(frozen=True)
class RideScorer:
    """A run's model, ready to score any rides with the stored rides as their history.

    Attributes:
        past: The stored rides, with the columns that the run was trained with.
    """

    stored: RideScores
    past: RideData
    model: "RatingModel"

    @classmethod
    def open(cls, folder: Folder, progress: Progress, run_name: str | None, device: str | None) -> Self:
        """Load the named run, or else the serving one, with the workspace's committed record."""
        stored = _stored_scores(folder, progress, run_name, device)
        _check_memory(stored)
        return cls(stored, stored.ride_data(), stored.model)

    def factors(self, scored: RideData) -> Factors:
        """Return the model's inputs for the rides in `scored`."""
        return self.model.factors(scored, self.past)


def _stored_scores(folder: Folder, progress: Progress, run_name: str | None, device: str | None) -> RideScores:
    """Return a run's scores of the committed record. The model runs on `device`, or else as ridegraph.toml says."""
    record = Record(folder, folder.manifest())
    chosen = overridden(read_settings(folder.path).train, device=device).device
    return RideScores(record, Run.find(folder, record.manifest, run_name), progress, chosen)


def _check_memory(stored: RideScores) -> None:
    check_fit("predict", stored.record, PhineConfig(**stored.run.summary["config"]))


@public_errors()
def predict(
    folder: Folder,
    progress: Progress,
    file: Source | None,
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
        file: The rides to score, or None for the stored ones. A file's rows keep their order, and those that give
            one ride id to several drivers are scored apart.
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
    if file is None and not with_reasons and device in (None, "auto", "cpu"):  # any other device is checked
        stored = _stored_scores(folder, progress, run_name, device)
        if stored.is_current:
            return _predict_stored(stored, include_rated=include_rated, with_reasons=False)

    from ridegraph.jobs.hardware import choose_device, computing  # only now, since PyTorch takes seconds to import

    @computing
    def with_the_model(folder: Folder) -> pd.DataFrame:
        if file is not None:
            scorer = RideScorer.open(folder, progress, run_name, device)
            rides, keys = _read_rides(scorer.stored.record, scorer.past, file, mapping, date_order, encoding)
            return _predict_file(scorer, rides, keys, progress, with_reasons=with_reasons)
        choose_device(device or "cpu")
        stored = _stored_scores(folder, progress, run_name, device)
        _check_memory(stored)
        return _predict_stored(stored, include_rated=include_rated, with_reasons=with_reasons)

    return with_the_model(folder)


def _predict_file(
    scorer: RideScorer, rides: pd.DataFrame, keys: pd.DataFrame, progress: Progress, *, with_reasons: bool
) -> pd.DataFrame:
    """Score the rides that `_read_rides` returned, and put them in the order of its keys."""
    record = scorer.stored.record
    stored_ids = pd.concat([record.table(name)["ride_id"] for name in ("rides", "stops")])
    predictions = pd.concat(
        _predict_rows(scorer, part, progress, with_reasons=with_reasons).assign(ride_id=marked.array)
        for part, marked in in_turns(rides, stored_ids)
    )
    in_order = keys.merge(predictions, on=["ride_id", "passenger_id"])[[*predictions.columns, *keys.columns[2:]]]
    return in_order.assign(ride_id=unmarked(in_order["ride_id"]))


def _predict_rows(scorer: RideScorer, rides: pd.DataFrame, progress: Progress, *, with_reasons: bool) -> pd.DataFrame:
    """Return the scores of rows of the rides table that need not be stored, in their order."""
    from ml.rating.explain.reasons import explain  # only here, since PyTorch takes seconds to import
    from ml.rating.scoring import score

    scored = scorer.stored.ride_data(rides)
    predictions = score(scorer.model, scored, scorer.past, partial(progress, "Scoring rides"))
    predictions["driver_id"] = rides["driver_id"].array
    if with_reasons:
        latest = scorer.past.rides.tail(TYPICAL_RIDES)
        typical, report = scorer.factors(replace(scorer.past, rides=latest)), partial(progress, "Finding reasons")
        predictions["reasons"] = pd.concat(
            explain(scorer.model, scorer.factors(scored.take(part)), typical, report)["reasons"].set_axis(part)
            for part in scored.parts(TYPICAL_RIDES)
        )
    return predictions


def _predict_stored(stored: RideScores, *, include_rated: bool, with_reasons: bool) -> pd.DataFrame:
    """Return the stored rides' scores. The model runs only for stale rides and for reasons."""
    columns = ["ride_id", "passenger_id", "driver_id", "status", "start_at", "rating"]
    rides = stored.record.columns("rides", columns).loc[is_ride]
    predictions = stored.table.assign(driver_id=rides["driver_id"].array)
    if not include_rated:
        ratings = SuspectRatings(stored.record).sound_only(rides)["rating"]
        predictions = predictions[ratings.isna().to_numpy()]
    if with_reasons:
        predictions = predictions.assign(reasons=stored.reasons(predictions)["reasons"])
    return predictions.reset_index(drop=True)


def _read_rides(
    record: Record,
    past: RideData,
    file: Source,
    mapping: Mapping[str, str],
    date_order: str | None,
    encoding: str | None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the file's rides, read as `load` would read them, and their keys in the file's order.

    The ride ids are `marked_ids`. Where the file has none to join the scores by, the keys come with their `row` in it.
    """
    table, known, columns = TABLES["rides"], record.table("rides"), record.manifest.rules.columns("rides")
    sheet = read_sheet(file, encoding=encoding or columns.encoding, likely_tabs=[columns.sheet or "", "rides"])
    rules = record.manifest.rules.with_columns("rides", with_choices(columns, table, [sheet], mapping, (), ()))
    options = ReadOptions(one_of(date_order, DateOrder, "--date-order"), city=city_centre(record), needs_rating=False)
    nothing = known.iloc[:0]
    (typed,), rules = read_files([sheet], table, nothing, rules, options)
    typed.rows["ride_id"] = marked_ids(typed.rows)
    checked = merge_files([typed], table, nothing, nothing, rules, options)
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
    rows = rows.join(known[[column for column in known if column not in rows]].iloc[:0])
    if absent := [name for name, column in stored_as.items() if known[column].count() and not rows[column].count()]:
        notes.append(f"{file} has no values for {', '.join(absent)}, so its rides were scored without them.")
    for note in notes:
        warnings.warn(note, InputWarning, stacklevel=5)
    keys = report.keys.drop_duplicates()
    return rows[~cancelled], keys if "ride_id" in report.columns else keys.assign(row=keys.index)

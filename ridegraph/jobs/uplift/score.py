"""`uplift score`: what a coupon would add for each passenger, or for each row of a file."""

import warnings
from datetime import datetime

import pandas as pd

from ml.uplift.learner import UpliftModel
from ridegraph.errors import InputError, InputWarning
from ridegraph.ingest.fields.headers import extra_name
from ridegraph.ingest.fields.times.assembly import moment
from ridegraph.ingest.readers.frames import Source
from ridegraph.ingest.schema.rules import plain_name
from ridegraph.ingest.schema.tables import FACTOR, TABLES
from ridegraph.jobs.data.lists import passenger_column, read_whole
from ridegraph.jobs.uplift.attributes import PassengerAttributes
from ridegraph.jobs.uplift.file_trial import file_attributes
from ridegraph.results import Progress
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.now import data_now
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import people
from ridegraph.workspace.runs.uplift_runs import UpliftRun

_ANY_HORIZON = 36.0  # for a run that learned from a file, which does not say
_MOSTLY_TRIED = 0.8


def score(
    folder: Folder,
    progress: Progress,
    file: Source | None,
    *,
    at: str | datetime | None,
    run_name: str | None,
    encoding: str | None,
) -> pd.DataFrame:
    """Return the `uplift` of each row of a file in its order, or else of each passenger, highest first.

    A run that learned from a file reads the same columns of `file`. One that learned from cohorts looks up the file's
    passengers. There is a `passenger_id` column wherever the ids are known.

    Raises:
        InputError: There is no such run, or the file or the workspace lacks what the run learned from.
    """
    record = Record(folder, folder.manifest())
    run = UpliftRun.find(folder, record.manifest, run_name)
    if run.doubt:
        warnings.warn(run.doubt, InputWarning, stacklevel=3)
    sheet = read_whole(file, encoding) if file else None
    ids = passenger_column(sheet) if sheet else None
    for warning in sheet.warnings if sheet else ():
        warnings.warn(warning, InputWarning, stacklevel=3)
    if sheet and run.summary["source"] == "file":
        model = UpliftModel.load(run.path)
        named = {} if ids is None else {"passenger_id": ids.array}
        return pd.DataFrame(named | {"uplift": model.score(file_attributes(sheet, model.bins))})
    if sheet and ids is None:
        raise InputError(f"Run {run.path.name} learned from cohorts, so {file} needs a passenger_id column. Add one.")

    when = data_now(record) if at is None else moment(at, record.manifest.rules, "--at")
    scores = passenger_uplift(folder, record, progress, run, people(record, "passenger"), when)["uplift"]
    if ids is None:
        return scores.sort_values(ascending=False, kind="stable").rename_axis("passenger_id").reset_index()
    if unknown := (~ids.isin(scores.index)).sum():
        message = f"{unknown:,} rows of {file} name no passenger of this workspace, and have no uplift."
        warnings.warn(message, InputWarning, stacklevel=3)
    return pd.DataFrame({"passenger_id": ids.array, "uplift": scores.reindex(ids).to_numpy()})


def passenger_uplift(
    folder: Folder, record: Record, progress: Progress, run: UpliftRun, ids: pd.Index, at: pd.Timestamp
) -> pd.DataFrame:
    """Return each passenger's `uplift` for a coupon sent at `at`, indexed by `ids`.

    `untried` marks those who are unlike the people of the run's trial, in a way by which that trial was chosen. The
    model can only guess at them.

    Raises:
        InputError: There are no passengers, or the run learned from a file with columns that their profiles lack.
    """
    summary, model = run.summary, UpliftModel.load(run.path)
    if ids.empty or pd.isna(at):
        raise InputError("The workspace holds no rides to score passengers by. Load some, or name a FILE to score.")
    progress("Scoring passengers", 0, 0)
    horizon, names = summary["horizon"] or _ANY_HORIZON, model.bins.names
    source = PassengerAttributes(folder, record, progress, horizon, summary["inputs"], summary["directions"], names)
    known = source.at(ids, at, latest_profiles=at >= data_now(record))
    if summary["source"] == "file":
        stored = [FACTOR + extra_name(plain_name(name), TABLES["passengers"]) for name in names]
        if missing := [name for name, column in zip(names, stored, strict=True) if column not in known]:
            raise InputError(
                f"Uplift run {run.path.name} learned from a file, and the passengers' profiles lack its columns "
                f"{', '.join(map(repr, missing[:10]))}. Load them with --table passengers, score a FILE that has them "
                "with `ridegraph uplift score FILE`, or choose another --run."
            )
        known = known[stored].set_axis(names, axis="columns")
    untried = pd.Series(False, ids)
    for name, (low, high) in summary["tried"].items():
        outside = (known[name] < low) | (known[name] > high)
        untried |= outside & (outside.mean() > 1 - _MOSTLY_TRIED)
    return pd.DataFrame({"uplift": model.score(known.reindex(columns=names)), "untried": untried})

"""The stored rides beside their scores, for `Workspace.rides` and for the table that `retrain` writes."""

import numpy as np
import pandas as pd

from ridegraph.ingest.fields.times.periods import parse_period
from ridegraph.ingest.schema.tables import FACTOR
from ridegraph.jobs.scores.stored import RideScores
from ridegraph.results import Progress
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import stored_rides
from ridegraph.workspace.runs.rating_runs import Run

_KEY, _SCORES = ["ride_id", "passenger_id"], ["predicted_rating", "unhappy_probability"]
SCORE_COLUMNS = [*_KEY, "driver_id", "start_at", "rating", *_SCORES]


def list_rides(
    folder: Folder, progress: Progress, period: str | None, passenger: str | None, driver: str | None
) -> pd.DataFrame:
    """Return `scored_rides` of the committed record, narrowed to a period, a passenger and a driver where given.

    Raises:
        InputError: There is no workspace, or the period cannot be read.
    """
    days = None if period is None else parse_period(str(period), "period")
    rides = scored_rides(folder, Record(folder, folder.manifest()), progress)
    if days:
        rides = rides[days.includes(rides["start_at"])]
    for column, person in (("passenger_id", passenger), ("driver_id", driver)):
        if person is not None:
            rides = rides[rides[column] == str(person)]
    return rides.reset_index(drop=True)


def scored_rides(folder: Folder, record: Record, progress: Progress) -> pd.DataFrame:
    """Return a row for each passenger of each stored ride: `SCORE_COLUMNS`, and then its other fields and columns.

    The scores are the serving run's, and are missing if there is none that predicts.
    """
    rides = stored_rides(record)
    run = Run.find(folder, record.manifest) if record.manifest.rating_run else None
    if run and run.predicts and len(rides):
        rides = rides.merge(RideScores(record, run, progress).table[[*_KEY, *_SCORES]], how="left", on=_KEY)
    else:
        rides = rides.assign(**dict.fromkeys(_SCORES, np.nan))
    own_names = {name: name.removeprefix(FACTOR) for name in rides if name.removeprefix(FACTOR) not in rides}
    return rides[[*SCORE_COLUMNS, *rides.columns.drop(SCORE_COLUMNS)]].rename(columns=own_names)

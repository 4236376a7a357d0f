"""`calls`: list the passengers whom support should ring, each with their worst recent unrated ride and the reasons."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ml.history.strays import last_usual
from ridegraph.errors import InputError, InputWarning
from ridegraph.ingest.contacted_passengers import read_contacts
from ridegraph.jobs.rating.predict import RideScorer
from ridegraph.results import Progress
from ridegraph.usefulness import doubt_about
from ridegraph.workspace.failures import public_errors
from ridegraph.workspace.folder import Folder

_RIDE_COLUMNS = ["passenger_id", "ride_id", "driver_id", "start_at"]
_SCORE_COLUMNS = ["unhappy_probability", "predicted_rating", "prior_ratings"]


@public_errors()
def calls(
    folder: Folder,
    progress: Progress,
    *,
    top: int,
    days: float,
    contacted: Sequence[Path],
    run_name: str | None,
    encoding: str | None,
) -> pd.DataFrame:
    """Return a row for each passenger to call, the likeliest to be unhappy first.

    Args:
        top: The most passengers to list.
        days: How far back to look from the latest ride, stray dates aside.
        contacted: Files of passengers who were contacted. Their rides up to the last contact are left out.
        run_name: The run that scores the rides, or None for the serving one.
        encoding: The encoding of those files, if it is not UTF-8.

    Raises:
        InputError: `top` or `days` is not above 0, or the rides name no passengers.
    """
    if top < 1 or not days > 0:
        raise InputError("--top counts passengers and --days counts days. Give each a number above 0.")
    scorer = RideScorer.open(folder, progress, run_name, device=None)
    rides = scorer.past.rides
    if not rides["passenger_id"].count():
        raise InputError("The rides name no passengers to call. `ridegraph predict --reasons` scores the rides.")
    if doubt := doubt_about(scorer.run.summary["metrics"]):
        warnings.warn(doubt, InputWarning, stacklevel=4)
    age_in_days = (last_usual(rides["began"]) - rides["began"]) / pd.Timedelta(days=1)
    recent = rides[age_in_days.between(0, days)].reset_index(drop=True)
    factors = scorer.factors(replace(scorer.past, rides=recent))
    scored = scorer.model.predict(factors).assign(driver_id=recent["driver_id"], start_at=recent["start_at"])

    wanted = recent["rating"].isna() & recent["passenger_id"].notna()
    for path in contacted:
        last_contact = read_contacts(path, scorer.record.manifest.rules, encoding).reindex(recent["passenger_id"])
        wanted &= ~(recent["start_at"] <= last_contact.set_axis(recent.index))
    worst_first = scored[wanted].sort_values("unhappy_probability", ascending=False, kind="stable")
    listed = worst_first.drop_duplicates("passenger_id").head(top)[_RIDE_COLUMNS + _SCORE_COLUMNS]
    reasons = scorer.reasons(factors, np.asarray(listed.index))
    return listed.assign(start_at=listed["start_at"].dt.tz_localize(None), reasons=reasons).reset_index(drop=True)

"""`calls`: the passengers whom support should ring, each with their worst recent unrated ride and why."""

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

_COLUMNS = [
    "passenger_id",
    "ride_id",
    "driver_id",
    "start_at",
    "unhappy_probability",
    "predicted_rating",
    "prior_ratings",
]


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
    listed = worst_first.drop_duplicates("passenger_id").head(top)[_COLUMNS]
    reasons = scorer.reasons(factors, np.asarray(listed.index))
    return listed.assign(start_at=listed["start_at"].dt.tz_localize(None), reasons=reasons).reset_index(drop=True)

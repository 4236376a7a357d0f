"""Who could be sent a coupon, what they are like, and what saved cohorts did."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from ml.cohorts.design import control_size, detectable_lift, size_for_budget
from ridegraph.errors import InputError
from ridegraph.ingest.schema.sheet import among
from ridegraph.jobs.campaign.verdicts import adjusted_in_words, size_needed_in_words, verdict_in_words
from ridegraph.jobs.cohorts.draw import EmptyCohortError
from ridegraph.jobs.cohorts.overlap import overlap_warnings
from ridegraph.jobs.cohorts.reasons import left_out_in_words
from ridegraph.results import CampaignReport, Cohort
from ridegraph.views.background.jobs import in_subprocess
from ridegraph.views.contrast import contrast
from ridegraph.views.embeddings import layout
from ridegraph.views.snapshot import Snapshot, cached_view
from ridegraph.workspace.record.cohorts import SavedCohorts, Wave
from ridegraph.workspace.record.coupon_rule import CouponRule
from ridegraph.workspace.record.now import data_now

__all__ = ["adjusted_in_words", "left_out_in_words", "size_for_budget", "size_needed_in_words", "verdict_in_words"]
_SHARES = np.linspace(0, 1, 201)


@cached_view
def candidates(snapshot: Snapshot, **filters: Any) -> Cohort:
    """Return everyone whom a cohort could take now, best first, as a cohort that is not saved.

    Args:
        snapshot: The workspace.
        **filters: Keywords of `Workspace.create_cohort` that choose passengers or leave some out, such as `lapsed`.

    Raises:
        InputError: Nobody qualifies.
    """
    name = f"preview {snapshot.manifest.id}"
    try:
        return in_subprocess(snapshot.workspace.create_cohort, name, top=1, dry_run=True, **filters)
    except EmptyCohortError as error:
        advice = "Loosen the choices under Leave some out, or tick Allow overlap there."
        raise InputError(f"Nobody qualifies. {advice}") from error


@cached_view
def segment_names(snapshot: Snapshot) -> list[str]:
    """Return the names of the passengers' segments, the largest first."""
    return list(in_subprocess(snapshot.workspace.segments)["segment"].value_counts().index)


def warnings(snapshot: Snapshot, everyone: Cohort, members: pd.Series) -> list[str]:
    """Return the warnings of `candidates`, with any overlap counted among the audience and not among everyone."""
    saved, waves = _open_waves(snapshot)
    of_everyone = overlap_warnings(saved, waves, everyone.members["passenger_id"])
    others = [warning for warning in everyone.warnings if warning not in of_everyone]
    return others + overlap_warnings(saved, waves, members)


@cached_view
def _open_waves(snapshot: Snapshot) -> tuple[SavedCohorts, list[Wave]]:
    saved = SavedCohorts.read(snapshot.record)
    return saved, list(filter(CouponRule(snapshot.record, saved).is_open, saved.waves))


def control_and_lift(scores: pd.Series, holdout: float) -> tuple[int, float | None]:
    """Return the size of an audience's control arm, and the smallest lift that it can detect, if any.

    Args:
        scores: Each member's chance of a request.
        holdout: The share of the members that gets no coupon.
    """
    control = control_size(len(scores), holdout)
    return control, detectable_lift(float(scores.mean()), len(scores) - control, control)


def gain(ranked: pd.Series) -> pd.Series:
    """Return the cumulative gain curve: for each top share of `ranked`, from 0 to 1, its share of the total."""
    reached = np.concatenate([[0], ranked.to_numpy(float).cumsum()])
    return pd.Series(np.interp(_SHARES * len(ranked), np.arange(len(reached)), reached) / (reached[-1] or 1), _SHARES)


@cached_view
def tested_gain(snapshot: Snapshot) -> pd.Series | None:
    """Return the `gain` of real requests on the intent run's test days, or None if there were no requests."""
    assert snapshot.intent_run
    test = pd.read_parquet(snapshot.intent_run.file("evaluation"), columns=["after_query", "intent", "requested"])
    ranked = test[~test["after_query"]].sample(frac=1, random_state=0).sort_values("intent", ascending=False)
    return gain(ranked["requested"]) if ranked["requested"].any() else None


@cached_view
def patterns(snapshot: Snapshot) -> pd.DataFrame:
    """Return the intent run's patterns of searches and requests, with the commonest first."""
    assert snapshot.intent_run
    return snapshot.intent_run.table("patterns").sort_values("support", ascending=False)


def profile(snapshot: Snapshot, members: pd.Series, everyone: pd.Series) -> pd.DataFrame:
    """Return the `contrast` between an audience and the rest of `everyone`. Both are given as passenger ids."""
    traits = _habits(snapshot).reindex(everyone).fillna({"requests": 0, "requests_in_the_last_7_days": 0})
    return contrast(traits, among(traits.index.to_series(), members))


@cached_view
def _habits(snapshot: Snapshot) -> pd.DataFrame:
    """Return each passenger's riding habits, joined with the traits that the rating run stored, if there is one."""
    rows = snapshot.requests
    age = ((data_now(snapshot.record).tz_localize(None) - rows["start_at"]) / pd.Timedelta(days=1)).clip(lower=0)
    rows = rows[["passenger_id", "fare", "rating", "start_hour"]].assign(age=age, lately=age < 7)
    habits = rows.groupby("passenger_id").agg(
        requests=("age", "size"),
        requests_in_the_last_7_days=("lately", "sum"),
        days_since_the_last_request=("age", "min"),
        days_since_the_first_request=("age", "max"),
        mean_fare=("fare", "mean"),
        mean_rating_given=("rating", "mean"),
        mean_hour_of_day=("start_hour", "mean"),
    )
    try:
        known = layout(snapshot, "passenger")[1]
    except InputError:  # no run, or one from before layouts
        return habits
    known = known.filter(regex="^(?!passenger_(prior|mean|recent)_|usual_pickup_hour)")  # the habits say these
    return habits.join(known.drop(columns=habits.columns, errors="ignore"))


@cached_view
def results(snapshot: Snapshot, name: str) -> CampaignReport | str:
    """Return the report on a cohort's finished waves, or else on the figures so far, or else why there is none."""
    with suppress(InputError):
        return in_subprocess(snapshot.workspace.campaign_report, cohort=name, finished=True)
    try:
        return in_subprocess(snapshot.workspace.campaign_report, cohort=name)
    except InputError as error:
        return str(error)

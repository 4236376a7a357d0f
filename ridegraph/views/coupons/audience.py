"""Who could be sent a coupon, and what they are like."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ml.cohorts.design import control_size, detectable_lift, size_for_budget
from ridegraph.errors import InputError
from ridegraph.ingest.schema.sheet import among
from ridegraph.jobs.cohorts.draw import Survey, choose_members
from ridegraph.jobs.cohorts.overlap import overlap_warnings
from ridegraph.jobs.cohorts.reasons import left_out_in_words
from ridegraph.jobs.cohorts.sources import Candidates, WaveContext
from ridegraph.results import Progress
from ridegraph.views.background import tasks
from ridegraph.views.contrast import contrast
from ridegraph.views.embeddings import stored_traits
from ridegraph.views.snapshot import Snapshot, cached_view, no_progress
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.manifest import Manifest
from ridegraph.workspace.record.coupons.cohort_definition import CohortDefinition
from ridegraph.workspace.record.coupons.cohorts import SavedCohorts, Wave
from ridegraph.workspace.record.coupons.coupon_rule import CouponRule
from ridegraph.workspace.record.now import data_now
from ridegraph.workspace.record.record import Record

__all__ = ["control_size", "left_out_in_words", "size_for_budget"]
_SHARES = np.linspace(0, 1, 201)
_CHOICES = ("cohort", "opt_out")  # how the names of the record's parts begin that no survey reads
_Surveyed = tuple[Survey, list[str]]  # with its warnings
_SURVEYS: dict[tuple[str, str], tasks.Task[_Surveyed]] = {}  # of the latest data, by it and by their source


@dataclass(frozen=True)
class Eligible:
    """Everyone whom a cohort could take now.

    Attributes:
        scores: By passenger, best first. They are NaN where the source does not rank.
        left_out: The number of candidates that were left out, by reason.
        hours: The hours in which rides would count.
        warnings: Reasons to distrust the scores.
        overlapping: The running waves whose members were let in.
    """

    scores: pd.Series
    left_out: dict[str, int]
    hours: float
    warnings: list[str]
    overlapping: list[Wave]


@cached_view
def saved_cohorts(snapshot: Snapshot) -> SavedCohorts:
    """Return the workspace's cohorts."""
    return SavedCohorts.read(snapshot.record)


@cached_view
def coupon_rule(snapshot: Snapshot) -> CouponRule:
    """Return the rule for who may be given a coupon."""
    return CouponRule(snapshot.record, saved_cohorts(snapshot))


@cached_view
def has_passengers(snapshot: Snapshot) -> bool:
    """Return whether any request names its passenger."""
    return bool(snapshot.record.columns("rides", ["passenger_id"])["passenger_id"].count())


def now(snapshot: Snapshot) -> pd.Timestamp:
    """Return the moment that the data has reached, in local time."""
    return coupon_rule(snapshot).now.tz_localize(None)


def survey(snapshot: Snapshot, **source: Any) -> tasks.Task[_Surveyed]:
    """Start finding and scoring the candidates of a source of `Workspace.create_cohort`, such as `at_risk=True`.

    That is the slow part of choosing an audience, so it is kept until the rides or the models change.
    """
    record = {name: part for name, part in snapshot.manifest.record.items() if not name.startswith(_CHOICES)}
    data = snapshot.manifest.model_copy(update={"record": record, "graph": None}).model_dump_json()
    for outdated in [key for key in _SURVEYS if key[0] != data]:
        _SURVEYS.pop(outdated, None)
    if (task := _SURVEYS.get((data, repr(source)))) is None:
        task = tasks.start(snapshot, _survey, snapshot.folder, snapshot.manifest, source)
    return _SURVEYS.setdefault((data, repr(source)), task)


def _survey(folder: Folder, manifest: Manifest, source: dict[str, Any], progress: Progress) -> _Surveyed:
    record = Record(folder, manifest)
    context = WaveContext(folder, record, SavedCohorts.read(record), "", _everyone(source), data_now(record), progress)
    return Survey.of(context), context.warnings


@cached_view
def eligible(snapshot: Snapshot, surveyed: tasks.Task[_Surveyed], **filters: Any) -> Eligible:
    """Return those of a finished `survey` who pass the filters, which are keywords of `Workspace.create_cohort`."""
    return _eligible(snapshot, *surveyed.result(), filters)


def eligible_among(snapshot: Snapshot, ids: list[str], **filters: Any) -> Eligible:
    """Return those of some passengers who pass the filters. Open bookings are not looked for."""
    nobody = pd.Index([], dtype="str")
    listed = Candidates(pd.Series(np.nan, pd.Index(ids, dtype="str").unique()))
    return _eligible(snapshot, Survey(listed, nobody, pd.Series(np.nan, nobody)), [], filters)


def _eligible(snapshot: Snapshot, surveyed: Survey, warnings: list[str], filters: dict[str, Any]) -> Eligible:
    options = {name: value for name, value in filters.items() if name != "allow_overlap"}
    saved, at, allow_overlap = saved_cohorts(snapshot), coupon_rule(snapshot).now, bool(filters.get("allow_overlap"))
    context = WaveContext(
        snapshot.folder, snapshot.record, saved, "", _everyone(options), at, no_progress, allow_overlap
    )
    hours, overlap = surveyed.hours_and_overlap(context)
    scores, left_out = choose_members(context, surveyed, 1, overlap)
    return Eligible(scores, left_out, hours, warnings, overlap.others if allow_overlap else [])


def _everyone(options: dict[str, Any]) -> CohortDefinition:
    return CohortDefinition.from_options("", options | {"top": 1})


def warnings(snapshot: Snapshot, everyone: Eligible, members: pd.Index) -> list[str]:
    """Return the warnings about an audience, with a count of its members who are in other running waves."""
    return everyone.warnings + overlap_warnings(saved_cohorts(snapshot), everyone.overlapping, pd.Series(members))


def smallest_lift(scores: pd.Series, holdout: float) -> float | None:
    """Return the smallest lift that an audience can detect, if any.

    Args:
        scores: Each member's chance of a request.
        holdout: The share of the members that gets no coupon.
    """
    control = control_size(len(scores), holdout)
    return detectable_lift(float(scores.mean()), len(scores) - control, control)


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
    age = ((now(snapshot) - rows["start_at"]) / pd.Timedelta(days=1)).clip(lower=0)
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
        known = stored_traits(snapshot, "passenger")
    except InputError:  # no run, or one from before layouts
        return habits
    known = known.filter(regex="^(?!passenger_(prior|mean|recent)_|usual_pickup_hour)")  # the habits say these
    return habits.join(known.drop(columns=habits.columns, errors="ignore"))

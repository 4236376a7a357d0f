"""Cohorts that a model ranks."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics.pairwise import cosine_similarity

from ridegraph import InputError, TrainResult, Workspace
from tests.jobs.intent.record import without_graph
from tests.samples import quick_workspace, stored, write
from tests.workspace.stored.make import STORED

LATER = pd.Timestamp("2025-03-17 06:00")  # after the city's last ride has ended


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    """A workspace of format 1, with its rating run."""
    folder = tmp_path_factory.mktemp("old")
    shutil.unpack_archive(STORED / "format-1.zip", folder)
    return Workspace(folder)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The demo on a small city, and its result. Its last step, the rating model, is left to the test of installing."""
    workspace = quick_workspace(tmp_path_factory.mktemp("demo") / "workspace", "[intent]\nhorizon = 24\ntrees = 40\n")
    with pytest.MonkeyPatch.context() as patch, without_graph():
        patch.setattr("ridegraph.jobs.rating.train.train", lambda *_: TrainResult("", "", {}, "cpu", 0, True, []))
        return workspace, workspace.demo(rides=2000)


def members(workspace, at=LATER, **options):
    cohort = workspace.create_cohort("trial", at=at, dry_run=True, **options)
    return cohort.members.set_index("passenger_id")["score"]


@pytest.mark.slow
def test_unhappy_passengers_are_ranked_by_their_worst_recent_ride(old):
    rides = stored(old)[["ride_id", "passenger_id", "start_at", "rating"]].merge(
        old.predict(), how="left", on=["ride_id", "passenger_id"], suffixes=("", "_")
    )
    rides["unhappy_probability"] = rides["unhappy_probability"].mask(rides["rating"] <= 3, 1.0)
    at = rides["start_at"].max() + pd.Timedelta(hours=13)
    recent = rides[rides["start_at"] >= at - pd.Timedelta(days=3)]
    worst = recent.groupby("passenger_id")["unhappy_probability"].max().dropna()
    assert len(worst) > 10
    assert members(old, at, unhappy=True, days=3, top=1).to_dict() == pytest.approx(worst.to_dict(), abs=1e-4)


@pytest.mark.filterwarnings("ignore:These 14 days")
def test_passengers_at_risk_are_ranked_as_retention_ranks_them(trained, cli):
    at_risk = trained.retention().set_index("passenger_id")["spend_at_risk"]
    found = members(trained, None, at_risk=True, threshold=2)
    assert len(found) > 10
    assert found.min() >= 2
    assert found.to_dict() == pytest.approx(at_risk[found.index].to_dict(), abs=0.01)
    said = cli("cohort", "create", "x", "--at-risk", "--size", 20, "--dry-run", "--workspace", trained.path)
    assert "Spend at risk" in said


def test_look_alikes_are_nearest_to_the_seeds_and_exclude_them(old):
    vectors = old.embeddings("passenger").set_index("id")
    likeness = pd.Series(cosine_similarity(vectors[3:], vectors[:3]).mean(axis=1), vectors.index[3:])
    found = members(old, "2026-01-01", like=vectors.index[:3], size=20)
    assert np.allclose(found, likeness.nlargest(20), atol=1e-5)
    assert np.allclose(found, likeness[found.index], atol=1e-5)


def test_seeds_without_a_vector_are_left_out_and_both_groups_are_described(trained, tmp_path):
    with without_graph():
        trained.load(write(tmp_path, "passenger_id,plan\nnever-rode,basic\n"), table="passengers")
    seeds = ["never-rode", *stored(trained)["passenger_id"].unique()[:3]]
    cohort = trained.create_cohort("alike", like=seeds, size=10, dry_run=True)
    assert "1 of the 4 ids of --like" in cohort.warnings[0]
    assert list(cohort.travel) == ["seeds", "members"]
    with pytest.raises(InputError, match="not passengers with an embedding"):
        trained.create_cohort("alike", like=seeds[:1], size=10, dry_run=True)


def test_a_segment_is_a_cohort(trained):
    segments = trained.segments().set_index("passenger_id")["segment"]
    name = segments.mode()[0]
    assert set(members(trained, segment=name).index) == set(segments.index[segments == name])
    with pytest.raises(InputError, match="no segment 'nobody'"):
        members(trained, segment="nobody")


def test_look_alikes_at_an_earlier_time_had_all_appeared_by_then(trained):
    first_seen = stored(trained).groupby("passenger_id")["requested_at"].min().sort_values()
    at = first_seen.iloc[len(first_seen) // 2]
    cohort = trained.create_cohort("alike", like=first_seen.index[:5], top=1, at=at, dry_run=True)
    assert (first_seen[cohort.members["passenger_id"]] < at).all()
    assert cohort.left_out["not_yet_seen"] > 5


def test_the_demos_audiences_share_passengers_and_their_arms(demo):
    likely, baseline = (demo[0].cohort(name).members.set_index("passenger_id")["arm"] for name in demo[1].cohorts[:2])
    shared = likely.index.intersection(baseline.index)
    assert len(shared)
    assert likely[shared].equals(baseline[shared])


def test_the_demo_measures_its_cohorts_on_rides_that_the_model_never_saw(demo):
    workspace, result = demo
    trial, likely, baseline = workspace.cohorts()
    assert not result.uplift.tells_apart  # too small a city, so there is no audience by uplift
    learned = json.loads((workspace.path / "runs" / likely.run / "run.json").read_bytes())["data"]["last_request_at"]
    assert pd.Timestamp(learned) < pd.Timestamp(trial.at, tz="UTC") < pd.Timestamp(likely.at, tz="UTC")
    assert likely.size == baseline.size
    held = workspace.status()
    assert (held.intent_run, held.cohorts) == (likely.run, [trial.name, likely.name, baseline.name])
    assert held.rides > 2000
    assert list(result.true_extra_rides) == held.cohorts
    assert all(part.simulated for part in (result.intent, likely, result.campaign))
    assert (sum(row["size"] for row in result.campaign.arms), result.campaign.warnings) == (2 * likely.size, [])


def test_intent_cohorts_take_the_highest_scores(demo):
    workspace, result = demo
    scores = workspace.score_intent(at=LATER).set_index("passenger_id")["intent"]
    bar = scores.quantile(0.8)
    assert set(members(workspace, threshold=bar).index) == set(scores.index[scores >= bar])
    cohort = workspace.create_cohort("top", top=0.1, at=LATER, dry_run=True)
    best = scores.nlargest(round(0.1 * len(scores)))
    assert list(cohort.members["score"]) == list(best)
    assert (cohort.run, cohort.horizon, cohort.expected_rate) == (result.intent.run, 24, pytest.approx(best.mean()))
    assert "Load newer requests" in workspace.create_cohort("late", top=0.1, at="2025-06-01", dry_run=True).warnings[0]


@pytest.mark.slow
def test_a_workspace_of_format_1_takes_a_cohort(old):
    assert old.cohorts() == []
    old.create_cohort("first", random=True, size=10)
    assert old.query("MATCH (:Passenger)-[:IN_COHORT]->(c:Cohort) RETURN c.name, count(*)").rows == [["first", 10]]

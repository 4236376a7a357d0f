"""The gate, the drift measures and the alignment, on numbers whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ortho_group
from sklearn.preprocessing import normalize

from ml.embeddings.alignment import rotated, rotation_towards
from ml.embeddings.layout import lay_out
from ml.promotion.drift import input_shifts, link_shift, rating_shifts
from ml.promotion.gate import GateResult, holdout_start
from ml.rating.evaluation.drift_monitor import latest_unseen_rides, unseen_rides


def outcome(ratings, serving_noise, candidate_noise, seed=0):
    random = np.random.default_rng(seed)
    truth = pd.Series(random.normal(4, 0.3, ratings))
    label, old, new = (truth + random.normal(0, noise, ratings) for noise in (0.6, serving_noise, candidate_noise))
    return GateResult.of(label, old, new, pd.Series(random.integers(ratings // 3, size=ratings))).outcome(0.03)


def test_evidence_builds_up_to_each_outcome():
    assert outcome(24, 0.05, 0.05) == "wait"
    assert outcome(2000, 0.05, 0.05) == "promote"
    assert outcome(2000, 0.3, 0.05) == "promote"
    assert outcome(2000, 0.05, 0.3) == "reject"
    assert outcome(200_000, 0.02, 0.04) == "promote"  # certainly worse, but by 0.3%


@pytest.mark.slow
def test_a_model_just_over_the_tolerance_seldom_passes():
    worse = np.sqrt(0.05**2 + 0.03 * (0.6**2 + 0.05**2))
    assert np.mean([outcome(200, 0.05, worse, seed) == "promote" for seed in range(200)]) < 0.06


def test_one_passenger_is_no_evidence():
    label = pd.Series(np.arange(300.0))
    assert GateResult.of(label, label + 1, label, pd.Series(["ann"] * 300)).outcome(0.03) == "wait"


@given(st.integers(10, 200), st.integers(10, 200))
def test_the_gate_keeps_the_later_half_and_never_too_few(extra, least):
    times = pd.Series(np.arange(least + extra))
    assert (times >= holdout_start(times.sample(frac=1, random_state=0), least)).sum() == max(least, len(times) // 2)


def test_unseen_rides_are_newer_and_a_mistyped_year_does_not_hide_them():
    began = pd.Timestamp("2024-01-01", tz="UTC") + pd.to_timedelta(np.arange(400), unit="h")
    rides = pd.DataFrame({"ride_id": np.arange(400).astype(str), "began": began, "rating": 5.0})
    rides.loc[0, "began"] = pd.Timestamp("2042-01-01", tz="UTC")
    seen = pd.Index(rides["ride_id"][:300].drop(7))  # ride 7 was loaded late
    unseen = unseen_rides(rides, seen)
    assert list(rides.index[unseen]) == list(range(300, 400))
    assert latest_unseen_rides(rides, unseen, rides["ride_id"][:390], 5).sum() == 10
    assert latest_unseen_rides(rides, unseen, rides["ride_id"][:390], 40).sum() == 40


def test_drift_names_what_moved_and_only_that():
    random = np.random.default_rng(0)

    def rides(count):
        return pd.DataFrame(
            {
                "fare": random.gamma(2, 5, count),
                "km": random.gamma(2, 2, count),
                "wait": random.random(count),
                "zone": pd.Series(random.integers(150, size=count).astype(str), dtype="str"),
                "app": pd.Series(random.choice(["ios", "android"], count), dtype="str"),
                "constant": 1.0,
            }
        )

    before = rides(3000)
    assert not any(shift.drifted for count in (25, 70, 1000) for shift in input_shifts(before, rides(count)))
    now = rides(70).assign(fare=lambda rows: rows["fare"] * 100, wait=np.nan, app="web")
    assert {shift.name for shift in input_shifts(before, now) if shift.drifted} == {"fare", "wait", "app"}


def test_scrambled_ratings_show_only_in_their_link_with_the_model():
    random = np.random.default_rng(0)
    predicted = random.normal(4.3, 0.4, 1000)
    rides = pd.DataFrame({"predicted_rating": predicted, "rating": (predicted + random.normal(0, 0.7, 1000)).round()})
    before, now = rides[:500].clip(1, 5), rides[500:].clip(1, 5)
    scrambled = now.assign(rating=random.permutation(now["rating"]))
    assert not link_shift("predicted_rating", before, now).drifted
    assert link_shift("predicted_rating", before, scrambled).drifted
    assert link_shift("predicted_rating", before, now.assign(rating=5.0)).drifted
    assert not any(shift.drifted for shift in rating_shifts(before["rating"], scrambled["rating"]))
    assert [shift.drifted for shift in rating_shifts(before["rating"], now["rating"] - 1)] == [False, True]
    assert [shift.drifted for shift in rating_shifts(before["rating"], now["rating"] * np.nan)] == [True]


def table(vectors):
    return pd.DataFrame(vectors, pd.Index(np.arange(len(vectors)).astype(str), name="id")).add_prefix("e").reset_index()


def test_alignment_undoes_a_rotation_and_changes_no_cosine():
    vectors = np.random.default_rng(0).normal(size=(50, 8))
    turned = table(vectors @ ortho_group.rvs(8, random_state=0))[::-1]
    found = rotated(turned, rotation_towards({"driver": turned}, {"driver": table(vectors[:30])}))
    assert list(found["id"]) == list(turned["id"])
    assert found.iloc[::-1, 1:].to_numpy() == pytest.approx(vectors, abs=1e-4)


@pytest.mark.slow
def test_a_layout_goes_on_from_the_last_one_and_still_follows_who_has_moved():
    random = np.random.default_rng(0)
    centres, group = normalize(random.normal(size=(5, 8))), np.arange(200) % 5
    vectors = centres[group] + random.normal(0, 0.1, (200, 8))
    first = lay_out(table(vectors[:160]), 200)
    vectors[0] = centres[1]
    second = lay_out(table(vectors + random.normal(0, 0.02, (200, 8))), 200, first)
    before, after = (layout[["x", "y"]].to_numpy()[:160] for layout in (first, second))
    assert np.median(np.linalg.norm(after - before, axis=1)) < 0.3 * before.std()
    assert (first["cluster"] == second["cluster"][:160])[1:].all()
    assert second["cluster"][0] == second["cluster"][1] != first["cluster"][0]
    assert np.linalg.norm(after[0] - after[1::5].mean(axis=0)) < np.linalg.norm(after[0] - after[5::5].mean(axis=0))

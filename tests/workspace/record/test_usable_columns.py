"""Columns that give the rating away stay out of every model, and honest causes stay in, however strong."""

import numpy as np
import pandas as pd
import pytest

from ridegraph import simulate_city
from ridegraph.jobs.rating.training_input import FitRequest, prepare
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.settings import Settings
from tests.samples import QUICK, quick_workspace, random_rides, save

pytestmark = pytest.mark.slow

LINEAR = f"{QUICK}[train]\nmodel = 'linear'\n[retrain]\nintent = false\n"


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """A simulated city where a long hold-up ruins a ride, and the unhappy are three times as likely to rate."""
    files = simulate_city(tmp_path_factory.mktemp("planted"), rides=4000, seed=3)
    rides, random = pd.read_csv(files["rides"]), np.random.default_rng(0)
    rides = rides[rides["status"] == "completed"].drop(columns="rated_at")
    rides["held_up"] = random.exponential(6, len(rides)).round(1)
    felt = (5.6 - 0.2 * rides["held_up"] + random.normal(0, 0.6, len(rides))).round().clip(1, 5)
    rides["rating"] = felt.where(random.random(len(rides)) < np.where(felt <= 3, 0.6, 0.2))
    return rides.reset_index(drop=True), felt.reset_index(drop=True)


def record_of(workspace):
    return Record(Folder(workspace.path), Folder(workspace.path).manifest())


def training_columns(workspace):
    data = prepare(record_of(workspace), Settings(), FitRequest()).data
    return {name[2:] for frame in (data.rides, *data.profiles.values()) for name in frame if name.startswith("f_")}


def test_a_planted_giveaway_stays_out_and_a_strong_honest_cause_stays_in(planted, tmp_path):
    rides, felt = planted
    workspace = quick_workspace(tmp_path / "workspace", LINEAR)
    workspace.load(save(tmp_path, rides.assign(case_opened=(rides["rating"] <= 3).astype(int))))
    (notice,) = workspace.train().warnings
    assert "'case_opened' of rides was left out" in notice and "--factor case_opened" in notice
    ranking = workspace.factors()["factor"].tolist()
    assert ranking[0] == "held_up" and "case_opened" not in ranking
    unrated = workspace.predict().merge(rides.assign(unhappy=felt <= 3))
    assert unrated.loc[unrated["unhappy"], "unhappy_probability"].mean() > 0.5


def test_giveaways_of_every_shape_are_found_and_no_simulated_column_is(planted, workspace, tmp_path):
    (rides, _), random = planted, np.random.default_rng(1)
    rating, chance = rides["rating"], random.random(len(rides))
    giveaways = {
        "copy": rating,
        "only_if_low": np.where(rating <= 3, 5.0, np.nan),
        "word": np.select([rating <= 2, rating == 5], ["bad", "good"], "normal"),
        "noisy": (5 - rating).fillna(0) * 3 + random.normal(0, 1, len(rides)),
        "mostly": np.where(rating <= 3, chance < 0.9, chance < 0.03).astype(int),
        "seldom": ((rating <= 3) & (chance < 0.15)).astype(int),
    }
    honest = {"held_up_lately": rides["held_up"].where(rides.index > 3000), "lot": np.arange(len(rides)) % 97}
    workspace.load(save(tmp_path, rides.assign(**giveaways, **honest)))
    kept = training_columns(workspace)
    assert kept >= {"held_up", "surge", "payment", "fare", "discount", *honest}
    assert kept.isdisjoint(giveaways)

    workspace.load(tmp_path / "rides.csv", factors=["copy"])
    assert training_columns(workspace) == kept | {"copy"}


def test_with_every_ride_rated_a_copy_of_the_rating_is_still_left_out(workspace, tmp_path):
    rides = random_rides(400).dropna(subset="rating")
    workspace.load(save(tmp_path, rides.assign(outcome=rides["rating"] * 2, lot=np.arange(len(rides)) % 7)))
    assert training_columns(workspace) == {"fare", "discount", "lot"}


def test_a_backdated_lifetime_average_is_withheld_under_any_name(workspace, tmp_path):
    rides = random_rides(900, passengers=150)
    mean = rides.groupby("passenger_id")["rating"].mean().round(2)
    profiles = pd.DataFrame({"avg_rating": mean, "standing": mean, "age": 20 + np.arange(len(mean)) % 40})
    workspace.load(save(tmp_path, rides))
    file = save(tmp_path, profiles.reset_index().assign(updated_at="2023-01-01"), "passengers.csv")
    assert workspace.load(file, table="passengers").extra_columns["avg_rating"] == "feedback"
    assert training_columns(workspace) == {"fare", "discount", "age"}

    workspace.load(file, table="passengers", factors=["avg_rating"])
    assert training_columns(workspace) == {"fare", "discount", "age", "avg_rating"}


def test_retrain_replaces_a_model_that_learned_a_giveaway(planted, tmp_path, monkeypatch):
    rides, _ = planted
    workspace = quick_workspace(tmp_path / "workspace", LINEAR)
    workspace.load(save(tmp_path, rides.assign(case_opened=(rides["rating"] <= 3).astype(int))[:1500]))
    with monkeypatch.context() as as_an_earlier_release:
        as_an_earlier_release.setattr("ml.rating.leakage.find_giveaways", lambda *_: [])
        workspace.train()
    assert "case_opened" in set(workspace.factors()["factor"])

    night = workspace.retrain()
    assert night.rating["outcome"] == "promote" and "'case_opened'" in night.attention[0]
    assert any("'case_opened' of rides was left out" in warning for warning in night.warnings)
    assert "case_opened" not in set(workspace.factors()["factor"])
    assert workspace.retrain(force=True).rating["outcome"] == "wait"

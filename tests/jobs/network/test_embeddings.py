"""What a run's embeddings give its user: good neighbours, for everyone with a trip, that hold still."""

import shutil

import numpy as np
import pandas as pd
import pytest

from ridegraph import InputError, Workspace
from tests.districts import district_of, district_rides, gap_recovered
from tests.samples import quick_workspace, save

SETTINGS = "[phine]\nmembers = 1\nofat_rides = 30\nlayout_landmarks = 24\n[retrain]\nintent = false\n"
TRIPS = district_rides(300).drop(columns=["driver_id", "rating"])
EARLY = int(len(TRIPS) / 1.02)


def ten_nearest(workspace, ids):
    vectors = workspace.embeddings("passenger").set_index("id").loc[ids].to_numpy()
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.argsort(-(unit @ unit.T))[:, 1:11]


def staying(before, after):
    return (before[:, :, None] == after[:, None, :]).sum(axis=(1, 2)).mean()


@pytest.fixture(scope="module")
def _bicycles(built_once):
    def trained_without_drivers(folder):
        workspace = quick_workspace(folder / "workspace", SETTINGS)
        workspace.load(save(folder, TRIPS[:EARLY]))
        workspace.train()

    return built_once(trained_without_drivers) / "workspace"


@pytest.fixture
def bicycles(_bicycles, tmp_path):
    """A workspace trained on trips that have no driver and no rating."""
    return Workspace(shutil.copytree(_bicycles, tmp_path / "bicycles"))


def test_trips_with_no_driver_give_neighbours_that_hold_through_a_seed_and_a_retrain(bicycles, tmp_path):
    first = bicycles.embeddings("passenger").set_index("id")
    nearest = ten_nearest(bicycles, first.index)
    assert (district_of(first.index)[nearest] == district_of(first.index)[:, None]).mean() > 0.99
    result = bicycles.train(seed=1, serve=False)
    assert result.embedding_metrics["recall"] > 2 * result.embedding_metrics["recall_of_popularity"]
    bicycles.promote(result.run)
    assert 8 < staying(nearest, ten_nearest(bicycles, first.index)) < 10

    bicycles.load(save(tmp_path, TRIPS[EARLY:]))
    verdict = bicycles.retrain().rating
    assert verdict["outcome"] == "promote" and verdict["run"] == bicycles.status().run != result.run
    assert staying(nearest, ten_nearest(bicycles, first.index)) > 7
    now = bicycles.embeddings("passenger").set_index("id").loc[first.index]
    moved = np.linalg.norm(now - first, axis=1) / np.linalg.norm(first, axis=1)
    assert np.median(moved) < 0.2  # the very coordinates, and not only the distances


def test_a_newcomer_is_embedded_from_their_first_trips_without_a_retrain(bicycles, tmp_path):
    bicycles.train(seed=1)  # whose vectors are rotated to the first run's, as its cells' must be
    trips = TRIPS.query("passenger_id == 'p7'").head(3).assign(passenger_id="new", ride_id=["a", "b", "c"])
    bicycles.load(save(tmp_path, trips.assign(start_at=trips["start_at"] + pd.Timedelta(days=120), end_at=None)))
    found = bicycles.neighbours("passenger", "new")
    assert set(district_of(found["id"])) == set(district_of(["p7"])) and found["similarity"].min() > 0.7
    ((in_graph,),) = bicycles.query("MATCH (p:Passenger {id: 'new'}) RETURN p.embedding").rows
    assert np.allclose(in_graph, bicycles.embeddings("passenger").set_index("id").loc["new"], atol=1e-6)
    alike = bicycles.create_cohort("alike", like=["new"], size=20, holdout=0).members["passenger_id"]
    assert set(district_of(alike)) == set(district_of(["p7"]))


def test_retrain_keeps_the_serving_run_when_the_new_vectors_are_clearly_worse(bicycles, tmp_path):
    later = TRIPS.sample(frac=1, random_state=0)
    start = TRIPS["start_at"] + pd.Timedelta(days=120)
    later = later.assign(ride_id="later-" + later["ride_id"], start_at=start.to_numpy(), end_at=None)
    bicycles.load(save(tmp_path, later[:1000]))
    settings = bicycles.path / "ridegraph.toml"
    settings.write_text(SETTINGS.replace("[phine]\n", "[phine]\npropagation = false\nwarm_up_steps = 1\n"))
    serving, verdict = bicycles.status().run, bicycles.retrain().rating
    assert verdict["outcome"] == "reject" and "embeddings are clearly worse" in verdict["reason"]
    assert bicycles.status().run == serving


def test_the_study_sets_the_vectors_beside_the_baselines(bicycles, cli):
    rows = pd.DataFrame(cli("study", "embeddings", "--seeds", 1, "--workspace", bicycles.path, "--json")["rows"])
    recall = rows.set_index(["entity", "method"])["recall"].unstack()
    assert list(recall.index) == ["passenger", "spot"]
    assert set(recall) == {"phine", "popularity", "counts", "svd", "fastrp"}
    assert (recall["phine"] > 2 * recall["popularity"]).all()
    assert (recall["phine"] > 0.9 * recall[["counts", "fastrp"]].max(axis=1)).all()
    with pytest.raises(InputError, match="Leave out --split"):
        bicycles.study("embeddings", split="passenger")


@pytest.mark.slow
def test_those_who_only_requested_are_told_apart_and_phine_learns_the_districts_taste(tmp_path):
    rides = district_rides(1500, rides_each=5)
    asked = rides[rides["rating"].isna() & (rides["passenger_id"].str.len() <= 3)].assign(status="cancelled")
    asked = asked.assign(passenger_id=asked["passenger_id"].str.replace("p", "q"), ride_id="q" + asked["ride_id"])
    workspace = quick_workspace(tmp_path / "workspace", SETTINGS)
    workspace.load(save(tmp_path, pd.concat([rides.assign(status="completed"), asked])))
    run = workspace.train(model="phine").run
    assert gap_recovered(pd.read_parquet(workspace.path / "runs" / run / "evaluation.parquet")) > 0.7
    found = workspace.neighbours("passenger", "q8", top=50)["id"]
    assert set(district_of(found)) == set(district_of(["q8"])) and found.str.startswith("p").mean() > 0.5

    workspace.forget("d5")
    drivers = set(pd.read_parquet(workspace.path / "runs" / run / "cell-vectors.parquet")["driver_id"].dropna())
    assert "d5" not in drivers and "d6" in drivers

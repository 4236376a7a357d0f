"""The main job on a real fleet's rides, from the command line, on both stores."""

import json
import stat
from pathlib import Path

import pandas as pd
import psutil
import pytest

from ridegraph import Workspace
from tests.samples import QUICK, answer, assert_same_graph, command, printed, write


def main_job(folder, rides):
    def run(*arguments):
        return json.loads(printed(*arguments, "--json", "--workspace", folder / "ridegraph-workspace"))

    report = run("load", rides, "--map", "rating=driver_score")
    write(folder / "ridegraph-workspace", QUICK, "ridegraph.toml")
    results = {"load": report, "status": run("status"), "train": run("train", "--device", "cpu")}
    results["pairs"] = run("query", "MATCH ()-[r:RODE_WITH]->() RETURN count(r)")["rows"]
    for name, *options in (["predict"], ["factors"], ["embeddings", "--entity", "passenger"]):
        run(name, *options, "--out", folder / f"{name}.csv")
        results[name] = pd.read_csv(folder / f"{name}.csv")
    return results | {"workspace": Workspace(folder / "ridegraph-workspace")}


@pytest.fixture(scope="module")
def rides(real_data):
    return real_data / "lima" / "rides.csv"


@pytest.fixture(scope="module")
def embedded(rides, tmp_path_factory):
    return main_job(tmp_path_factory.mktemp("embedded"), rides)


@pytest.fixture(scope="module")
def neo4j(rides, java_and_maven, tmp_path_factory):
    folder = tmp_path_factory.mktemp("own server é")
    try:
        answer("neo4j", "start", cwd=folder)
        yield main_job(folder, rides)
    finally:
        answer("neo4j", "stop", cwd=folder)


def test_without_a_mapping_the_load_stops_and_names_both_scores(rides, tmp_path):
    done = command("load", rides, cwd=tmp_path)
    assert done.returncode == 2
    assert "'driver_score' or 'rider_score'" in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("store", ["embedded", "neo4j"])
def test_the_main_job(request, store):
    job = request.getfixturevalue(store)
    expected = {"rides": 12_039, "requests": 0, "rated": 4600, "drivers": 138, "passengers": 932, "store": store}
    assert {key: job["status"][key] for key in expected} == expected
    assert job["pairs"] == [[6009]]
    assert "1,068 ratings of 0" in " ".join(job["load"]["warnings"])
    assert job["train"]["metrics"]["test_rides"] == 856

    assert list(job["predict"]) == [
        "ride_id",
        "passenger_id",
        "predicted_rating",
        "unhappy_probability",
        "prior_ratings",
        "driver_id",
    ]
    assert len(job["predict"].dropna()) == 12_039 - 4600
    stars, chance = job["predict"]["predicted_rating"], job["predict"]["unhappy_probability"]
    assert 4.3 < stars.mean() < 4.8 and stars.std() > 0.1  # the rated rides have a mean of 4.6
    assert stars.corr(chance) < -0.5
    assert list(job["factors"])[:3] == ["factor", "entity", "sensitivity"]
    ranking = job["factors"].set_index("group")
    assert ranking["stars"].idxmax() == "passenger's history"  # how strictly someone rates outweighs all else
    assert ranking.iloc[0][["factor", "kind", "direction"]].tolist() == ["duration_minutes", "changeable", "down"]
    assert {"icon", "fare", "start_lat"} <= set(job["factors"]["factor"])
    assert "rider_score" not in " ".join(ranking["members"])
    assert list(job["embeddings"]) == ["id", *(f"e{i}" for i in range(16))]
    assert len(job["embeddings"].dropna()) == 932


def test_both_stores_give_the_same_graph_and_so_the_same_seed_the_same_predictions(embedded, neo4j):
    for before in (None, "2010-06-01"):
        assert_same_graph(*(job["workspace"].hetero_data(before=before) for job in (embedded, neo4j)))
    for output in ("predict", "factors", "embeddings"):
        pd.testing.assert_frame_equal(embedded[output], neo4j[output], check_exact=True)


def test_the_local_server_is_private_and_keeps_its_data_across_a_restart(neo4j):
    workspace = neo4j["workspace"]
    server = workspace.neo4j_status()
    assert stat.S_IMODE(Path(server.password_file).stat().st_mode) == 0o600
    listening = {link.laddr.ip for link in psutil.Process(server.pid).net_connections() if link.status == "LISTEN"}
    assert {address.removeprefix("::ffff:") for address in listening} == {"127.0.0.1"}
    assert workspace.start_neo4j() == server

    assert not workspace.stop_neo4j().running
    done = command("query", "RETURN 1", "--workspace", workspace.path)
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert "ridegraph neo4j start" in line
    assert workspace.status().rides == 12_039

    stages = []
    Workspace(workspace.path, progress=lambda stage, *_: stages.append(stage)).start_neo4j()
    assert "Writing to Neo4j" not in stages
    assert workspace.query("MATCH (r:Ride) RETURN count(r.predicted_rating)").rows == [[12_039]]

"""Kills at the steps that only Neo4j has, a server that dies, and a restored backup. The embedded store is the twin."""

import os
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from graph.server.jars import java_command
from graph.server.local import LocalServer
from ridegraph import RideGraphError, Workspace
from tests.safety.kills import Command, kill_at, leftovers, run, running, state
from tests.safety.samples import PROMOTING, RETRAIN, RIDES, TRAIN, fill_inbox, later_rides
from tests.samples import save

pytestmark = pytest.mark.xdist_group("neo4j")


@pytest.fixture
def twin(small, tmp_path):
    return Workspace(shutil.copytree(small.path, tmp_path / "twin"))


@pytest.fixture
def moved(neo4j, small, twin):
    small.rebuild(neo4j=neo4j.uri)
    return small


def test_a_load_killed_at_each_step(neo4j, workspace, tmp_path):
    twin, loads, states = Workspace(tmp_path / "twin"), [], []
    for rating in (1, 5):  # each takes back the other's ratings
        loads.append(Command("load", (save(tmp_path, RIDES[:8].assign(rating=rating), f"{rating}.csv"),)))
        twin.load(*loads[-1].arguments)
        states.append(state(twin.path))

    kill_at(workspace.path, replace(loads[0], options={"neo4j": neo4j.uri}), "0: link in Neo4j")
    workspace.load(*loads[0].arguments, neo4j=neo4j.uri)  # no workspace was committed, yet the graph is its own
    assert (state(workspace.path), leftovers(workspace.path)) == (states[0], [])

    steps = [step for step in run(workspace.path, loads[1]) if re.search("Neo4j|rename manifest", step)]
    assert (steps[0], steps[-2]) == ("0: claim Neo4j", "0: seal Neo4j")
    for number, step in enumerate(steps[1:]):
        load, new, old = loads[number % 2], states[number % 2], states[1 - number % 2]
        kill_at(workspace.path, load, step)
        assert state(workspace.path) == old._replace(graph=None), step
        workspace.load(*load.arguments)
        assert (state(workspace.path), leftovers(workspace.path)) == (new, []), step


def test_a_train_killed_with_its_embeddings_in_neo4j(moved, twin):
    twin.train(**TRAIN.options)
    kill_at(moved.path, TRAIN, "0: seal Neo4j")
    assert state(moved.path).graph is None
    moved.train(**TRAIN.options)
    assert (state(moved.path), leftovers(moved.path)) == (state(twin.path), [])


def test_a_retrain_refuses_cypher_only_while_it_writes_neo4j_and_is_finished_after_a_kill(moved, twin):
    def answer():
        try:
            return moved.query("MATCH (r:Ride) RETURN count(r)").rows[0][0]
        except RideGraphError as error:
            return str(error).partition(" by ")[0]

    for workspace in (moved, twin):
        fill_inbox(workspace.path, PROMOTING)
    twin.retrain()
    answers, updating = [], "The graph is being updated"
    with running(moved.path, RETRAIN) as process:
        for step in process.steps():
            if re.search("claim|seal|write runs", step):
                answers.append((answer(), moved.status().rides))
            if step == "1: rename manifest.json":
                assert process.kill()
                break
    assert answers == [(180, 180), (updating, 180), (259, 259), (259, 259), (updating, 259)]
    assert state(moved.path).graph is None
    assert moved.retrain().rating["outcome"] == "promote"
    assert (state(moved.path), leftovers(moved.path), len(moved.runs())) == (state(twin.path), [], 2)


def test_the_documented_backup_restores_when_neo4j_is_ahead(moved, twin, tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "operations.md").read_text()
    backup, restore = re.findall(r"```sh\n(.*?)```", manual.partition("## Backup and restore")[2], re.DOTALL)
    files, last_lines = restore.split("ridegraph rebuild")
    assert last_lines.split() == ["ridegraph", "doctor"]
    shell = {"cwd": tmp_path, "env": os.environ | {"RIDEGRAPH_WORKSPACE": str(moved.path)}, "check": True}
    subprocess.run(["sh", "-ec", backup], **shell)
    moved.load(later_rides(tmp_path))
    subprocess.run(["sh", "-ec", files], **shell)
    assert moved.doctor().query("status != 'ok'")["check"].tolist() == ["store"]
    moved.rebuild()
    assert state(moved.path) == state(twin.path)


def test_neo4j_dies_during_a_load(neo4j, moved, twin, tmp_path):
    ((home,),) = neo4j.run("SHOW SETTINGS 'server.directories.neo4j_home' YIELD value")
    server, load = LocalServer(Path(home)), Command("load", (later_rides(tmp_path),))
    twin.load(*load.arguments)
    try:
        with running(moved.path, load) as process:
            for step in process.steps():
                if step == "0: link in Neo4j":
                    server.process().kill()
        assert f"{neo4j.uri} does not answer" in str(process.error)
        assert (moved.status().rides, leftovers(moved.path)) == (180, [])
        assert "server is running" in moved.doctor().set_index("check")["remedy"]["store"]
    finally:
        if not server.process():
            server._launch(java_command())  # on the port that it had, for the tests that follow
        server.start()
    assert state(moved.path).graph is None
    moved.load(*load.arguments)
    assert state(moved.path) == state(twin.path)

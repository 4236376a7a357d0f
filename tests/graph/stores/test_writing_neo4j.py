"""The two ways into Neo4j, a change and the importer, must leave the same graph as writing it all."""

import re
import shutil
import sys
from contextlib import closing
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from graph.changes import GraphInputs, change_between
from graph.errors import GraphError
from graph.network import RunOutputs, build_network, visit_points
from graph.network_input import NetworkInput
from graph.server.local import LocalServer
from graph.spots.grid import SpotGrid
from graph.stores.neo4j_store import Neo4jStore
from graph.stores.updates import updates
from tests.samples import random_rides

ODD = 'o\'hara", \\"; é\nand a second line'
INDEXES = "SHOW INDEXES YIELD type, labelsOrTypes, state ORDER BY type, labelsOrTypes"
RIDES = random_rides(60, passengers=12, drivers=4).assign(minutes=20.0, f_note=ODD, f_fare=np.linspace(1e-7, 1e21, 60))
RIDES["start_at"] += pd.Timedelta(microseconds=1500)


def flows(rides):
    people = (pd.DataFrame({"id": sorted(set(rides[key]))}) for key in ("driver_id", "passenger_id"))
    nowhere = rides[["ride_id", "start_at", "start_lat", "start_lon"]].head(0)
    return NetworkInput(
        rides,
        nowhere.set_axis(["ride_id", "at", "lat", "lon"], axis=1),
        rides.head(3).assign(at=rides["start_at"], status=None, unserved=True).astype({"status": "str"}),
        *people,
        pd.DataFrame({"cohort": ODD, "passenger_id": rides["passenger_id"].head(1), "arm": "control"}),
    )


def inputs(rides):
    grid = SpotGrid.build(*visit_points(flows(RIDES)).to_numpy().T, min_visits=10)
    vectors = pd.DataFrame({"id": ["d0", "d2"], "e0": [0.1, 1e-9], "e1": [-3, 1 / 3]})
    return GraphInputs(flows(rides), grid, RunOutputs(embeddings={"driver": vectors}))


def network(rides):
    return build_network(*inputs(rides))


def everything(neo4j):
    nodes = neo4j.run("MATCH (n:!RideGraph) RETURN labels(n), properties(n)")
    links = neo4j.run("MATCH (a)-[r]->(b) RETURN [a.id, type(r), b.id, b.name], properties(r)")
    return sorted(repr((names, sorted(properties.items()))) for names, properties in nodes + links)


@pytest.fixture
def server(neo4j):
    ((home,),) = neo4j.run("SHOW SETTINGS 'server.directories.neo4j_home' YIELD value")
    return LocalServer(Path(home))


@pytest.fixture
def sent():
    return []


@pytest.fixture
def store(server, tmp_path, sent):
    opened = Neo4jStore(server.bolt(), tmp_path, "ours", server=server, progress=lambda *step: sent.append(step))
    with closing(opened):
        yield opened


@pytest.fixture
def all_are_large(monkeypatch):
    monkeypatch.setattr("graph.stores.neo4j_store.WORTH_IMPORTING", 0)


def test_differences_add_up_to_the_whole(neo4j, store, monkeypatch, caplog):
    monkeypatch.setattr("graph.stores.updates._BATCH", 15)
    monkeypatch.setattr("graph.stores.updates._REWEIGHED", 8)
    moved = RIDES.assign(end_lat=RIDES["end_lat"].mask(RIDES.index % 9 == 0, 45.0), rating=RIDES["rating"].shift())
    states = [RIDES[10:40], RIDES, moved[moved["driver_id"] != "d1"]]
    store.write(network(states[0]), "first")
    for old, new in pairwise(states):
        for _ in range(2):  # the second time changes nothing
            store.apply(change_between(inputs(old), inputs(new)), "changed")
        updated = everything(neo4j)
        store.write(network(new), "whole")
        assert updated == everything(neo4j)
    assert "will be retried" not in caplog.text


def test_a_transaction_that_links_or_deletes_runs_beside_no_other():
    phases = updates(change_between(inputs(RIDES[:40]), inputs(RIDES[5:])))
    locking = [phase for phase in phases if re.search("CREATE|DELETE", str([e.statement for c in phase for e in c]))]
    assert [len(phase) for phase in locking] == [1, 1]


def test_a_new_column_or_grid_needs_a_whole_write():
    old = inputs(RIDES)
    assert change_between(old, inputs(RIDES.assign(f_fare="dear"))) is None
    assert change_between(old, old._replace(grid=replace(old.grid, generation=9))) is None


def test_a_failed_import_leaves_the_graph_as_it_was(neo4j, store, monkeypatch):
    store.write(network(RIDES[:5]), "old")
    before = everything(neo4j)
    monkeypatch.setattr("graph.stores.neo4j_store.WORTH_IMPORTING", 0)
    failing = [sys.executable, "-c", "exit('IOException: No space left on device')"]
    monkeypatch.setattr("graph.server.importer.java_command", lambda: failing)
    with pytest.raises(GraphError, match="No space left"):
        store.write(network(RIDES), "new")
    assert store.holds("old")
    assert everything(neo4j) == before


def test_what_someone_adds_during_an_import_is_not_replaced(neo4j, store, monkeypatch, all_are_large):
    def importing(_, folder):
        folder.mkdir()
        neo4j.run("CREATE (:Invoice)")

    monkeypatch.setattr("graph.stores.neo4j_store.import_network", importing)
    store.write(network(RIDES), "new")
    assert neo4j.run("MATCH (n:Invoice|Ride) RETURN count(n)") == [[61]]


def test_a_database_with_a_users_property_on_a_relationship_is_not_imported_over(neo4j, store, sent, monkeypatch):
    store.write(network(RIDES[:5]), "old")
    neo4j.run("MATCH ()-[r:DROVE]->() SET r.checked = true")
    monkeypatch.setattr("graph.stores.neo4j_store.WORTH_IMPORTING", 0)
    store.write(network(RIDES[:6]), "new")
    assert {stage for stage, *_ in sent} == {"Writing to Neo4j"}
    assert neo4j.run("MATCH ()-[r:DROVE]->() RETURN count(r.checked), count(r)") == [[5, 6]]


def test_a_database_with_a_users_constraint_is_not_imported_over(neo4j, store, sent, all_are_large):
    neo4j.run("CREATE CONSTRAINT theirs FOR (r:Ride) REQUIRE r.f_fare IS UNIQUE")
    try:
        store.write(network(RIDES[:5]), "new")
    finally:
        neo4j.run("DROP CONSTRAINT theirs")
    assert {stage for stage, *_ in sent} == {"Writing to Neo4j"}


@pytest.mark.parametrize("steps", range(4))
def test_a_restart_cut_short_ends_with_one_whole_database(tmp_path, monkeypatch, steps):
    files = [Path(area, "neo4j", "file") for area in ("databases", "transactions")]
    for data, content in ((tmp_path / "home" / "data", "old"), (tmp_path / "data", "new")):
        for file in files:
            (data / file).parent.mkdir(parents=True)
            (data / file).write_text(content)
    server = LocalServer(tmp_path / "home")
    server.password_file.touch()
    monkeypatch.setattr("graph.server.local.java_command", lambda: [shutil.which("true")])
    monkeypatch.setattr(LocalServer, "_answering", lambda self: self.stop())
    left, rename = iter(range(steps)), Path.rename

    def rename_until_killed(*paths):
        with pytest.raises(GraphError, match="being updated"):
            LocalServer(server.home).resume()
        rename(*paths) if next(left, None) is not None else sys.exit()

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Path, "rename", rename_until_killed)
        patch.setattr(LocalServer, "_answering", lambda self: sys.exit())
        server.replace_database(tmp_path / "data")
    assert server.is_restarting()
    server.resume()
    assert {(server.home / "data" / file).read_text() for file in files} == {"new" if steps else "old"}
    assert not list(server.home.glob("incoming*"))


def test_an_import_gives_the_graph_that_statements_give(neo4j, store, server, monkeypatch, tmp_path):
    whole = network(RIDES)
    store.write(whole, "stated")
    neo4j.run("CREATE INDEX theirs FOR (r:Ride) ON r.rating")
    neo4j.run("CALL db.awaitIndexes()")
    stated, indexes = everything(neo4j), neo4j.run(INDEXES)
    first = server.process().pid
    monkeypatch.setattr("graph.stores.neo4j_store.WORTH_IMPORTING", 0)
    store.write(whole, "imported")
    assert server.process().pid != first
    assert store.holds("imported")
    with server.bolt().driver() as driver:  # the first one's bookmarks count the old database's transactions
        imported = type(neo4j)(server.bolt(), driver)
        assert (everything(imported), imported.run(INDEXES)) == (stated, indexes)
        imported.run("DROP INDEX theirs")
    assert not (tmp_path / "imported").exists()
    assert store.is_intact("imported")

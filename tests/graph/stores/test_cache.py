"""The embedded graph is built when something first needs it, and kept until its inputs change."""

import errno
import tempfile
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from ridegraph import Workspace
from ridegraph.workspace.commit import begin_transaction
from ridegraph.workspace.folder import Folder
from tests.samples import RIDES, write

pytestmark = pytest.mark.slow

COUNT = "MATCH (r:Ride) RETURN count(r), count(r.rating)"
LATE_RATING = "ride_id,rating\nr3,1\n"
STORING = "Storing the graph"


@pytest.fixture
def stages():
    return []


@pytest.fixture
def loaded(tmp_path, stages):
    workspace = Workspace(tmp_path / "workspace", progress=lambda stage, *_: stages.append(stage))
    workspace.load(write(tmp_path, RIDES))
    return workspace


def test_changes_and_checks_build_nothing_and_the_first_query_does(loaded, stages, tmp_path):
    assert "grid" in Folder(loaded.path).manifest().record
    loaded.load(write(tmp_path, LATE_RATING))
    loaded.undo()
    loaded.create_cohort("few", ids=["ann"])
    loaded.status()
    assert set(loaded.doctor()["status"]) == {"ok"}
    assert not list(loaded.path.glob("graph/*"))
    with begin_transaction(Folder(loaded.path), "a writer"):
        assert loaded.query(COUNT).rows == [[3, 2]]
    assert loaded.query("MATCH (p)-[:IN_COHORT]->(c) RETURN p.id, c.name").rows == [["ann", "few"]]
    assert stages.count(STORING) == 1


def test_the_cache_is_kept_until_its_inputs_change(loaded, stages, tmp_path):
    loaded.query(COUNT)
    loaded.load(write(tmp_path, RIDES))
    loaded.load(write(tmp_path, "name,category\nZoo,park\n"), table="pois")
    loaded.undo()
    assert (loaded.query(COUNT).rows, stages.count(STORING)) == ([[3, 2]], 1)
    loaded.load(write(tmp_path, LATE_RATING))
    assert (loaded.query(COUNT).rows, stages.count(STORING)) == ([[3, 3]], 2)


def test_a_map_query_that_moves_now_past_a_booking_changes_the_graph(loaded, tmp_path):
    unserved = "MATCH (:Passenger {id: 'dee'})-[r:REQUESTED]->() RETURN r.unserved"
    booking = "ride_id,passenger_id,requested_at,start_at,start_lat,start_lon\n"
    loaded.load(write(tmp_path, f"{booking}r9,dee,2024-05-05 08:00,2024-05-05 18:00,45,10\n"))
    assert loaded.query(unserved).rows == [[False]]
    loaded.load(write(tmp_path, "passenger_id,at,category\nann,2024-05-05 20:00,park\n"), table="queries")
    assert loaded.query(unserved).rows == [[True]]


def test_forget_deletes_every_cached_graph(loaded, tmp_path):
    loaded.query(COUNT)
    loaded.load(write(tmp_path, LATE_RATING))
    loaded.query(COUNT)
    assert len(list(loaded.path.glob("graph/*/graph.lbug"))) == 2
    loaded.forget("ann")
    assert not list(loaded.path.glob("graph/*"))
    assert loaded.query("MATCH (p:Passenger {id: 'ann'}) RETURN p").rows == []


def test_a_second_reader_waits_for_the_first_to_build(loaded, stages):
    waiting, answers = Event(), []

    def second_asks_midway(stage, *_):
        if stage == STORING:
            answers.append(pool.submit(second.query, COUNT))
            assert waiting.wait(60)

    second = Workspace(loaded.path, progress=lambda stage, *_: (stages.append(stage), waiting.set()))
    stages.clear()
    with ThreadPoolExecutor(1) as pool:
        first = Workspace(loaded.path, progress=second_asks_midway).query(COUNT)
    assert first.rows == answers[0].result().rows == [[3, 2]]
    assert stages == ["Waiting for another command to build the graph"]


@pytest.mark.parametrize("code", [errno.EACCES, errno.EROFS])
def test_a_reader_who_may_not_write_is_answered_from_a_graph_that_is_not_kept(loaded, tmp_path, monkeypatch, code):
    def refuse(*_):  # permissions would not stop the tests where they run as root
        raise OSError(code, "not writable")

    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    monkeypatch.setattr(Folder, "area", refuse)
    assert loaded.query(COUNT).rows == [[3, 2]]
    assert [*loaded.path.glob("graph/*"), *temporary.iterdir()] == []

"""A graph that an earlier release wrote is rebuilt on its first use, on both stores."""

import errno
import json
import shutil

import pytest

from ridegraph import InputError, RideGraphError, Workspace
from ridegraph.jobs.network.publish import holds_outdated
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.stores import open_store
from tests.samples import RIDES, write
from tests.workspace.stored.make import STORED

MINUTES = "MATCH (r:Ride) WHERE r.end_at IS NOT NULL RETURN count(r), count(r.minutes)"


def state(workspace):
    folder = Folder(workspace.path)
    with open_store(folder, folder.manifest(), lambda *_: None) as store:
        return {"current": store.holds(folder.manifest().graph), "old": holds_outdated(store, folder.manifest())}


@pytest.mark.slow
@pytest.mark.parametrize("archive", sorted(STORED.glob("format-*.zip")), ids=lambda path: path.stem)
def test_a_stored_workspace_has_minutes_at_its_first_query_and_is_rebuilt_once(archive, tmp_path):
    shutil.unpack_archive(archive, tmp_path)
    stages = []
    old = Workspace(tmp_path, progress=lambda stage, *_: stages.append(stage))
    assert state(old) == {"current": False, "old": True}
    for _ in range(2):
        ((rides, with_minutes),) = old.query(MINUTES).rows
        assert rides == with_minutes > 0
    assert stages.count("Storing the graph") == 1
    assert state(old) == {"current": True, "old": False}


@pytest.fixture
def old_on_neo4j(neo4j, workspace, tmp_path):
    """A workspace whose Neo4j has no format number, minutes or counts of cohorts, and a factor that is gone."""
    workspace.load(write(tmp_path, RIDES), neo4j=neo4j.uri)
    ((sealed,),) = neo4j.run("MATCH (stamp:RideGraph) RETURN stamp.counts")
    counts = {name: count for name, count in json.loads(sealed).items() if "cohort" not in name.lower()}
    neo4j.run(f"MATCH (stamp:RideGraph) SET stamp.counts = '{json.dumps(counts)}' REMOVE stamp.format")
    neo4j.run("MATCH (r:Ride) SET r.f_retired = 1 REMOVE r.minutes")
    return workspace


@pytest.mark.parametrize("first_use", ["query", "load"])
def test_an_old_graph_on_neo4j_is_known_as_ours_and_replaced_whole(neo4j, old_on_neo4j, tmp_path, first_use):
    assert state(old_on_neo4j) == {"current": False, "old": True}
    if first_use == "load":
        old_on_neo4j.load(write(tmp_path, "ride_id,rating\nr3,1\n"))
    assert old_on_neo4j.query(MINUTES).rows == [[3, 3]]
    assert state(old_on_neo4j) == {"current": True, "old": False}
    assert neo4j.run("MATCH (r:Ride) RETURN count(r), count(r.f_retired)") == [[3, 0]]


@pytest.mark.parametrize("code", [errno.EACCES, errno.EROFS])
def test_a_reader_who_may_not_write_is_told_why_the_graph_cannot_be_read(old_on_neo4j, monkeypatch, code):
    def refuse(*_):  # permissions would not stop the tests where they run as root
        raise OSError(code, "not writable")

    monkeypatch.setattr("filelock.FileLock.acquire", refuse)
    with pytest.raises(RideGraphError, match=r"from an earlier release.*may not write.*ridegraph rebuild"):
        old_on_neo4j.query(MINUTES)


def test_an_old_graph_with_a_users_nodes_beside_it_is_left_alone(neo4j, old_on_neo4j):
    neo4j.run("CREATE (:Cohort {name: 'theirs'})")
    with pytest.raises(InputError, match="did not write"):
        old_on_neo4j.query(MINUTES)
    assert neo4j.run("MATCH (n) RETURN count(n.f_retired), count(n.name)") == [[3, 1]]

import pytest

from ridegraph import RideGraphError
from tests.samples import random_rides, save, snapshot, write


def test_a_load_that_cannot_fit_says_so_before_it_starts(workspace, tmp_path, monkeypatch, graphless):
    rides, late = save(tmp_path, random_rides(200)), write(tmp_path, "ride_id,rating\nr00001,5\n", "late.csv")
    monkeypatch.setattr("ridegraph.memory.cgroup_room", lambda _: [100_000])
    with pytest.raises(RideGraphError, match=r"To load .* GiB of memory"):
        workspace.load(rides)
    assert not workspace.path.exists()
    with monkeypatch.context() as patch:
        patch.setenv("RIDEGRAPH_SKIP_MEMORY_CHECK", "1")
        workspace.load(rides)
    assert workspace.load(late).updated == 1  # which needs no room for the other rides
    files = snapshot(workspace.path)
    with pytest.raises(RideGraphError, match=r"To write the rides .* GiB of memory"):
        workspace.load(write(tmp_path, "ride_id,surge\nr00001,2\n", "new-column.csv"))
    assert snapshot(workspace.path) == files


@pytest.mark.slow
def test_a_graph_that_cannot_fit_is_not_begun(workspace, tmp_path, monkeypatch):
    workspace.load(save(tmp_path, random_rides(200)))
    with monkeypatch.context() as patch:
        patch.setattr("ridegraph.memory.cgroup_room", lambda _: [100_000])
        with pytest.raises(RideGraphError, match=r"To build the graph of 200 rides.* GiB of memory"):
            workspace.query("MATCH (r:Ride) RETURN count(r)")
    assert workspace.query("MATCH (r:Ride) RETURN count(r)").rows[0][0] == 200

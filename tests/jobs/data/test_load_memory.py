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
    files = snapshot(workspace.path)
    with pytest.raises(RideGraphError, match="GiB of memory"):  # the file is tiny, but the whole graph is built again
        workspace.load(late)
    assert snapshot(workspace.path) == files
    with pytest.raises(RideGraphError, match="GiB of memory"):
        workspace.load(late, dry_run=True)
    assert workspace.load(write(tmp_path, "poi_id,category\n1,Bar\n", "pois.csv"), table="pois").added == 1

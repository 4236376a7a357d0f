import json
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from ridegraph import InputError, Workspace
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record import loads
from ridegraph.workspace.record.record import Record
from tests.samples import RIDES, printed, random_rides, save, snapshot, stored, write

pytestmark = pytest.mark.slow


def spots(workspace):
    folder = Folder(workspace.path)
    return Record(folder, folder.manifest()).grid.spots[["id", "lat"]].to_numpy().tolist()


def test_an_undo_restores_the_rows_and_graph_and_spots_keep_their_ids(workspace, tmp_path):
    workspace.load(write(tmp_path, RIDES))
    before, drawn = stored(workspace), spots(workspace)
    bad = pd.concat([random_rides(40), pd.DataFrame({"ride_id": ["r1", "r3"], "rating": 1})]).assign(junk="x")
    workspace.load(save(tmp_path, bad, "bad.csv"))
    workspace.create_cohort("all", random=True, top=1)
    assert spots(workspace) == drawn

    files = snapshot(workspace.path)
    assert "40 rows of rides removed, and 2 restored" in printed("undo", "--dry-run", "--workspace", workspace.path)
    assert snapshot(workspace.path) == files
    assert workspace.undo().files == ["bad.csv"]
    pd.testing.assert_frame_equal(stored(workspace), before)
    graph = "MATCH (r:Ride) WITH sum(r.rating) AS stars MATCH (p:Passenger)-[:IN_COHORT]->() RETURN stars, count(p)"
    assert workspace.query(graph).rows == [[5 + 3, 3]]
    log = json.loads(printed("loads", "--json", "--workspace", workspace.path))
    assert [row[-2:] for row in log["rows"]] == [[False, True], [True, False]]  # undone, undoable


def test_undoing_a_wrong_first_load_takes_back_its_flags_and_grid(workspace, tmp_path):
    file = write(tmp_path, RIDES.replace("2024-05-0", "05/0").replace(" ", "/2024 "))
    workspace.load(file, date_order="dmy", timezone="Asia/Tokyo", mapping={"fare": "rating"}, ignore="fare")
    workspace.load(file)  # the same again is the same load
    workspace.undo()
    assert (workspace.status().spots, workspace.status().tables) == (0, {})
    with pytest.raises(InputError, match="--date-order"):
        workspace.load(file, dry_run=True)
    assert workspace.load(file, date_order="mdy", timezone="Europe/Rome").columns["fare"] == "fare"
    assert spots(workspace)[0][0].startswith("g2-")


def test_correcting_swapped_coordinates_draws_the_spots_again(workspace, tmp_path):
    file = save(tmp_path, random_rides(40).drop(columns=["ride_id", "end_lat", "end_lon"]))
    workspace.load(file, mapping={"start_lat": "start_lon", "start_lon": "start_lat"})
    workspace.load(file, mapping={"start_lat": "start_lat", "start_lon": "start_lon"})
    assert workspace.status().rides == 40
    assert {(name[:2], round(lat)) for name, lat in spots(workspace)} == {("g2", 45)}


def test_an_earlier_load_is_undone_by_its_file_and_its_ratings_wait(graphless, workspace, tmp_path):
    rides = random_rides(6).assign(rating=None)
    workspace.load(save(tmp_path, rides[:4], "monday.csv"))
    workspace.load(save(tmp_path, rides[3:], "tuesday.csv"))
    workspace.load(write(tmp_path, "ride_id,rating\nr00000,1\nr00003,4\n", "late.csv"))
    report = workspace.undo("monday.csv")
    assert (report.removed, report.restored) == (3, 0)
    assert "1 row of other loads, such as ratings, will wait" in report.warnings[0]
    assert stored(workspace)["rating"].fillna(0).tolist() == [4, 0, 0]
    for name, message in (("monday.csv", "undone already"), ("friday.csv", "no load or loaded file")):
        with pytest.raises(InputError, match=message):
            workspace.undo(name)
    workspace.load(tmp_path / "monday.csv")
    assert stored(workspace)["rating"].fillna(0).tolist() == [1, 0, 0, 4, 0, 0]


def test_old_loads_are_folded_away_without_loss(graphless, workspace, tmp_path, monkeypatch):
    monkeypatch.setattr(loads, "UNDOABLE", 3)
    names = [workspace.load(write(tmp_path, f"name,category\np{i},cafe\n"), table="pois").load for i in range(5)]
    assert workspace.loads()["undoable"].tolist() == [False, False, True, True, True]
    with pytest.raises(InputError, match="cannot be undone"):
        workspace.undo(names[0])
    workspace.undo(names[2])
    assert stored(workspace, "pois")["name"].tolist() == ["p0", "p1", "p3", "p4"]


row = st.tuples(st.sampled_from("ab"), st.sampled_from(["ann", "bob", ""]), st.sampled_from(["1", "5", ""]))


@settings(max_examples=2, phases=[Phase.explicit, Phase.generate])
@given(st.lists(st.lists(row, min_size=1, max_size=3), min_size=3, max_size=3), st.integers(0, 1))
@example([[("b", "", "5")], [("a", "bob", "1")], [("a", "", "5"), ("a", "ann", "")]], 1)
def test_undoing_a_load_leaves_what_the_others_alone_would_have(batches, undone):
    with tempfile.TemporaryDirectory() as scratch, pytest.MonkeyPatch.context() as patch:
        for job in ("load", "undo"):
            patch.setattr(f"ridegraph.jobs.data.{job}.publish", lambda *_: None)
        workspaces = Workspace(Path(scratch, "all")), Workspace(Path(scratch, "others"))
        for i, batch in enumerate(batches):
            rows = "".join(f"{','.join(cells)},d{i},2024-05-01 08:00,45,10\n" for cells in [*batch, (f"r{i}", "", "")])
            file = write(
                Path(scratch), f"ride_id,passenger_id,rating,driver_id,start_at,start_lat,start_lon\n{rows}", f"{i}.csv"
            )
            for workspace in workspaces[: 1 if i == undone else 2]:
                workspace.load(file, allow_rejects=True)
        workspaces[0].undo(f"{undone}.csv")
        pd.testing.assert_frame_equal(*map(stored, workspaces))

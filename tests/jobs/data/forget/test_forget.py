import json
from pathlib import Path

import pandas as pd
import pytest
import safetensors.numpy

from ridegraph import InputError
from ridegraph.workspace.commit import Transaction
from tests.jobs.data.forget.search import holding
from tests.samples import RIDES, printed, save, snapshot, stored, write


def test_nothing_of_a_passenger_stays_and_the_model_still_serves(graphless, upgraded, tmp_path):
    rides, run = (
        stored(upgraded).rename(columns={"f_payment": "payment"}),
        upgraded.path / "runs" / upgraded.status().run,
    )
    who = rides["passenger_id"].value_counts().index[0]
    theirs = rides[rides["passenger_id"] == who]
    alone = theirs.loc[~theirs["ride_id"].isin(rides.drop(theirs.index)["ride_id"]), "ride_id"]
    other, third = rides.loc[rides["passenger_id"] != who, "passenger_id"].unique()[:2]
    late = pd.concat(
        [
            theirs[:1].assign(ride_id="x", start_at="soon", requested_at="soon"),
            theirs[1:2].assign(payment="Ann's own card"),
        ]
    )
    upgraded.load(save(tmp_path, late), allow_rejects=True)
    upgraded.create_cohort("listed", ids=[who, other, third], suppress=[third])
    upgraded.query("RETURN 1")  # builds the graph
    pd.DataFrame({"id": [who, other], "x": 0.0}).to_parquet(run / "layout-passenger.parquet")
    model = run / "model.json"
    model.write_text(model.read_text().replace('"cash"', '"Ann\'s own card"'))  # as if it had been learned
    (upgraded.path / "jobs").mkdir()
    write(upgraded.path / "jobs", json.dumps({"warnings": [f"such as {who!r}"]}), "latest.json")
    before = pd.read_parquet(run / "predictions.parquet").set_index(["ride_id", "passenger_id"])
    place = pd.read_parquet(run / "nodes.parquet").query("entity == 'passenger'")["id"].tolist().index(who)
    assert {"model.json", "nodes.parquet", "graph.lbug"} <= {
        Path(file).name for file in holding(upgraded, who, "own card")
    }

    files = snapshot(upgraded.path)
    foreseen = upgraded.forget(who, dry_run=True)
    assert snapshot(upgraded.path) == files
    report = upgraded.forget(who)
    assert (report.removed, report.outputs) == (foreseen.removed, foreseen.outputs)
    assert report.removed["rides"] == len(theirs)
    assert holding(upgraded, who, "own card") == []
    for table in (stored(upgraded, "stops"), pd.read_parquet(run / "predictions.parquet")):
        assert not table["ride_id"].isin(alone).any()
    own = safetensors.numpy.load_file(run / "weights.safetensors")["encoders.passenger.own.weight"]
    assert not own[place + 1].any() and own[place + 2].any()
    assert pd.read_parquet(run / "layout-passenger.parquet")["id"].tolist() == [other]

    after = upgraded.predict(include_rated=True).set_index(["ride_id", "passenger_id"])["predicted_rating"]
    assert after.corr(before["predicted_rating"]) > 0.99
    assert who not in set(upgraded.predict(include_rated=True, run=min(run.parent.iterdir()).name)["passenger_id"])
    upgraded.undo()
    assert holding(upgraded, who) == []


@pytest.mark.slow
def test_the_next_export_does_not_bring_them_back_until_they_are_readmitted(graphless, workspace, tmp_path):
    file = write(tmp_path, RIDES)
    workspace.load(file)
    assert json.loads(printed("forget", "ann", "--json", "--workspace", workspace.path))["removed"] == {"rides": 3}
    assert stored(workspace)["passenger_id"].tolist() == ["bob", "cy", "cy"]
    report = workspace.load(file)
    assert (report.unchanged, report.rejected, report.rejects_file) == (3, 3, None)
    stops = write(tmp_path, "ride_id,at,lat,lon\nr1,2024-05-01 08:10,45,10\nr2,2024-05-02 08:10,45,10\n", "stops.csv")
    assert workspace.load(stops, table="stops").rejected == 1
    assert workspace.readmit("ann") == 1
    assert workspace.load(file).added == 3


@pytest.mark.slow
def test_a_driver_goes_with_their_rides_even_if_the_command_is_killed(graphless, workspace, tmp_path, monkeypatch):
    text = RIDES.replace("dan", "driver-dan").replace("cy,", "eve,")
    workspace.load(write(tmp_path, text.replace("r3,ann,eve", "r3,ann,driver-dan")))
    workspace.load(write(tmp_path, text + "r9,x,driver-dan,torn\nr8,y,eve,torn\n", "b.csv"), allow_rejects=True)
    for ids, message in ((["eve"], "--entity"), (["nobody"], "No table holds"), ([], "Name each person")):
        with pytest.raises(InputError, match=message):
            workspace.forget(*ids)

    def killed(change):
        if change.manifest.erasing is not None:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Transaction, "finish_erasing", killed)
        workspace.forget("driver-dan")
    assert stored(workspace)["ride_id"].tolist() == ["r3", "r4", "r5"]
    assert holding(workspace, "driver-dan")
    workspace.undo()  # as any other writer would, it finishes the work first
    assert holding(workspace, "driver-dan") == []
    assert stored(workspace)["ride_id"].tolist() == ["r3", "r4", "r5"]
    assert "r8,y,eve" in Path(next(workspace.path.glob("rejects/*"))).read_text()

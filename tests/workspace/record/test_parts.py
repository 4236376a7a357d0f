"""A table that grows by parts is the table that whole merges give."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc
import pytest

from ridegraph import InputError, RideGraphError, Workspace
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.record import Record
from tests.samples import random_rides, save, stored

pytestmark = pytest.mark.usefixtures("graphless")
RIDES = random_rides(150, passengers=12, drivers=4)
APPENDING = "ridegraph.workspace.record.appending"
SEED = 0
KEY = ["ride_id", "passenger_id"]


def record_of(workspace):
    folder = Folder(workspace.path)
    return Record(folder, folder.manifest())


def random_loads(random):
    """Each kind of load that can touch a stored row, as its table and rows. Any may find its rides absent."""

    def some(count, first=0, last=150):
        return RIDES[first:last].sample(count, random_state=random)

    def stops(rides):
        return rides[["ride_id"]].assign(at=rides["start_at"], lat=45 + random.random() / 50, lon=10.02)

    return [
        ("rides", some(6, 100, 130)),
        ("rides", some(6, 130).drop(columns="ride_id")),
        ("rides", RIDES[130:]),  # the export's own ids, for trips that may have made-up ones
        ("rides", some(5, 0, 130).drop(columns=["ride_id", "end_lat", "end_lon"]).assign(rating=1)),
        ("rides", some(12)[["ride_id"]].assign(rating=random.integers(1, 6, 12))),
        ("rides", some(3, 0, 100).assign(passenger_id="companion")),
        ("rides", some(6, 100, 130).assign(passenger_id=None)),
        ("rides", some(3, 0, 100).assign(start_at=lambda rows: rows["start_at"] - pd.Timedelta(minutes=25))),
        ("rides", some(3).assign(status="cancelled", driver_id="other")),
        ("rides", some(3).assign(surge=1.5)),
        ("rides", RIDES[90:105]),
        ("stops", stops(RIDES[:40])),
        ("stops", stops(some(4, 0, 60))),
    ]


def outcome(workspace, step):
    try:
        report = step(workspace)
    except InputError as error:
        return str(error)
    return replace(report, load="", **({"rejects_file": None} if hasattr(report, "rejects_file") else {}))


@pytest.mark.slow
def test_any_loads_undos_and_compactions_give_what_whole_merges_give(tmp_path, monkeypatch):
    random, parts_seen = np.random.default_rng(SEED), set()
    in_parts, whole = Workspace(tmp_path / "parts"), Workspace(tmp_path / "whole")
    monkeypatch.setattr(f"{APPENDING}.MOST_PARTS", 3)
    monkeypatch.setattr("ridegraph.workspace.record.record.ROW_GROUP", 30)

    def load(number, table, rows):
        file = save(tmp_path, rows, f"{number}.csv")
        return lambda workspace: workspace.load(file, table=table, allow_rejects=True)

    steps = [load(number, *each) for number, each in enumerate(random_loads(random))]
    steps += [lambda workspace: workspace.undo("0.csv"), lambda workspace: workspace.undo("4.csv")]
    for step in [load("first", "rides", RIDES[:100]), *random.permutation(steps)]:
        found = outcome(in_parts, step)
        with monkeypatch.context() as patch:
            patch.setattr(f"{APPENDING}.APPENDED_SHARE", 0)
            patch.setattr("ridegraph.jobs.data.load_checks._touched_rows", lambda stored, *_: stored.read())
            patch.setattr("ridegraph.jobs.data.load._changed_rows", lambda _, checked: (checked.touched, checked.table))
            assert found == outcome(whole, step)
        ours, theirs = record_of(in_parts), record_of(whole)
        assert ours.row_counts() == theirs.row_counts()
        assert ours.columns("rides", ["rating"]).equals(theirs.columns("rides", ["rating"]))
        for name in ("rides", "stops", "waiting-rides"):
            pd.testing.assert_frame_equal(ours.table(name), theirs.table(name))
        parts_seen.add(len(ours.files("rides")))
    assert parts_seen == {1, 2, 3}


@pytest.fixture
def corrected(workspace, tmp_path):
    """Ride r00007 was first driven by `stand-in`, who is now only in a row that a later part replaces."""
    workspace.load(save(tmp_path, RIDES.assign(driver_id=RIDES["driver_id"].mask(RIDES.index == 7, "stand-in"))))
    workspace.load(save(tmp_path, RIDES[5:10], "corrected.csv"))
    return workspace


def test_a_load_appends_only_the_rides_that_it_changes(corrected):
    first, appended = record_of(corrected).files("rides")
    assert (len(pd.read_parquet(first)), pd.read_parquet(appended)["ride_id"].tolist()) == (150, ["r00007"])
    assert stored(corrected)["driver_id"].tolist() == RIDES["driver_id"].tolist()
    assert record_of(corrected).stored("rides").read(where=pc.field("driver_id") == "stand-in").empty


@pytest.mark.slow
def test_forget_reaches_a_row_that_was_replaced(corrected):
    corrected.forget("stand-in")
    assert not any("stand-in" in pd.read_parquet(file).to_csv() for file in corrected.path.glob("record/*"))
    assert stored(corrected)["driver_id"].tolist() == RIDES["driver_id"].tolist()


@pytest.mark.slow
def test_old_loads_are_folded_with_a_compaction_and_only_when_there_is_new_data(corrected, tmp_path, monkeypatch):
    monkeypatch.setattr("ridegraph.workspace.record.loads.UNDOABLE", 1)
    version = record_of(corrected).manifest.version("rides")
    assert corrected.load(save(tmp_path, RIDES[20:25], "same.csv")).unchanged == 5
    assert record_of(corrected).manifest.version("rides") == version
    corrected.load(save(tmp_path, RIDES[:1][KEY].assign(rating=1.5), "late.csv"))
    record = record_of(corrected)
    files = [file for name in record.manifest.record for file in record.files(name)]
    assert not any("stand-in" in pd.read_parquet(file).to_csv() for file in files)  # or `forget` would not find them


def test_a_damaged_part_is_named(corrected):
    part = record_of(corrected).files("rides")[1]
    part.write_bytes(part.read_bytes()[:100])
    with pytest.raises(RideGraphError, match=part.name):
        corrected.status()
    assert part.name in corrected.doctor().set_index("check").loc["record", "finding"]

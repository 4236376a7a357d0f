import json
import os
import shutil
import socket

import pandas as pd
import pytest

from ridegraph import InputError, RideGraphError, Workspace
from ridegraph.export import write_table
from ridegraph.workspace.commit import Transaction, begin_transaction
from ridegraph.workspace.folder import Folder
from tests.samples import RIDES, random_rides, save, snapshot, stored, write


@pytest.mark.slow
def test_too_few_ratings_leave_the_workspace_as_it_was(workspace, tmp_path):
    workspace.load(write(tmp_path, RIDES))
    before = snapshot(workspace.path)
    with pytest.raises(InputError, match="Too few ratings to train on: 3 rides are rated, and 50 are needed"):
        workspace.train()
    assert snapshot(workspace.path) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "oracle"}, "no model 'oracle'"),
        ({"device": "cuda:99"}, "no GPU"),
        ({"device": "abacus"}, "not a device"),
        ({"seed": -1}, "--seed"),
        ({"test_from": "soon"}, "not a time"),
        ({"test_from": "2030-01-01"}, "0 for test"),
    ],
)
def test_bad_training_options_are_refused(upgraded, options, message):
    with pytest.raises(InputError, match=message):
        upgraded.train(**options)


def test_a_mistake_in_the_settings_names_the_file_and_key(upgraded):
    write(upgraded.path, "[phine]\nbatchsize = 5\n", "ridegraph.toml")
    with pytest.raises(InputError, match=r"ridegraph\.toml: phine\.batchsize: there is no such setting"):
        upgraded.train()


@pytest.mark.parametrize("job", ["load", "train"])
def test_a_failure_at_the_commit_leaves_no_trace(upgraded, tmp_path, monkeypatch, job):
    def full_disk(change):
        raise OSError("No space left on device")

    before = snapshot(upgraded.path)
    monkeypatch.setattr(Transaction, "commit", full_disk)
    with pytest.raises(OSError, match="No space"):
        upgraded.load(write(tmp_path, RIDES)) if job == "load" else upgraded.train(model="mean")
    assert snapshot(upgraded.path) == before


def test_a_second_writer_is_told_who_holds_the_lock_and_readers_do_not_wait(upgraded, tmp_path):
    with begin_transaction(Folder(upgraded.path), "train"):
        who = rf"`train` \(process {os.getpid()}\) on {socket.gethostname()} since \d+-\d+-\d+ [\d:]+ UTC"
        with pytest.raises(RideGraphError, match=who):
            upgraded.load(write(tmp_path, RIDES))
        assert upgraded.query("MATCH (r:Ride) RETURN count(r)").rows == [[upgraded.status().rides]]
        assert len(upgraded.predict())


@pytest.mark.slow
def test_outdated_files_go_but_the_users_own_stay(workspace, tmp_path):
    rides = random_rides(8)
    workspace.load(save(tmp_path, rides[:2]))
    workspace.query("RETURN 1")
    notes = write(workspace.path / "graph", "mine", "notes.txt")
    for start in (2, 4):
        workspace.load(save(tmp_path, rides[start : start + 2]))
        workspace.query("RETURN 1")
    assert len(list(workspace.path.glob("graph/*/graph.lbug"))) == len(list(workspace.path.glob("record/rides-*"))) == 2
    assert notes.read_text() == "mine"


def test_a_workspace_moves_whole_and_its_graph_can_be_lost(upgraded, tmp_path):
    predictions, unhappy = upgraded.predict(), upgraded.query(name="likely_unhappy_rides")
    moved = Workspace(upgraded.path.rename(tmp_path / "it's [here] é*"))
    shutil.rmtree(moved.path / "graph")
    assert moved.query(name="likely_unhappy_rides") == unhappy
    pd.testing.assert_frame_equal(moved.predict(), predictions)


def test_a_newer_or_foreign_manifest_is_refused(upgraded):
    manifest = json.loads((upgraded.path / "manifest.json").read_text())
    for content, message in ((manifest | {"format": 99}, "newer RideGraph"), ({"name": "web app"}, "not a RideGraph")):
        write(upgraded.path, json.dumps(content), "manifest.json")
        with pytest.raises(InputError, match=message):
            upgraded.rebuild()


def test_the_demo_will_not_mix_with_real_data(upgraded):
    with pytest.raises(InputError, match="holds your own data"):
        upgraded.demo()


def test_exported_text_cannot_start_a_formula(tmp_path):
    frame = pd.DataFrame({"=id": ["=1+1", "@x", "-2+3", "+51999", "ann"], "value": [-1.5] * 5})
    write_table(frame, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().split() == [
        "'=id,value",
        *(f"{text},-1.5" for text in ("'=1+1", "'@x", "'-2+3", "+51999", "ann")),
    ]
    write_table(frame, tmp_path / "out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), frame)


def test_rows_that_the_graph_does_not_hold_leave_it_alone(graphless, upgraded, tmp_path):
    def graph_after(text, table):
        upgraded.load(write(tmp_path, text), table=table)
        return Folder(upgraded.path).manifest().graph

    graph = Folder(upgraded.path).manifest().graph
    assert graph_after("name,category\nZoo,park\n", "pois") == graph
    assert (
        graph_after(
            f"passenger_id,at,category\n{stored(upgraded)['passenger_id'][0]},2025-03-04 08:00,park\n", "queries"
        )
        == graph
    )
    assert graph_after("passenger_id,at,category\nnewcomer,2025-03-04 08:00,park\n", "queries") is None

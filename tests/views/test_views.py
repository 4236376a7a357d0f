import shutil
import time

import pandas as pd
import pytest
from typer.testing import CliRunner

from ridegraph import RideGraphError, Workspace
from ridegraph.cli.main import app
from ridegraph.views import explain
from ridegraph.views.background.jobs import Jobs, Upload
from ridegraph.views.snapshot import Snapshot
from ridegraph.views.upload import preview
from tests.samples import save


def test_stored_factors_give_the_scores_and_reasons_that_history_gives(_trained, city, tmp_path):
    snapshot, last = Snapshot(_trained.path), pd.read_csv(city["rides"]).query("status == 'completed'").tail(80)
    afresh = _trained.predict(save(tmp_path, last[last["ride_id"] != last["ride_id"].iloc[0]]), reasons=True)
    assert afresh["reasons"].str.len().any()
    assert snapshot.scores.reasons(afresh)["reasons"].tolist() == afresh["reasons"].tolist()
    everyone = _trained.predict(include_rated=True)
    shared = everyone[everyone["ride_id"] == everyone["ride_id"][everyone["ride_id"].duplicated()].iloc[0]]
    scores = explain.what_if(snapshot, shared["ride_id"].iloc[0], 1, {})
    assert scores["predicted_rating"].tolist() == pytest.approx([shared["predicted_rating"].iloc[1]] * 2, abs=1e-5)


def test_a_preview_leaves_only_the_undecided_field_to_the_user(workspace):
    upload = Upload("rides.csv", b"trip_id,price,fare_amount\nr1,1,2\n")
    seen = preview(Snapshot(workspace.path), upload, "rides", encoding=None, sheet=None)
    assert (seen.detected["ride_id"], seen.detected["fare"]) == ("trip_id", None)
    assert seen.doubts == ["cannot tell whether 'price' or 'fare_amount' holds fare"]


def ended(jobs):
    while (job := jobs.latest()).state == "running":
        time.sleep(0.05)
    return job


def test_a_failed_job_says_why_and_keeps_no_upload(workspace):
    jobs = Jobs(workspace.path)
    jobs.start("Loading", [("load", {})], Upload("../../up.csv", b"a,b\n1,2\n"))
    job = ended(jobs)
    assert job.state == "failed"
    assert job.message.startswith("_.._up.csv has no column for")
    assert not list(workspace.path.parent.rglob("*.csv"))


def test_one_job_runs_at_a_time_and_can_be_stopped(_trained, tmp_path):
    workspace = Workspace(shutil.copytree(_trained.path, tmp_path / "workspace"))
    jobs = Jobs(workspace.path)
    jobs.start("Training", [("train", {})])
    with pytest.raises(RideGraphError, match="Training is still running"):
        jobs.start("Loading", [("load", {})])
    jobs.stop()
    assert "stopped" in ended(jobs).message
    assert workspace.status().run == _trained.status().run


@pytest.mark.parametrize("password", ["", "short"])
def test_another_address_needs_a_login(monkeypatch, password):
    monkeypatch.setenv("RIDEGRAPH_APP_PASSWORD", password)
    monkeypatch.setattr("ridegraph.cli.commands.serve._free_port", lambda *_: pytest.fail("it went on to listen"))
    done = CliRunner().invoke(app, ["app", "--address", "0.0.0.0"])
    assert (done.exit_code, "RIDEGRAPH_APP_PASSWORD" in done.stderr) == (2, True)

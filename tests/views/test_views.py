import pandas as pd
import pytest
from typer.testing import CliRunner

from ridegraph.cli.main import app
from ridegraph.views import explain
from ridegraph.views.background.jobs import Upload
from ridegraph.views.managing.upload import preview
from ridegraph.views.snapshot import Snapshot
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


@pytest.mark.parametrize("password", ["", "short"])
def test_another_address_needs_a_login(monkeypatch, password):
    monkeypatch.setenv("RIDEGRAPH_APP_PASSWORD", password)
    monkeypatch.setattr("ridegraph.cli.commands.serve._free_port", lambda *_: pytest.fail("it went on to listen"))
    done = CliRunner().invoke(app, ["app", "--address", "0.0.0.0"])
    assert (done.exit_code, "RIDEGRAPH_APP_PASSWORD" in done.stderr) == (2, True)

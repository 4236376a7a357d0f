"""Workspaces stored by earlier releases, each made from a small simulated city."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from ridegraph import InputError, Workspace
from ridegraph.workspace.manifest import FORMAT
from tests.samples import save, stored


@pytest.fixture(params=sorted((Path(__file__).parent / "stored").glob("*.zip")), ids=lambda path: path.stem)
def old(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path / "workspace")
    return Workspace(tmp_path / "workspace")


def test_an_old_workspace_opens_whole(old):
    first = old.status().run
    kept = pd.read_parquet(old.path / "runs" / first / "predictions.parquet")
    assert old.query("MATCH (r:Ride) RETURN count(r.predicted_rating)").rows == [[600]]
    assert list(old.factors())[:4] == ["factor", "entity", "sensitivity", "stars"]
    assert len(old.embeddings("spot")) == old.status().spots
    pd.testing.assert_frame_equal(old.predict(include_rated=True), kept, atol=1e-5)

    assert old.calls(top=3)["reasons"].notna().sum() == 3
    with pytest.raises(InputError, match="did not store this"):
        old.reliability()


def test_an_old_workspace_can_be_trained_further(trained):
    manifest = json.loads((trained.path / "manifest.json").read_text())
    first, second = manifest["runs"]
    assert (manifest["format"], trained.status().run) == (FORMAT, second)
    kept = pd.read_parquet(trained.path / "runs" / first / "predictions.parquet")
    pd.testing.assert_frame_equal(trained.predict(include_rated=True, run=first), kept, atol=1e-5)


def test_an_old_workspace_takes_loads_that_can_be_undone(graphless, old, tmp_path):
    before = stored(old)
    with pytest.raises(InputError, match="cannot be undone"):
        old.undo()
    old.load(save(tmp_path, before[["ride_id", "passenger_id"]].assign(rating=1)))
    old.undo()
    pd.testing.assert_frame_equal(stored(old), before)

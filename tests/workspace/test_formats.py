"""Workspaces stored by earlier releases, each made from a small simulated city."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from ridegraph import InputError, Workspace
from ridegraph.workspace.manifest import FORMAT


@pytest.fixture(params=sorted((Path(__file__).parent / "stored").glob("*.zip")), ids=lambda path: path.stem)
def old(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path / "workspace")
    return Workspace(tmp_path / "workspace")


def test_an_old_workspace_opens_whole_and_can_be_trained_further(old):
    first = old.status().run
    stored = pd.read_parquet(old.path / "runs" / first / "predictions.parquet")
    assert old.query("MATCH (r:Ride) RETURN count(r.predicted_rating)").rows == [[600]]
    assert list(old.factors())[:4] == ["factor", "entity", "sensitivity", "stars"]
    assert len(old.embeddings("spot")) == old.status().spots
    pd.testing.assert_frame_equal(old.predict(include_rated=True), stored, atol=1e-5)

    assert old.calls(top=3)["reasons"].notna().sum() == 3
    with pytest.raises(InputError, match="did not store this"):
        old.reliability()

    assert old.train().run != first
    assert json.loads((old.path / "manifest.json").read_text())["format"] == FORMAT
    pd.testing.assert_frame_equal(old.predict(include_rated=True, run=first), stored, atol=1e-5)

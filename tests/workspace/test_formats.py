"""Workspaces stored by earlier releases, each made from a small simulated city."""

import json
import shutil

import pandas as pd
import pytest
from typer.testing import CliRunner

from ridegraph import InputError, Workspace
from ridegraph.cli.main import app
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.manifest import FORMAT
from ridegraph.workspace.runs.registry import served_before
from tests.samples import save, snapshot, stored, write
from tests.workspace.stored.make import STORED, answers

FORMATS = sorted(int(path.stem.removeprefix("format-")) for path in STORED.glob("format-*.zip"))


def opened(number, folder):
    shutil.unpack_archive(STORED / f"format-{number}.zip", folder / "workspace")
    return Workspace(folder / "workspace")


def manifest_of(workspace):
    return json.loads((workspace.path / "manifest.json").read_text())


def test_every_earlier_format_is_stored():
    assert set(range(1, FORMAT)) <= set(FORMATS)


@pytest.mark.slow
def test_format_1_opens_whole(tmp_path):
    old = opened(1, tmp_path)
    kept = pd.read_parquet(old.path / "runs" / old.status().run / "predictions.parquet")
    assert old.query("MATCH (r:Ride) RETURN count(r.predicted_rating)").rows == [[600]]
    assert list(old.factors())[:4] == ["factor", "entity", "sensitivity", "stars"]
    assert len(old.embeddings("spot")) == old.status().spots
    pd.testing.assert_frame_equal(old.predict(include_rated=True).drop(columns="driver_id"), kept, atol=1e-5)

    assert old.calls(top=3)["reasons"].notna().sum() == 3
    with pytest.raises(InputError, match="did not store this"):
        old.reliability()


@pytest.mark.slow
@pytest.mark.parametrize("number", FORMATS[1:])
def test_a_later_format_gives_the_answers_of_its_own_release(number, tmp_path):
    old = opened(number, tmp_path)
    expected = {path.stem: pd.read_parquet(path) for path in old.path.glob("expected/*.parquet")}
    rating, intent = (
        [name.removeprefix(kind) for name in expected if name.startswith(kind)] for kind in ("predict-", "intent-")
    )
    assert len(rating) >= 2
    assert intent
    (replaced,) = set(rating) - {old.status().run}
    assert served_before(Folder(old.path).manifest(), "rating") == replaced
    given = dict(answers(old, rating, intent))
    for name, answer in expected.items():
        pd.testing.assert_frame_equal(given[name][list(answer)].reset_index(drop=True), answer, atol=1e-5, obj=name)

    # The last answer was a change, which brings the workspace to today's format.
    assert manifest_of(old)["format"] == FORMAT
    assert all((old.path / "runs" / run).is_dir() for run in rating + intent)
    assert len(old.cohorts()) == len(expected["cohorts"].groupby(["name", "wave"]))


def test_an_old_workspace_can_be_trained_further(upgraded):
    manifest = manifest_of(upgraded)
    first, second = manifest["runs"]
    assert (manifest["format"], upgraded.status().run) == (FORMAT, second)
    kept = pd.read_parquet(upgraded.path / "runs" / first / "predictions.parquet")
    pd.testing.assert_frame_equal(
        upgraded.predict(include_rated=True, run=first).drop(columns="driver_id"), kept, atol=1e-5
    )


@pytest.mark.slow
def test_format_1_takes_loads_that_can_be_undone(graphless, tmp_path):
    old = opened(1, tmp_path)
    before = stored(old)
    with pytest.raises(InputError, match="cannot be undone"):
        old.undo()
    old.load(save(tmp_path, before[["ride_id", "passenger_id"]].assign(rating=1)))
    old.undo()
    pd.testing.assert_frame_equal(stored(old), before)


def test_the_next_format_is_refused_and_left_alone(tmp_path):
    newer = opened(FORMATS[-1], tmp_path)
    write(newer.path, json.dumps(manifest_of(newer) | {"format": FORMAT + 1}), "manifest.json")
    before = snapshot(newer.path)
    for arguments in (["status"], ["load", str(newer.path / "expected" / "export.csv")]):
        result = CliRunner().invoke(app, [*arguments, "--workspace", str(newer.path)])
        assert result.exit_code == 2
        assert "newer RideGraph" in result.stderr
    assert snapshot(newer.path) == before

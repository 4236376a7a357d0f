"""A model that has learned nothing says so first."""

import json

import pytest

from ridegraph import InputWarning
from ridegraph.views.snapshot import Snapshot
from tests.app.test_pages import opened, words
from tests.samples import printed, quick_workspace, random_rides, save

pytestmark = pytest.mark.slow

NO_BETTER = "This model is no better than guessing the mean"


@pytest.fixture(scope="module")
def on_noise(tmp_path_factory):
    folder = tmp_path_factory.mktemp("noise")
    workspace = quick_workspace(folder / "workspace")
    workspace.load(save(folder, random_rides(900)))
    return workspace, printed("train", "--model", "linear", "--workspace", workspace.path)


def test_train_and_calls_say_so(on_noise):
    workspace, text = on_noise
    assert text.startswith(NO_BETTER)
    with pytest.warns(InputWarning, match=NO_BETTER):
        workspace.calls(top=3)


def test_the_pages_say_so_and_a_lift_of_zero_is_stated(on_noise):
    workspace, _ = on_noise
    file = workspace.path / "runs" / workspace.status().run / "run.json"
    summary = json.loads(file.read_text())
    summary["metrics"]["unhappy_lift"] = 0.0
    file.write_text(json.dumps(summary))
    pages = {name: words(opened(name, Snapshot(workspace.path))) for name in ("overview", "rides", "factors")}
    assert all(NO_BETTER in page for page in pages.values())
    assert pages["overview"].index(NO_BETTER) < pages["overview"].index("were rated")
    assert "held 0.0 times their share" in pages["overview"]


def test_a_model_that_has_learned_something_does_not(tmp_path):
    rides = random_rides(600)
    rides["rating"] = (1 + rides["driver_id"].str[1:].astype(int) % 5).where(rides["rating"].notna())
    workspace = quick_workspace(tmp_path / "workspace")
    workspace.load(save(tmp_path, rides))
    assert workspace.train(model="bias").warnings == []

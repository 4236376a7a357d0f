import shutil

import pytest

from ridegraph import Workspace
from tests.safety.samples import RIDES, SETTINGS
from tests.samples import quick_workspace, save


@pytest.fixture(scope="session")
def _small(built_once):
    return built_once(small_workspace) / "workspace"


def small_workspace(folder):
    workspace = quick_workspace(folder / "workspace", SETTINGS)
    workspace.load(save(folder, RIDES[:179]))
    workspace.load(save(folder, RIDES[179:180]))
    workspace.train()
    workspace.query("RETURN 1")  # builds the graph


@pytest.fixture
def small(_small, tmp_path):
    """A trained workspace with an earlier state, which the next commit removes."""
    return Workspace(shutil.copytree(_small, tmp_path / "small"))

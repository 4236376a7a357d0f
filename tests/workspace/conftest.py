import shutil
from pathlib import Path

import pytest

from ridegraph import Workspace
from tests.samples import QUICK, write


@pytest.fixture(scope="session")
def _trained_further(built_once):
    def trained_further(folder):
        shutil.unpack_archive(Path(__file__).parent / "stored" / "format-1.zip", folder)
        write(folder, QUICK, "ridegraph.toml")
        Workspace(folder).train()

    return built_once(trained_further)


@pytest.fixture
def trained(_trained_further, tmp_path):
    """A copy of the stored format 1 workspace with a run of today's added: small, and with a run of each format."""
    return Workspace(shutil.copytree(_trained_further, tmp_path / "trained"))

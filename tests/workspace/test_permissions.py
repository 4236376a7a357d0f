"""A workspace is made for its owner alone, whatever the umask, and `doctor` notices one that others can read."""

import os
import re
import stat
import subprocess

import pytest

from ridegraph.views.background.jobs import Jobs
from tests.samples import RIDES, write


@pytest.fixture(autouse=True)
def _usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("holds", [None, [], ["ridegraph.toml"]])
def test_a_first_load_closes_the_folder(graphless, workspace, tmp_path, holds):
    if holds is not None:
        workspace.path.mkdir()
        for name in holds:
            write(workspace.path, "", name)
    workspace.load(write(tmp_path, RIDES))
    assert mode(workspace.path) == 0o700


def test_the_apps_first_job_closes_the_folder(workspace):
    jobs = Jobs(workspace.path)
    jobs.start("Nothing", [])
    jobs.stop()
    assert mode(workspace.path) == 0o700


@pytest.mark.slow
def test_in_a_folder_of_other_things_only_our_own_are_closed(workspace):
    workspace.path.mkdir()
    workspace.load(write(workspace.path, RIDES + "r9,x,dan,torn\n"), allow_rejects=True)
    workspace.query("RETURN 1")
    assert mode(workspace.path) == 0o755
    assert [mode(workspace.path / area) for area in ("record", "graph", "rejects")] == [0o700] * 3
    assert set(workspace.doctor()["status"]) == {"ok"}


@pytest.mark.slow
def test_doctor_notices_an_open_workspace_and_its_remedy_works(workspace, tmp_path):
    workspace.load(write(tmp_path, RIDES))
    for folder in (workspace.path, workspace.path / "record"):
        folder.chmod(0o755)
    workspace.rebuild()  # whoever shares it on purpose is not overruled
    (found,) = workspace.doctor().query("status != 'ok'").itertuples()
    assert (found.check, found.status) == ("permissions", "warning")
    subprocess.run(re.findall("`(.*)`", found.remedy)[0], shell=True, check=True)
    assert set(workspace.doctor()["status"]) == {"ok"}

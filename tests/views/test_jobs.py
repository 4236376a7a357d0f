"""The app's jobs: one at a time, and Stop always stops."""

import sys
import time
from operator import methodcaller
from types import ModuleType

import psutil
import pytest

from ridegraph import InputError, RideGraphError
from ridegraph.views.background.jobs import Jobs, Upload
from ridegraph.views.background.tasks import Task
from tests.samples import RIDES, write

pytestmark = pytest.mark.slow
# Python runs this as each process starts. It stands for a library that catches everything, and starts a helper.
DEAF = """
import subprocess, sys, time
if "ridegraph.views.background.worker" in sys.orig_argv:
    from ridegraph.api import Workspace

    def train(self):
        helper = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(60)"])
        for _ in range(600):
            try:
                self._progress(str(helper.pid), 0, 0)
                time.sleep(0.1)
            except BaseException:
                pass

    Workspace.train = train
"""


def until(jobs, condition):
    while not condition(job := jobs.latest()):
        assert job.state == "running", job
        time.sleep(0.05)
    return job


def test_a_failed_job_says_why_keeps_no_upload_and_is_old_news_after_a_change(workspace, tmp_path):
    jobs = Jobs(workspace.path)
    jobs.start("Loading", [("load", {})], Upload("../../up.csv", b"a,b\n1,2\n"))
    assert until(jobs, lambda job: job.state == "failed").message.startswith("_.._up.csv has no column for")
    assert not list(workspace.path.parent.rglob("*.csv"))
    assert not jobs.is_overtaken()
    workspace.load(write(tmp_path, RIDES))
    assert jobs.is_overtaken()


def test_one_job_runs_at_a_time_and_an_early_stop_says_only_that(workspace):
    jobs = Jobs(workspace.path)
    jobs.start("Loading", [("load", {})], Upload("rides.csv", RIDES.encode()))
    with pytest.raises(RideGraphError, match="Loading is still running"):
        jobs.start("Training", [("train", {})])
    jobs.stop()
    assert (jobs.latest().state, jobs.latest().message) == ("stopped", "Nothing was changed.")
    assert not list(workspace.path.rglob("*.csv"))


def test_a_job_that_swallows_the_request_to_stop_is_killed_with_its_helpers(workspace, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(write(tmp_path, DEAF, "sitecustomize.py").parent), prepend=":")
    jobs = Jobs(workspace.path)
    jobs.start("Training", [("train", {})])
    job = until(jobs, lambda job: job.stage.isdecimal())
    helper = psutil.Process(int(job.stage))
    jobs.stop()
    assert (job.worker(), jobs.latest().state) == (None, "stopped")
    assert not helper.is_running() or helper.status() == psutil.STATUS_ZOMBIE


def test_a_stopped_demo_leaves_a_workspace_that_takes_uploads(workspace, tmp_path):
    jobs = Jobs(workspace.path)
    jobs.start("Building the demo city", [("demo", {"rides": 3000})])
    until(jobs, lambda _: (workspace.path / "manifest.json").exists())
    jobs.stop()
    assert (workspace.status().simulated, workspace.status().tables) == (False, {})
    assert workspace.load(write(tmp_path, RIDES)).added == 6
    with pytest.raises(InputError, match="does not hold the demo"):
        workspace.remove_demo()
    assert workspace.status().rides == 3


def test_a_task_in_a_process_passes_on_its_progress_and_its_error(monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", ModuleType("__main__"))  # a page's test leaves its script there
    task = Task(methodcaller("__call__", "Counting", 1, 4), apart=True)
    assert (task.result(), task.stage, task.share) == (None, "Counting", 0.25)
    with pytest.raises(TypeError):
        Task(int, apart=True).result()

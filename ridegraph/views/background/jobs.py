"""Work that is done outside the app's process: it then outlives the page, and its memory is given back."""

import json
import re
import shutil
import subprocess
import sys
import threading
import time
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

import psutil
from filelock import FileLock
from pydantic import BaseModel

from ridegraph.errors import RideGraphError
from ridegraph.workspace.folder import Folder

_Result = TypeVar("_Result")
Step = tuple[str, dict[str, Any]]  # a method of Workspace, and its keywords


@dataclass(frozen=True)
class Upload:
    """A file that the browser sent, under the name that the browser gave it."""

    name: str
    content: bytes

    def save(self, folder: Path) -> Path:
        """Write the file into a folder and return its path. Only the harmless characters of its name are kept."""
        path = folder / (re.sub(r"[^\w. ()-]", "_", self.name)[-60:].lstrip(". ") or "upload")
        path.write_bytes(self.content)
        return path


class Job(BaseModel):
    """The state of a job, as stored in jobs/latest.json. There is one job at a time, as a workspace has one writer.

    Attributes:
        started: When it began, in seconds since the epoch.
        process: The worker's process id and its time of creation, since ids are reused.
        share: How much of the current `stage` is done, from 0 to 1, or None if that is unknown.
        message: What the finished steps did, or why the job failed.
        cohort: The name of the cohort that the last step saved, if it saved one.
    """

    title: str
    started: float
    process: tuple[int, float]
    state: Literal["running", "done", "failed"] = "running"
    stage: str = "Starting"
    share: float | None = None
    message: str = ""
    warnings: list[str] = []
    cohort: str | None = None

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """Return the job stored in a workspace's jobs folder, or None if there is none that can be read."""
        try:
            return cls.model_validate_json((folder / "latest.json").read_bytes())
        except (OSError, ValueError):
            return None

    def write(self, folder: Path) -> None:
        """Store the job by renaming a file into place, so that a reader never sees half of it."""
        (folder / ".latest.json").write_text(self.model_dump_json(), encoding="utf-8")
        (folder / ".latest.json").replace(folder / "latest.json")

    def worker(self) -> psutil.Process | None:
        """Return the process that is doing the job, or None if it has ended."""
        with suppress(psutil.Error):
            process = psutil.Process(self.process[0])
            if abs(process.create_time() - self.process[1]) < 2 and process.status() != psutil.STATUS_ZOMBIE:
                return process
        return None


class Jobs:
    """Starts, follows and stops a workspace's background job. All state is on disk, so every tab sees the same."""

    def __init__(self, workspace: Path) -> None:
        self._workspace, self._folder = workspace, workspace / "jobs"

    def latest(self) -> Job | None:
        """Return the job that has not been dismissed, if any. One whose worker has died is returned as failed."""
        job = Job.read(self._folder)
        if job and job.state == "running" and not job.worker():
            job = Job.read(self._folder)  # it may have ended well since
            if job and job.state == "running":
                job.state = "failed"
                job.message = "It was stopped, or ran out of memory. Nothing was half written, so start it again."
        return job

    def running(self) -> Job | None:
        """Return the job that is running now, if there is one."""
        job = self.latest()
        return job if job and job.state == "running" else None

    def start(self, title: str, steps: Sequence[Step], upload: Upload | None = None) -> None:
        """Start a job in a process of its own, and return at once.

        Args:
            title: What the app calls the job, such as "Training".
            steps: The `Workspace` methods to call in turn, each with its keywords, which must be JSON values.
            upload: A file to pass to each step as its first argument. It is deleted when the job ends.

        Raises:
            RideGraphError: Another job is still running.
        """
        folder = Folder(self._workspace)
        folder.create()
        folder.area("jobs")
        with FileLock(self._folder / ".lock"):
            if other := self.running():
                raise RideGraphError(f"{other.title} is still running. Wait for it, or stop it.")
            self.dismiss()
            (self._folder / "upload").mkdir()
            files = [str(upload.save(self._folder / "upload"))] if upload else []
            command = [sys.executable, "-P", "-m", "ridegraph.views.background.worker", str(self._workspace)]
            worker = psutil.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True)
            Job(title=title, started=time.time(), process=(worker.pid, worker.create_time())).write(self._folder)
            with worker.stdin as pipe:
                pipe.write(json.dumps({"steps": steps, "files": files}).encode())
            threading.Thread(target=worker.wait, daemon=True).start()  # or it would stay on as a zombie

    def stop(self) -> None:
        """Ask the job's worker to stop, without waiting for it."""
        job = self.latest()
        if job and (worker := job.worker()):
            with suppress(psutil.Error):
                worker.terminate()

    def dismiss(self) -> None:
        """Delete the latest job's report and upload, unless it is still running."""
        if not self.running():
            (self._folder / "latest.json").unlink(missing_ok=True)
            shutil.rmtree(self._folder / "upload", ignore_errors=True)


def in_subprocess(work: Callable[..., _Result], *arguments: Any, **options: Any) -> _Result:
    """Call `work` in a new process and return its result, so that the memory which it uses is given back.

    The function, its arguments and its result must be picklable. Its exceptions are raised here, and its warnings are
    dropped.
    """
    with ProcessPoolExecutor(1, get_context("spawn"), partial(warnings.simplefilter, "ignore")) as pool:
        return pool.submit(work, *arguments, **options).result()

"""Work that is done outside the app's process: it then outlives the page, and its memory is given back."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import psutil
from filelock import FileLock
from pydantic import BaseModel

from ridegraph.api import Workspace
from ridegraph.errors import InputError, RideGraphError
from ridegraph.views.snapshot import stamp
from ridegraph.workspace.folder import Folder

_GRACE_SECONDS = 2
_LARGE_BYTES = 20_000_000
Step = tuple[str, dict[str, Any]]  # a method of Workspace, and its keywords; "*" holds any other arguments


@dataclass(frozen=True)
class Upload:
    """A file that the browser sent, under the name that the browser gave it."""

    name: str
    content: bytes

    @property
    def is_large(self) -> bool:
        """Whether reading it takes more than a moment."""
        return len(self.content) > _LARGE_BYTES

    @contextmanager
    def as_file(self) -> Iterator[Path]:
        """Yield a temporary copy, whose folder is taken out of any `InputError` that is raised meanwhile."""
        with tempfile.TemporaryDirectory() as scratch:
            try:
                yield self.save(Path(scratch))
            except InputError as error:
                raise InputError(str(error).replace(f"{scratch}{os.sep}", "")) from error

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
        rejects: The name of the load that the last step made, if it rejected rows.
        state_found: A digest of the workspace's manifest when the job began.
        is_demo: Whether it builds the demo city.
    """

    title: str
    started: float
    process: tuple[int, float]
    state: Literal["running", "done", "failed", "stopped"] = "running"
    stage: str = "Starting"
    share: float | None = None
    message: str = ""
    warnings: list[str] = []
    cohort: str | None = None
    rejects: str | None = None
    state_found: str = ""
    is_demo: bool = False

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

    def end_worker(self) -> None:
        """Ask the worker and its helpers to stop, kill those that do not, and wait for them.

        A Neo4j server that it has started is in a session of its own, and stays.
        """
        with suppress(psutil.NoSuchProcess):
            if worker := self.worker():
                processes = [worker, *filter(lambda child: _is_in_session(child, worker), worker.children(True))]
                for end, seconds in ((psutil.Process.terminate, _GRACE_SECONDS), (psutil.Process.kill, 10)):
                    for process in processes:
                        with suppress(psutil.NoSuchProcess):
                            end(process)
                    psutil.wait_procs([worker], seconds)


def _is_in_session(process: psutil.Process, leader: psutil.Process) -> bool:
    with suppress(ProcessLookupError):
        return os.name != "posix" or os.getsid(process.pid) == leader.pid
    return False


class Jobs:
    """Starts, follows and stops a workspace's background job. All state is on disk, so every tab sees the same."""

    def __init__(self, workspace: Path) -> None:
        self._workspace, self._folder = workspace, workspace / "jobs"
        self._lock = FileLock(self._folder / ".lock")

    def latest(self) -> Job | None:
        """Return the job that has not been dismissed, if any. One whose worker has died is returned as failed."""
        job = Job.read(self._folder)
        if job and job.state == "running" and not job.worker():
            with suppress(OSError), self._lock:  # `stop` may be about to say why
                job = Job.read(self._folder)  # or it may have ended well since
            if job and job.state == "running" and not job.worker():
                job.state = "failed"
                job.message = "Its process was ended, most likely for lack of memory. Nothing was half written."
        return job

    def is_overtaken(self) -> bool:
        """Return whether the workspace has changed since the latest job last reported, so that its news is old."""
        with suppress(OSError):
            changed = Folder(self._workspace).manifest_file.stat().st_mtime
            return changed > (self._folder / "latest.json").stat().st_mtime
        return False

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
        with self._lock:
            if other := self.running():
                raise RideGraphError(f"{other.title} is still running. Wait for it, or stop it.")
            self.dismiss()
            (self._folder / "upload").mkdir()
            files = [str(upload.save(self._folder / "upload"))] if upload else []
            command = [sys.executable, "-P", "-m", "ridegraph.views.background.worker", str(self._workspace)]
            worker = psutil.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True)
            job = Job(title=title, started=time.time(), process=(worker.pid, worker.create_time()))
            job.state_found, job.is_demo = self._state(), any(method == "demo" for method, _ in steps)
            job.write(self._folder)
            with worker.stdin as pipe:
                pipe.write(json.dumps({"steps": steps, "files": files}).encode())
            threading.Thread(target=worker.wait, daemon=True).start()  # or it would stay on as a zombie

    def stop(self) -> None:
        """End the running job, and return once it has ended.

        The worker is first asked to stop, so that it can tidy up. A library may swallow that request, so after two
        seconds it is killed, which a transaction survives. A demo that is stopped is removed, as half of one is no use.
        """
        with self._lock:
            if not (job := self.running()):
                return
            job.end_worker()
            job = Job.read(self._folder) or job
            shutil.rmtree(self._folder / "upload", ignore_errors=True)
            if job.state == "done":  # just in time
                return
            job.state, job.message = "stopped", "Nothing was changed."
            if self._state() != job.state_found:
                job.message = "What it had finished by then is kept."
            if job.is_demo and Folder(self._workspace).manifest(or_new=True).simulated:
                with suppress(RideGraphError):  # the upload form then offers to remove it
                    Workspace(self._workspace).remove_demo()
                    job.message = "Its simulated rides were removed."
            job.write(self._folder)

    def dismiss(self) -> None:
        """Delete the latest job's report and upload, unless it is still running."""
        if not self.running():
            (self._folder / "latest.json").unlink(missing_ok=True)
            shutil.rmtree(self._folder / "upload", ignore_errors=True)

    def _state(self) -> str:
        return hashlib.sha256(stamp(self._workspace)).hexdigest()

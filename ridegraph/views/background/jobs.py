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
    name: str
    content: bytes

    def save(self, folder: Path) -> Path:
        """The name comes from the browser, so only its harmless characters are kept."""
        path = folder / (re.sub(r"[^\w. ()-]", "_", self.name)[-60:].lstrip(". ") or "upload")
        path.write_bytes(self.content)
        return path


class Job(BaseModel):
    """jobs/latest.json. There is one job at a time, as a workspace has one writer."""

    title: str
    started: float
    process: tuple[int, float]  # its id and its time of creation, since ids are reused
    state: Literal["running", "done", "failed"] = "running"
    stage: str = "Starting"
    share: float | None = None
    message: str = ""
    warnings: list[str] = []
    cohort: str | None = None  # that it saved

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        try:
            return cls.model_validate_json((folder / "latest.json").read_bytes())
        except (OSError, ValueError):
            return None

    def write(self, folder: Path) -> None:
        (folder / ".latest.json").write_text(self.model_dump_json(), encoding="utf-8")
        (folder / ".latest.json").replace(folder / "latest.json")

    def worker(self) -> psutil.Process | None:
        with suppress(psutil.Error):
            process = psutil.Process(self.process[0])
            if abs(process.create_time() - self.process[1]) < 2 and process.status() != psutil.STATUS_ZOMBIE:
                return process
        return None


class Jobs:
    def __init__(self, workspace: Path) -> None:
        self._workspace, self._folder = workspace, workspace / "jobs"

    def latest(self) -> Job | None:
        job = Job.read(self._folder)
        if job and job.state == "running" and not job.worker():
            job = Job.read(self._folder)  # it may have ended well since
            if job and job.state == "running":
                job.state = "failed"
                job.message = "It was stopped, or ran out of memory. Nothing was half written, so start it again."
        return job

    def start(self, title: str, steps: Sequence[Step], upload: Upload | None = None) -> None:
        """An `upload` is the file of the steps, and is deleted when they end."""
        folder = Folder(self._workspace)
        folder.create()
        folder.area("jobs")
        with FileLock(self._folder / ".lock"):
            if (other := self.latest()) and other.state == "running":
                raise RideGraphError(f"{other.title} is still running. Wait for it, or stop it.")
            self.dismiss()
            (self._folder / "upload").mkdir()
            files = [str(upload.save(self._folder / "upload"))] if upload else []
            command = [sys.executable, "-P", "-m", "ridegraph.views.background.worker", str(self._workspace)]
            worker = psutil.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True)
            Job(title=title, started=time.time(), process=(worker.pid, worker.create_time())).write(self._folder)
            request = json.dumps({"steps": steps, "files": files}).encode()
            with worker.stdin as pipe:
                pipe.write(request)
            threading.Thread(target=worker.wait, daemon=True).start()  # or it would stay on as a zombie

    def stop(self) -> None:
        if (job := self.latest()) and (worker := job.worker()):
            with suppress(psutil.Error):
                worker.terminate()

    def dismiss(self) -> None:
        if not ((job := self.latest()) and job.state == "running"):
            (self._folder / "latest.json").unlink(missing_ok=True)
            shutil.rmtree(self._folder / "upload", ignore_errors=True)


def in_subprocess(work: Callable[..., _Result], *arguments: Any, **options: Any) -> _Result:
    """Call a method of a `Workspace` in another process, and wait for its result."""
    with ProcessPoolExecutor(1, get_context("spawn"), partial(warnings.simplefilter, "ignore")) as pool:
        return pool.submit(work, *arguments, **options).result()

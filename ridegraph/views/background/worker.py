"""The process that does one of the app's jobs. It reads the steps from stdin and reports to jobs/latest.json."""

import json
import shutil
import signal
import sys
import time
import traceback
from pathlib import Path
from typing import Any

from ridegraph.api import Workspace
from ridegraph.errors import RideGraphError
from ridegraph.jobs.cohorts.reasons import left_out_in_words
from ridegraph.jobs.insights.calls import CALL
from ridegraph.results import Cohort, Comparison, LoadReport, TrainResult
from ridegraph.views.background.jobs import Job

_SECONDS_BETWEEN_REPORTS = 0.5


def main() -> None:
    """Do the job's steps on the workspace that `sys.argv[1]` names, and store how the job ended."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a stopped transaction cleans up after itself
    request, path = json.load(sys.stdin), Path(sys.argv[1])
    folder, due = path / "jobs", 0.0
    job = Job.read(folder)
    assert job

    def progress(stage: str, done: int, total: int) -> None:
        nonlocal due
        if stage != job.stage or time.monotonic() > due:
            job.stage, job.share = stage, min(done / total, 1) if total else None
            job.write(folder)
            due = time.monotonic() + _SECONDS_BETWEEN_REPORTS

    def for_the_app(text: object) -> str:
        """Reword a message for the app: hide the upload's temporary folder, and name a checkbox, not its flag."""
        message = str(text).replace(f"{folder / 'upload'}/", "")
        return message.replace("with --allow-overlap", "by ticking Allow overlap")

    try:
        for method, options in request["steps"]:
            result = getattr(Workspace(path, progress=progress), method)(*request["files"], **options)
            if method == "calls":  # which is a job only when it saves its list
                result = Workspace(path).cohort(options["save"])
            job.message = f"{job.message} {_outcome(result)}".strip()
            job.warnings += map(for_the_app, getattr(result, "warnings", ()))
            job.cohort = result.name if isinstance(result, Cohort) else None
        job.state = "done"
    except KeyboardInterrupt:
        job.state, job.message = "failed", "It was stopped. Nothing was half written."
    except (RideGraphError, OSError) as error:
        job.state, job.message = "failed", for_the_app(error)
    except Exception as error:
        traceback.print_exc()
        job.state, job.message = "failed", f"Unexpected {type(error).__name__}: {error}. The app's log says where."
    shutil.rmtree(folder / "upload", ignore_errors=True)
    job.write(folder)


def _outcome(result: Any) -> str:
    """Return what a step did, in words. A string is the name of a promoted run, and the last case is a cohort."""
    match result:
        case LoadReport():
            rejects = f" The rejected rows are in {result.rejects_file}." if result.rejects_file else ""
            return (
                f"Read {result.rows_read:,} rows: {result.added:,} added, {result.updated:,} updated, "
                f"{result.unchanged:,} unchanged and {result.rejected:,} rejected.{rejects}"
            )
        case TrainResult():
            return f"Trained run {result.run} ({result.model}) in {result.seconds:.0f} s."
        case str():
            return f"Run {result} is serving."
        case Comparison():
            return f"{result.best} did best. The figures are on the Runs page."
        case _:
            offer = "a call" if result.definition["coupon"] == CALL else "the coupon"
            arms = f"{result.treatment:,} get {offer} and {result.control:,} are held out"
            left_out = f" Left out: {left_out_in_words(result)}." if result.left_out else ""
            return f"Saved cohort {result.name}: {arms}.{left_out}"


if __name__ == "__main__":
    main()

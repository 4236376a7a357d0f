"""The process that does one of the app's jobs. It reads the steps from stdin and reports to jobs/latest.json."""

import json
import os
import shutil
import signal
import sys
import time
import traceback
import warnings
from pathlib import Path
from typing import Any

from ridegraph.api import Workspace
from ridegraph.errors import InputWarning, RideGraphError
from ridegraph.ingest.schema.sheet import count
from ridegraph.jobs.cohorts.reasons import left_out_in_words
from ridegraph.jobs.insights.calls import CALL
from ridegraph.results import Cohort, Comparison, ForgetReport, LoadReport, TrainResult, UndoReport, UpliftResult
from ridegraph.views.background.jobs import Job
from ridegraph.views.managing.changes import erased_in_words, loaded_in_words, undone_in_words

_SECONDS_BETWEEN_REPORTS = 0.5
_OUTCOMES = {  # of the methods whose result is no report
    "promote": "Run {} is serving.",
    "delete_cohort": "Deleted the cohort.",
    "suppress": "Added {:,} to the opt-outs.",
    "unsuppress": "Removed {:,} from the opt-outs.",
    "readmit": "Readmitted {:,}. Load their rows again to bring them back.",
    "remove_demo": "Removed the demo city. The workspace is ready for your own rides.",
    "rebuild": "Drew new spots. Train the rating model again to give them embeddings.",
}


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

    try:
        for method, options in request["steps"]:
            _do_step(
                job, Workspace(path, progress=progress), method, [*request["files"], *options.pop("*", ())], options
            )
        job.state = "done"
    except KeyboardInterrupt:
        job.state, job.message = "stopped", "Nothing was half written."
    except (RideGraphError, OSError) as error:
        job.state, job.message = "failed", str(error)
    except Exception as error:
        traceback.print_exc()
        job.state, job.message = "failed", f"Unexpected {type(error).__name__}: {error}. The app's log says where."
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    job.message, *job.warnings = (
        text.replace(f"{folder / 'upload'}{os.sep}", "") for text in (job.message, *job.warnings)
    )
    shutil.rmtree(folder / "upload", ignore_errors=True)
    job.write(folder)


def _do_step(job: Job, workspace: Workspace, method: str, arguments: list[Any], options: dict[str, Any]) -> None:
    """Call a method of the workspace, and add what it did and what it warned of to the job."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", InputWarning)
        result = getattr(workspace, method)(*arguments, **options)
    notices = [str(warning.message) for warning in caught if warning.category is InputWarning]
    if method == "calls":  # which is a job only when it saves its list
        result, notices = workspace.cohort(options["save"]), []
    notices += getattr(result, "warnings", ())
    if method == "forget":  # the job's report is a file of the workspace too
        notices = [notice for notice in notices if not any(repr(id) in notice for id in arguments)]
    job.message = f"{job.message} {_outcome(method, result)}".strip()
    job.warnings += notices
    job.cohort = result.name if isinstance(result, Cohort) else None
    job.rejects = result.load if isinstance(result, LoadReport) and result.rejects_file else None


def _outcome(method: str, result: Any) -> str:
    """Return what a step did, in words."""
    match result:
        case LoadReport():
            return f"Read {count(result.rows_read, 'row')}: {loaded_in_words(result)}."
        case UndoReport():
            return f"Undid {', '.join(result.files)}: {undone_in_words(result)}."
        case ForgetReport():
            return f"Forgot {count(result.people, result.entity)}, with {erased_in_words(result)}."
        case TrainResult():
            return f"Trained run {result.run} ({result.model}) in {result.seconds:.0f} s."
        case UpliftResult():
            return f"Trained uplift run {result.run}."
        case Comparison():
            return f"{result.best} did best. The figures are on the Runs page."
        case Cohort() if method == "set_sending_time":
            return f"Rides count for {result.horizon:g} hours from {result.at[:16]}."
        case Cohort():
            offer = "a call" if result.definition["coupon"] == CALL else "the coupon"
            arms = f"{result.treatment:,} get {offer} and {result.control:,} are held out"
            left_out = f" Left out: {left_out_in_words(result.left_out)}." if result.left_out else ""
            wave = f", wave {result.wave}" if result.wave > 1 else ""
            return f"Saved cohort {result.name}{wave}: {arms}.{left_out}"
    return _OUTCOMES.get(method, "Done.").format(result)


if __name__ == "__main__":
    main()

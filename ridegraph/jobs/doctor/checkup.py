"""Running every check of `doctor` in turn, so that one fault does not hide the next."""

from collections.abc import Callable

import pandas as pd
import torch

from ridegraph.errors import RideGraphError
from ridegraph.jobs.doctor import files
from ridegraph.jobs.doctor.findings import Finding
from ridegraph.jobs.doctor.privacy import check_privacy
from ridegraph.jobs.doctor.rides import check_doubled_rides, check_statuses
from ridegraph.jobs.doctor.store import check_store
from ridegraph.jobs.hardware import choose_device, gpu_problem
from ridegraph.results import Progress
from ridegraph.workspace.failures import public_errors
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.lock import lock_holder
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.settings import Settings, check_model, read_settings

_ATTEMPTS = 3


def doctor(folder: Folder, progress: Progress) -> pd.DataFrame:
    """Return a row for each `Finding` about the workspace, its settings and the device."""
    for _ in range(_ATTEMPTS):  # a command that changed the workspace meanwhile may have made it look broken
        before = _commit_time_and_writer(folder)
        findings = _check_workspace(folder, progress)
        if _commit_time_and_writer(folder) == before or _is_sound(findings):
            break
    settings = Settings()  # the device is checked even if the file cannot be read
    try:
        settings = read_settings(folder.path)
        check_model(settings.train.model)
        settings.phine_with(settings.train.preset)
        findings.append(Finding("settings", "ok", "They are valid."))
    except (RideGraphError, OSError) as error:
        findings.append(Finding.from_error("settings", error, "Correct ridegraph.toml, or its permissions."))
    remedy = 'Check the GPU and its driver, or set device = "cpu" under [train] in ridegraph.toml.'
    findings.append(_run_check("device", lambda: _check_device(settings.train.device), remedy))
    return pd.DataFrame(findings)


def _check_workspace(folder: Folder, progress: Progress) -> list[Finding]:
    try:
        manifest, writer = folder.manifest(), lock_holder(folder.path)
    except (RideGraphError, OSError) as error:
        remedy = "Check --workspace, the folder's permissions and your version of RideGraph, or restore a backup."
        return [Finding.from_error("manifest", error, remedy)]
    record = Record(folder, manifest)
    progress("Reading the record", 0, 0)
    record_findings = files.check_record(record)
    progress("Opening the runs", 0, 0)
    run_findings = files.check_runs(folder, manifest)
    progress("Counting the graph", 0, 0)
    has_record = _is_sound(record_findings)
    return [
        files.check_manifest(folder),
        *record_findings,
        *(check_doubled_rides(record) + check_statuses(record) + check_privacy(folder, record) if has_record else []),
        *run_findings,
        files.check_lock(folder, writer),
        _run_check("leftovers", lambda: files.check_leftovers(folder, manifest, writer), "Check the permissions."),
        files.check_disk(folder, record),
        check_store(folder, record, progress, is_busy=writer is not None, has_record=has_record),
    ]


def _check_device(asked: str) -> Finding:
    """Describe the device that training would use, or say why a GPU that is there cannot be used."""
    if asked == "auto" and torch.cuda.device_count() and (problem := gpu_problem(torch.device("cuda", 0))):
        remedy = "Update the NVIDIA driver, or install a PyTorch that is built for this one."
        return Finding("device", "warning", f"{problem} Training uses the CPU.", remedy)
    with public_errors():
        device = choose_device(asked)
    if device.type != "cuda":
        why = "as it is set to" if asked == "cpu" else "as it finds no GPU"
        return Finding("device", "ok", f"PyTorch {torch.__version__} trains on the CPU, {why}.")
    free, total = (size / 2**30 for size in torch.cuda.mem_get_info(device))
    gpu = f"{torch.cuda.get_device_name(device)} ({device}), with {free:.1f} of {total:.1f} GiB free"
    return Finding("device", "ok", f"PyTorch {torch.__version__} trains on {gpu}.")


def _run_check(check: str, run: Callable[[], Finding], remedy: str) -> Finding:
    """Return the finding of `run`. If it fails, even in a way that nobody foresaw, the failure is the finding."""
    try:
        return run()
    except Exception as error:
        return Finding.from_error(check, error, remedy)


def _is_sound(findings: list[Finding]) -> bool:
    return all(finding.status == "ok" for finding in findings)


def _commit_time_and_writer(folder: Folder) -> tuple[int, str | None] | None:
    """Return a value that changes whenever a command commits, or takes or releases the lock."""
    try:
        return folder.manifest_file.stat().st_mtime_ns, lock_holder(folder.path)
    except OSError:
        return None

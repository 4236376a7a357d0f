"""Every check in turn. One that fails in a way nobody foresaw is a finding too, and the rest still run."""

from collections.abc import Callable

import pandas as pd
import torch

from ml.rating.model import choose_device
from ridegraph.errors import RideGraphError
from ridegraph.jobs.doctor import files
from ridegraph.jobs.doctor.findings import Finding
from ridegraph.jobs.doctor.privacy import check_privacy
from ridegraph.jobs.doctor.rides import check_doubled_rides, check_statuses
from ridegraph.jobs.doctor.store import REBUILD, check_store
from ridegraph.results import Progress
from ridegraph.workspace import lock
from ridegraph.workspace.failures import public_errors
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.settings import Settings, check_model, read_settings

_LOOKS = 3


def doctor(folder: Folder, progress: Progress) -> pd.DataFrame:
    for _ in range(_LOOKS):  # a command that changed the workspace meanwhile may have made it look broken
        before = _moment(folder)
        findings = _check_workspace(folder, progress)
        if _moment(folder) == before or _is_sound(findings):
            break
    settings = Settings()
    try:
        settings = read_settings(folder.path)
        check_model(settings.train.model)
        settings.phine_with(settings.train.preset)
        findings.append(Finding("settings", "ok", "They are valid."))
    except (RideGraphError, OSError) as error:
        findings.append(Finding.of("settings", error, "Correct ridegraph.toml, or its permissions."))
    driver = 'Check the GPU and its driver, or set device = "cpu" under [train] in ridegraph.toml.'
    findings.append(_tried("device", lambda: _check_device(settings.train.device), driver))
    return pd.DataFrame(findings)


def _check_workspace(folder: Folder, progress: Progress) -> list[Finding]:
    try:
        manifest, writer = folder.manifest(), lock.writer(folder.path)
    except (RideGraphError, OSError) as error:
        return [Finding.of("manifest", error, "Check its permissions, or restore the workspace from a backup.")]
    record = Record(folder, manifest)
    progress("Reading the record", 0, 0)
    of_record = files.check_record(record)
    progress("Opening the runs", 0, 0)
    of_runs = files.check_runs(folder, manifest)
    progress("Counting the graph", 0, 0)
    is_busy, has_record = writer is not None, _is_sound(of_record)
    return [
        files.check_manifest(folder),
        *of_record,
        *(check_doubled_rides(record) + check_statuses(record) + check_privacy(folder, record) if has_record else []),
        *of_runs,
        files.check_lock(folder, writer),
        _tried("leftovers", lambda: files.check_leftovers(folder, manifest, writer), "Check the permissions."),
        files.check_disk(folder, record),
        _tried("store", lambda: check_store(folder, record, progress, is_busy=is_busy, has_record=has_record), REBUILD),
    ]


def _check_device(asked: str) -> Finding:
    with public_errors():
        device = choose_device(asked)
    torch.ones(8, 8, device=device).matmul(torch.ones(8, device=device)).sum().item()  # fails on a mismatched driver
    if device.type != "cuda":
        why = "as it is set to" if asked == "cpu" else "as it finds no GPU"
        return Finding("device", "ok", f"PyTorch {torch.__version__} trains on the CPU, {why}.")
    free, total = (size / 2**30 for size in torch.cuda.mem_get_info(device))
    gpu = f"{torch.cuda.get_device_name(device)} ({device}), with {free:.1f} of {total:.1f} GiB free"
    return Finding("device", "ok", f"PyTorch {torch.__version__} trains on {gpu}.")


def _tried(check: str, look: Callable[[], Finding], remedy: str) -> Finding:
    try:
        return look()
    except Exception as error:
        return Finding.of(check, error, remedy)


def _is_sound(findings: list[Finding]) -> bool:
    return all(finding.status == "ok" for finding in findings)


def _moment(folder: Folder) -> tuple[int, str | None] | None:
    try:
        return folder.manifest_file.stat().st_mtime_ns, lock.writer(folder.path)
    except OSError:
        return None

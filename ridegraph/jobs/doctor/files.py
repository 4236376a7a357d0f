"""Checks of the workspace's own files."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import pyarrow.parquet as pq
import torch

from graph.spots.grid import SpotGrid
from ml.intent.model import IntentModel
from ml.rating.model import RatingModel
from ridegraph.jobs.doctor.findings import Finding
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.manifest import FORMAT, Manifest
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.runs.rating_runs import Run

RESTORE = "Restore the workspace from a backup."
_SPARE_BYTES = 100 * 2**20


def check_manifest(folder: Folder) -> Finding:
    stored = json.loads(folder.manifest_file.read_bytes())["format"]
    becomes = f", and becomes format {FORMAT} at its next change" if stored < FORMAT else ""
    return Finding("manifest", "ok", f"{folder.path} is in format {stored}{becomes}.")


def check_record(record: Record) -> list[Finding]:
    findings = []
    for name in record.manifest.record:
        try:
            _read_through(record.path(name))
        except Exception as error:
            findings.append(Finding("record", "broken", f"{record.path(name)} {_fault(error)}.", RESTORE))
    return findings or [Finding("record", "ok", f"Every file reads ({len(record.manifest.record)}).")]


def check_runs(folder: Folder, manifest: Manifest) -> list[Finding]:
    remedies = {
        name: f"Restore it from a backup, or replace it with `ridegraph {command}`."
        for command, names in (
            ("train", [manifest.rating_run, manifest.scores.get(manifest.rating_run or "")]),
            ("intent train", [manifest.intent_run]),
        )
        for name in names
    }
    findings = []
    for name in manifest.run_folders:
        path = folder.path / "runs" / name
        try:
            _open_run(folder, path, manifest)
        except Exception as error:
            if name in remedies:
                findings.append(
                    Finding("runs", "broken", f"{path}, which is serving, {_fault(error)}.", remedies[name])
                )
            else:
                remedy = "It is not serving. Restore it from a backup before you promote it or roll back to it."
                findings.append(Finding("runs", "warning", f"{path} {_fault(error)}.", remedy))
    count = len(manifest.runs) + len(manifest.intent_runs)
    return findings or [Finding("runs", "ok", f"Every run opens ({count})." if count else "Nothing is trained yet.")]


def check_lock(folder: Folder, writer: str | None) -> Finding:
    if writer:
        return Finding("lock", "ok", f"Held by {writer}. Readers go on; other changes are refused until it ends.")
    if not os.access(folder.path, os.W_OK):
        remedy = "To change it, run as its owner, and mount its volume for writing."
        return Finding("lock", "warning", "This user can only read the workspace.", remedy)
    return Finding("lock", "ok", "Nothing is changing the workspace.")


def check_leftovers(folder: Folder, manifest: Manifest, writer: str | None) -> Finding:
    remedy = "Run it again, or any command that changes the workspace, such as `ridegraph rebuild`."
    if writer:
        return Finding("leftovers", "ok", "The command that is running removes any.")
    if manifest.erasing is not None:
        return Finding("leftovers", "broken", "A `forget` was cut short, so files may still hold that person.", remedy)
    if left := folder.pending.entries():
        said = f"A command was cut short, and left {_megabytes(_size(left))} that nothing reads."
        return Finding("leftovers", "warning", said, remedy)
    return Finding("leftovers", "ok", "There are none.")


def check_disk(folder: Folder, record: Record) -> Finding:
    """A change writes its tables, graph and runs beside the current ones."""
    manifest = record.manifest
    places = [("graph", manifest.graph), ("runs", manifest.rating_run), ("runs", manifest.intent_run)]
    places += [
        ("record", file)
        for name, file in manifest.record.items()
        if not name.startswith(("rows-", "base-", "replaced-"))
    ]
    needed = _size(folder.path / area / name for area, name in places if name)
    free = shutil.disk_usage(folder.path).free
    said = f"{_megabytes(free)} is free, and a change may write {_megabytes(needed)}."
    if free >= 3 * needed + _SPARE_BYTES:
        return Finding("disk", "ok", said)
    remedy = "Free some space, or move the workspace to a larger disk."
    return Finding("disk", "warning" if free > needed else "broken", said, remedy)


def _open_run(folder: Folder, path: Path, manifest: Manifest) -> None:
    for file in sorted(path.iterdir()):
        if file.suffix == ".parquet":
            _read_through(file)
        elif file.suffix == ".json":
            json.loads(file.read_bytes())
    if path.name in manifest.runs:
        run = Run.find(folder, manifest, path.name)
        RatingModel.load(path, SpotGrid.load(run.grid_file), torch.device("cpu"))
        run.learned()
    elif path.name in manifest.intent_runs:
        IntentModel.load(path)
    if path.name not in manifest.scores.values():
        (path / "run.json").stat()


def _read_through(file: Path) -> None:
    with pq.ParquetFile(file) as parquet:
        for _ in parquet.iter_batches():
            pass


def _fault(error: Exception) -> str:
    """Each library has errors of its own for a damaged file."""
    return f"cannot be read: {' '.join(str(error).split()).rstrip('.') or type(error).__name__}"


def _size(entries: Iterable[Path]) -> int:
    return sum(size for entry in entries for size in _sizes(entry))


def _sizes(entry: Path) -> Iterator[int]:
    for path in (entry, *entry.rglob("*")):
        with suppress(OSError):
            yield path.stat().st_size


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"

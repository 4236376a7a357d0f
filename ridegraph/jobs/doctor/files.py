"""Checks of the workspace's own files."""

import json
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import pyarrow.parquet as pq
import torch

from graph.spots.grid import SpotGrid
from ml.history.data import ENTITIES
from ml.intent.model import IntentModel
from ml.intent.timeline_file import TimelineFile
from ml.rating.model import RatingModel
from ml.uplift.learner import UpliftModel
from ridegraph.jobs.doctor.findings import Finding
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.manifest import FORMAT, Manifest
from ridegraph.workspace.record.kept_rows import HISTORY_PREFIXES
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.runs.intent_runs import WATCH_FILE
from ridegraph.workspace.runs.rating_runs import Run
from ridegraph.workspace.runs.registry import every_run

_RESTORE = "Restore the workspace from a backup."
_SPARE_BYTES = 100 * 2**20


def check_manifest(folder: Folder) -> Finding:
    """Report the format that the workspace is stored in. Its manifest must be known to read."""
    stored = json.loads(folder.manifest_file.read_bytes())["format"]
    becomes = f", and becomes format {FORMAT} at its next change" if stored < FORMAT else ""
    return Finding("manifest", "ok", f"{folder.path} is in format {stored}{becomes}.")


def check_record(record: Record) -> list[Finding]:
    """Read every file of the record to its end. Return a finding for each that fails, or one that all is well."""
    findings, files = [], [file for name in record.manifest.record for file in record.files(name)]
    for file in files:
        try:
            _read_through(file)
        except Exception as error:
            findings.append(Finding("record", "broken", f"{file} {_fault(error)}.", _RESTORE))
    return findings or [Finding("record", "ok", f"Every file reads ({len(files)}).")]


def check_runs(folder: Folder, manifest: Manifest) -> list[Finding]:
    """Open every run. Return a finding for each that fails, "broken" if it serves, or one that all is well."""
    scores = manifest.scores.get(manifest.rating_run or "")
    commands = {manifest.rating_run: "train", scores: "train", manifest.intent_run: "intent train"}
    commands[manifest.uplift_run] = "uplift train"
    findings = []
    for name in manifest.run_folders:
        path = folder.path / "runs" / name
        try:
            _open_run(folder, path, manifest)
        except Exception as error:
            if name in commands:
                remedy = f"Restore it from a backup, or replace it with `ridegraph {commands[name]}`."
                findings.append(Finding("runs", "broken", f"{path}, which is serving, {_fault(error)}.", remedy))
            elif name == manifest.watch_state:
                remedy = "It is only a cache. The next `ridegraph intent watch` or `intent train` writes it anew."
                findings.append(Finding("runs", "warning", f"{path} {_fault(error)}.", remedy))
            else:
                remedy = "It is not serving. Restore it from a backup before you promote it or roll back to it."
                findings.append(Finding("runs", "warning", f"{path} {_fault(error)}.", remedy))
    count = len(every_run(manifest))
    return findings or [Finding("runs", "ok", f"Every run opens ({count})." if count else "Nothing is trained yet.")]


def check_lock(folder: Folder, writer: str | None) -> Finding:
    """Report who holds the lock, given as `writer`, and warn if this user cannot change the workspace."""
    if writer:
        return Finding("lock", "ok", f"Held by {writer}. Readers go on; other changes are refused until it ends.")
    if not os.access(folder.path, os.W_OK):
        remedy = "To change it, run as its owner, and mount its volume for writing."
        return Finding("lock", "warning", "This user can only read the workspace.", remedy)
    return Finding("lock", "ok", "Nothing is changing the workspace.")


def check_leftovers(folder: Folder, manifest: Manifest, writer: str | None) -> Finding:
    """Report what a command that was cut short has left, unless a `writer` is at work and will remove it."""
    remedy = "Run it again, or any command that changes the workspace, such as `ridegraph rebuild`."
    if writer:
        return Finding("leftovers", "ok", "The command that is running removes any.")
    if manifest.erasing is not None:
        return Finding("leftovers", "broken", "A `forget` was cut short, so files may still hold that person.", remedy)
    if left := folder.pending.entries():
        message = f"A command was cut short, and left {_megabytes(_size(left))} that nothing reads."
        return Finding("leftovers", "warning", message, remedy)
    return Finding("leftovers", "ok", "There are none.")


def check_disk(folder: Folder, record: Record) -> Finding:
    """Report whether there is room for a change, which writes its tables, graph and runs beside the current ones."""
    manifest = record.manifest
    places = [("graph", manifest.graph), ("runs", manifest.rating_run), ("runs", manifest.intent_run)]
    places += [("runs", manifest.watch_state)]
    current = (name for name in manifest.record if not name.startswith(HISTORY_PREFIXES))
    places += [("record", file) for name in current for file in manifest.files(name)]
    needed = _size(folder.path / area / name for area, name in places if name)
    free = shutil.disk_usage(folder.path).free
    message = f"{_megabytes(free)} is free, and a change may write {_megabytes(needed)}."
    if free >= 3 * needed + _SPARE_BYTES:
        return Finding("disk", "ok", message)
    remedy = "Free some space, or move the workspace to a larger disk."
    return Finding("disk", "warning" if free > needed else "broken", message, remedy)


def _open_run(folder: Folder, path: Path, manifest: Manifest) -> None:
    """Read a run's files and load its model, raising whatever error that meets."""
    if path.name == manifest.watch_state:
        with (path / WATCH_FILE).open("rb") as stored:
            TimelineFile(stored)
        return
    for file in sorted(path.iterdir()):
        if file.suffix == ".parquet":
            _read_through(file)
        elif file.suffix == ".json":
            json.loads(file.read_bytes())
    if path.name in manifest.runs:
        run = Run.find(folder, manifest, path.name)
        RatingModel.load(path, SpotGrid.load(run.grid_file), torch.device("cpu"))
        for table in [*(["predictions"] if run.predicts else []), *(f"embeddings-{entity}" for entity in ENTITIES)]:
            run.file(table)
    elif path.name in manifest.intent_runs:
        IntentModel.load(path)
    elif path.name in manifest.uplift_runs:
        UpliftModel.load(path)
    if path.name not in manifest.scores.values():
        (path / "run.json").stat()


def _read_through(file: Path) -> None:
    with pq.ParquetFile(file) as parquet:
        for _ in parquet.iter_batches():
            pass


def _fault(error: Exception) -> str:
    """Return the end of a sentence about a file that failed with any library's error."""
    return f"cannot be read: {' '.join(str(error).split()).rstrip('.') or type(error).__name__}"


def _size(entries: Iterable[Path]) -> int:
    size = 0
    for path in (path for entry in entries for path in (entry, *entry.rglob("*"))):
        with suppress(OSError):  # a writer may remove it meanwhile
            size += path.stat().st_size
    return size


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"

"""Changing a workspace: one writer at a time, new files only, and then one atomic commit."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ridegraph.errors import InputError, RideGraphError
from ridegraph.workspace.manifest import Manifest

_AREAS = ("record", "graph", "runs", "rejects")
_TOKEN = re.compile(r"\d{8}-\d{6}-[0-9a-f]{6}")  # nothing is ever deleted unless its name holds one
_REPLACEABLE = re.compile(r"(runs|rejects|jobs)(/[^./\\][^/\\]*)+")


class BusyError(RideGraphError):
    """Another writer holds the workspace."""


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().resolve()
        self.manifest_file = self.path / "manifest.json"

    def manifest(self, *, or_new: bool = False) -> Manifest:
        if self.manifest_file.exists():
            return Manifest.read(self.manifest_file)
        if self.path.is_file():
            raise InputError(f"{self.path} is a file. Give --workspace a folder.")
        if or_new:
            return Manifest()
        raise InputError(
            f"There is no workspace at {self.path}. Start one with `ridegraph load FILE`, or give --workspace."
        )

    @contextmanager
    def change(self, purpose: str, *, create: bool = False, wait: float = 0) -> Iterator["Change"]:
        """Hold the writer's lock, after `wait` seconds at most. Whatever is not committed by the end is removed."""
        self.manifest(or_new=create)
        made = [folder for folder in (self.path, *self.path.parents) if not folder.exists()]
        self.path.mkdir(parents=True, exist_ok=True)
        holder, lock = self.path / ".writer", FileLock(self.path / ".lock", timeout=wait)
        try:
            lock.acquire()
        except Timeout:
            who = "another command"
            with suppress(OSError):
                who = holder.read_text(encoding="utf-8") or who
            raise BusyError(f"The workspace {self.path} is being changed by {who}. Try again when it ends.") from None
        try:
            holder.write_text(f"`{purpose}` (process {os.getpid()})", encoding="utf-8")
            change = Change(self, self.manifest(or_new=create))
            try:
                change.finish_erasing()
                yield change
            finally:
                change.discard()
        finally:
            holder.unlink(missing_ok=True)
            if not self.manifest_file.exists():
                with suppress(OSError):
                    Path(lock.lock_file).unlink()
            lock.release()
            for folder in made:
                with suppress(OSError):
                    folder.rmdir()  # succeeds only if nothing was committed


class Change:
    """Every new file or folder has one of this change's tokens in its name."""

    def __init__(self, folder: Folder, manifest: Manifest) -> None:
        self.folder = folder
        self.manifest = self._committed = manifest
        self._tokens = [_new_token()]

    @property
    def token(self) -> str:
        return self._tokens[-1]

    def next_token(self) -> None:
        """Name what follows apart from what is staged, so that one commit can hold several loads or runs."""
        self._tokens.append(_new_token())

    def new_path(self, area: str, name: str = "{}") -> Path:
        (self.folder.path / area).mkdir(exist_ok=True)
        return self.folder.path / area / name.format(self.token)

    def update(self, **fields: Any) -> None:
        self.manifest = self.manifest.model_copy(update=fields)

    def erase(self) -> None:
        """Make the commit keep nothing of the state before it."""
        self.update(erasing=self.manifest.erasing or {})

    def replacement(self, file: Path) -> Path:
        """Where to write what takes the place of a file of runs/, rejects/ or jobs/, once an erasure is committed."""
        erasing = self.manifest.erasing or {}
        staged = self.new_path("record", f"replacement-{len(erasing)}-{{}}{file.suffix}")
        self.update(erasing=erasing | {staged.name: file.relative_to(self.folder.path).as_posix()})
        return staged

    def commit(self) -> None:
        previous = self._committed
        self._replace_manifest()
        if self.manifest.erasing is None:
            self._sweep(previous, self.manifest)
        self.finish_erasing()

    def finish_erasing(self) -> None:
        """Whoever writes next does this, if the command that committed the erasure was killed."""
        if self.manifest.erasing is None:
            return
        for name, place in self.manifest.erasing.items():
            staged, file = self.folder.path / "record" / Path(name).name, self.folder.path / place
            if staged.exists() and _REPLACEABLE.fullmatch(place) and file.parent.is_dir():
                staged.replace(file)
                _flush(file.parent)
        if left := [entry for entry in self._sweep(self.manifest) if entry.exists()]:
            raise RideGraphError(
                f"{left[0]} still holds someone who was forgotten, and cannot be removed. Close any program that is "
                "reading it, check its permissions, and run the command again."
            )
        self.update(erasing=None)
        self._replace_manifest()

    def _replace_manifest(self) -> None:
        staged = self.folder.path / ".manifest.json.new"
        try:
            staged.write_text(self.manifest.model_dump_json(indent=2), encoding="utf-8")
            for entry in self._own_entries():
                for path in (*entry.rglob("*"), entry, entry.parent):
                    _flush(path)
            _flush(staged)
            staged.replace(self.folder.manifest_file)
        finally:
            staged.unlink(missing_ok=True)
        self._committed, self._tokens = self.manifest, [_new_token()]
        _flush(self.folder.path)

    def discard(self) -> None:
        # The manifest on disk decides: an interrupt may have come between replacing it and taking a new token.
        named = self.folder.manifest_file.read_text(encoding="utf-8") if self.folder.manifest_file.exists() else ""
        if any(token in named for token in self._tokens):
            return
        for entry in self._own_entries():
            _remove(entry)
            with suppress(OSError):
                entry.parent.rmdir()

    def _own_entries(self) -> list[Path]:
        entries = (entry for area in _AREAS for entry in (self.folder.path / area).glob("*"))
        return [entry for entry in entries if any(token in entry.name for token in self._tokens)]

    def _sweep(self, *kept: Manifest) -> list[Path]:
        """Remove what is outdated or was left by a killed writer. The previous state stays for those reading it."""
        named: dict[str, set[str | None]] = {  # by area, since a training gives its run and its graph one name
            "record": {name for manifest in kept for name in manifest.record.values()},
            "graph": {manifest.graph for manifest in kept},
            "runs": {name for manifest in kept for name in manifest.run_folders},
        }
        entries = (entry for area in named for entry in (self.folder.path / area).glob("*"))
        outdated = [e for e in entries if _TOKEN.search(e.name) and e.name not in named[e.parent.name]]
        for entry in outdated:
            _remove(entry)
        return outdated


def _new_token() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


def _flush(path: Path) -> None:
    if os.name == "posix":  # Windows cannot open a folder, nor flush a file opened for reading
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _remove(entry: Path) -> None:
    with suppress(OSError):  # the next commit tries again
        if entry.is_dir():
            shutil.rmtree(entry)
        else:
            entry.unlink()

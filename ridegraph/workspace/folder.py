"""Changing a workspace: one writer at a time, new files only, and then one atomic commit."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ridegraph.errors import InputError, RideGraphError
from ridegraph.workspace.failures import blaming_a_full_disk
from ridegraph.workspace.leftovers import STAGED_MANIFEST, Pending, outdated, remove
from ridegraph.workspace.lock import LOCK, BusyError, writing
from ridegraph.workspace.manifest import Manifest

__all__ = ["BusyError", "Change", "Folder"]
_REPLACEABLE = re.compile(r"(runs|rejects|jobs|comparisons)(/[^./\\][^/\\]*)+")
AREAS = ("record", "graph", "runs", "rejects", "comparisons", "jobs", "neo4j")  # the folders that hold people's data
_OTHER_NAMES = ("manifest.json", "servers.json", ".id", "ridegraph.toml", "patterns", "lost+found")
_HIDDEN_PREFIXES = (".lock", ".writer", ".pending", ".unreported-", STAGED_MANIFEST)
_OWNER_ONLY = 0o700


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().resolve()
        self.manifest_file = self.path / "manifest.json"
        self.id_file = self.path / ".id"
        self.pending = Pending(self.manifest_file)

    def manifest(self, *, or_new: bool = False) -> Manifest:
        if self.manifest_file.exists():
            return Manifest.read(self.manifest_file)
        if self.path.is_file():
            raise InputError(f"{self.path} is a file. Give --workspace a folder.")
        if not or_new:
            raise InputError(
                f"There is no workspace at {self.path}. Start one with `ridegraph load FILE`, or give --workspace."
            )
        with suppress(FileNotFoundError):
            if kept := re.fullmatch("[0-9a-f]{32}", self.id_file.read_text(encoding="utf-8", errors="replace")):
                return Manifest(id=kept[0])
        return Manifest()

    def create(self) -> None:
        """Make the folder of a new workspace, for its owner alone. One that is a workspace already stays as it is.

        So does a folder that holds other things, such as a home folder; there, only the areas are closed.
        """
        self.path.mkdir(mode=_OWNER_ONLY, parents=True, exist_ok=True)
        if not self.manifest_file.exists() and not self.foreign_entries():
            with suppress(PermissionError):  # a volume that belongs to another user
                self.path.chmod(_OWNER_ONLY)

    def area(self, name: str) -> Path:
        """One of AREAS, made if it is missing: for the owner alone, unless the owner has shared the record."""
        record = self.path / "record"
        (self.path / name).mkdir(mode=record.stat().st_mode & 0o777 if record.exists() else _OWNER_ONLY, exist_ok=True)
        return self.path / name

    def foreign_entries(self) -> list[Path]:
        """The files and folders here that are no part of a workspace."""
        entries = (entry for entry in self.path.iterdir() if not entry.name.startswith(_HIDDEN_PREFIXES))
        return sorted(entry for entry in entries if entry.name not in (*AREAS, *_OTHER_NAMES))

    @contextmanager
    def change(self, purpose: str, *, create: bool = False, wait: float = 0) -> Iterator["Change"]:
        """Hold the writer's lock, after `wait` seconds at most. Whatever is not committed by the end is removed."""
        self.manifest(or_new=create)
        made = [folder for folder in (self.path, *self.path.parents) if not folder.exists()]
        self.create()
        try:
            with writing(self.path, purpose, wait):
                try:
                    change = Change(self, self.manifest(or_new=create))
                    self.pending.discard()  # of a writer that was killed, first, as it may be what fills the disk
                    with blaming_a_full_disk(self.path):
                        change.finish_erasing()
                        yield change
                finally:
                    self.pending.discard()
                    remove(self.id_file if self.manifest_file.exists() else self.path / LOCK)
        finally:
            for folder in made:
                with suppress(OSError):
                    folder.rmdir()  # succeeds only if nothing was committed


class Change:
    """Every new file or folder has one of this change's tokens in its name."""

    def __init__(self, folder: Folder, manifest: Manifest) -> None:
        self.folder = folder
        self.manifest = manifest
        self._states = [manifest]
        self._token: str | None = None

    @property
    def token(self) -> str:
        self._token = self._token or self.folder.pending.new_token()
        return self._token

    def next_token(self) -> None:
        """Name what follows apart from what is staged, so that one commit can hold several loads or runs."""
        self._token = None

    def new_path(self, area: str, name: str = "{}") -> Path:
        name = name.format(self.token)  # first, so that an area which stays empty is removed with the token
        return self.folder.area(area) / name

    def update(self, **fields: Any) -> None:
        self.manifest = self.manifest.model_copy(update=fields)

    def keep_id(self) -> None:
        """Before a server is stamped with it. If a first load fails, the next must know that graph as its own."""
        folder = self.folder
        if not folder.manifest_file.exists() and folder.manifest(or_new=True).id != self.manifest.id:
            folder.id_file.write_text(self.manifest.id, encoding="utf-8")
            _flush(folder.id_file)
            _flush(folder.path)

    def erase(self) -> None:
        """Make the commit keep nothing of the state before it."""
        self.update(erasing=self.manifest.erasing or {})

    def replacement(self, file: Path) -> Path:
        """Where to write what takes the place of a stored output, once an erasure is committed."""
        erasing = self.manifest.erasing or {}
        staged = self.new_path("record", f"replacement-{len(erasing)}-{{}}{file.suffix}")
        self.update(erasing=erasing | {staged.name: file.relative_to(self.folder.path).as_posix()})
        return staged

    def commit(self) -> None:
        """Every state since this command began stays until the next one commits, for those who are reading it."""
        self._replace_manifest()
        if self.manifest.erasing is None:
            self._sweep(*self._states)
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
        staged = self.folder.path / STAGED_MANIFEST
        staged.write_text(self.manifest.model_dump_json(indent=2), encoding="utf-8")
        for entry in self.folder.pending.entries():
            for path in (*entry.rglob("*"), entry, entry.parent):
                _flush(path)
        _flush(staged)
        staged.replace(self.folder.manifest_file)
        self._states, self._token = [*self._states, self.manifest], None
        _flush(self.folder.path)
        self.folder.pending.close()

    def _sweep(self, *kept: Manifest) -> list[Path]:
        entries = outdated(self.folder.path, *kept)
        for entry in entries:
            remove(entry)
        return entries


def _flush(path: Path) -> None:
    if os.name == "posix":  # Windows cannot open a folder, nor flush a file opened for reading
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

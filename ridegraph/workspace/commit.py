"""Changing a workspace: one writer at a time, new files only, and then one atomic commit."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ridegraph.errors import RideGraphError
from ridegraph.workspace.failures import blaming_a_full_disk
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.leftovers import STAGED_MANIFEST, outdated, remove
from ridegraph.workspace.lock import LOCK, writing
from ridegraph.workspace.manifest import Manifest

_REPLACEABLE = re.compile(r"(runs|rejects|jobs|comparisons)(/[^./\\][^/\\]*)+")


class Transaction:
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


@contextmanager
def begin_transaction(folder: Folder, purpose: str, *, create: bool = False, wait: float = 0) -> Iterator[Transaction]:
    """Hold the writer's lock, after `wait` seconds at most. Whatever is not committed by the end is removed."""
    folder.manifest(or_new=create)
    made = [path for path in (folder.path, *folder.path.parents) if not path.exists()]
    folder.create()
    try:
        with writing(folder.path, purpose, wait):
            try:
                change = Transaction(folder, folder.manifest(or_new=create))
                folder.pending.discard()  # of a writer that was killed, first, as it may be what fills the disk
                with blaming_a_full_disk(folder.path):
                    change.finish_erasing()
                    yield change
            finally:
                folder.pending.discard()
                remove(folder.id_file if folder.manifest_file.exists() else folder.path / LOCK)
    finally:
        for path in made:
            with suppress(OSError):
                path.rmdir()  # succeeds only if nothing was committed


def _flush(path: Path) -> None:
    if os.name == "posix":  # Windows cannot open a folder, nor flush a file opened for reading
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

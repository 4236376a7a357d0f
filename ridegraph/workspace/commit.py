"""The commit point: how a change to a workspace becomes current, whole or not at all.

`manifest.json` names every file that is current: those of the record, the graph and the runs. Readers follow it and
take no lock. A command changes the workspace in four steps:

1. `begin_transaction` takes the writer's lock, and removes whatever a killed writer left.
2. The command writes new files beside the current ones, and names them in a copy of the manifest in memory. Each new
   name holds a token, made of the time and random digits, which is noted in `.pending` before it is used.
3. `Transaction.commit` flushes the new files and the new manifest to the disk, and renames that manifest over
   `manifest.json`. This one atomic rename, in `Transaction._replace_manifest`, is the commit point.
4. Outdated files are removed. Those that were current when the command began stay until the next command commits, for
   anyone who is still reading them.

If the command fails or is killed before the rename, the workspace is as it was, and the files with pending tokens are
removed, at once or by the next writer. After the rename the change stands, and only tidying can be left undone.

An erasure (`forget`) must also rewrite stored outputs, and keep nothing of the earlier state. Its manifest lists the
staged replacements under `erasing`. After the rename they are moved into place and every outdated file is removed, by
the next writer if need be, and a second rename clears the list.

A Neo4j server lies outside the folder, so the rename does not cover it. It is stamped with the version of the graph
that it holds, and a stamp that differs from the manifest's shows that the graph must be written again.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ridegraph.errors import RideGraphError
from ridegraph.workspace.failures import explaining_full_disk
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.leftovers import STAGED_MANIFEST, outdated, remove
from ridegraph.workspace.lock import LOCK, writer_lock
from ridegraph.workspace.manifest import Manifest

_REPLACEABLE = re.compile(r"(runs|rejects|jobs|comparisons)(/[^./\\][^/\\]*)+")


class Transaction:
    """One writer's changes to a workspace, which no reader sees until `commit`.

    Attributes:
        folder: The workspace's folder.
        manifest: The state that `commit` will make current, with everything that has been staged so far.
    """

    def __init__(self, folder: Folder, manifest: Manifest) -> None:
        self.folder = folder
        self.manifest = manifest
        self._states = [manifest]
        self._token: str | None = None

    @property
    def token(self) -> str:
        """The token in the name of every file or folder that is being staged. Loads and runs are named by it."""
        self._token = self._token or self.folder.pending.new_token()
        return self._token

    def next_token(self) -> None:
        """Give a new token to whatever is staged next, so that one commit can hold several loads or runs."""
        self._token = None

    def new_path(self, area: str, name: str = "{}") -> Path:
        """Return the path for a new file or folder, which is removed again unless the transaction commits.

        Args:
            area: The workspace's subfolder, such as "record" or "runs".
            name: The name, with `{}` where the token goes.
        """
        name = name.format(self.token)  # first, so that an area which stays empty is removed with the token
        return self.folder.area(area) / name

    def update(self, **fields: Any) -> None:
        """Set fields of the manifest that will be committed. A stored state of `watch` goes if that outdates it."""
        before, self.manifest = self.manifest, self.manifest.model_copy(update=fields)
        if before.watch_state and before.watch_inputs != self.manifest.watch_inputs:
            self.manifest = self.manifest.model_copy(update={"watch_state": None})

    def keep_id(self) -> None:
        """Save a new workspace's id ahead of its first commit.

        Call this before a server is stamped with the id. If a first load fails, the next must still know that graph as
        its own.
        """
        folder = self.folder
        if not folder.manifest_file.exists() and folder.manifest(or_new=True).id != self.manifest.id:
            folder.id_file.write_text(self.manifest.id, encoding="utf-8")
            _flush(folder.id_file)
            _flush(folder.path)

    def erase(self) -> None:
        """Make the commit an erasure, which keeps no file of the state before it."""
        self.update(erasing=self.manifest.erasing or {}, watch_state=None)

    def replacement(self, file: Path) -> Path:
        """Return where to write the content that takes the place of `file` once the erasure is committed."""
        erasing = self.manifest.erasing or {}
        staged = self.new_path("record", f"replacement-{len(erasing)}-{{}}{file.suffix}")
        self.update(erasing=erasing | {staged.name: file.relative_to(self.folder.path).as_posix()})
        return staged

    def commit(self) -> None:
        """Make everything that is staged current, and remove outdated files. It may be called more than once.

        Unless this is an erasure, every state since the command began stays on the disk until the next command commits,
        for those who are reading it.
        """
        self._replace_manifest()
        if self.manifest.erasing is None:
            self._remove_outdated(*self._states)
        self.finish_erasing()

    def finish_erasing(self) -> None:
        """Move a committed erasure's replacements into place, and remove every file of earlier states.

        The next writer does this if the command that committed the erasure was killed.

        Raises:
            RideGraphError: An outdated file cannot be removed.
        """
        if self.manifest.erasing is None:
            return
        for name, place in self.manifest.erasing.items():
            staged, file = self.folder.path / "record" / Path(name).name, self.folder.path / place
            if staged.exists() and _REPLACEABLE.fullmatch(place) and file.parent.is_dir():
                staged.replace(file)
                _flush(file.parent)
        if left := [entry for entry in self._remove_outdated(self.manifest) if entry.exists()]:
            raise RideGraphError(
                f"{left[0]} still holds someone who was forgotten, and cannot be removed. Close any program that is "
                "reading it, check its permissions, and run the command again."
            )
        self.update(erasing=None)
        self._replace_manifest()

    def _replace_manifest(self) -> None:
        """Flush every staged file, and then rename the new manifest over the old one."""
        staged = self.folder.path / STAGED_MANIFEST
        staged.write_text(self.manifest.model_dump_json(indent=2), encoding="utf-8")
        for entry in self.folder.pending.entries():
            for path in (*entry.rglob("*"), entry, entry.parent):
                _flush(path)
        _flush(staged)
        staged.replace(self.folder.manifest_file)  # the commit point
        self._states, self._token = [*self._states, self.manifest], None
        _flush(self.folder.path)
        self.folder.pending.close()

    def _remove_outdated(self, *kept: Manifest) -> list[Path]:
        """Try to remove the files that none of these states names, and return them."""
        entries = outdated(self.folder.path, *kept)
        for entry in entries:
            remove(entry)
        return entries


@contextmanager
def begin_transaction(folder: Folder, purpose: str, *, create: bool = False, wait: float = 0) -> Iterator[Transaction]:
    """Take the writer's lock and yield a transaction. Whatever is not committed by the end is removed.

    Args:
        folder: The workspace's folder.
        purpose: The command's name, which other writers are told while they are refused.
        create: Whether to start a workspace if there is none.
        wait: How many seconds to wait for another writer.

    Raises:
        InputError: There is no workspace and `create` is false, or its manifest cannot be read.
        BusyError: Another writer still holds the lock.
        DiskFullError: The change failed and the disk is full.
    """
    folder.manifest(or_new=create)
    new_folders = [path for path in (folder.path, *folder.path.parents) if not path.exists()]
    folder.create()
    try:
        with writer_lock(folder.path, purpose, wait):
            try:
                transaction = Transaction(folder, folder.manifest(or_new=create))
                folder.pending.discard()  # first, as a killed writer's files may be what fills the disk
                with explaining_full_disk(folder.path):
                    transaction.finish_erasing()
                    yield transaction
            finally:
                folder.pending.discard()
                remove(folder.id_file if folder.manifest_file.exists() else folder.path / LOCK)
    finally:
        for path in new_folders:
            with suppress(OSError):
                path.rmdir()  # succeeds only if nothing was committed


def _flush(path: Path) -> None:
    """Force a file's content, or a folder's list of entries, onto the disk."""
    if os.name == "posix":  # Windows cannot open a folder, nor flush a file opened for reading
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

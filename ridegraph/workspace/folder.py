"""The folder of a workspace: creating it for its owner alone, and reading its manifest."""

import re
from contextlib import suppress
from pathlib import Path

from ridegraph.errors import InputError
from ridegraph.workspace.leftovers import STAGED_MANIFEST, PendingFiles
from ridegraph.workspace.manifest import Manifest

AREAS = ("record", "graph", "runs", "rejects", "comparisons", "jobs", "queries", "neo4j")  # these hold people's data
_OTHER_NAMES = ("manifest.json", "servers.json", ".id", "ridegraph.toml", "patterns", "lost+found")
_HIDDEN_PREFIXES = (".lock", ".writer", ".pending", ".unreported-", STAGED_MANIFEST)
_OWNER_ONLY = 0o700


class Folder:
    """The place of a workspace on the disk, which need not exist yet.

    Attributes:
        path: The folder's absolute path.
        manifest_file: The file that names everything current.
        id_file: The file that keeps the workspace's id until its first commit.
        pending: The files of the commit that is under way, or that was cut short.
    """

    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().resolve()
        self.manifest_file = self.path / "manifest.json"
        self.id_file = self.path / ".id"
        self.pending = PendingFiles(self.manifest_file)

    def manifest(self, *, or_new: bool = False) -> Manifest:
        """Read the current manifest from the disk.

        Args:
            or_new: Whether to return an empty manifest if there is no workspace yet.

        Raises:
            InputError: There is no workspace, the path is a file, or the manifest is damaged or too new.
        """
        if self.manifest_file.exists():
            return Manifest.read(self.manifest_file)
        if self.path.is_file():
            raise InputError(f"{self.path} is a file. Give --workspace a folder.")
        if not or_new:
            remedy = "Start one with `ridegraph load FILE`, or give --workspace."
            raise InputError(f"There is no workspace at {self.path}. {remedy}")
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
        """Return the path of one of the `AREAS`, making it if it is missing.

        A new area is for the owner alone, unless the owner has shared the record.
        """
        record = self.path / "record"
        (self.path / name).mkdir(mode=record.stat().st_mode & 0o777 if record.exists() else _OWNER_ONLY, exist_ok=True)
        return self.path / name

    def foreign_entries(self) -> list[Path]:
        """Return the files and folders here that are no part of a workspace."""
        entries = (entry for entry in self.path.iterdir() if not entry.name.startswith(_HIDDEN_PREFIXES))
        return sorted(entry for entry in entries if entry.name not in (*AREAS, *_OTHER_NAMES))

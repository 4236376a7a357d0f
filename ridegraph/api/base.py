"""The folder and the progress callback that all the methods of `Workspace` share."""

import os
from collections.abc import Sequence
from pathlib import Path

from ridegraph.results import Progress
from ridegraph.workspace.folder import Folder

PathLike = str | os.PathLike[str]


class WorkspaceBase:
    """Holds the workspace's folder and its progress callback. `Workspace` describes the arguments."""

    def __init__(self, path: PathLike | None = None, *, progress: Progress | None = None) -> None:
        self._folder = Folder(Path(path or os.environ.get("RIDEGRAPH_WORKSPACE") or "ridegraph-workspace"))
        self._progress: Progress = progress or _silent

    def __repr__(self) -> str:
        return f"Workspace({str(self.path)!r})"

    @property
    def path(self) -> Path:
        """The workspace's folder, as an absolute path."""
        return self._folder.path


def several(names: str | Sequence[str]) -> list[str]:
    """Return the distinct names of an argument that takes one or several."""
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))


def _silent(stage: str, done: int, total: int) -> None:
    pass

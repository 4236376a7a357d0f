"""Finding and removing what no state needs: the files of a change that never committed, and those outdated."""

import re
import secrets
import shutil
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from ridegraph.workspace.manifest import Manifest

STAGED_MANIFEST = ".manifest.json.new"
_AREAS = ("record", "graph", "runs", "rejects")
_TOKEN = re.compile(r"\d{8}-\d{6}-[0-9a-f]{6}")  # nothing is ever deleted unless its name holds one


class PendingFiles:
    """The tokens of the commit under way. Each is on the disk before it is used, for whoever comes after a kill."""

    def __init__(self, manifest_file: Path) -> None:
        self._manifest_file, self._workspace = manifest_file, manifest_file.parent
        self._file = self._workspace / ".pending"

    def new_token(self) -> str:
        token = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"
        with self._file.open("a", encoding="utf-8") as file:
            file.write(f"{token}\n")
        return token

    def entries(self) -> list[Path]:
        """What was written for it, unless it has committed. The manifest on the disk decides that."""
        tokens, named = _TOKEN.findall(_text(self._file)), _text(self._manifest_file)
        if any(token in named for token in tokens):
            return []
        return [entry for entry in _entries(self._workspace, _AREAS) if any(token in entry.name for token in tokens)]

    def discard(self) -> None:
        for entry in self.entries():
            remove(entry)
        for area in _AREAS if self._file.exists() else ():
            with suppress(OSError):
                (self._workspace / area).rmdir()  # only if it is empty
        remove(self._workspace / STAGED_MANIFEST)
        self.close()

    def close(self) -> None:
        self._file.unlink(missing_ok=True)


def outdated(workspace: Path, *kept: Manifest) -> list[Path]:
    """What belongs to none of these states."""
    named: dict[str, set[str | None]] = {  # by area, since a training gives its run and its graph one name
        "record": {name for manifest in kept for name in manifest.record.values()},
        "graph": {manifest.graph for manifest in kept},
        "runs": {name for manifest in kept for name in manifest.run_folders},
    }
    entries = _entries(workspace, list(named))
    return [entry for entry in entries if _TOKEN.search(entry.name) and entry.name not in named[entry.parent.name]]


def remove(entry: Path) -> None:
    with suppress(OSError):  # the next commit tries again
        if entry.is_dir():
            shutil.rmtree(entry)
        else:
            entry.unlink()


def _entries(workspace: Path, areas: Sequence[str]) -> list[Path]:
    return [entry for area in areas for entry in sorted((workspace / area).glob("*"))]


def _text(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8", errors="replace")
    except FileNotFoundError:
        return ""

"""Finding and removing files that no state needs: those of a change that never committed, and outdated ones."""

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
    """The files of the commit under way, known by the tokens in their names.

    Each token is written to `.pending` before it is used, so that the next writer can tidy up after a kill.
    """

    def __init__(self, manifest_file: Path) -> None:
        self._manifest_file, self._workspace = manifest_file, manifest_file.parent
        self._file = self._workspace / ".pending"

    def new_token(self) -> str:
        """Note and return a new token, such as `20250311-182000-a1b2c3`."""
        token = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"
        with self._file.open("a", encoding="utf-8") as file:
            file.write(f"{token}\n")
        return token

    def entries(self) -> list[Path]:
        """Return the files and folders of the pending tokens, or none if the manifest shows that they committed."""
        tokens, named = _TOKEN.findall(_text(self._file)), _text(self._manifest_file)
        if any(token in named for token in tokens):
            return []
        return [entry for entry in _entries(self._workspace, _AREAS) if any(token in entry.name for token in tokens)]

    def discard(self) -> None:
        """Remove what was written and not committed, and any area which that leaves empty."""
        for entry in self.entries():
            remove(entry)
        if self._file.exists():
            for area in _AREAS:
                with suppress(OSError):
                    (self._workspace / area).rmdir()  # only if it is empty
        remove(self._workspace / STAGED_MANIFEST)
        self.close()

    def close(self) -> None:
        """Drop the list of pending tokens, and leave their files."""
        self._file.unlink(missing_ok=True)


def outdated(workspace: Path, *kept: Manifest) -> list[Path]:
    """Return the files and folders that have a token in their name, and belong to none of the `kept` states."""
    named: dict[str, set[str | None]] = {  # by area, since a training gives its run and its graph one name
        "record": {name for manifest in kept for entry in manifest.record for name in manifest.files(entry)},
        "graph": {manifest.graph for manifest in kept},
        "runs": {name for manifest in kept for name in manifest.run_folders},
    }
    entries = _entries(workspace, list(named))
    return [entry for entry in entries if _TOKEN.search(entry.name) and entry.name not in named[entry.parent.name]]


def remove(entry: Path) -> None:
    """Remove a file or folder if that is possible, and raise nothing if it is not."""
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

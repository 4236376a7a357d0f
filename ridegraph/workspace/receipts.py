"""Making a command that goes one step back safe to repeat after a kill.

Such a command writes down its result before it commits, and removes that note as the last thing that it does. A note
that is still there tells the same command, run again, that its user never heard of the first one's end.
"""

import json
import os
from typing import Any

from ridegraph.workspace.folder import Folder


class Receipt:
    """The note of one command, with one argument."""

    def __init__(self, folder: Folder, command: str, argument: str | None = None) -> None:
        self._file, self._argument = folder.path / f".unreported-{command}", argument

    def read(self) -> dict[str, Any] | None:
        """Return what a command that did not end was about to commit. The caller checks whether it did."""
        try:
            note = json.loads(self._file.read_bytes())
        except (FileNotFoundError, ValueError):  # a note that is cut short came before any commit
            return None
        return note["result"] if note["argument"] == self._argument else None

    def write(self, result: dict[str, Any]) -> None:
        with self._file.open("w", encoding="utf-8") as file:
            json.dump({"argument": self._argument, "result": result}, file)
            file.flush()
            os.fsync(file.fileno())

    def clear(self) -> None:
        self._file.unlink(missing_ok=True)

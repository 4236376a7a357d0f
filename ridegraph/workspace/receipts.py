"""Receipts, which make a command that goes one step back, such as `undo`, safe to repeat after a kill.

Such a command writes down its result before it commits, and removes that receipt as the last thing that it does. A
receipt that is still there tells the same command, run again, that its user never heard of the first one's end.
"""

import json
import os
from typing import Any

from ridegraph.workspace.folder import Folder


class Receipt:
    """The receipt of one command, in `.unreported-COMMAND`. It counts only for a repeat with the same argument."""

    def __init__(self, folder: Folder, command: str, argument: str | None = None) -> None:
        self._file, self._argument = folder.path / f".unreported-{command}", argument

    def read(self) -> dict[str, Any] | None:
        """Return what an unfinished command was about to commit, or None. The caller checks whether it did commit."""
        try:
            note = json.loads(self._file.read_bytes())
        except (FileNotFoundError, ValueError):  # a note that is cut short came before any commit
            return None
        return note["result"] if note["argument"] == self._argument else None

    def write(self, result: dict[str, Any]) -> None:
        """Put the result on the disk. Call this just before the commit."""
        with self._file.open("w", encoding="utf-8") as file:
            json.dump({"argument": self._argument, "result": result}, file)
            file.flush()
            os.fsync(file.fileno())

    def clear(self) -> None:
        """Remove the receipt, if there is one."""
        self._file.unlink(missing_ok=True)

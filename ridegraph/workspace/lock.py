"""The lock that lets one command at a time change a workspace.

The kernel holds it, so it ends with its process, and containers that share a volume share it.
"""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout

from ridegraph.errors import RideGraphError

LOCK, _NOTE = ".lock", ".writer"
_GRACE_SECONDS = 0.2  # outlasts a look by `lock_holder`, and lets a new holder write its note


class BusyError(RideGraphError):
    """Another writer holds the workspace."""


@contextmanager
def writer_lock(workspace: Path, purpose: str, wait: float) -> Iterator[None]:
    """Hold the writer's lock, and leave a note that says who holds it.

    Args:
        workspace: The workspace's path.
        purpose: The command's name, for the note.
        wait: How many seconds to wait for another writer.

    Raises:
        BusyError: Another writer still holds the lock.
    """
    lock, note = FileLock(workspace / LOCK, timeout=max(wait, _GRACE_SECONDS)), workspace / _NOTE
    try:
        lock.acquire()
    except Timeout:
        holder = _read_note(note)
        raise BusyError(f"The workspace {workspace} is being changed by {holder}. Try again when it ends.") from None
    try:
        with suppress(OSError):  # on a full disk, the holder may be about to free some of it
            since = f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC"
            who = f"`{purpose}` (process {os.getpid()}) on {socket.gethostname()} since {since}"
            note.write_text(who, encoding="utf-8")
        yield
    finally:
        try:
            note.unlink(missing_ok=True)
        finally:
            lock.release()


def lock_holder(workspace: Path) -> str | None:
    """Return a description of the command that holds the lock, or None if it is free.

    A process id means nothing in another container, so the lock itself is tried, and the note alone is not believed.
    """
    if not (workspace / _NOTE).exists():
        return None
    try:
        with FileLock(workspace / LOCK, timeout=0):
            return None
    except OSError:  # it is held, or this user may not try it
        return _read_note(workspace / _NOTE)


def _read_note(note: Path) -> str:
    with suppress(OSError):
        if who := note.read_text(encoding="utf-8", errors="replace"):
            return who
    return "another command"

"""The writer's lock. The kernel holds it, so it ends with its process, and containers that share a volume share it."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout

from ridegraph.errors import RideGraphError

LOCK, _NOTE = ".lock", ".writer"
_GRACE_SECONDS = 0.2  # outlasts a look by `writer`, and lets a new holder write its note


class BusyError(RideGraphError):
    """Another writer holds the workspace."""


@contextmanager
def writing(workspace: Path, purpose: str, wait: float) -> Iterator[None]:
    lock, note = FileLock(workspace / LOCK, timeout=max(wait, _GRACE_SECONDS)), workspace / _NOTE
    try:
        lock.acquire()
    except Timeout:
        raise BusyError(
            f"The workspace {workspace} is being changed by {_named(note)}. Try again when it ends."
        ) from None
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


def writer(workspace: Path) -> str | None:
    """Who holds the lock. A process id means nothing in another container, so only the lock itself is believed."""
    if not (workspace / _NOTE).exists():
        return None
    try:
        with FileLock(workspace / LOCK, timeout=0):
            return None
    except OSError:  # it is held, or this user may not try it
        return _named(workspace / _NOTE)


def _named(note: Path) -> str:
    with suppress(OSError):
        if who := note.read_text(encoding="utf-8", errors="replace"):
            return who
    return "another command"

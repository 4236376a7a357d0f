"""Turning the failures of `graph`, `ml` and libraries into RideGraph's public errors, which they cannot import."""

import errno
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from graph.errors import BadRequestError, GraphError
from ml.errors import CannotTrainError
from ridegraph.errors import InputError, RideGraphError

_LEAST_BYTES = 2**20


class DiskFullError(RideGraphError, OSError):
    """The workspace's disk is too full for a change."""

    errno = errno.ENOSPC


def require_room(workspace: Path, needed: int) -> None:
    """Raise `DiskFullError` unless `needed` bytes are free on the workspace's disk."""
    if shutil.disk_usage(workspace).free < needed:
        raise DiskFullError(
            f"The disk that holds {workspace} is full, so the change was not made. Free some space, and run the "
            "command again; `ridegraph doctor` says how much it may need."
        )


@contextmanager
def explaining_full_disk(workspace: Path) -> Iterator[None]:
    """Raise `DiskFullError` in place of any failure but an `InputError`, if the disk is all but full.

    Each library has its own error for a full disk, and the embedded store's says that the data is safe.
    """
    try:
        yield
    except InputError:
        raise
    except Exception:
        require_room(workspace, _LEAST_BYTES)
        raise


@contextmanager
def public_errors() -> Iterator[None]:
    """Raise the errors of `graph` and `ml` as `InputError` if the request is at fault, else as `RideGraphError`."""
    try:
        yield
    except (BadRequestError, CannotTrainError) as error:
        raise InputError(str(error)) from error
    except GraphError as error:
        raise RideGraphError(str(error)) from error

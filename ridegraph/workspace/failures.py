"""Other code's failures, in the public errors: `graph` and `ml` cannot import those, and libraries know none."""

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
    errno = errno.ENOSPC


def require_room(workspace: Path, needed: int) -> None:
    if shutil.disk_usage(workspace).free < needed:
        raise DiskFullError(
            f"The disk that holds {workspace} is full, so the change was not made. Free some space, and run the "
            "command again; `ridegraph doctor` says how much it may need."
        )


@contextmanager
def blaming_a_full_disk(workspace: Path) -> Iterator[None]:
    """Each library has its own error for that, and the embedded store's says that the data is safe."""
    try:
        yield
    except InputError:
        raise
    except Exception:
        require_room(workspace, _LEAST_BYTES)
        raise


@contextmanager
def public_errors() -> Iterator[None]:
    try:
        yield
    except (BadRequestError, CannotTrainError) as error:
        raise InputError(str(error)) from error
    except GraphError as error:
        raise RideGraphError(str(error)) from error

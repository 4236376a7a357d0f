"""Finding out how much more memory this process may take, refusing a job that needs more, and handing some back."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
import pyarrow as pa

from ridegraph.errors import RideGraphError

SKIP_VARIABLE = "RIDEGRAPH_SKIP_MEMORY_CHECK"
_CGROUP_FILES = {  # by controller: its folder, its limit, its use, and the entries of memory.stat that it can take back
    "": ("", "memory.max", "memory.current", ("inactive_file", "active_file")),
    "memory": (
        "memory",
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_inactive_file", "total_active_file"),
    ),
}


def require_memory(needed: float, job: str, remedy: str) -> None:
    """Raise `RideGraphError` if a job needs more memory than is free, on the machine or under the container's limit.

    Args:
        needed: The bytes that it needs, beyond what this process already holds.
        job: The words with which the message begins, such as "To train on 1,000 rows, RideGraph".
        remedy: What else the user could do, to follow "or".
    """
    free = min(psutil.virtual_memory().available, *cgroup_room(Path("/")), 2**62)
    if needed > free and not os.environ.get(SKIP_VARIABLE):
        raise RideGraphError(
            f"{job} needs about {needed / 2**30:.1f} GiB of memory, and only {free / 2**30:.1f} GiB is free. Close "
            f"other programs, raise the container's limit, or {remedy}. To try anyway, set {SKIP_VARIABLE}=1."
        )


def release_memory() -> None:
    """Hand freed memory back to the system. Arrow and the C library each keep theirs, and cannot use the other's."""
    pa.default_memory_pool().release_unused()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def cgroup_room(root: Path) -> Iterator[int]:
    """Yield the bytes left under each limit on this process's control group and those above it, in either version."""
    try:
        groups = [line.split(":", 2) for line in (root / "proc/self/cgroup").read_text(encoding="utf-8").splitlines()]
    except OSError:
        return
    for _, controller, group in groups:
        if controller not in _CGROUP_FILES:
            continue
        mount, limit, used, cached = _CGROUP_FILES[controller]
        own = Path(group.lstrip("/"))
        for folder in (root / "sys/fs/cgroup" / mount / level for level in (own, *own.parents)):
            with suppress(OSError, ValueError):  # a container sees only the top level, and "max" is no limit
                room = int((folder / limit).read_bytes()) - int((folder / used).read_bytes())
                counts = dict(
                    line.split() for line in (folder / "memory.stat").read_text(encoding="utf-8").splitlines()
                )
                yield room + sum(int(counts.get(name, 0)) for name in cached)

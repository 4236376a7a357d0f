"""The embedded graph as a cache: whoever first needs a version builds it, without the writer's lock.

It lies in the folder of its version, which a later commit removes like any outdated file. The builder makes that folder
first, and then checks that the version is still current. So an erasure either finds the folder and deletes it, which
stops the build, or has committed before the check. Nobody who was forgotten comes back in a graph that was under way.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from graph.errors import GraphError
from graph.stores.embedded import EmbeddedStore
from graph.stores.store import Store
from ridegraph.errors import RideGraphError
from ridegraph.jobs.network.contents import whole_network
from ridegraph.memory import release_memory, require_memory
from ridegraph.results import Progress
from ridegraph.workspace.failures import explaining_full_disk, require_room
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.manifest import Manifest
from ridegraph.workspace.record.record import Record

_EMPTY_GRAPH_BYTES = 2**21
_PER_CELL, _PER_RIDE = 16, 650  # bytes of memory, fitted to the peaks in docs/performance.md
_PER_BUFFERED_RIDE, _MOST_BUFFERED_RIDES = 800, 1_300_000  # the store's buffer fills with the first rides


class UpdatingError(RideGraphError):
    """The graph changed under a reader, or is partway through a change."""

    def __init__(self, message: str = "The graph is being updated by another command. Try again when it ends.") -> None:
        super().__init__(message)


def built_version(folder: Folder, store: Store, manifest: Manifest, progress: Progress) -> str:
    """Return the version of the graph that a committed manifest names, after building it if the cache lacks it.

    A server is left as it is, since only a writer may change it.

    Raises:
        UpdatingError: Other commands have replaced that version meanwhile.
        RideGraphError: There is too little memory to build it.
    """
    version = str(manifest.graph)
    if not isinstance(store, EmbeddedStore) or store.holds(version):
        return version
    try:
        with explaining_full_disk(folder.path), _only_builder(folder.area("graph") / version, progress):
            if not store.holds(version):  # or else the builder before this one has done it
                if folder.manifest().graph != version:
                    raise UpdatingError
                write_embedded(folder, store, manifest, progress)
    except (GraphError, RideGraphError, OSError):
        if folder.manifest().graph != version:
            raise UpdatingError from None  # which is why it failed
        raise
    return version


def write_embedded(folder: Folder, store: EmbeddedStore, manifest: Manifest, progress: Progress) -> None:
    """Build the graph of one state, and write it to its version's folder in the store, which must exist."""
    _check_build_fits(Record(folder, manifest))
    require_room(store.folder, _EMPTY_GRAPH_BYTES)  # Ladybug ends the process if it cannot write its first page
    network = whole_network(folder, manifest, progress)
    progress("Storing the graph", 0, 0)
    store.write(network, str(manifest.graph))
    release_memory()


def _check_build_fits(record: Record) -> None:
    """Refuse to build the graph if there is too little memory to do so."""
    tables = {name: record.stored(name) for name in ("rides", "stops", "drivers", "passengers")}
    rides, cells = len(tables["rides"]), sum(len(table) * len(table.schema) for table in tables.values())
    needed = cells * _PER_CELL + rides * _PER_RIDE + min(rides, _MOST_BUFFERED_RIDES) * _PER_BUFFERED_RIDE
    require_memory(needed, f"To build the graph of {rides:,} rides, RideGraph", "use a larger machine")


@contextmanager
def _only_builder(place: Path, progress: Progress) -> Iterator[None]:
    """Make a version's folder and hold its lock, after waiting for anyone else who is building that version."""
    place.mkdir(exist_ok=True)
    lock = FileLock(place / ".lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        progress("Waiting for another command to build the graph", 0, 0)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()

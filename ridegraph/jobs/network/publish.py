"""Keeping the graph a true copy of the record and the current run."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from graph.errors import GraphError
from graph.network import Network, RunOutputs, build_network, visit_points
from graph.network_input import NetworkInput
from graph.spots.grid import SpotGrid
from graph.stores.neo4j_store import Neo4jStore
from graph.stores.store import Store
from ridegraph.errors import InputError, RideGraphError
from ridegraph.memory import release_memory
from ridegraph.results import Progress
from ridegraph.workspace.commit import Transaction, begin_transaction
from ridegraph.workspace.failures import require_room
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.lock import BusyError
from ridegraph.workspace.manifest import Manifest, StoreChoice
from ridegraph.workspace.record.record import Record, stage
from ridegraph.workspace.record.rides import network_input
from ridegraph.workspace.runs.rating_runs import Run
from ridegraph.workspace.servers import RemoteDatabase, remember_database
from ridegraph.workspace.settings import read_settings
from ridegraph.workspace.stores import open_store

_EMPTY_GRAPH_BYTES = 2**21


class UpdatingError(RideGraphError):
    """The graph changed under a reader, or is partway through a change."""

    def __init__(self, message: str = "The graph is being updated by another command. Try again when it ends.") -> None:
        super().__init__(message)


def publish(
    change: Transaction, store: Store, progress: Progress, *, new_grid: bool = False, afresh: bool = False
) -> None:
    """Write the graph of everything that `change` has staged, making the grid first if there is none."""
    progress("Building the network", 0, 0)
    release_memory()
    network = _network(change, new_grid=new_grid)
    release_memory()
    progress("Storing the graph", 0, 0)
    require_room(change.folder.path, _EMPTY_GRAPH_BYTES)  # Ladybug ends the process if it cannot write its first page
    remote = None
    if isinstance(store, Neo4jStore):
        change.keep_id()
        if bolt := store.remote:
            remote = RemoteDatabase(uri=bolt.uri, database=bolt.database)
    remember_database(change.folder, remote)
    change.folder.area("graph")
    store.write(network, change.token, afresh=afresh)
    change.update(graph=change.token)


def holds_current(store: Store, manifest: Manifest) -> bool:
    return manifest.graph is not None and store.holds(manifest.graph)


def holds_outdated(store: Store, manifest: Manifest) -> bool:
    """Return whether the store has the manifest's graph as an earlier release wrote it. Its first use rebuilds it."""
    return manifest.graph is not None and store.holds_outdated(manifest.graph)


def repair(change: Transaction, store: Store, progress: Progress) -> str:
    """The current version of the graph, rewritten first if a write was cut short or the store is another one."""
    if not holds_current(store, change.manifest):
        publish(change, store, progress)
        change.commit()
    return str(change.manifest.graph)


@contextmanager
def reading_graph(folder: Folder, progress: Progress) -> Iterator[tuple[Store, Manifest]]:
    """A store that holds the manifest's graph, whole. It never waits for a writer."""
    manifest = folder.manifest()
    with open_store(folder, manifest, progress) as store:
        if not holds_current(store, manifest):
            manifest = _repair_for_reader(folder, manifest, store, progress)
        try:
            yield store, manifest
        except (GraphError, RideGraphError):
            if holds_current(store, manifest):
                raise
            raise UpdatingError from None  # which is why it failed
        if not holds_current(store, manifest):
            raise UpdatingError


def _repair_for_reader(folder: Folder, manifest: Manifest, store: Store, progress: Progress) -> Manifest:
    """Take the writer's lock without waiting, repair the graph, and return the manifest that names it."""
    try:
        with begin_transaction(folder, "repair") as change:
            if change.manifest.store != manifest.store:
                raise UpdatingError
            repair(change, store, progress)
            return change.manifest
    except BusyError:
        raise UpdatingError from None
    except OSError as error:
        if not isinstance(error, PermissionError) and error.errno != errno.EROFS:
            raise
        cause = "is from an earlier release" if holds_outdated(store, manifest) else "is missing or partly written"
        raise RideGraphError(
            f"The graph {cause} and must be rebuilt, but you may not write to {folder.path}. Ask someone who may to "
            "run `ridegraph rebuild`, or work on a copy of the workspace."
        ) from error


def rebuild(folder: Folder, progress: Progress, *, neo4j: str | None, embedded: bool, new_grid: bool) -> None:
    if neo4j and embedded:
        raise InputError("--neo4j and --embedded name two stores. Give one.")
    asked = StoreChoice(kind="remote", uri=neo4j) if neo4j else StoreChoice() if embedded else None
    with begin_transaction(folder, "rebuild") as change, open_store(folder, change.manifest, progress, asked) as store:
        store.check_writable()
        change.update(store=asked or change.manifest.store)
        publish(change, store, progress, new_grid=new_grid, afresh=True)
        change.commit()


def _network(change: Transaction, *, new_grid: bool) -> Network:
    """Each step lets go of what it read, since the next needs the room."""
    record = Record(change.folder, change.manifest)
    flows, grid = network_input(record), record.grid
    needs_grid = (grid is None or new_grid) and len(record.table("rides"))
    del record
    release_memory()
    if needs_grid:
        grid = _stage_grid(change, flows, generation=1 + (grid.generation if grid else change.manifest.dropped_grid))
    learned = Run.find(change.folder, change.manifest).learned() if change.manifest.rating_run else RunOutputs()
    return build_network(flows, grid, learned)


def _stage_grid(change: Transaction, flows: NetworkInput, generation: int) -> SpotGrid:
    points, settings = visit_points(flows), read_settings(change.folder.path).grid
    grid = SpotGrid.build(
        points["lat"], points["lon"], points["minute"], generation=generation, **settings.model_dump()
    )
    stage(change, "grid", grid)
    return grid

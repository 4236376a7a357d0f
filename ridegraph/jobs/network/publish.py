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
from ml.history.data import ENTITIES
from ridegraph.errors import InputError, RideGraphError
from ridegraph.jobs.network.embeddings import current_embeddings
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
    transaction: Transaction, store: Store, progress: Progress, *, new_grid: bool = False, afresh: bool = False
) -> None:
    """Write the graph of everything that a transaction has staged, and name it in the staged manifest.

    Args:
        transaction: The change under way, which the caller commits.
        store: Where to write.
        progress: Is told of each stage.
        new_grid: Whether to draw the spots again. They are always drawn if there are rides and no grid yet.
        afresh: Whether to write everything, even to a store that could apply only the difference.
    """
    folder = transaction.folder
    progress("Building the network", 0, 0)
    release_memory()
    network = _network(transaction, new_grid=new_grid)
    release_memory()
    progress("Storing the graph", 0, 0)
    require_room(folder.path, _EMPTY_GRAPH_BYTES)  # Ladybug ends the process if it cannot write its first page
    remote = None
    if isinstance(store, Neo4jStore):
        transaction.keep_id()
        if bolt := store.remote:
            remote = RemoteDatabase(uri=bolt.uri, database=bolt.database)
    remember_database(folder, remote)
    folder.area("graph")
    store.write(network, transaction.token, afresh=afresh)
    transaction.update(graph=transaction.token)


def holds_current(store: Store, manifest: Manifest) -> bool:
    """Return whether the store holds the manifest's graph, whole and in this release's format."""
    return manifest.graph is not None and store.holds(manifest.graph)


def holds_outdated(store: Store, manifest: Manifest) -> bool:
    """Return whether the store has the manifest's graph as an earlier release wrote it. Its first use rebuilds it."""
    return manifest.graph is not None and store.holds_outdated(manifest.graph)


def repair(transaction: Transaction, store: Store, progress: Progress) -> str:
    """Return the current version of the graph, after writing and committing it if the store does not hold it.

    That happens when a write was cut short, the store is another one, or an earlier release wrote the graph.
    """
    if not holds_current(store, transaction.manifest):
        publish(transaction, store, progress)
        transaction.commit()
    return str(transaction.manifest.graph)


@contextmanager
def reading_graph(folder: Folder, progress: Progress) -> Iterator[tuple[Store, Manifest]]:
    """Yield a store that holds the current graph, repaired if need be, and the manifest that names it.

    Raises:
        UpdatingError: Another command is changing the graph, or did so during the block. A reader never waits.
        RideGraphError: The graph needs repair, and this user may not write to the workspace.
    """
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
        with begin_transaction(folder, "repair") as transaction:
            if transaction.manifest.store != manifest.store:
                raise UpdatingError
            repair(transaction, store, progress)
            return transaction.manifest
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
    """Write the whole graph again from the record, and commit it.

    Args:
        folder: The workspace.
        progress: Is told of each stage.
        neo4j: The address of a server that becomes the workspace's store.
        embedded: Whether the embedded store becomes the workspace's store.
        new_grid: Whether to draw the spots again, with new ids.
    """
    if neo4j and embedded:
        raise InputError("--neo4j and --embedded name two stores. Give one.")
    asked = StoreChoice(kind="remote", uri=neo4j) if neo4j else StoreChoice() if embedded else None
    with (
        begin_transaction(folder, "rebuild") as transaction,
        open_store(folder, transaction.manifest, progress, asked) as store,
    ):
        store.check_writable()
        transaction.update(store=asked or transaction.manifest.store)
        publish(transaction, store, progress, new_grid=new_grid, afresh=True)
        transaction.commit()


def _network(transaction: Transaction, *, new_grid: bool) -> Network:
    """Build the network of the staged record. Each step lets go of what it read, since the next needs the room."""
    folder, manifest = transaction.folder, transaction.manifest
    record = Record(folder, manifest)
    tables, grid = network_input(record), record.grid
    needs_grid = (grid is None or new_grid) and len(record.table("rides"))
    del record
    release_memory()
    if needs_grid:
        grid = _stage_grid(transaction, tables, generation=1 + (grid.generation if grid else manifest.dropped_grid))
    return build_network(tables, grid, _run_outputs(folder, manifest))


def _run_outputs(folder: Folder, manifest: Manifest) -> RunOutputs:
    """Return the serving run's scores and embeddings, which the graph holds too."""
    if not manifest.rating_run:
        return RunOutputs()
    record, run = Record(folder, manifest), Run.find(folder, manifest)
    embeddings = {entity: current_embeddings(record, run, entity) for entity in ENTITIES}
    return RunOutputs(run.table("predictions") if run.predicts else None, embeddings)


def _stage_grid(transaction: Transaction, tables: NetworkInput, generation: int) -> SpotGrid:
    points, settings = visit_points(tables), read_settings(transaction.folder.path).grid.model_dump()
    grid = SpotGrid.build(points["lat"], points["lon"], points["minute"], generation=generation, **settings)
    stage(transaction, "grid", grid)
    return grid

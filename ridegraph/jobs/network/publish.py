"""Keeping the graph a true copy of the record and the current run.

A change names a new version of the graph. A Neo4j server is sent what the change touched, before the commit. The
embedded store is a cache, which is built when something first reads it.
"""

import errno
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from graph.errors import GraphError
from graph.spots.grid import SpotGrid
from graph.stores.embedded import EmbeddedStore
from graph.stores.neo4j_store import Neo4jStore
from graph.stores.store import Store
from ridegraph.errors import InputError, RideGraphError
from ridegraph.jobs.network.cache import UpdatingError, built_version, write_embedded
from ridegraph.jobs.network.contents import graph_change, has_same_graph, whole_network
from ridegraph.memory import release_memory
from ridegraph.results import Progress
from ridegraph.workspace.commit import Transaction, begin_transaction
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.lock import BusyError
from ridegraph.workspace.manifest import Manifest, StoreChoice
from ridegraph.workspace.record.record import Record, stage
from ridegraph.workspace.record.rides import spot_points
from ridegraph.workspace.servers import RemoteDatabase, remember_database
from ridegraph.workspace.settings import read_settings
from ridegraph.workspace.stores import open_store, store_in_use


def publish(
    transaction: Transaction, store: Store, progress: Progress, *, new_grid: bool = False, afresh: bool = False
) -> None:
    """Name the graph of all that a transaction has staged, and send it to the store if that is a server.

    The version stays if nothing that the graph holds has changed, and so does the cache. An erasure always drops both.

    Args:
        transaction: The change under way, which the caller commits.
        store: The store in use.
        progress: Is told of each stage.
        new_grid: Whether to draw the spots again. They are always drawn if there are rides and no grid yet.
        afresh: Whether to write the whole graph now, to either store.
    """
    folder = transaction.folder
    if new_grid or "grid" not in transaction.manifest.record:
        _stage_grid(transaction, progress)
    before, staged = folder.manifest(or_new=True), transaction.manifest
    if not afresh and staged.erasing is None and has_same_graph(before, staged) and holds_current(store, before):
        return
    transaction.update(graph=transaction.token)
    remote = store.remote if isinstance(store, Neo4jStore) else None
    if isinstance(store, Neo4jStore):
        transaction.keep_id()
    remember_database(folder, RemoteDatabase(uri=remote.uri, database=remote.database) if remote else None)
    if isinstance(store, Neo4jStore):
        is_applicable = not afresh and store.is_intact(str(before.graph))
        if is_applicable and (change := graph_change(folder, before, transaction.manifest, progress)):
            store.apply(change, transaction.token)
        else:
            folder.area("graph")
            store.write(whole_network(folder, transaction.manifest, progress), transaction.token)
    elif afresh and isinstance(store, EmbeddedStore):
        transaction.new_path("graph").mkdir()
        write_embedded(folder, store, transaction.manifest, progress)


def holds_current(store: Store, manifest: Manifest) -> bool:
    """Return whether the manifest's graph can be read with no writer's help.

    A server must hold it, whole and in this release's format. The embedded store needs only its name.
    """
    return manifest.graph is not None and (isinstance(store, EmbeddedStore) or store.holds(manifest.graph))


def holds_outdated(store: Store, manifest: Manifest) -> bool:
    """Return whether the store has the manifest's graph as an earlier release wrote it. Its first use rebuilds it."""
    return manifest.graph is not None and store.holds_outdated(manifest.graph)


def repair(transaction: Transaction, store: Store, progress: Progress) -> None:
    """Publish and commit the graph, unless the store holds it or can build it when it is needed.

    A server lacks it when a write was cut short, the store was another one, or an earlier release wrote the graph.
    """
    if not holds_current(store, transaction.manifest):
        publish(transaction, store, progress)
        transaction.commit()


@contextmanager
def reading_graph(folder: Folder, progress: Progress) -> Iterator[tuple[Store, Manifest]]:
    """Yield a store that holds the current graph, built or repaired if need be, and the manifest that names it.

    Someone who may not write to the workspace gets an embedded graph in a temporary folder, which ends with the block.

    Raises:
        UpdatingError: Another command is changing the graph, or did so during the block. No writer is waited for.
        RideGraphError: A server's graph needs repair, and this user may not write to the workspace.
    """
    manifest = folder.manifest()
    with ExitStack() as stack:
        store = stack.enter_context(open_store(folder, manifest, progress))
        if not holds_current(store, manifest):
            manifest = _repair_for_reader(folder, manifest, store, progress)
        version = str(manifest.graph)
        try:
            built_version(folder, store, manifest, progress)
        except OSError as error:
            if not _is_refusal(error):
                raise
            progress("Building a temporary graph, as the workspace cannot be written to", 0, 0)
            store = EmbeddedStore(Path(stack.enter_context(TemporaryDirectory(prefix="ridegraph-"))), manifest.id)
            (store.folder / version).mkdir()
            write_embedded(folder, store, manifest, progress)
        try:
            yield store, manifest
        except (GraphError, RideGraphError):
            if store.holds(version):
                raise
            raise UpdatingError from None  # which is why it failed
        if not store.holds(version):
            raise UpdatingError


def build_cache(folder: Folder, progress: Progress) -> None:
    """Build the embedded graph if it is the store in use, so that the next reader need not wait for it."""
    manifest = folder.manifest(or_new=True)
    if manifest.graph and store_in_use(manifest).kind == "embedded":
        with open_store(folder, manifest, progress) as store, suppress(UpdatingError):  # a newer one has replaced it
            built_version(folder, store, manifest, progress)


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
        if not _is_refusal(error):
            raise
        cause = "is from an earlier release" if holds_outdated(store, manifest) else "is missing or partly written"
        raise RideGraphError(
            f"The graph {cause} and must be rebuilt, but you may not write to {folder.path}. Ask someone who may to "
            "run `ridegraph rebuild`, or work on a copy of the workspace."
        ) from error


def _is_refusal(error: OSError) -> bool:
    return isinstance(error, PermissionError) or error.errno == errno.EROFS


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


def _stage_grid(transaction: Transaction, progress: Progress) -> None:
    """Draw the spots from the staged rides, if there are any. Their ids differ from those of every earlier grid."""
    record = Record(transaction.folder, transaction.manifest)
    if not record.row_counts().get("rides"):
        return
    progress("Drawing the spots", 0, 0)
    release_memory()
    generation = 1 + (record.grid.generation if record.grid else record.manifest.dropped_grid)
    points, settings = spot_points(record), read_settings(transaction.folder.path).grid.model_dump()
    del record
    grid = SpotGrid.build(points["lat"], points["lon"], points["minute"], generation=generation, **settings)
    stage(transaction, "grid", grid)

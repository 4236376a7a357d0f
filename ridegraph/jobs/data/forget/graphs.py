"""Erasing from every copy of the graph: the store in use, the workspace's own server, and servers it has left."""

from collections.abc import Container
from typing import cast

import pandas as pd

from graph.errors import GraphError
from graph.stores.neo4j_store import Neo4jStore
from ridegraph.errors import InputError, RideGraphError
from ridegraph.jobs.network.publish import publish
from ridegraph.jobs.network.server import clear_database
from ridegraph.results import Progress
from ridegraph.workspace.commit import Transaction
from ridegraph.workspace.failures import public_errors
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.manifest import Manifest, StoreChoice
from ridegraph.workspace.record.coupons.cohorts import SavedCohorts
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import people
from ridegraph.workspace.servers import SERVERS_FILE, RemoteDatabase, remote_databases
from ridegraph.workspace.stores import local_server, open_store, store_in_use

_LOGS = (
    "Its transaction logs and freed pages were not reached: Neo4j keeps deleted values there until the database is "
    "replaced, which only whoever runs that server can do."
)
_ADDED = (
    "What you added there was kept, unless it was attached to an erased node. It was not searched, so check it for "
    "copies of what was erased."
)


def erase_from_graphs(transaction: Transaction, progress: Progress) -> list[str]:
    """Leave no graph but that of the staged record, and return warnings about what was out of reach.

    This comes before the commit. If the command is killed, the record is still whole and the graph is made from it.
    """
    folder, in_use = transaction.folder, store_in_use(transaction.manifest)
    warnings = _erase_own_database(folder, transaction.manifest, progress)
    for remote in _former_databases(folder, transaction.manifest):
        try:
            if in_use.kind == "remote":  # the login in the environment is another server's, and is not sent here
                warnings.append(_not_reached(folder, remote))
            elif clear_database(folder, transaction.manifest, remote, progress):
                warnings.append(f"The graph was deleted from {remote.uri}, which this workspace had left. {_LOGS}")
        except RideGraphError as error:
            warnings.append(_not_reached(folder, remote, f" ({str(error).partition('. ')[0]})"))
    if in_use.kind == "local" and local_server(folder).process() is None:
        transaction.update(graph=None)  # `neo4j start` writes it
        return warnings
    with open_store(folder, transaction.manifest, progress) as store:
        publish(transaction, store, progress)
    if in_use.kind == "remote":
        warnings.append(f"The graph at {in_use.uri} was changed in place. {_LOGS}")
    return warnings


def foreseen_warnings(folder: Folder) -> list[str]:
    """Return what a dry run can say about the user's servers without reaching them."""
    logs = "Its transaction logs are out of reach."
    return [f"Neo4j at {remote.uri} may hold this workspace's graph. {logs}" for remote in remote_databases(folder)]


def _former_databases(folder: Folder, manifest: Manifest) -> list[RemoteDatabase]:
    """Return the remote databases that were sent the graph and are no longer in use."""
    uri = store_in_use(manifest).uri
    return [remote for remote in remote_databases(folder) if not uri or remote != RemoteDatabase.at(uri)]


def _not_reached(folder: Folder, remote: RemoteDatabase, why: str = "") -> str:
    return (
        f"Neo4j at {remote.uri} was not reached{why}, and may hold an earlier graph with what was erased. Set its "
        f"login and run `ridegraph neo4j clear {remote.uri}`. If that server is gone, take it out of "
        f"{folder.path / SERVERS_FILE}."
    )


@public_errors()
def _erase_own_database(folder: Folder, manifest: Manifest, progress: Progress) -> list[str]:
    """Replace the database of the workspace's own Neo4j with one that has only what users added. Return any warning.

    A stopped server is started only to read what they added, and ends stopped.
    """
    server = local_server(folder)
    server.resume()
    if not server.has_database():
        return []
    progress("Replacing the database of the workspace's own Neo4j", 0, 0)
    was_running = server.process() is not None
    try:
        server.start()
    except GraphError as error:
        server.replace_database(None, restart=False)
        why = str(error).partition(". ")[0]
        return [f"The workspace's own Neo4j was emptied without starting ({why}). Add any data or indexes again."]
    try:
        with open_store(folder, manifest, progress, StoreChoice(kind="local")) as store:
            cast(Neo4jStore, store).disown_version()
        is_carried = server.replace_database(None, restart=was_running, kept=_node_keys(Record(folder, manifest)))
    except InputError as error:
        raise InputError(
            f"{str(error).partition(', so nothing')[0]}. Erasing replaces the whole database of the workspace's own "
            "Neo4j and could not carry that over, so nothing was erased. Give that data other labels and types, or "
            "delete it there, then run the command again."
        ) from error
    finally:
        if not was_running:
            server.stop()
    return [f"The workspace's own Neo4j was replaced. {_ADDED}"] if is_carried else []


def _node_keys(record: Record) -> dict[str, Container[str]]:
    """Return the keys of the nodes that the record still gives, by label."""
    return {
        "Driver": people(record, "driver"),
        "Passenger": people(record, "passenger"),
        "Ride": pd.Index(record.columns("rides", ["ride_id"])["ride_id"].unique()),
        "Spot": pd.Index(record.grid.spots["id"] if record.grid else []),
        "Cohort": SavedCohorts.read(record).latest,
    }

"""`neo4j start`, `stop` and `status` for the workspace's own server, and `neo4j clear` for one that it has left."""

import os
from contextlib import closing

from ridegraph.errors import InputError
from ridegraph.jobs.network.publish import repair
from ridegraph.results import Progress, ServerStatus
from ridegraph.workspace.commit import begin_transaction
from ridegraph.workspace.failures import public_errors
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.manifest import Manifest, StoreChoice
from ridegraph.workspace.servers import RemoteDatabase, drop_database, remote_databases
from ridegraph.workspace.stores import URI_VARIABLE, local_server, open_store, remote_store, store_in_use


def start(folder: Folder, progress: Progress) -> ServerStatus:
    """Start the server, copy the graph into it, and make it the workspace's store."""
    if os.environ.get(URI_VARIABLE):
        raise InputError(f"{URI_VARIABLE} is set, so this workspace would not use a server of its own. Unset it first.")
    with begin_transaction(folder, "neo4j start", create=True) as transaction:
        progress("Starting Neo4j (the first start downloads it)", 0, 0)
        with public_errors():
            local_server(folder).start()
        transaction.update(store=StoreChoice(kind="local"))
        with open_store(folder, transaction.manifest, progress) as store:
            repair(transaction, store, progress)
        transaction.commit()
    return status(folder)


def stop(folder: Folder) -> ServerStatus:
    """Stop the workspace's own server, under the writer's lock, and return its status."""
    with begin_transaction(folder, "neo4j stop", create=True), public_errors():
        local_server(folder).stop()
    return status(folder)


def clear(folder: Folder, progress: Progress, uri: str) -> bool:
    """Delete the graph from a server that the workspace no longer uses. Return whether it held the graph."""
    with begin_transaction(folder, "neo4j clear") as transaction:
        if store_in_use(transaction.manifest).uri == uri:
            raise InputError(f"{uri} is the store in use. Leave it first, such as with `ridegraph rebuild --embedded`.")
        known = [remote for remote in remote_databases(folder) if remote.uri == uri] or [RemoteDatabase.at(uri)]
        held = [clear_database(folder, transaction.manifest, remote, progress) for remote in known]
    return any(held)


@public_errors()
def clear_database(folder: Folder, manifest: Manifest, remote: RemoteDatabase, progress: Progress) -> bool:
    """Delete the graph from one database, under the caller's lock. Return whether it held the graph."""
    progress(f"Deleting the graph from {remote.uri}", 0, 0)
    with closing(remote_store(folder, manifest, remote, progress)) as store:
        held = store.remove_graph()
    drop_database(folder, remote)
    return held


def status(folder: Folder) -> ServerStatus:
    """Return whether the workspace's own server is running, and if so how to reach it."""
    server = local_server(folder)
    process, bolt = server.process(), server.bolt()
    if process is None or bolt is None:
        return ServerStatus(running=False, uri=None, user=None, password_file=None, pid=None)
    return ServerStatus(True, bolt.uri, bolt.user, str(server.password_file), process.pid)

"""`neo4j start`, `stop` and `status`: the workspace's own server."""

import os

from ridegraph.errors import InputError
from ridegraph.jobs.publish import repair
from ridegraph.results import Progress, ServerStatus
from ridegraph.workspace.failures import public_errors
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.manifest import StoreChoice
from ridegraph.workspace.stores import URI_VARIABLE, local_server, open_store


def start(folder: Folder, progress: Progress) -> ServerStatus:
    """Start the server, copy the graph into it, and make it the workspace's store."""
    if os.environ.get(URI_VARIABLE):
        raise InputError(f"{URI_VARIABLE} is set, so this workspace would not use a server of its own. Unset it first.")
    with folder.change("neo4j start", create=True) as change:
        progress("Starting Neo4j (the first start downloads it)", 0, 0)
        with public_errors():
            local_server(folder).start()
        change.update(store=StoreChoice(kind="local"))
        with open_store(folder, change.manifest, progress) as store:
            repair(change, store, progress)
        change.commit()
    return status(folder)


def stop(folder: Folder) -> ServerStatus:
    with folder.change("neo4j stop", create=True), public_errors():
        local_server(folder).stop()
    return status(folder)


def status(folder: Folder) -> ServerStatus:
    server = local_server(folder)
    process, bolt = server.process(), server.bolt()
    if process is None or bolt is None:
        return ServerStatus(running=False, uri=None, user=None, password_file=None, pid=None)
    return ServerStatus(True, bolt.uri, bolt.user, str(server.password_file), process.pid)

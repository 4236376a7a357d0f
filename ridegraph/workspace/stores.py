"""Choosing and opening the store that holds a workspace's graph: the embedded one, or a Neo4j server."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from graph.server.local import LocalServer
from graph.stores.bolt import Bolt
from graph.stores.embedded import EmbeddedStore
from graph.stores.neo4j_store import Neo4jStore
from graph.stores.store import Store
from ridegraph.errors import InputError, RideGraphError
from ridegraph.results import Progress
from ridegraph.workspace.failures import public_errors
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.manifest import Manifest, StoreChoice
from ridegraph.workspace.servers import RemoteDatabase

URI_VARIABLE = "RIDEGRAPH_NEO4J_URI"
_READER = "RIDEGRAPH_NEO4J_READ"


def store_in_use(manifest: Manifest) -> StoreChoice:
    """Return the environment's server if it names one, and otherwise the workspace's own choice."""
    uri = os.environ.get(URI_VARIABLE)
    return StoreChoice(kind="remote", uri=uri) if uri else manifest.store


def local_server(folder: Folder) -> LocalServer:
    """Return the workspace's own Neo4j server, which need not be installed or running."""
    return LocalServer(folder.path / "neo4j")


@contextmanager
def open_store(
    folder: Folder, manifest: Manifest, progress: Progress, asked: StoreChoice | None = None, *, resume: bool = True
) -> Iterator[Store]:
    """Yield an open store and close it afterwards. Its failures are raised as the public errors.

    Args:
        folder: The workspace's folder.
        manifest: The state whose id and choice of store apply.
        progress: Called as a server is written.
        asked: The store to open, in place of the one in use.
        resume: Whether to finish a restart of the workspace's own server that was cut short.

    Raises:
        RideGraphError: The workspace's own server is chosen, and is not running.
    """
    choice = asked or store_in_use(manifest)
    with public_errors():
        if resume and choice.kind == "local":
            local_server(folder).resume()
        with closing(_store(folder, manifest, choice, progress)) as store:
            yield store


def _store(folder: Folder, manifest: Manifest, choice: StoreChoice, progress: Progress) -> Store:
    files = folder.path / "graph"
    if choice.kind == "embedded":
        return EmbeddedStore(files, manifest.id)
    if choice.kind == "local":
        server = local_server(folder)
        bolt = server.bolt()
        if bolt is None:
            raise RideGraphError(
                "This workspace's Neo4j server is not running. Start it with `ridegraph neo4j start`, or go back to "
                "the embedded store with `ridegraph rebuild --embedded`."
            )
        return Neo4jStore(bolt, files, manifest.id, server=server, progress=progress)
    return remote_store(folder, manifest, RemoteDatabase.at(str(choice.uri)), progress)


def remote_store(folder: Folder, manifest: Manifest, remote: RemoteDatabase, progress: Progress) -> Neo4jStore:
    """Connect to a server that the user runs, with the login in the environment."""

    def is_twin(other_files: Path) -> bool:
        with suppress(InputError, OSError):
            return Folder(other_files.parent).manifest().id == manifest.id
        return False

    user = os.environ.get("RIDEGRAPH_NEO4J_USER") or "neo4j"
    bolt = Bolt(remote.uri, user, os.environ.get("RIDEGRAPH_NEO4J_PASSWORD"), remote.database)
    files = folder.path / "graph"
    return Neo4jStore(bolt, files, manifest.id, reader=_reader(remote), is_twin=is_twin, progress=progress)


def _reader(remote: RemoteDatabase) -> Bolt | None:
    """Return the separate login for users' queries, if the environment has one. Raise InputError for half of one."""
    user, password = (os.environ.get(f"{_READER}_{part}") for part in ("USER", "PASSWORD"))
    if bool(user) != bool(password):  # or queries would quietly run as the user who can write
        raise InputError(f"Only one of {_READER}_USER and {_READER}_PASSWORD is set. Set both, or neither.")
    return Bolt(remote.uri, user, password, remote.database, _READER) if user else None

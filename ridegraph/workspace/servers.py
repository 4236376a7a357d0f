"""The list of the user's own Neo4j servers that were sent this workspace's graph, so that `forget` can reach them.

They are listed in servers.json and not in the manifest, since a write that never commits still leaves a graph behind.
"""

import os

from pydantic import BaseModel, TypeAdapter, ValidationError

from ridegraph.errors import InputError
from ridegraph.workspace.folder import Folder

SERVERS_FILE = "servers.json"


class RemoteDatabase(BaseModel, frozen=True):
    """One database on a server that the user runs. Its login is never stored."""

    uri: str
    database: str | None  # None is the home database of the login

    @classmethod
    def at(cls, uri: str) -> "RemoteDatabase":
        """Return the database that the environment names on that server, or else the login's home database."""
        return cls(uri=uri, database=os.environ.get("RIDEGRAPH_NEO4J_DATABASE") or None)


_LIST = TypeAdapter(list[RemoteDatabase])


def remote_databases(folder: Folder) -> list[RemoteDatabase]:
    """Return every remote database that may hold the graph.

    Earlier releases kept no list, so the store that the manifest names counts too.

    Raises:
        InputError: servers.json is damaged.
    """
    file, store = folder.path / SERVERS_FILE, folder.manifest(or_new=True).store
    try:
        listed = _LIST.validate_json(file.read_bytes()) if file.exists() else []
    except ValidationError as error:
        raise InputError(f"{file} is damaged. Correct it, or delete it if no other server holds this graph.") from error
    if store.uri and all(known.uri != store.uri for known in listed):
        listed.append(RemoteDatabase.at(store.uri))
    return listed


def remember_database(folder: Folder, written: RemoteDatabase | None) -> None:
    """Save the list, with `written` on it. Call this before the graph is written anywhere.

    Args:
        folder: The workspace's folder.
        written: The database that is about to be written, or None if the graph goes to no remote server.
    """
    listed = remote_databases(folder)
    _save(folder, [*listed, written] if written and written not in listed else listed)


def drop_database(folder: Folder, cleared: RemoteDatabase) -> None:
    """Take a database off the list, once it holds nothing of this workspace."""
    _save(folder, [known for known in remote_databases(folder) if known != cleared])


def _save(folder: Folder, databases: list[RemoteDatabase]) -> None:
    file, content = folder.path / SERVERS_FILE, _LIST.dump_json(databases, indent=2)
    if not databases:
        file.unlink(missing_ok=True)
    elif not file.exists() or file.read_bytes() != content:
        partial = file.with_suffix(".partial")
        partial.write_bytes(content)
        partial.replace(file)

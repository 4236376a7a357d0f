"""The user's own Neo4j servers that were sent this workspace's graph, so that none is lost sight of when it is left.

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
    database: str

    @classmethod
    def at(cls, uri: str) -> "RemoteDatabase":
        """The database that the environment names on that server."""
        return cls(uri=uri, database=os.environ.get("RIDEGRAPH_NEO4J_DATABASE") or "neo4j")


_LIST = TypeAdapter(list[RemoteDatabase])


def remote_databases(folder: Folder) -> list[RemoteDatabase]:
    """Every one that may hold the graph. Earlier releases kept no list, so the committed store counts too."""
    file, store = folder.path / SERVERS_FILE, folder.manifest(or_new=True).store
    try:
        listed = _LIST.validate_json(file.read_bytes()) if file.exists() else []
    except ValidationError as error:
        raise InputError(f"{file} is damaged. Correct it, or delete it if no other server holds this graph.") from error
    if store.uri and all(known.uri != store.uri for known in listed):
        listed.append(RemoteDatabase.at(store.uri))
    return listed


def remember_database(folder: Folder, written: RemoteDatabase | None) -> None:
    """Call before the graph is written anywhere, with the remote database if that is where it goes."""
    listed = remote_databases(folder)
    _save(folder, [*listed, written] if written and written not in listed else listed)


def drop_database(folder: Folder, cleared: RemoteDatabase) -> None:
    """Call once that database holds nothing of this workspace."""
    _save(folder, [known for known in remote_databases(folder) if known != cleared])


def _save(folder: Folder, databases: list[RemoteDatabase]) -> None:
    file, content = folder.path / SERVERS_FILE, _LIST.dump_json(databases, indent=2)
    if not databases:
        file.unlink(missing_ok=True)
    elif not file.exists() or file.read_bytes() != content:
        partial = file.with_suffix(".partial")
        partial.write_bytes(content)
        partial.replace(file)

"""The graph's finished tables, and a Neo4j server to put them in."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from benchmarks.speed.city import City
from graph.network import Network, RunOutputs, build_network
from graph.server.local import LocalServer
from graph.stores.bolt import Bolt
from graph.stores.neo4j_store import Neo4jStore
from ridegraph import Workspace
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import network_input


def network_of(workspace: Workspace) -> Network:
    """Return the tables of nodes and relationships that the workspace's record gives."""
    folder = Folder(workspace.path)
    record = Record(folder, folder.manifest())
    return build_network(network_input(record), record.grid, RunOutputs())


@contextmanager
def empty_neo4j(city: City) -> Iterator[tuple[Neo4jStore, Bolt]]:
    """Yield the store and the connection of a local server that has just started, as `neo4j start` leaves it."""
    with city.scratch() as scratch:
        server = LocalServer(scratch / "neo4j")
        try:
            bolt = server.start()
            with closing(Neo4jStore(bolt, scratch / "graph", "benchmark", server=server)) as store:
                yield store, bolt
        finally:
            server.stop()

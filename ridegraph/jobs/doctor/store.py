"""The check that the store answers, holds the current graph, and holds all of it."""

from graph import cypher_files
from graph.cypher_files import quote
from graph.errors import GraphError
from graph.network import Network, RunOutputs, build_network
from graph.query.guard import check_query
from graph.query.sandbox import Limits, run_query
from ridegraph.jobs.doctor.findings import Finding
from ridegraph.jobs.network.publish import holds_current
from ridegraph.results import Progress
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import network_input
from ridegraph.workspace.stores import local_server, open_store, store_in_use

_REBUILD = "Run `ridegraph rebuild`, which recreates the graph from the stored rows."
_CHECK_SERVER = "Check that the server is running, accepts the login and holds no other data, and try again."
_NAMES = {"embedded": "The embedded store", "local": "The workspace's own Neo4j"}
_LIMITS = Limits(seconds=600, rows=1000, memory_mib=4096)


def check_store(folder: Folder, record: Record, progress: Progress, *, is_busy: bool, has_record: bool) -> Finding:
    """Return the finding about the store. Any failure to reach or read it is a "broken" finding.

    Args:
        folder: The workspace's folder.
        record: The state that the graph should match.
        progress: Passed to the store.
        is_busy: Whether a command is writing, in which case a server's graph is not checked.
        has_record: Whether the record reads, so that the graph's counts can be compared with it.
    """
    try:
        return _check_graph(folder, record, progress, is_busy, has_record)
    except Exception as error:
        is_embedded = store_in_use(record.manifest).kind == "embedded"
        return Finding.from_error("store", error, _REBUILD if is_embedded else _CHECK_SERVER)


def _check_graph(folder: Folder, record: Record, progress: Progress, is_busy: bool, has_record: bool) -> Finding:
    manifest, choice = record.manifest, store_in_use(record.manifest)
    name = _NAMES.get(choice.kind, f"Neo4j at {choice.uri}")
    if is_busy and choice.kind == "local" and local_server(folder).is_restarting():
        return Finding("store", "ok", f"{name} is restarting with a new graph.")
    with open_store(folder, manifest, progress, resume=False) as store:
        if is_busy and choice.kind != "embedded":
            return Finding("store", "ok", f"{name} answers. Its graph is not checked while a command may update it.")
        store.check_writable()
        if not manifest.record:
            return Finding("store", "ok", f"{name} answers. Nothing is loaded yet.")
        if choice.kind == "embedded" and not store.holds(str(manifest.graph)):
            return Finding("store", "ok", f"{name} will build its graph when a query or a training first needs it.")
        if not holds_current(store, manifest):
            message = f"{name} does not hold the current graph: a write was cut short, or one of the two was restored."
            return Finding("store", "broken", message, _REBUILD)
        if not has_record:
            return Finding("store", "ok", f"{name} answers. Its graph cannot be checked against a damaged record.")
        wanted = _counts(build_network(network_input(record), record.grid, RunOutputs()))
        parts = [cypher_files.read("schema/count", pattern=part, number=str(n)) for n, part in enumerate(wanted)]
        address = store.address(str(manifest.graph))
        try:
            rows = run_query(address, check_query("UNION ALL\n".join(parts)), {}, _LIMITS).rows if parts else []
        except GraphError as error:
            return Finding("store", "broken", f"{name} cannot be read. {error}", _REBUILD)
    found = {row[0]: row[1] for row in rows}
    for number, (part, count) in enumerate(wanted.items()):
        if (held := found.get(number, 0)) != count:
            message = f"{name} holds {held:,} of {part.replace('`', '')}, and the record gives {count:,}."
            return Finding("store", "broken", message, _REBUILD)
    return Finding("store", "ok", f"{name} holds the current graph, whole.")


def _counts(network: Network) -> dict[str, int]:
    """Return the number of nodes and relationships of each kind that has any, by its Cypher pattern."""
    tables = {f"(:{quote(label)})": table for label, table in network.nodes.items()}
    tables |= {"(:{})-[:{}]->(:{})".format(*map(quote, link)): table for link, table in network.relationships.items()}
    return {pattern: table.num_rows for pattern, table in tables.items() if table.num_rows}

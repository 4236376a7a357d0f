"""What the graph of one state of a workspace is made from: the record, the grid and the serving run."""

from dataclasses import replace

from graph.changes import GraphChange, GraphInputs, change_between
from graph.network import Network, RunOutputs, build_network
from graph.network_input import NetworkInput
from ml.history.data import ENTITIES
from ridegraph.ingest.schema.tables import TABLES
from ridegraph.jobs.network.embeddings import current_embeddings
from ridegraph.memory import release_memory
from ridegraph.results import Progress
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.manifest import Manifest
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import cohort_members, network_input
from ridegraph.workspace.runs.rating_runs import Run

_TABLES = [name for name in TABLES if name not in ("pois", "weather")]


def has_same_graph(one: Manifest, other: Manifest) -> bool:
    """Return whether two states name the same files, rules and run for all that the graph holds."""
    return all(inputs(one) == inputs(other) for inputs in (_rows, _cohorts, _run))


def graph_change(folder: Folder, before: Manifest, after: Manifest, progress: Progress) -> GraphChange | None:
    """Return what turns one state's graph into another's, or None if it must be written whole."""
    progress("Finding what changed", 0, 0)
    has_same_rows = _rows(before) == _rows(after)
    has_same_outputs = has_same_rows and _run(before) == _run(after)

    def inputs(manifest: Manifest, rows: NetworkInput | None = None) -> GraphInputs:
        record = Record(folder, manifest)
        tables = replace(rows, members=cohort_members(record, rows.passengers["id"])) if rows else network_input(record)
        return GraphInputs(tables, record.grid, RunOutputs() if has_same_outputs else run_outputs(folder, manifest))

    old = inputs(before)
    return change_between(old, inputs(after, old.tables if has_same_rows else None))


def whole_network(folder: Folder, manifest: Manifest, progress: Progress) -> Network:
    """Build the network of one state. Each step lets go of what it read, since the next needs the room."""
    progress("Building the network", 0, 0)
    release_memory()
    record = Record(folder, manifest)
    tables, grid = network_input(record), record.grid
    del record
    release_memory()
    network = build_network(tables, grid, run_outputs(folder, manifest))
    del tables
    release_memory()
    return network


def run_outputs(folder: Folder, manifest: Manifest) -> RunOutputs:
    """Return the serving run's scores and embeddings, which the graph holds too."""
    if not manifest.rating_run:
        return RunOutputs()
    record, run = Record(folder, manifest), Run.find(folder, manifest)
    embeddings = {entity: current_embeddings(record, run, entity) for entity in ENTITIES}
    return RunOutputs(run.table("predictions") if run.predicts else None, embeddings)


def _rows(manifest: Manifest) -> list[object]:
    files = [manifest.record.get(name) for name in (*_TABLES, "grid")]
    return [files, manifest.rules.timezone, *(manifest.rules.columns(name) for name in _TABLES)]


def _cohorts(manifest: Manifest) -> list[object]:
    return [manifest.record.get(name) for name in ("cohorts", "cohort_members")]


def _run(manifest: Manifest) -> list[object]:
    return [manifest.rating_run, manifest.scores.get(manifest.rating_run or "")]

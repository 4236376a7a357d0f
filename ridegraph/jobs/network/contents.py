"""What the graph of one state of a workspace is made from: the record, the grid and the serving run."""

from dataclasses import replace

import pandas as pd

from graph.changes import GraphChange, GraphInputs, change_between, rescored_rides
from graph.network import Network, RunOutputs, build_network
from graph.network_input import NetworkInput
from ml.history.data import ENTITIES
from ridegraph.jobs.network.embeddings import current_embeddings
from ridegraph.jobs.network.surroundings import GRAPH_TABLES, around, outputs_around, touched_people
from ridegraph.memory import release_memory
from ridegraph.results import Progress
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.manifest import Manifest
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import cohort_members, network_input
from ridegraph.workspace.runs.rating_runs import Run


def has_same_graph(one: Manifest, other: Manifest) -> bool:
    """Return whether two states name the same files, rules and run for all that the graph holds."""
    return all(inputs(one) == inputs(other) for inputs in (_rows, _cohorts, _run))


def graph_change(folder: Folder, before: Manifest, after: Manifest, progress: Progress) -> GraphChange | None:
    """Return what turns one state's graph into another's, or None if it must be written whole."""
    progress("Finding what changed", 0, 0)
    has_same_rows = _rows(before) == _rows(after)
    has_same_outputs = has_same_rows and _run(before) == _run(after)
    old, new = Record(folder, before), Record(folder, after)
    has_same_basis = _settings(before) == _settings(after) and before.rating_run == after.rating_run
    if touched := (touched_people(old, new) if has_same_basis else None):
        scores = [RunOutputs(None if has_same_outputs else _scores(folder, each)) for each in (before, after)]
        old, new = around(old, new, touched, rescored_rides(*scores))

    def inputs(record: Record, rows: NetworkInput | None = None) -> GraphInputs:
        tables = replace(rows, members=cohort_members(record, rows.passengers["id"])) if rows else network_input(record)
        outputs = RunOutputs() if has_same_outputs else run_outputs(folder, record)
        return GraphInputs(tables, record.grid, outputs_around(outputs, record, touched) if touched else outputs)

    was = inputs(old)
    return change_between(was, inputs(new, was.tables if has_same_rows else None))


def whole_network(folder: Folder, manifest: Manifest, progress: Progress) -> Network:
    """Build the network of one state. Each step lets go of what it read, since the next needs the room."""
    progress("Building the network", 0, 0)
    release_memory()
    record = Record(folder, manifest)
    tables, grid = network_input(record), record.grid
    del record
    release_memory()
    network = build_network(tables, grid, run_outputs(folder, Record(folder, manifest)))
    del tables
    release_memory()
    return network


def run_outputs(folder: Folder, record: Record) -> RunOutputs:
    """Return the serving run's scores and embeddings, which the graph holds too."""
    if not record.manifest.rating_run:
        return RunOutputs()
    run = Run.find(folder, record.manifest)
    embeddings = {entity: current_embeddings(record, run, entity) for entity in ENTITIES}
    return RunOutputs(_scores(folder, record.manifest), embeddings)


def _scores(folder: Folder, manifest: Manifest) -> pd.DataFrame | None:
    run = Run.find(folder, manifest) if manifest.rating_run else None
    return run.table("predictions") if run and run.predicts else None


def _rows(manifest: Manifest) -> list[object]:
    return [*map(manifest.version, GRAPH_TABLES), *_settings(manifest)]


def _settings(manifest: Manifest) -> list[object]:
    return [manifest.version("grid"), manifest.rules.timezone, *map(manifest.rules.columns, GRAPH_TABLES)]


def _cohorts(manifest: Manifest) -> list[object]:
    return [manifest.record.get(name) for name in ("cohorts", "cohort_members")]


def _run(manifest: Manifest) -> list[object]:
    return [manifest.rating_run, manifest.scores.get(manifest.rating_run or "")]

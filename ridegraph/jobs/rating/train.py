"""`train`: evaluate a model on a cut in time, refit it on everything, and write what it learned back to the graph."""

import time
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial

from graph.stores.store import Store
from ml.history.data import RideData
from ml.rating.evaluation.embedding_study import visit_cuts
from ml.rating.split import RideSplit, check_enough_ratings, split_by_time
from ridegraph.ingest.fields.times.assembly import moment
from ridegraph.jobs.hardware import computing
from ridegraph.jobs.network.cache import built_version
from ridegraph.jobs.network.patterns import patterns_before
from ridegraph.jobs.network.publish import publish, repair
from ridegraph.jobs.rating.train_stages import TrainingStages
from ridegraph.jobs.rating.training_input import UNEVEN_RATINGS, FitRequest, checked_settings, prepare
from ridegraph.results import Progress, TrainResult
from ridegraph.usefulness import doubt_about
from ridegraph.workspace.commit import Transaction, begin_transaction
from ridegraph.workspace.failures import public_errors
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import sound_rides
from ridegraph.workspace.runs.rating_runs import Run
from ridegraph.workspace.runs.registry import serve
from ridegraph.workspace.settings import Settings, read_settings
from ridegraph.workspace.stores import open_store


@dataclass(frozen=True)
class TrainRequest:
    """The flags of `train`.

    Attributes:
        fit: Which model to fit, and how.
        test_from: When the test period begins, or None to hold out the latest rides.
        embeddings_only: Whether to ignore the ratings, and learn embeddings from the patterns alone.
        serve: Whether the new run replaces the serving one. A workspace's first run always serves.
    """

    fit: FitRequest = field(default_factory=FitRequest)
    test_from: str | datetime | None = None
    embeddings_only: bool = False
    serve: bool = True


@public_errors()
@computing
def train(folder: Folder, request: TrainRequest, progress: Progress) -> TrainResult:
    """Train a rating model and store it as a run, in one commit. Return the run's name and its figures on the test."""
    started, settings = time.perf_counter(), read_settings(folder.path)
    with begin_transaction(folder, "train") as transaction:
        with open_store(folder, transaction.manifest, progress) as store:
            result = _stage_run(transaction, store, settings, request, progress)
            if request.serve or not transaction.manifest.rating_run:
                serve(transaction, result.run)
                publish(transaction, store, progress)
        transaction.commit()
    return replace(result, seconds=round(time.perf_counter() - started, 1))


def _stage_run(
    transaction: Transaction, store: Store, settings: Settings, request: TrainRequest, progress: Progress
) -> TrainResult:
    """Train, and stage the run. This is a function of its own so that its memory is free when the graph is written."""
    _build_graph(transaction, store, settings, request, progress)
    prepared = prepare(Record(transaction.folder, transaction.manifest), settings, request.fit)
    data, options = prepared.data, prepared.options
    record = Record(transaction.folder, transaction.manifest)  # a new one, so that no table is held twice
    if request.embeddings_only:  # ratings would otherwise still reach the embeddings, through history
        data = replace(data, rides=data.rides.assign(rating=float("nan")))
    split, warnings = _choose_split(record, data, request)
    warnings += prepared.notices
    read_graph = partial(patterns_before, transaction.folder, store, str(record.manifest.graph), record)
    serving = Run.find(transaction.folder, record.manifest) if record.manifest.rating_run else None
    training = TrainingStages(record, data, options, progress, read_graph, serving)
    name = options.model if split else "phine"
    choices = training.evaluate(split) if split else None
    for cut in () if split else visit_cuts(data.visits()):
        training.evaluate_vectors(cut)
    del split  # which holds copies of the rides
    run = training.stage_run(transaction, choices, prepared.description | {"model": name, "warnings": warnings})
    if doubt := doubt_about(training.metrics):
        warnings = [doubt, *warnings]
    simulated = record.manifest.simulated
    return TrainResult(
        run.path.name,
        name,
        training.metrics,
        str(options.device),
        0,
        simulated,
        warnings,
        embedding_metrics=training.embedding_metrics,
    )


def _build_graph(
    transaction: Transaction, store: Store, settings: Settings, request: TrainRequest, progress: Progress
) -> None:
    """Have the store hold the graph of any rides. This comes before they are read, as each step needs much room."""
    record = Record(transaction.folder, transaction.manifest)
    _refuse_early(record, settings, request)
    if record.row_counts().get("rides"):
        store.check_writable()
        repair(transaction, store, progress)
        built_version(transaction.folder, store, transaction.manifest, progress)


def _refuse_early(record: Record, settings: Settings, request: TrainRequest) -> None:
    """Make the checks that need few columns, so that their errors do not wait for the graph."""
    checked_settings(record, settings, request.fit)
    rides = sound_rides(record)
    if rides["rating"].count() and not request.embeddings_only:
        check_enough_ratings(rides)


def _choose_split(record: Record, data: RideData, request: TrainRequest) -> tuple[RideSplit | None, list[str]]:
    """Return the split, or None to learn from the patterns alone, and warnings about that choice."""
    if data.rides["rating"].isna().all():
        cause = "Ratings were left out" if request.embeddings_only else "There are no ratings"
        return None, [f"{cause}, so this run learned embeddings from the patterns alone and cannot predict ratings."]
    test_from = None if request.test_from is None else moment(request.test_from, record.manifest.rules, "--test-from")
    (split,) = split_by_time(data, test_from)
    return split, [UNEVEN_RATINGS] if split.by_rated_rides else []

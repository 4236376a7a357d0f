"""`train`: evaluate a model on a cut in time, refit it on everything, and write what it learned back to the graph."""

import time
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial

from graph.stores.store import Store
from ml.history.data import RideData
from ml.rating.split import RideSplit, split_by_time
from ridegraph.ingest.fields.times.assembly import moment
from ridegraph.jobs.network.patterns import patterns_before
from ridegraph.jobs.network.publish import publish, repair
from ridegraph.jobs.rating.train_stages import TrainingStages
from ridegraph.jobs.rating.training_input import UNEVEN, FitRequest, prepare
from ridegraph.results import Progress, TrainResult
from ridegraph.usefulness import doubt_about
from ridegraph.workspace.commit import Transaction, begin_transaction
from ridegraph.workspace.failures import public_errors
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.runs.registry import serve
from ridegraph.workspace.settings import Settings, read_settings
from ridegraph.workspace.stores import open_store


@dataclass(frozen=True)
class TrainRequest:
    recipe: FitRequest = field(default_factory=FitRequest)
    test_from: str | datetime | None = None
    embeddings_only: bool = False
    serve: bool = True


@public_errors()
def train(folder: Folder, request: TrainRequest, progress: Progress) -> TrainResult:
    started, settings = time.perf_counter(), read_settings(folder.path)
    with begin_transaction(folder, "train") as change:
        with open_store(folder, change.manifest, progress) as store:
            result = _stage_run(change, store, settings, request, progress)
            if request.serve or not change.manifest.rating_run:
                serve(change, result.run)
                publish(change, store, progress)
        change.commit()
    return replace(result, seconds=round(time.perf_counter() - started, 1))


def _stage_run(
    change: Transaction, store: Store, settings: Settings, request: TrainRequest, progress: Progress
) -> TrainResult:
    """Nothing that it holds in memory outlives it, which leaves room to write the graph."""
    prepared = prepare(Record(change.folder, change.manifest), settings, request.recipe)
    data, recipe = prepared.data, prepared.recipe
    record = Record(change.folder, change.manifest)  # anew, so that the tables that were read are not held twice
    if request.embeddings_only:  # ratings would otherwise still reach the embeddings, through history
        data = replace(data, rides=data.rides.assign(rating=float("nan")))
    split, warnings = _plan(record, data, request)
    warnings += prepared.notices
    store.check_writable()
    read_graph = partial(patterns_before, change.folder, store, repair(change, store, progress), record)
    training = TrainingStages(record, data, recipe, progress, read_graph)
    choices, name = (training.evaluate(split), recipe.model) if split else (None, "phine")
    del split  # which holds copies of the rides
    model = training.fit_for_serving(choices)
    run = training.stage(change, model, prepared.description | {"model": name, "warnings": warnings})
    if doubt := doubt_about(training.metrics):
        warnings = [doubt, *warnings]
    return TrainResult(
        run.path.name, name, training.metrics, str(recipe.device), 0, record.manifest.simulated, warnings
    )


def _plan(record: Record, data: RideData, request: TrainRequest) -> tuple[RideSplit | None, list[str]]:
    """The split, or None to learn from the patterns alone, and what the user should know about it."""
    if data.rides["rating"].isna().all():
        cause = "Ratings were left out" if request.embeddings_only else "There are no ratings"
        return None, [f"{cause}, so this run learned embeddings from the patterns alone and cannot predict ratings."]
    test_from = None if request.test_from is None else moment(request.test_from, record.manifest.rules, "--test-from")
    (split,) = split_by_time(data, test_from)
    return split, [UNEVEN] if split.by_rated_rides else []

"""`train`: evaluate PHINE on a cut in time, refit it on everything, and write what it learned back to the graph."""

import time
from dataclasses import dataclass, replace
from datetime import datetime

from ml.history.data import RideData
from ml.rating.model import Recipe, choose_device
from ml.rating.split import Split, split_by_time
from ridegraph.errors import InputError
from ridegraph.ingest.times import moment
from ridegraph.jobs.patterns import patterns_before
from ridegraph.jobs.publish import publish, repair
from ridegraph.jobs.train_stages import Training
from ridegraph.results import Progress, TrainResult
from ridegraph.workspace.failures import public_errors
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record import Record
from ridegraph.workspace.runs import Run
from ridegraph.workspace.settings import overridden, read_settings
from ridegraph.workspace.stores import open_store
from ridegraph.workspace.traffic import ride_data

MODELS = {"best": "phine", "phine": "phine"}


@dataclass(frozen=True)
class TrainRequest:
    model: str | None = None
    seed: int | None = None
    device: str | None = None
    preset: str | None = None
    test_from: str | datetime | None = None
    embeddings_only: bool = False


@public_errors()
def train(folder: Folder, request: TrainRequest, progress: Progress) -> TrainResult:
    started, settings = time.perf_counter(), read_settings(folder.path)
    choice = overridden(
        settings.train, model=request.model, seed=request.seed, device=request.device, preset=request.preset
    )
    if choice.model not in MODELS:
        raise InputError(f"There is no model {choice.model!r}. Choose --model from {', '.join(MODELS)}.")
    with folder.change("train") as change:
        record = Record(folder, change.manifest)
        data, grid = ride_data(record), record.grid
        if data.rides.empty or grid is None:
            raise InputError("The workspace holds no ride that had a driver. Load some with `ridegraph load FILE`.")
        if request.embeddings_only:  # ratings would otherwise still reach the embeddings, through history
            data = replace(data, rides=data.rides.assign(rating=float("nan")))
        split, warnings = _plan(record, data, request)
        recipe = Recipe(settings.phine_with(choice.preset), grid, choice.seed, choose_device(choice.device))
        with open_store(folder, change.manifest, progress) as store:
            store.check_writable()
            graph = repair(change, store, progress)
            training = Training(record, data, recipe, progress, lambda cut: patterns_before(store, graph, record, cut))
            model = training.fit_for_serving(epochs=training.evaluate(split) if split else 0)
            run = Run(change.new_path("runs"))
            run.path.mkdir()
            model.save(run.path)
            grid.save(run.grid_file)
            run.save(training.summary(choice.model_dump() | {"model": MODELS[choice.model]}), training.tables)
            change.update(runs=[*change.manifest.runs, run.path.name], rating_run=run.path.name)
            publish(change, store, progress)
        change.commit()
    seconds = round(time.perf_counter() - started, 1)
    simulated = record.manifest.simulated
    return TrainResult(
        run.path.name, MODELS[choice.model], training.metrics, str(recipe.device), seconds, simulated, warnings
    )


def _plan(record: Record, data: RideData, request: TrainRequest) -> tuple[Split | None, list[str]]:
    """The split, or None to learn from the patterns alone, and what the user should know about it."""
    if data.rides["rating"].isna().all():
        cause = "Ratings were left out" if request.embeddings_only else "There are no ratings"
        return None, [f"{cause}, so this run learned embeddings from the patterns alone and cannot predict ratings."]
    test_from = None if request.test_from is None else moment(request.test_from, record.manifest.rules, "--test-from")
    split = split_by_time(data, test_from)
    note = "Ratings are spread unevenly in time, so the cuts divide the rated rides rather than all rides."
    return split, [note] if split.by_rated_rides else []

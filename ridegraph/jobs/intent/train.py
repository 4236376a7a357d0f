"""`intent train`: measure the candidates on a cut in time, fit the winner again on all periods, and store it."""

import hashlib
import platform
import time
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import pandas as pd

from ml.intent.features.data import IntentData
from ml.intent.features.samples import Periods
from ml.intent.fitting import IntentFitOptions
from ml.intent.model import IntentModel
from ml.intent.model_specs import CANDIDATES
from ml.intent.study import IntentStudy, fit_for_serving, pattern_table
from ridegraph.jobs.intent.study import IntentRequest, recipe_for, review
from ridegraph.results import Progress, TrainResult
from ridegraph.workspace.commit import Transaction, begin_transaction
from ridegraph.workspace.failures import public_errors
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.intent_data import IntentSources
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.runs.intent_runs import IntentRun
from ridegraph.workspace.runs.registry import serve

_LIBRARIES = ("ridegraph", "torch", "lightgbm", "pandas", "numpy")
_PATTERNS_SHOWN = 20


@public_errors()
def train(folder: Folder, request: IntentRequest, progress: Progress) -> TrainResult:
    started, recipe = time.perf_counter(), recipe_for(folder, request)
    with begin_transaction(folder, "intent train") as change:
        data = IntentSources(Record(folder, change.manifest)).whole()
        run, warnings = stage_training(change, data, recipe, lambda stage: progress(stage, 0, 0), {})
        change.commit()
    seconds, summary = round(time.perf_counter() - started, 1), run.summary
    return TrainResult(
        run.path.name,
        summary["model"],
        summary["metrics"],
        str(recipe.device),
        seconds,
        change.manifest.simulated,
        warnings,
    )


def stage_training(
    change: Transaction, data: IntentData, recipe: IntentFitOptions, say: Callable[[str], None], about: dict[str, Any]
) -> tuple[IntentRun, list[str]]:
    """The run, and warnings about the data."""
    started, study = time.perf_counter(), IntentStudy(data, recipe, say)
    metrics, evaluation = study.served()
    tried = CANDIDATES if recipe.config.model == "best" else ("recency", study.chosen)
    metrics["models"] = {name: study.row(CANDIDATES[name]) for name in tried}
    metrics["unmapped_queries"], warnings = review(data, study)
    name, periods, losses = study.chosen, study.periods, study.fitting.losses
    del study  # its inputs are as large as those of the next fit
    evaluated = time.perf_counter()
    model, _ = fit_for_serving(data, periods, name, recipe, say)
    timings = {"evaluation": evaluated - started, "serving": time.perf_counter() - evaluated}
    about = about | {"model": name, "timings": timings, "metrics": metrics, "losses": losses}
    return stage_run(change, model, data, periods, recipe, about, evaluation), warnings


def stage_run(
    change: Transaction,
    model: IntentModel,
    data: IntentData,
    periods: Periods,
    recipe: IntentFitOptions,
    about: dict[str, Any],
    evaluation: pd.DataFrame,
) -> IntentRun:
    """Write a run's folder, and serve it. `about` has its `model`, `timings`, `metrics` and `losses`."""
    patterns = pattern_table(model.fitted.featuriser)
    of_the_model = {
        "horizon": recipe.config.horizon,
        "threshold": model.fitted.threshold,
        "sources": model.vocabulary.sources,
        "patterns": patterns.head(_PATTERNS_SHOWN).to_dict("records"),
    }
    summary = about | {
        "kind": "intent",
        "horizon": recipe.config.horizon,
        "seed": recipe.seed,
        "device": str(recipe.device),
        "config": recipe.config.model_dump(),
        "data": _described(data, periods.end) | {"simulated": change.manifest.simulated},
        "versions": {"python": platform.python_version()} | {library: version(library) for library in _LIBRARIES},
        "timings": {stage: round(seconds, 3) for stage, seconds in about["timings"].items()},
        "metrics": about["metrics"] | of_the_model,
    }
    run = IntentRun(change.new_path("runs"))
    run.path.mkdir()
    model.save(run.path)
    run.save(summary, {"evaluation": evaluation, "patterns": patterns})
    change.update(intent_runs=[*change.manifest.intent_runs, run.path.name])
    serve(change, run.path.name)
    return run


def _described(data: IntentData, last_label: int) -> dict[str, Any]:
    fingerprint = hashlib.sha256()
    for frame in vars(data).values():
        fingerprint.update(pd.util.hash_pandas_object(frame, index=False).to_numpy().tobytes())
    return {
        "fingerprint": fingerprint.hexdigest(),
        "rows": {name: len(frame) for name, frame in vars(data).items()},
        "last_request_at": pd.Timestamp(last_label, unit="s", tz=data.requests["at"].dt.tz).isoformat(),
    }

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
from ridegraph.jobs.hardware import computing
from ridegraph.jobs.intent.study import IntentRequest, fit_options_for, review_data
from ridegraph.jobs.intent.watch_state import stage_watch_state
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
@computing
def train(folder: Folder, request: IntentRequest, progress: Progress) -> TrainResult:
    """Train an intent model, and store and serve it, in one commit. Return the run's name and its figures."""
    started, options = time.perf_counter(), fit_options_for(folder, request)
    with begin_transaction(folder, "intent train") as transaction:
        data = IntentSources(Record(folder, transaction.manifest)).whole()
        run, warnings = stage_training(transaction, data, options, lambda stage: progress(stage, 0, 0), {})
        del data
        progress("Storing the history for `watch`", 0, 0)
        stage_watch_state(transaction)
        transaction.commit()
    seconds, simulated = round(time.perf_counter() - started, 1), transaction.manifest.simulated
    model, metrics = run.summary["model"], run.summary["metrics"]
    return TrainResult(run.path.name, model, metrics, str(options.device), seconds, simulated, warnings)


def stage_training(
    transaction: Transaction,
    data: IntentData,
    options: IntentFitOptions,
    on_stage: Callable[[str], None],
    facts: dict[str, Any],
) -> tuple[IntentRun, list[str]]:
    """Choose and measure a model, refit it on all the data, and stage it as the serving run.

    Args:
        on_stage: Called with the name of each stage as it begins.
        facts: Further entries for the run's run.json.

    Returns:
        The run, and warnings about the data.
    """
    started, study = time.perf_counter(), IntentStudy(data, options, on_stage)
    metrics, evaluation = study.served()
    tried = CANDIDATES if options.config.model == "best" else ("recency", study.chosen)
    metrics["models"] = {name: study.row(CANDIDATES[name]) for name in tried}
    metrics["unmapped_queries"], warnings = review_data(data, study)
    name, periods, losses = study.chosen, study.periods, study.fitting.losses
    del study  # its inputs are as large as those of the next fit
    evaluated = time.perf_counter()
    model, _ = fit_for_serving(data, periods, name, options, on_stage)
    timings = {"evaluation": evaluated - started, "serving": time.perf_counter() - evaluated}
    facts = facts | {"model": name, "timings": timings, "metrics": metrics, "losses": losses}
    return stage_run(transaction, model, data, periods, options, facts, evaluation), warnings


def stage_run(
    transaction: Transaction,
    model: IntentModel,
    data: IntentData,
    periods: Periods,
    options: IntentFitOptions,
    facts: dict[str, Any],
    evaluation: pd.DataFrame,
) -> IntentRun:
    """Write a fitted model's run folder, stage it as the serving run, and return the run.

    Args:
        facts: Entries for run.json, which must include `model`, `timings`, `metrics` and `losses`.
        evaluation: The scored test samples.
    """
    patterns = pattern_table(model.fitted.featuriser)
    model_facts = {
        "horizon": options.config.horizon,
        "threshold": model.fitted.threshold,
        "sources": model.vocabulary.sources,
        "patterns": patterns.head(_PATTERNS_SHOWN).to_dict("records"),
    }
    summary = facts | {
        "kind": "intent",
        "horizon": options.config.horizon,
        "seed": options.seed,
        "device": str(options.device),
        "config": options.config.model_dump(),
        "data": _describe_data(data, periods.end) | {"simulated": transaction.manifest.simulated},
        "versions": {"python": platform.python_version()} | {library: version(library) for library in _LIBRARIES},
        "timings": {stage: round(seconds, 3) for stage, seconds in facts["timings"].items()},
        "metrics": facts["metrics"] | model_facts,
    }
    run = IntentRun(transaction.new_path("runs"))
    run.path.mkdir()
    model.save(run.path)
    run.save(summary, {"evaluation": evaluation, "patterns": patterns})
    transaction.update(intent_runs=[*transaction.manifest.intent_runs, run.path.name])
    serve(transaction, run.path.name)
    return run


def _describe_data(data: IntentData, last_label: int) -> dict[str, Any]:
    """Return what run.json says of the data. `last_label` is the end of the periods, in seconds since 1970."""
    fingerprint = hashlib.sha256()
    for frame in vars(data).values():
        fingerprint.update(pd.util.hash_pandas_object(frame, index=False).to_numpy().tobytes())
    return {
        "fingerprint": fingerprint.hexdigest(),
        "rows": {name: len(frame) for name, frame in vars(data).items()},
        "last_request_at": pd.Timestamp(last_label, unit="s", tz=data.requests["at"].dt.tz).isoformat(),
    }

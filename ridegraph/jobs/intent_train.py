"""`intent train`: measure the candidates on a cut in time, fit the winner again on all periods, and store it."""

import hashlib
import platform
import time
from importlib.metadata import version
from typing import Any

import pandas as pd

from ml.intent.data import IntentData
from ml.intent.designs import CANDIDATES
from ml.intent.study import Study, fit_for_serving, pattern_table
from ridegraph.jobs.intent_study import IntentRequest, recipe_for, review
from ridegraph.results import Progress, TrainResult
from ridegraph.workspace.failures import public_errors
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.intent_data import IntentSources
from ridegraph.workspace.intent_runs import IntentRun
from ridegraph.workspace.record import Record

_LIBRARIES = ("ridegraph", "torch", "lightgbm", "pandas", "numpy")
_PATTERNS_SHOWN = 20


@public_errors()
def train(folder: Folder, request: IntentRequest, progress: Progress) -> TrainResult:
    started, recipe = time.perf_counter(), recipe_for(folder, request)

    def say(stage: str) -> None:
        progress(stage, 0, 0)

    with folder.change("intent train") as change:
        record = Record(folder, change.manifest)
        data = IntentSources(record).whole()
        study = Study(data, recipe, say)
        metrics, evaluation = study.served()
        tried = CANDIDATES if recipe.config.model == "best" else ("recency", study.chosen)
        metrics["models"] = {name: study.row(CANDIDATES[name]) for name in tried}
        metrics["unmapped_queries"], warnings = review(data, study)
        name, periods, losses = study.chosen, study.periods, study.fitting.losses
        del study  # its inputs are as large as those of the next fit
        evaluated = time.perf_counter()

        model = fit_for_serving(data, periods, name, recipe, say)
        patterns = pattern_table(model.fitted.featuriser)
        metrics |= {
            "horizon": recipe.config.horizon,
            "threshold": model.fitted.threshold,
            "sources": model.vocabulary.sources,
            "patterns": patterns.head(_PATTERNS_SHOWN).to_dict("records"),
        }
        summary = {
            "kind": "intent",
            "model": name,
            "horizon": recipe.config.horizon,
            "seed": recipe.seed,
            "device": str(recipe.device),
            "config": recipe.config.model_dump(),
            "data": _described(data, periods.end) | {"simulated": record.manifest.simulated},
            "versions": {"python": platform.python_version()} | {library: version(library) for library in _LIBRARIES},
            "timings": {
                "evaluation": round(evaluated - started, 3),
                "serving": round(time.perf_counter() - evaluated, 3),
            },
            "metrics": metrics,
            "losses": losses,
        }
        run = IntentRun(change.new_path("runs"))
        run.path.mkdir()
        model.save(run.path)
        run.save(summary, {"evaluation": evaluation, "patterns": patterns})
        change.update(intent_runs=[*change.manifest.intent_runs, run.path.name], intent_run=run.path.name)
        change.commit()
    seconds = round(time.perf_counter() - started, 1)
    return TrainResult(run.path.name, name, metrics, str(recipe.device), seconds, record.manifest.simulated, warnings)


def _described(data: IntentData, last_label: int) -> dict[str, Any]:
    fingerprint = hashlib.sha256()
    for frame in vars(data).values():
        fingerprint.update(pd.util.hash_pandas_object(frame, index=False).to_numpy().tobytes())
    return {
        "fingerprint": fingerprint.hexdigest(),
        "rows": {name: len(frame) for name, frame in vars(data).items()},
        "last_request_at": pd.Timestamp(last_label, unit="s", tz=data.requests["at"].dt.tz).isoformat(),
    }

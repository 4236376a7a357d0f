"""`intent score`: score every passenger who was known before a time, from the data before it."""

import warnings
from contextlib import suppress
from datetime import datetime

import numpy as np
import pandas as pd

from ml.history.strays import last_usual
from ridegraph.errors import InputWarning
from ridegraph.ingest.fields.times.assembly import moment
from ridegraph.results import Progress
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.intent_data import IntentSources
from ridegraph.workspace.record.now import data_now
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.runs.intent_runs import SCORES_FILE, IntentRun

_NANOSECONDS = 10**9  # in a second


def score(
    folder: Folder, progress: Progress, at: str | datetime | None, *, run_name: str | None = None
) -> pd.DataFrame:
    """Return the scores of `scores_and_cautions`, and issue its cautions as `InputWarning`s."""
    scores, cautions = scores_and_cautions(folder, progress, at, run_name)
    for caution in cautions:
        warnings.warn(caution, InputWarning, stacklevel=3)
    return scores


def scores_and_cautions(
    folder: Folder, progress: Progress, at: str | datetime | None, run_name: str | None
) -> tuple[pd.DataFrame, list[str]]:
    """Return each `passenger_id` with their `intent`, highest first, and any reasons to distrust the scores.

    Args:
        at: The time to score at. None means the second after the latest request or query.
        run_name: The intent run to use, or None for the serving one.
    """
    manifest = folder.manifest()
    run = IntentRun.find(folder, manifest, run_name)
    asked = None if at is None else moment(at, manifest.rules, "--at")
    record = Record(folder, manifest)
    cut = data_now(record) if asked is None else asked
    cautions = _cautions(run, IntentSources(record).request_times(), cut)
    if manifest.watch_state and run.path.name == manifest.intent_run and cut == data_now(record):
        with suppress(OSError, ValueError):  # they are only a cache, and `watch` stores none
            return pd.read_parquet(folder.path / "runs" / manifest.watch_state / SCORES_FILE), cautions
    progress("Scoring passengers", 0, 0)
    return score_everyone(record, run, cut), cautions


def score_everyone(record: Record, run: IntentRun, cut: pd.Timestamp) -> pd.DataFrame:
    """Return each `passenger_id` with their `intent` at `cut`, highest first, as the run's model works it out."""
    # PyTorch takes seconds to import, and stored scores do not need it.
    from ml.intent.features.events import Moments
    from ml.intent.features.timeline import PassengerTimeline
    from ml.intent.model import IntentModel

    model, parts = IntentModel.load(run.path), []
    for share in IntentSources(record, model.vocabulary.supplied_columns).shares():
        timeline = PassengerTimeline.of(share.before(cut), model.vocabulary)
        everyone = np.arange(len(timeline.passengers))
        now = np.full(len(everyone), -(-cut.value // _NANOSECONDS))  # rounded up, so that all earlier events count
        intent = model.score(timeline, Moments(everyone, now))
        parts.append(pd.DataFrame({"passenger_id": timeline.passengers, "intent": intent}))
    return pd.concat(parts).sort_values(["intent", "passenger_id"], ascending=[False, True], ignore_index=True)


def _cautions(run: IntentRun, requested: pd.Series, cut: pd.Timestamp) -> list[str]:
    """Return a caution if the run has seen what followed `cut`, or if the requests stop long before it."""
    learned_until = pd.Timestamp(run.summary["data"]["last_request_at"])
    if cut < learned_until:
        return [
            f"Run {run.path.name} learned from requests up to {learned_until:%Y-%m-%d %H:%M}, so it has seen what "
            f"followed {cut:%Y-%m-%d %H:%M}. These scores are no fair test of it; `ridegraph intent compare` is."
        ]
    last = last_usual(requested[requested < cut])
    if cut - last > run.fresh_for:
        return [
            f"The scores are for {cut:%Y-%m-%d %H:%M}, and assume that hardly anyone has asked for a ride since "
            f"{last:%Y-%m-%d %H:%M}, when the stored requests stop. Load newer requests first, or give an earlier --at."
        ]
    return []

"""`intent score`: every passenger known before a time, from the data before it."""

import warnings
from datetime import datetime

import numpy as np
import pandas as pd

from ml.intent.data import IntentData
from ml.intent.events import Moments
from ml.intent.model import IntentModel
from ml.intent.timeline import Timeline
from ridegraph.errors import InputWarning
from ridegraph.ingest.times import moment
from ridegraph.results import Progress
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.intent_data import IntentSources
from ridegraph.workspace.intent_runs import IntentRun
from ridegraph.workspace.record import Record


def score(
    folder: Folder, progress: Progress, at: str | datetime | None, *, run_name: str | None = None
) -> pd.DataFrame:
    """`passenger_id` and `intent`, highest first. With no time, the second after the latest request or query."""
    manifest = folder.manifest()
    run = IntentRun.find(folder, manifest, run_name)
    asked = None if at is None else moment(at, manifest.rules, "--at")
    progress("Scoring passengers", 0, 0)
    model, sources = IntentModel.load(run.path), IntentSources(Record(folder, manifest))
    cut = sources.latest() + pd.Timedelta(seconds=1) if asked is None else asked
    for note in _cautions(run, sources.request_times(), cut):
        warnings.warn(note, InputWarning, stacklevel=3)
    scores = pd.concat(_scored(model, share.before(cut), cut) for share in sources.shares())
    return scores.sort_values(["intent", "passenger_id"], ascending=[False, True], ignore_index=True)


def _scored(model: IntentModel, data: IntentData, cut: pd.Timestamp) -> pd.DataFrame:
    timeline = Timeline.of(data, model.vocabulary)
    everyone = np.arange(len(timeline.passengers))
    now = np.full(len(everyone), -(-cut.value // 10**9))  # rounded up, so that all that came before it counts
    return pd.DataFrame({"passenger_id": timeline.passengers, "intent": model.score(timeline, Moments(everyone, now))})


def _cautions(run: IntentRun, requested: pd.Series, cut: pd.Timestamp) -> list[str]:
    notes, learned_until = [], pd.Timestamp(run.summary["data"]["last_request_at"])
    if cut < learned_until:
        notes.append(
            f"Run {run.path.name} learned from requests up to {learned_until:%Y-%m-%d %H:%M}, so it has seen what "
            f"followed {cut:%Y-%m-%d %H:%M}. These scores are no fair test of it; `ridegraph intent compare` is."
        )
    elif cut - (last := requested[requested < cut].max()) > run.fresh_for:
        notes.append(
            f"The last request before {cut:%Y-%m-%d %H:%M} is from {last:%Y-%m-%d %H:%M}, so the scores assume that "
            "nobody has asked for a ride since. Load newer requests first."
        )
    return notes

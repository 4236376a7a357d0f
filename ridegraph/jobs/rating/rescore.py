"""Bringing the serving run's scores up to date for `retrain` and `promote`, and noting which rides they have seen.

A `load` scores its rides too, but does not look for drift in them. The next `retrain` must still know them as new.
"""

import pandas as pd

from ridegraph.jobs.scores.stored import stage_scores
from ridegraph.results import Progress
from ridegraph.workspace.commit import Transaction
from ridegraph.workspace.runs.rating_runs import Run, RunFolder
from ridegraph.workspace.settings import overridden, read_settings

_LAST_RETRAIN = "last retrain"  # a key of the manifest's `scores`


def rescore(transaction: Transaction, progress: Progress, device: str | None = None) -> bool:
    """Stage the serving run's scores of any stale rides, and return whether there were some."""
    chosen_device = overridden(read_settings(transaction.folder.path).train, device=device).device
    is_staged, scores = stage_scores(transaction, progress, chosen_device), transaction.manifest.scores
    if latest := scores.get(transaction.manifest.rating_run or ""):
        transaction.update(scores=scores | {_LAST_RETRAIN: latest})
    return is_staged


def rides_at_last_retrain(transaction: Transaction, run: Run) -> pd.Series:
    """Return the ids of the rides that were stored when the serving run was trained, promoted or last checked."""
    name = transaction.manifest.scores.get(_LAST_RETRAIN, run.path.name)
    return pd.read_parquet(RunFolder(run.path.with_name(name)).file("predictions"), columns=["ride_id"])["ride_id"]

"""Scoring newer rides with a model that was trained on older ones. Its run stays as it is; the scores lie beside it."""

from functools import partial

import pandas as pd

from ml.rating.scoring import score
from ridegraph.jobs.rating.predict import RideScorer
from ridegraph.jobs.rating.train_stages import fingerprint
from ridegraph.results import Progress
from ridegraph.workspace.commit import Transaction
from ridegraph.workspace.failures import public_errors
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.runs.rating_runs import Run, RunFolder


@public_errors()
def rescore(transaction: Transaction, progress: Progress, device: str | None = None) -> bool:
    """Stage the serving run's scores of every stored ride, and return whether any were staged.

    Nothing is staged if no serving run can predict, or if it has scored exactly this data already.
    """
    run = Run.find(transaction.folder, transaction.manifest) if transaction.manifest.rating_run else None
    if run is None or not run.predicts:
        return False
    scorer = RideScorer.of(transaction.folder, Record(transaction.folder, transaction.manifest), run, progress, device)
    data = {"fingerprint": fingerprint(scorer.past)}
    if scorer.past.rides.empty or data["fingerprint"] == (run.scores or run).summary["data"]["fingerprint"]:
        return False
    transaction.next_token()
    scores = RunFolder(transaction.new_path("runs", "{}-scores"))
    scores.path.mkdir()
    factors_file = str(scores.path / "ride-factors.parquet")
    predictions = score(scorer.model, scorer.past, scorer.past, partial(progress, "Scoring rides"), factors_file)
    scores.save({"kind": "scores", "run": run.path.name, "data": data}, {"predictions": predictions})
    transaction.update(scores={run.path.name: scores.path.name})
    return True


def rides_at_last_retrain(transaction: Transaction, run: Run) -> pd.Series:
    """Return the ids of the rides that were stored when the serving run was trained, promoted or last checked."""
    return run.table("predictions")["ride_id"]

"""The promotion gate for vectors, and retraining a run that has nothing else, as there are no ratings."""

import pandas as pd

from ml.promotion.gate import holdout_start, recall_falls_behind
from ridegraph.jobs.rating.train_stages import TrainingStages
from ridegraph.jobs.retrain.verdict import Verdict
from ridegraph.workspace.runs.rating_runs import Run


def rejection_of_vectors(training: TrainingStages, serving: Run) -> Verdict | None:
    """Return a rejection if the vectors that `training` last judged are clearly behind the serving run's, else None."""
    if training.judged is None:
        return None
    test, candidate = training.judged
    if test.cut <= _last_trip(serving):  # it has seen requests from after the cut, which would flatter it
        return None
    stored = serving.embeddings("passenger")
    both = candidate.index[candidate.index.isin(stored["id"])]
    old, new = test.recalls_of_embeddings(stored)[both], candidate[both]
    if not recall_falls_behind(old, new):
        return None
    reason = (
        f"For {len(both):,} passengers, the candidate's nearest neighbours foretold {new.mean():.1%} of the new places "
        f"that they went to, and the serving run's {old.mean():.1%}, so its embeddings are clearly worse. "
        "`ridegraph train` replaces the serving run without this test."
    )
    return Verdict("reject", reason, serving.path.name, len(both))


def judge_without_ratings(training: TrainingStages, serving: Run) -> Verdict:
    """Return the verdict on a candidate of embeddings alone, which is tested on the later half of the new trips."""
    times = training.data.visits()["at"]
    newer = times[times > _last_trip(serving)]
    if newer.empty:
        return Verdict("wait", "No newer ride or request has come since it was trained.", serving.path.name)
    training.evaluate_vectors(holdout_start(newer, 1))
    reason = "There are no ratings, so only the embeddings were learned again. They are not clearly worse than before."
    return rejection_of_vectors(training, serving) or Verdict("promote", reason, serving.path.name)


def _last_trip(run: Run) -> pd.Timestamp:
    """Return the time of the latest ride or request that a run learned from. Format 1 did not store it."""
    return pd.Timestamp(run.summary["data"].get("last_start_at", "1970-01-01T00:00Z"))

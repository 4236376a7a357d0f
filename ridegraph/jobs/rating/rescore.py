"""Fresh scores from a model that was trained on older data. Its run stays as it is, and the scores lie beside it."""

from functools import partial

from ml.rating.scoring import score
from ridegraph.jobs.rating.predict import RideScorer
from ridegraph.jobs.rating.train_stages import fingerprint
from ridegraph.results import Progress
from ridegraph.workspace.commit import Transaction
from ridegraph.workspace.failures import public_errors
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.runs.rating_runs import Run, RunFolder


@public_errors()
def rescore(change: Transaction, progress: Progress, device: str | None = None) -> bool:
    """Stage the serving run's scores of every stored ride, unless it has them already. Says whether it did."""
    if not change.manifest.rating_run or not (run := Run.find(change.folder, change.manifest)).predicts:
        return False
    scorer = RideScorer.of(change.folder, Record(change.folder, change.manifest), run, progress, device)
    data = {"fingerprint": fingerprint(scorer.past)}
    if scorer.past.rides.empty or data["fingerprint"] == (run.scores or run).summary["data"]["fingerprint"]:
        return False
    change.next_token()
    scores = RunFolder(change.new_path("runs", "{}-scores"))
    scores.path.mkdir()
    factors_file = str(scores.path / "ride-factors.parquet")
    predictions = score(scorer.model, scorer.past, scorer.past, partial(progress, "Scoring rides"), factors_file)
    scores.save({"kind": "scores", "run": run.path.name, "data": data}, {"predictions": predictions})
    change.update(scores={run.path.name: scores.path.name})
    return True

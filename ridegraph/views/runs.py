"""The history of training, and the latest comparisons."""

from pathlib import Path
from typing import Any

import pandas as pd

from ridegraph.jobs import registry
from ridegraph.results import Comparison, RetrainReport
from ridegraph.views.snapshot import Snapshot, cached_view
from ridegraph.workspace.record.retrain_reports import read_reports
from ridegraph.workspace.runs import comparisons as stored

started = registry.started


@cached_view
def summaries(snapshot: Snapshot) -> dict[str, dict[str, Any]]:
    """Return the summary of each rating and intent run, by its name. The Cohorts page shows the uplift run."""
    every = registry.summaries(snapshot.folder, snapshot.manifest)
    return {name: summary for name, summary in every.items() if summary["kind"] != "uplift"}


@cached_view
def history(snapshot: Snapshot) -> pd.DataFrame:
    """Return the stored runs as a table, as `Workspace.runs` does."""
    return registry.history(snapshot.folder, snapshot.manifest)


@cached_view
def latest_retrain(snapshot: Snapshot) -> RetrainReport | None:
    """Return the report of the latest `retrain`, or None if there has been none."""
    return next(iter(read_reports(snapshot.record, 1)), None)


def losses(summary: dict[str, Any]) -> pd.DataFrame:
    """Return a run's loss curves, with a row for each epoch from 1. Without a neural network it is empty."""
    curves = summary["losses"]
    if summary["kind"] == "rating":
        names = {"rating": "training error", "validation": "validation error", "pattern": "pattern loss"}
        curves = {title: curves.get("evaluation", {}).get(key, []) for key, title in names.items()}
    table = pd.DataFrame({name: pd.Series(values, dtype=float) for name, values in curves.items()})
    return table.set_axis(table.index + 1).dropna(axis=1, how="all")


def reliability(snapshot: Snapshot, run: str) -> pd.DataFrame:
    """Return the `predicted` and the `observed` share in bands of probability, for a run of either model."""
    if run in snapshot.manifest.runs:
        return snapshot.workspace.reliability(run=run)
    bands = summaries(snapshot)[run]["metrics"]["reliability"]
    return pd.DataFrame(bands).rename(columns={"intent": "predicted", "rate": "observed"})


def last_comparison(path: Path) -> float:
    """Return when a comparison was last stored, or 0. Storing one does not change the manifest's `stamp`."""
    return max((file.stat().st_mtime for file in path.glob("comparisons/*.json")), default=0)


def comparisons(snapshot: Snapshot) -> dict[str, Comparison]:
    """Return the latest stored comparison of each kind."""
    return stored.kept(snapshot.folder)

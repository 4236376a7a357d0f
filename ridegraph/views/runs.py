"""The history of training, and the latest comparisons."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd

from ridegraph.results import Comparison
from ridegraph.views.snapshot import Snapshot, kept
from ridegraph.workspace import comparisons as stored
from ridegraph.workspace.intent_runs import IntentRun
from ridegraph.workspace.runs import Run


def started(run: str) -> datetime:
    return datetime.strptime(run[:15], "%Y%m%d-%H%M%S").replace(tzinfo=UTC)


@kept
def summaries(snapshot: Snapshot) -> dict[str, dict[str, Any]]:
    """Each run's run.json, latest first."""
    folder, manifest = snapshot.folder, snapshot.manifest
    found = {name: {"kind": "rating"} | Run.find(folder, manifest, name).summary for name in manifest.runs}
    found |= {name: IntentRun.find(folder, manifest, name).summary for name in manifest.intent_runs}
    return dict(sorted(found.items(), reverse=True))


def history(snapshot: Snapshot) -> pd.DataFrame:
    serving = (snapshot.manifest.rating_run, snapshot.manifest.intent_run)
    return pd.DataFrame(
        {
            "serving": name in serving,
            "run": name,
            "started_utc": started(name).replace(tzinfo=None),
            "predicts": summary["kind"],
            "model": summary["model"],
            **{key: summary["metrics"].get(key) for key in ("mse", "mse_ratio", "unhappy_lift", "auc")},
            "seconds": round(sum(summary["timings"].values())),
            "device": summary["device"],
        }
        for name, summary in summaries(snapshot).items()
    )


def losses(summary: dict[str, Any]) -> pd.DataFrame:
    """A row for each epoch, from 1, and a column for each curve."""
    curves = summary["losses"]
    if summary["kind"] == "rating":
        names = {"rating": "training error", "validation": "validation error", "pattern": "pattern loss"}
        curves = {title: curves.get("evaluation", {}).get(key, []) for key, title in names.items()}
    table = pd.DataFrame({name: pd.Series(values, dtype=float) for name, values in curves.items()})
    return table.set_axis(table.index + 1).dropna(axis=1, how="all")


def reliability(snapshot: Snapshot, run: str) -> pd.DataFrame:
    """The `predicted` and `observed` share in bands of probability, for either kind of run."""
    if run in snapshot.manifest.runs:
        return snapshot.workspace.reliability(run=run)
    bands = summaries(snapshot)[run]["metrics"]["reliability"]
    return pd.DataFrame(bands).rename(columns={"intent": "predicted", "rate": "observed"})


def last_comparison(path: Path) -> float:
    """When one was last kept. Unlike other changes, that leaves the manifest as it is."""
    return max((file.stat().st_mtime for file in path.glob("comparisons/*.json")), default=0)


def comparisons(snapshot: Snapshot) -> dict[str, Comparison]:
    return stored.kept(snapshot.folder)

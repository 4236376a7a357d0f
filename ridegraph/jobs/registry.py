"""`runs`: list the stored runs, choose which serves, and remove old ones."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import pandas as pd

from ridegraph.errors import InputError
from ridegraph.jobs.network.publish import publish
from ridegraph.results import Progress
from ridegraph.workspace.commit import Transaction, begin_transaction
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.manifest import Manifest
from ridegraph.workspace.receipts import Receipt
from ridegraph.workspace.record.cohorts import SavedCohorts
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.runs import registry
from ridegraph.workspace.runs.rating_runs import RunFolder
from ridegraph.workspace.stores import open_store

_FIGURES = ("mse", "mse_ratio", "unhappy_lift", "auc")
_COLUMNS = ("serving", "run", "started_utc", "predicts", "model", *_FIGURES, "seconds", "device", "made_by", "parent")


def started(run: str) -> datetime:
    return datetime.strptime(run[:15], "%Y%m%d-%H%M%S").replace(tzinfo=UTC)


def summaries(folder: Folder, manifest: Manifest) -> dict[str, dict[str, Any]]:
    """Each run's run.json, latest first."""
    names = sorted([*manifest.runs, *manifest.intent_runs], reverse=True)
    return {name: {"kind": "rating"} | RunFolder(folder.path / "runs" / name).summary for name in names}


def history(folder: Folder, manifest: Manifest) -> pd.DataFrame:
    rows = [
        {
            "serving": name in (manifest.rating_run, manifest.intent_run),
            "run": name,
            "started_utc": started(name).replace(tzinfo=None),
            "predicts": summary["kind"],
            "model": summary["model"],
            **{key: summary["metrics"].get(key) for key in _FIGURES},
            "seconds": round(sum(summary["timings"].values())),
            "device": summary["device"],
            "made_by": "retrain" if summary.get("retrained") else "train",
            "parent": summary.get("parent"),
        }
        for name, summary in summaries(folder, manifest).items()
    ]
    return pd.DataFrame(rows, columns=list(_COLUMNS)).astype(dict.fromkeys(_FIGURES, float) | {"parent": "str"})


def promote(folder: Folder, progress: Progress, name: str) -> str:
    def choose(manifest: Manifest) -> str:
        if name not in (*manifest.runs, *manifest.intent_runs):
            raise InputError(f"There is no run {name!r}. `ridegraph runs list` shows those that there are.")
        return name

    _serve(folder, progress, "runs promote", choose, rolling_back=False)
    Receipt(folder, "rollback").clear()  # the next rollback is a new one, even if the last never ended
    return name


def rollback(folder: Folder, progress: Progress, kind: str) -> str:
    """Serve the run that served before. Repeated after it was cut short, it goes no second step back."""
    receipt = Receipt(folder, "rollback", kind)

    def choose(manifest: Manifest) -> str:
        if (serving := registry.serving(manifest, kind)) and receipt.read() == {"run": serving}:
            return serving
        if not (name := registry.served_before(manifest, kind)):
            raise InputError(f"No earlier {kind} run is left to go back to. See `ridegraph runs list`.")
        receipt.write({"run": name})
        return name

    name = _serve(folder, progress, "runs rollback", choose, rolling_back=True)
    receipt.clear()
    return name


def prune(folder: Folder, keep: int) -> list[str]:
    if keep < 0:
        raise InputError(f"--keep {keep} is below zero. Say how many of each model's latest runs to keep.")
    with begin_transaction(folder, "runs prune") as change:
        gone = stage_pruning(change, keep, only_retrained=False)
        change.commit()
    return gone


def stage_pruning(change: Transaction, keep: int, *, only_retrained: bool) -> list[str]:
    """A run that a cohort was told to use stays, as its next wave needs it."""
    cohorts = SavedCohorts.read(Record(change.folder, change.manifest)).latest.values()
    spared = {wave.definition.run for wave in cohorts if wave.definition.run}
    if only_retrained:
        spared |= {name for name, run in summaries(change.folder, change.manifest).items() if not run.get("retrained")}
    return registry.prune(change, keep, spared=spared)


def _serve(
    folder: Folder, progress: Progress, purpose: str, choose: Callable[[Manifest], str], *, rolling_back: bool
) -> str:
    with begin_transaction(folder, purpose) as change:
        name, replaced = choose(change.manifest), change.manifest.rating_run
        registry.serve(change, name, rolling_back=rolling_back)
        if change.manifest.rating_run != replaced:
            from ridegraph.jobs.rating.rescore import rescore

            with open_store(folder, change.manifest, progress) as store:
                store.check_writable()
                rescore(change, progress)
                publish(change, store, progress)
        change.commit()
    return name

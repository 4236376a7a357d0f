"""`runs`: list the stored runs of every model, choose which of them serves, and remove old ones."""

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
from ridegraph.workspace.record.coupons.cohorts import SavedCohorts
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.runs import registry
from ridegraph.workspace.runs.rating_runs import RunFolder
from ridegraph.workspace.runs.uplift_runs import UpliftRun
from ridegraph.workspace.stores import open_store

_FIGURES = ("mse", "mse_ratio", "unhappy_lift", "auc", "gain")
_COLUMNS = ("serving", "run", "started_utc", "predicts", "model", *_FIGURES, "seconds", "device", "made_by", "parent")


def started(run: str) -> datetime:
    """Return the time, in UTC, that a run's name begins with."""
    return datetime.strptime(run[:15], "%Y%m%d-%H%M%S").replace(tzinfo=UTC)


def summaries(folder: Folder, manifest: Manifest) -> dict[str, dict[str, Any]]:
    """Return each run's run.json by the run's name, latest first. Its `kind` says what it predicts."""
    names = sorted(registry.every_run(manifest), reverse=True)
    return {name: {"kind": "rating"} | RunFolder(folder.path / "runs" / name).summary for name in names}


def history(folder: Folder, manifest: Manifest) -> pd.DataFrame:
    """Return the table that `runs list` prints: a row for each stored run, latest first."""
    rows = [
        {
            "serving": name == registry.serving(manifest, summary["kind"]),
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
    """Serve the named run without putting it through the promotion gate, and return its name.

    Raises:
        InputError: There is no such run.
    """

    def choose(manifest: Manifest) -> str:
        if name not in registry.every_run(manifest):
            raise InputError(f"There is no run {name!r}. `ridegraph runs list` shows those that there are.")
        return name

    _serve(folder, progress, choose, rolling_back=False)
    Receipt(folder, "rollback").clear()  # the next rollback is a new one, even if the last never ended
    return name


def rollback(folder: Folder, progress: Progress, kind: str) -> str:
    """Serve the run that served before the current one, and return its name.

    The target is first written to a receipt, so that repeating a rollback that was cut short goes no second step back.
    `kind` is "rating" or "intent".

    Raises:
        InputError: No earlier run is left.
    """
    receipt = Receipt(folder, "rollback", kind)

    def choose(manifest: Manifest) -> str:
        serving = registry.serving(manifest, kind)
        if serving and receipt.read() == {"run": serving}:
            return serving
        if not (name := registry.served_before(manifest, kind)):
            raise InputError(f"No earlier {kind} run is left to go back to. See `ridegraph runs list`.")
        receipt.write({"run": name})
        return name

    name = _serve(folder, progress, choose, rolling_back=True)
    receipt.clear()
    return name


def prune(folder: Folder, keep: int) -> list[str]:
    """Remove all but each model's `keep` latest runs and those that are still needed. Return the removed names."""
    if keep < 0:
        raise InputError(f"--keep {keep} is below zero. Say how many of each model's latest runs to keep.")
    with begin_transaction(folder, "runs prune") as transaction:
        removed = stage_pruning(transaction, keep, only_retrained=False)
        transaction.commit()
    return removed


def stage_pruning(transaction: Transaction, keep: int, *, only_retrained: bool) -> list[str]:
    """Stage the removal of all but each model's `keep` latest runs, and return the removed names.

    A run stays if it serves, if a rollback would serve it, or if a cohort was told to use it, since the cohort's next
    wave needs it. So do those that an uplift run reads. With `only_retrained`, so does every run that `retrain` did not
    make.
    """
    cohorts = SavedCohorts.read(Record(transaction.folder, transaction.manifest)).latest.values()
    spared = {wave.definition.run for wave in cohorts if wave.definition.run}
    if only_retrained:
        runs = summaries(transaction.folder, transaction.manifest)
        spared |= {name for name, summary in runs.items() if not summary.get("retrained")}
    folder, manifest = transaction.folder, transaction.manifest
    for name in set(manifest.uplift_runs) - set(registry.prunable(manifest, keep, spared)):
        spared |= set(UpliftRun.find(folder, manifest, name).relies_on)
    return registry.prune(transaction, keep, spared=spared)


def _serve(folder: Folder, progress: Progress, choose: Callable[[Manifest], str], *, rolling_back: bool) -> str:
    """Serve the run that `choose` names once the lock is held. A rating run's scores also go into the graph."""
    with begin_transaction(folder, "runs rollback" if rolling_back else "runs promote") as transaction:
        name, replaced = choose(transaction.manifest), transaction.manifest.rating_run
        registry.serve(transaction, name, rolling_back=rolling_back)
        if transaction.manifest.rating_run != replaced:
            from ridegraph.jobs.rating.rescore import rescore  # torch takes seconds to import

            with open_store(folder, transaction.manifest, progress) as store:
                store.check_writable()
                rescore(transaction, progress)
                publish(transaction, store, progress)
        transaction.commit()
    return name

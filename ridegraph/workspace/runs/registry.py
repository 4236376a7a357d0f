"""Which runs serve, which served before them, and which may be removed. A `kind` is "rating" or "intent"."""

from collections.abc import Collection

from ridegraph.workspace.commit import Transaction
from ridegraph.workspace.manifest import Manifest

KINDS = ("rating", "intent")


def listed(manifest: Manifest, kind: str) -> list[str]:
    """Return the names of one model's runs, oldest first."""
    return manifest.runs if kind == "rating" else manifest.intent_runs


def serving(manifest: Manifest, kind: str) -> str | None:
    """Return the name of the run that serves, or None if that model was never trained."""
    return manifest.rating_run if kind == "rating" else manifest.intent_run


def served_before(manifest: Manifest, kind: str) -> str | None:
    """Return the name of the run that a rollback would serve, or None if there is none left."""
    names, current = listed(manifest, kind), serving(manifest, kind)
    return next((name for name in reversed(manifest.served) if name in names and name != current), None)


def serve(transaction: Transaction, name: str, *, rolling_back: bool = False) -> None:
    """Stage a listed run as the one that serves.

    Args:
        transaction: The transaction to stage it in.
        name: The run, of either model.
        rolling_back: Whether to leave the replaced run out of the history, so that the next rollback goes further back.
    """
    manifest = transaction.manifest
    kind = "rating" if name in manifest.runs else "intent"
    replaced = serving(manifest, kind)
    served = [run for run in manifest.served if run not in (name, replaced)]
    if replaced and replaced != name and not rolling_back:
        served.append(replaced)
    transaction.update(served=served, **{f"{kind}_run": name})
    if kind == "rating" and replaced != name:
        transaction.update(scores={})


def prune(transaction: Transaction, keep: int, *, spared: Collection[str]) -> list[str]:
    """Unlist all but the latest `keep` runs of each model, and return the names of those that go.

    A run always stays if it serves, if a rollback would serve it, or if it is `spared`.
    """
    manifest = transaction.manifest
    needed = {*spared, *(find(manifest, kind) for kind in KINDS for find in (serving, served_before))}
    gone = [name for kind in KINDS for name in listed(manifest, kind)[: -keep or None] if name not in needed]
    lists = {field: getattr(manifest, field) for field in ("runs", "intent_runs", "served")}
    transaction.update(**{field: [name for name in names if name not in gone] for field, names in lists.items()})
    return gone

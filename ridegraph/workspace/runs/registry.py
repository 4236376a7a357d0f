"""Which runs serve, which served before them, and which may be removed. A `kind` is one of the `KINDS`."""

from collections.abc import Collection

from ridegraph.workspace.commit import Transaction
from ridegraph.workspace.manifest import Manifest

_LISTS = {"rating": "runs", "intent": "intent_runs", "uplift": "uplift_runs"}  # the fields of the manifest
KINDS = tuple(_LISTS)


def listed(manifest: Manifest, kind: str) -> list[str]:
    """Return the names of one model's runs, oldest first."""
    return getattr(manifest, _LISTS[kind])


def every_run(manifest: Manifest) -> list[str]:
    """Return the names of the runs of all the models."""
    return [name for kind in KINDS for name in listed(manifest, kind)]


def serving(manifest: Manifest, kind: str) -> str | None:
    """Return the name of the run that serves, or None if that model was never trained."""
    return getattr(manifest, f"{kind}_run")


def served_before(manifest: Manifest, kind: str) -> str | None:
    """Return the name of the run that a rollback would serve, or None if there is none left."""
    names, current = listed(manifest, kind), serving(manifest, kind)
    return next((name for name in reversed(manifest.served) if name in names and name != current), None)


def serve(transaction: Transaction, name: str, *, rolling_back: bool = False) -> None:
    """Stage a listed run as the one that serves.

    Args:
        transaction: The transaction to stage it in.
        name: The run, of any model.
        rolling_back: Whether to leave the replaced run out of the history, so that the next rollback goes further back.
    """
    manifest = transaction.manifest
    kind = next(kind for kind in KINDS if name in listed(manifest, kind))
    replaced = serving(manifest, kind)
    served = [run for run in manifest.served if run not in (name, replaced)]
    if replaced and replaced != name and not rolling_back:
        served.append(replaced)
    transaction.update(served=served, **{f"{kind}_run": name})
    if kind == "rating" and replaced != name:
        transaction.update(scores={})


def prunable(manifest: Manifest, keep: int, spared: Collection[str]) -> list[str]:
    """Return the names of all but the latest `keep` runs of each model.

    A run always stays if it serves, if a rollback would serve it, or if it is `spared`.
    """
    needed = {*spared, *(find(manifest, kind) for kind in KINDS for find in (serving, served_before))}
    return [name for kind in KINDS for name in listed(manifest, kind)[: -keep or None] if name not in needed]


def prune(transaction: Transaction, keep: int, *, spared: Collection[str]) -> list[str]:
    """Unlist the runs that are `prunable`, and return their names."""
    manifest = transaction.manifest
    gone = prunable(manifest, keep, spared)
    lists = {field: getattr(manifest, field) for field in (*_LISTS.values(), "served")}
    transaction.update(**{field: [name for name in names if name not in gone] for field, names in lists.items()})
    return gone

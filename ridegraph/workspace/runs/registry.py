"""Which runs serve, which served before them, and which may be removed."""

from collections.abc import Collection

from ridegraph.workspace.commit import Transaction
from ridegraph.workspace.manifest import Manifest

KINDS = ("rating", "intent")


def listed(manifest: Manifest, kind: str) -> list[str]:
    return manifest.runs if kind == "rating" else manifest.intent_runs


def serving(manifest: Manifest, kind: str) -> str | None:
    return manifest.rating_run if kind == "rating" else manifest.intent_run


def served_before(manifest: Manifest, kind: str) -> str | None:
    """Where a rollback goes."""
    names, current = listed(manifest, kind), serving(manifest, kind)
    earlier = [name for name in manifest.served if name in names and name != current]
    return earlier[-1] if earlier else None


def serve(change: Transaction, name: str, *, rolling_back: bool = False) -> None:
    manifest = change.manifest
    kind = "rating" if name in manifest.runs else "intent"
    replaced = serving(manifest, kind)
    served = [run for run in manifest.served if run not in (name, replaced)]
    if replaced and replaced != name and not rolling_back:
        served.append(replaced)
    change.update(served=served, **{f"{kind}_run": name})
    if kind == "rating" and replaced != name:
        change.update(scores={})


def prune(change: Transaction, keep: int, *, spared: Collection[str]) -> list[str]:
    """Unlist all but the latest runs of each model. One that serves, or that a rollback would serve, always stays."""
    manifest = change.manifest
    needed = {*spared, *(find(manifest, kind) for kind in KINDS for find in (serving, served_before))}
    gone = [name for kind in KINDS for name in listed(manifest, kind)[: -keep or None] if name not in needed]
    lists = {field: getattr(manifest, field) for field in ("runs", "intent_runs", "served")}
    change.update(**{field: [name for name in names if name not in gone] for field, names in lists.items()})
    return gone

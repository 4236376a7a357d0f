"""The layouts that training stored, their clusters, and what a selection in one holds."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ridegraph.ingest.schema.tables import FACTOR
from ridegraph.views.contrast import contrast, in_words
from ridegraph.views.snapshot import Snapshot, cached_view
from ridegraph.workspace.runs.rating_runs import Run

METHODS = ("PHINE", "PATH", "NEIGHBOR")
_PLACE = ["x", "y", "cluster"]
_DESCRIBED_FROM = 50_000


@cached_view
def layout(snapshot: Snapshot, entity: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the places (`x`, `y`, `cluster`) and the traits of all drivers, passengers or spots, by id.

    The rows are shuffled, so that the first ones are a fair sample.
    """
    table = snapshot.trained().table(f"layout-{entity}").set_index("id").sample(frac=1, random_state=0)
    traits = table.drop(columns=_PLACE).rename(columns=lambda name: name.removeprefix(FACTOR))
    return table[_PLACE], traits.dropna(axis=1, how="all")


def method(run: Run) -> str:
    """Return which of `METHODS` a run's embeddings are shown as. Any model but path and neighbor counts as PHINE."""
    return str(run.summary["model"]).upper() if run.summary["model"] in ("path", "neighbor") else "PHINE"


@cached_view
def other_layouts(snapshot: Snapshot, entity: str) -> dict[str, pd.DataFrame]:
    """Return, by method, the latest layout (`x` and `y` by id) of each method but the serving run's."""
    runs = [Run.find(snapshot.folder, snapshot.manifest, name) for name in snapshot.manifest.runs]
    latest = {method(run): run for run in runs if "layout_landmarks" in run.summary["config"]}
    latest.pop(method(snapshot.trained()), None)
    return {
        name: pd.read_parquet(latest[name].file(f"layout-{entity}"), columns=["id", "x", "y"]).set_index("id")
        for name in METHODS
        if name in latest
    }


@cached_view
def clusters(snapshot: Snapshot, entity: str) -> pd.DataFrame:
    """Return each `cluster` of a layout with its `size`, and what it is `set_apart_by` in words."""
    places, traits = layout(snapshot, entity)
    table = places["cluster"].value_counts().sort_index().reset_index(name="size")
    some, theirs = traits.head(_DESCRIBED_FROM), places["cluster"].head(_DESCRIBED_FROM)
    return table.assign(set_apart_by=[in_words(contrast(some, theirs == number)) for number in table["cluster"]])


@cached_view
def nearest(snapshot: Snapshot, entity: str, identity: str) -> pd.DataFrame:
    """Return the nearest neighbours of one driver, passenger or spot, each with its cluster."""
    found = snapshot.workspace.neighbours(entity, identity, run=snapshot.manifest.rating_run)
    return found.join(layout(snapshot, entity)[0]["cluster"], on="id")


def enclosed(places: pd.DataFrame, xs: Sequence[float], ys: Sequence[float]) -> pd.Series:
    """Return whether each place is inside the polygon with these corners, by the even-odd rule."""
    x, y = places["x"].to_numpy(float), places["y"].to_numpy(float)
    inside = np.zeros(len(places), bool)
    for x1, y1, x2, y2 in zip(xs, ys, np.roll(xs, 1), np.roll(ys, 1), strict=True):
        level = np.flatnonzero((y1 > y) != (y2 > y))
        inside[level] ^= x[level] < x1 + (y[level] - y1) * (x2 - x1) / (y2 - y1)
    return pd.Series(inside, places.index)

"""The layouts that training stored, and how their clusters, a selection in one, and the segments travel."""

from collections.abc import Collection, Sequence
from dataclasses import asdict

import numpy as np
import pandas as pd

from graph.spots.grid import SpotGrid
from ridegraph.ingest.schema.tables import FACTOR
from ridegraph.jobs.insights.segments import Segments, Travel, in_a_sentence
from ridegraph.views.snapshot import Snapshot, cached_view
from ridegraph.workspace.runs.rating_runs import Run

METHODS = ("PHINE", "PATH", "NEIGHBOR")
_PLACE = ["x", "y", "cluster"]
_COORDINATES = "^(usual_pickup_.*|latitude|longitude)$"  # which earlier runs stored, and areas say better
_HABITS = {"km": "km_a_trip", "weekend": "share_of_trips_at_weekends", "night": "share_of_trips_at_night"} | {
    part: f"share_of_trips_in_the_{part}" for part in ("morning", "daytime", "evening")
}


@cached_view
def layout(snapshot: Snapshot, entity: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the places (`x`, `y`, `cluster`) and the stored traits of drivers, passengers or spots, by id.

    Those with no edges have traits but no place. The rows are shuffled, so that the first ones are a fair sample.
    """
    table = snapshot.trained().table(f"layout-{entity}").set_index("id").sample(frac=1, random_state=0)
    traits = table.drop(columns=_PLACE).rename(columns=lambda name: name.removeprefix(FACTOR))
    traits = traits.loc[:, ~traits.columns.str.match(_COORDINATES)]
    return table[_PLACE].dropna().astype({"cluster": "int64"}), traits.dropna(axis=1, how="all")


@cached_view
def _travel(snapshot: Snapshot, entity: str) -> Travel:
    if entity == "spot":
        return Travel.of_spots(snapshot.record, SpotGrid.load(snapshot.trained().grid_file))
    return (Travel.of_passengers if entity == "passenger" else Travel.of_drivers)(snapshot.record)


@cached_view
def segments(snapshot: Snapshot) -> Segments:
    """Return the passengers' segments, or raise `InputError` if no request names a passenger."""
    return Segments(_travel(snapshot, "passenger"))


@cached_view
def segment_summary(snapshot: Snapshot) -> pd.DataFrame:
    """Return the table of `Workspace.segments(summary=True)`."""
    return segments(snapshot).summary()


@cached_view
def habits(snapshot: Snapshot, entity: str) -> pd.DataFrame:
    """Return how everyone with a place in the layout travels, by id and in its order. Passengers have a `segment`."""
    table = _travel(snapshot, entity).each.rename(columns=_HABITS)
    table = table[["usual_area", *table.columns.drop("usual_area")]]
    if entity == "passenger" and table["usual_area"].count():
        table.insert(0, "segment", segments(snapshot).names)
    return table.reindex(layout(snapshot, entity)[0].index).dropna(axis=1, how="all")


def in_travel_terms(snapshot: Snapshot, entity: str, ids: Collection[str]) -> str:
    """Return a sentence on how some drivers or passengers travel, or on the rides that begin at some spots."""
    return in_a_sentence(_travel(snapshot, entity).describe(ids))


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
    """Return each `cluster` of a layout with its `size`, described in the same columns as a segment is."""
    travel, places = _travel(snapshot, entity), layout(snapshot, entity)[0]
    rows = [
        {"cluster": number, "size": len(members)} | asdict(travel.describe(members.index))
        for number, members in places.groupby("cluster")
    ]
    return pd.DataFrame(rows)


@cached_view
def nearest(snapshot: Snapshot, entity: str, identity: str) -> pd.DataFrame:
    """Return the nearest neighbours of one driver, passenger or spot, each with its cluster if it has one."""
    found = snapshot.workspace.neighbours(entity, identity, run=snapshot.manifest.rating_run)
    return found.join(layout(snapshot, entity)[0]["cluster"].astype("Int64"), on="id")


def enclosed(places: pd.DataFrame, xs: Sequence[float], ys: Sequence[float]) -> pd.Series:
    """Return whether each place is inside the polygon with these corners, by the even-odd rule."""
    x, y = places["x"].to_numpy(float), places["y"].to_numpy(float)
    inside = np.zeros(len(places), bool)
    for x1, y1, x2, y2 in zip(xs, ys, np.roll(xs, 1), np.roll(ys, 1), strict=True):
        level = np.flatnonzero((y1 > y) != (y2 > y))
        inside[level] ^= x[level] < x1 + (y[level] - y1) * (x2 - x1) / (y2 - y1)
    return pd.Series(inside, places.index)

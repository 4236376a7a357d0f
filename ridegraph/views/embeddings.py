"""The layouts that training stored, and how their clusters, a selection in one, and the segments travel."""

import re
from collections.abc import Collection, Sequence
from dataclasses import asdict

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from graph.spots.grid import SpotGrid
from ml.embeddings.neighbours import similarity_to_seeds, unit_vectors
from ridegraph.errors import InputError
from ridegraph.ingest.schema.tables import FACTOR
from ridegraph.jobs.insights.segments import Segments, Travel, in_a_sentence
from ridegraph.jobs.network.embeddings import current_embeddings
from ridegraph.views.entities.history import everyone
from ridegraph.views.snapshot import Snapshot, cached_view
from ridegraph.workspace.runs.rating_runs import Run

METHODS = ("PHINE", "PATH", "NEIGHBOR")
_PLACE = ["x", "y", "cluster"]
_COORDINATES = "^(usual_pickup_.*|latitude|longitude)$"  # which earlier runs stored, and areas say better
# The model pulls these towards everyone's mean, so they would give a rating to those who have none.
_SHRUNK = "^(driver|passenger)_((mean|recent)_rating|(unhappy|five_star|rated)_share|prior_(rides|ratings))$"
_RATINGS = ["ratings", "mean_rating"]
_NEIGHBOURS = 10
_HABITS = {"km": "km_a_trip", "weekend": "share_of_trips_at_weekends", "night": "share_of_trips_at_night"} | {
    part: f"share_of_trips_in_the_{part}" for part in ("morning", "daytime", "evening")
}


@cached_view
def layout(snapshot: Snapshot, entity: str) -> tuple[pd.DataFrame, int]:
    """Return the places (`x`, `y`, `cluster`) of drivers, passengers or spots by id, and how many have none.

    Those with no edges have no place. The rows are shuffled, so that the first ones are a fair sample.
    """
    table = pd.read_parquet(snapshot.trained().file(f"layout-{entity}"), columns=["id", *_PLACE]).set_index("id")
    places = table.sample(frac=1, random_state=0).dropna().astype({"cluster": "int64"})
    return places, len(table) - len(places)


def trait_names(snapshot: Snapshot, entity: str) -> list[str]:
    """Return the names of what the points can be coloured by: their `habits`, and what training stored of them."""
    own = {"passenger": ["segment", *_RATINGS], "driver": _RATINGS, "spot": []}[entity]
    travel = ["usual_area", "rides", "rides_a_week", "spend", *_HABITS.values()]
    return list(dict.fromkeys([*own, *travel, *_trait_columns(snapshot, entity)]))


@cached_view
def trait(snapshot: Snapshot, entity: str, name: str) -> pd.Series:
    """Return one of the `trait_names`, by id. Only that one is read, since an export may give a person hundreds."""
    if name in _trait_columns(snapshot, entity) and name not in _RATINGS:
        return stored_traits(snapshot, entity, [name])[name]
    return habits(snapshot, entity).reindex(columns=[name])[name]


def stored_traits(snapshot: Snapshot, entity: str, names: Collection[str] | None = None) -> pd.DataFrame:
    """Return, by id, the traits that training stored with a layout, or just some of them. It is not cached."""
    known = _trait_columns(snapshot, entity)
    columns = {known[name]: name for name in (known if names is None else names)}
    table = pd.read_parquet(snapshot.trained().file(f"layout-{entity}"), columns=["id", *columns])
    return table.set_index("id").rename(columns=columns)


def _trait_columns(snapshot: Snapshot, entity: str) -> dict[str, str]:
    """Return the layout's columns of traits, by their plain names."""
    columns = pq.read_schema(snapshot.trained().file(f"layout-{entity}")).names
    named = {column.removeprefix(FACTOR): column for column in columns if column not in ("id", *_PLACE)}
    return {name: column for name, column in named.items() if not re.match(f"{_COORDINATES}|{_SHRUNK}", name)}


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
    """Return how everyone with a place in the layout travels, by id and in its order.

    People have their `ratings` and plain `mean_rating`, and passengers a `segment`.
    """
    table = _travel(snapshot, entity).each.rename(columns=_HABITS)
    table = table[["usual_area", *table.columns.drop("usual_area")]]
    if entity == "passenger" and table["usual_area"].count():
        table.insert(0, "segment", segments(snapshot).names)
    if entity != "spot":
        table = table.join(everyone(snapshot, entity)[_RATINGS]).fillna({"ratings": 0})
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
def _unit_vectors(snapshot: Snapshot, entity: str) -> pd.DataFrame:
    return unit_vectors(current_embeddings(snapshot.record, snapshot.trained(), entity))


@cached_view
def nearest(snapshot: Snapshot, entity: str, identity: str) -> pd.DataFrame:
    """Return the rows of `Workspace.neighbours`, with the ids in a column such as `driver_id`.

    Raises:
        InputError: No model is serving, or it has no embedding for that id.
    """
    unit = _unit_vectors(snapshot, entity)
    if identity not in unit.index:
        raise InputError(
            f"The model has no embedding for the {entity} {identity}. If their rides are newer than the model, train "
            "it again on the Runs page."
        )
    found = similarity_to_seeds(unit, pd.Index([identity])).head(_NEIGHBOURS)
    return found.rename_axis(f"{entity}_id").reset_index(name="similarity")


def enclosed(places: pd.DataFrame, xs: Sequence[float], ys: Sequence[float]) -> pd.Series:
    """Return whether each place is inside the polygon with these corners, by the even-odd rule."""
    x, y = places["x"].to_numpy(float), places["y"].to_numpy(float)
    inside = np.zeros(len(places), bool)
    for x1, y1, x2, y2 in zip(xs, ys, np.roll(xs, 1), np.roll(ys, 1), strict=True):
        level = np.flatnonzero((y1 > y) != (y2 > y))
        inside[level] ^= x[level] < x1 + (y[level] - y1) * (x2 - x1) / (y2 - y1)
    return pd.Series(inside, places.index)

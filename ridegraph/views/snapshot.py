"""One committed state of a workspace, with what the pages have read from it so far."""

from collections.abc import Callable
from functools import cached_property, lru_cache, partial, wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np
import pandas as pd

from ridegraph.api import Workspace
from ridegraph.errors import InputError
from ridegraph.results import Cohort, Status
from ridegraph.usefulness import doubt_about
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import is_ride
from ridegraph.workspace.record.suspect_ratings import SuspectRatings
from ridegraph.workspace.runs.intent_runs import IntentRun
from ridegraph.workspace.runs.rating_runs import Run

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_SCORES = ["predicted_rating", "unhappy_probability", "prior_ratings"]
_KEPT = ["ride_id", "passenger_id", "driver_id", "rating", "fare", "status"]
_ENDS = [f"{end}_{part}" for end in ("start", "end") for part in ("at", "lat", "lon")]


def stamp(path: Path) -> bytes:
    """Changes with every commit."""
    file = Folder(path).manifest_file
    return file.read_bytes() if file.exists() else b""


class Snapshot:
    def __init__(self, path: Path) -> None:
        self.workspace, self.folder = Workspace(path), Folder(path)
        self.manifest = self.folder.manifest(or_new=True)
        self.record = Record(self.folder, self.manifest)
        self.views: dict[Callable[..., Any], Callable[..., Any]] = {}

    @property
    def has_requests(self) -> bool:
        return "rides" in self.manifest.record

    @cached_property
    def status(self) -> Status:
        return self.workspace.status()

    @cached_property
    def run(self) -> Run | None:
        return Run.find(self.folder, self.manifest) if self.manifest.rating_run else None

    @cached_property
    def intent_run(self) -> IntentRun | None:
        return IntentRun.find(self.folder, self.manifest) if self.manifest.intent_run else None

    @cached_property
    def cohorts(self) -> dict[str, Cohort]:
        """The latest wave of each."""
        return {cohort.name: cohort for cohort in self.workspace.cohorts()} if self.manifest.record else {}

    @property
    def doubt(self) -> str | None:
        """What to say first wherever the serving model is shown, if it is no better than the mean."""
        return doubt_about(self.run.summary["metrics"]) if self.run else None

    def trained(self) -> Run:
        if not self.run:
            raise InputError("No model has been trained yet. Train one on the Runs page.")
        return self.run

    @cached_property
    def requests(self) -> pd.DataFrame:
        """Every request in order of its local `start_at`, with the rows of its spots (-1 for none) and its scores."""
        rows, grid = self.record.columns("rides", _KEPT + _ENDS), self.record.grid
        assert grid
        rows = SuspectRatings(self.record).sound_only(rows)
        cached_view = rows[_KEPT].assign(is_ride=is_ride(rows), start_at=rows["start_at"].dt.tz_localize(None))
        for end in ("start", "end"):
            placed = rows[f"{end}_lat"].notna() & rows[f"{end}_lon"].notna()
            at = rows[f"{end}_at"].fillna(rows["start_at"])[placed].dt
            minute, spot = at.hour * 60 + at.minute, np.full(len(rows), -1, np.int32)
            spot[placed] = grid.locate(rows[f"{end}_lat"][placed], rows[f"{end}_lon"][placed], minute)
            cached_view[f"{end}_spot"], cached_view[f"{end}_hour"] = (
                spot,
                at.hour.reindex(rows.index, fill_value=0).astype("int8"),
            )
        del rows
        if not (self.run and self.run.predicts):
            return cached_view.assign(**dict.fromkeys(_SCORES, np.nan))
        return cached_view.merge(self.run.table("predictions"), how="left", on=["ride_id", "passenger_id"])


def cached_view(
    view: Callable[Concatenate[Snapshot, _Arguments], _Result],
) -> Callable[Concatenate[Snapshot, _Arguments], _Result]:
    """Remember a view's latest few results for as long as their snapshot lives. Callers must not change them."""

    @wraps(view)
    def remembered(snapshot: Snapshot, /, *arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        return snapshot.views.setdefault(view, lru_cache(6)(partial(view, snapshot)))(*arguments, **options)

    return remembered

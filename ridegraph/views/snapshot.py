"""One committed state of a workspace, with what the pages have read from it so far."""

import gc
import time
from collections.abc import Callable
from functools import cached_property, lru_cache, partial, wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np
import pandas as pd

from ridegraph.api import Workspace
from ridegraph.errors import InputError
from ridegraph.ingest.schema.tables import TABLES
from ridegraph.jobs.data.status import status_of
from ridegraph.jobs.scores.stored import RideScores
from ridegraph.memory import release_memory
from ridegraph.results import Cohort, Status
from ridegraph.usefulness import doubt_about
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.manifest import Manifest
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import became_ride, is_ride
from ridegraph.workspace.record.suspect_ratings import SuspectRatings
from ridegraph.workspace.runs.intent_runs import IntentRun
from ridegraph.workspace.runs.rating_runs import Run

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_SCORES = ["predicted_rating", "unhappy_probability", "prior_ratings"]
_SLOW_SECONDS = 0.5  # a view that takes so long has freed much memory, which the next may be unable to reuse
_KEPT = ["ride_id", "passenger_id", "driver_id", "rating", "fare", "status"]
_ENDS = [f"{end}_{part}" for end in ("start", "end") for part in ("at", "lat", "lon")]


def no_progress(stage: str, done: int, total: int) -> None:
    """Stand in for a job's progress callback, since a page shows a spinner instead."""


def give_memory_back() -> None:
    """Hand back what a page has finished with. An outdated snapshot is large, and its views refer back to it."""
    gc.collect()
    release_memory()


def stamp(path: Path) -> bytes:
    """Return bytes that change with every commit to a workspace: its manifest, or nothing if it has none yet."""
    file = Folder(path).manifest_file
    return file.read_bytes() if file.exists() else b""


class _SharedRecord(Record):
    """A record that reads each column of the rides once, so that all the views hold the same copy."""

    def __init__(self, folder: Folder, manifest: Manifest) -> None:
        super().__init__(folder, manifest)
        self._rides: dict[str, pd.Series] = {}

    def table(self, name: str) -> pd.DataFrame:
        return self.columns(name, self.column_names(name)) if name == "rides" else super().table(name)

    def columns(self, name: str, columns: list[str], *, in_order: bool = True) -> pd.DataFrame:
        if name != "rides":
            return super().columns(name, columns, in_order=in_order)
        # All the fields at once, since pages need most of them, and each read must put the record's parts in order.
        if unread := [
            column for column in dict.fromkeys([*TABLES[name].fields, *columns]) if column not in self._rides
        ]:
            self._rides.update(self.stored(name).read(unread).items())
        return pd.DataFrame({column: self._rides[column] for column in columns}, copy=False)


class Snapshot:
    """A workspace as of one commit. The app shares one among its tabs, and replaces it when `stamp` changes.

    Attributes:
        workspace: The public API, which always reads the latest commit.
        manifest: The commit that this snapshot shows.
        record: The stored rows as of that commit.
        views: The cache of each function that `cached_view` decorates.
    """

    def __init__(self, path: Path) -> None:
        self.workspace, self.folder = Workspace(path), Folder(path)
        self.manifest = self.folder.manifest(or_new=True)
        self.record: Record = _SharedRecord(self.folder, self.manifest)
        self.views: dict[Callable[..., Any], Callable[..., Any]] = {}

    @property
    def has_requests(self) -> bool:
        """Whether any rides or unserved requests have been loaded."""
        return "rides" in self.manifest.record

    @cached_property
    def status(self) -> Status:
        """The counts that `ridegraph status` shows."""
        return status_of(self.record)

    @cached_property
    def run(self) -> Run | None:
        """The rating run that is serving, if any."""
        return Run.find(self.folder, self.manifest) if self.manifest.rating_run else None

    @cached_property
    def intent_run(self) -> IntentRun | None:
        """The intent run that is serving, if any."""
        return IntentRun.find(self.folder, self.manifest) if self.manifest.intent_run else None

    @cached_property
    def cohorts(self) -> dict[str, Cohort]:
        """The latest wave of each saved cohort, by name."""
        return {cohort.name: cohort for cohort in self.workspace.cohorts()} if self.manifest.record else {}

    @property
    def doubt(self) -> str | None:
        """A warning to show first wherever the serving model is shown, if it is no better than the mean."""
        return doubt_about(self.run.summary["metrics"]) if self.run else None

    def trained(self) -> Run:
        """Return the rating run that is serving, or raise an `InputError` that tells the user to train one."""
        if not self.run:
            raise InputError("No model has been trained yet. Train one on the Runs page.")
        return self.run

    @cached_property
    def scores(self) -> RideScores:
        """The serving run's scores of every ride. Raises `InputError` if no run that predicts is serving."""
        return RideScores(self.record, self.trained(), no_progress)

    @cached_property
    def requests(self) -> pd.DataFrame:
        """Every request, with a row for each passenger, in order of `start_at`, which is local and has no zone.

        Beside the stored columns there are `is_ride`, `rode` (which needs no driver if the export names none), the
        hour and the spot of each end (`start_hour`, `start_spot`, `end_hour`, `end_spot`), and the serving run's
        scores, which are NaN if no run predicts. A spot is a row of the grid's `spots`, or -1 for none. Ratings that
        were set aside as suspect are left out.
        """
        rows, grid = self.record.columns("rides", _KEPT + _ENDS), self.record.grid
        assert grid
        rows = SuspectRatings(self.record).sound_only(rows)
        requests = rows[_KEPT].assign(is_ride=is_ride(rows), rode=became_ride(rows))
        requests["start_at"] = rows["start_at"].dt.tz_localize(None)
        for end in ("start", "end"):
            placed = rows[f"{end}_lat"].notna() & rows[f"{end}_lon"].notna()
            at = rows[f"{end}_at"].fillna(rows["start_at"])[placed].dt
            minute, spot = at.hour * 60 + at.minute, np.full(len(rows), -1, np.int32)
            spot[placed] = grid.locate(rows[f"{end}_lat"][placed], rows[f"{end}_lon"][placed], minute)
            requests[f"{end}_spot"] = spot
            requests[f"{end}_hour"] = at.hour.reindex(rows.index, fill_value=0).astype("int8")
        del rows  # free the coordinates before the scores are read
        if not (self.run and self.run.predicts):
            return requests.assign(**dict.fromkeys(_SCORES, np.nan))
        return requests.join(self.scores.by_row)

    def let_go(self) -> None:
        """Drop all that was read, now that a newer snapshot needs the room. A page that still draws reads it again."""
        self.views, self.record = {}, _SharedRecord(self.folder, self.manifest)
        for name in ("requests", "scores"):
            vars(self).pop(name, None)


def cached_view(
    view: Callable[Concatenate[Snapshot, _Arguments], _Result],
) -> Callable[Concatenate[Snapshot, _Arguments], _Result]:
    """Decorate a view so that its latest six results are kept for as long as their snapshot lives.

    The view's arguments must be hashable, and callers must not change its results.
    """

    def worked_out(snapshot: Snapshot, /, *arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        started, result = time.perf_counter(), view(snapshot, *arguments, **options)
        if time.perf_counter() - started > _SLOW_SECONDS:
            release_memory()
        return result

    @wraps(view)
    def remembered(snapshot: Snapshot, /, *arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        return snapshot.views.setdefault(view, lru_cache(6)(partial(worked_out, snapshot)))(*arguments, **options)

    return remembered

"""What was known of each passenger at a moment: their habits, their profile, their intent and their embedding.

A model that was trained after a wave has seen what its coupon did. So intent and embeddings come only from runs whose
data ended before the first wave began, and an uplift run goes on reading those same runs.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ml.cohorts.activity import habits_before
from ml.embeddings.neighbours import unit_vectors
from ml.history.asof import profile_at
from ridegraph.ingest.schema.tables import FACTOR
from ridegraph.results import Progress
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.manifest import Manifest
from ridegraph.workspace.record.intent_data import IntentSources
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import passenger_requests
from ridegraph.workspace.runs.rating_runs import Run, RunFolder

_DIRECTIONS = 6  # of the embeddings; all of them would drown the other attributes in a trial of a few thousand


@dataclass(frozen=True)
class PassengerAttributes:
    """Looks up passengers' attributes as they stood at any moment.

    Attributes:
        horizon: The hours in which a wave's rides count.
        inputs: The names of the "intent" run and of the "rating" run to read, or None for either.
        directions: [embedding size, directions]: the axes on which the rating run's embeddings are measured.
        learned: The profile columns that a stored model was trained on, with the `f_` that begins their names.
    """

    folder: Folder
    record: Record
    progress: Progress
    horizon: float
    inputs: dict[str, str | None]
    directions: list[list[float]]
    learned: Collection[str] = ()

    @cached_property
    def requests(self) -> pd.DataFrame:
        """The stored ride requests, in the form that `ml.cohorts.activity` takes."""
        return passenger_requests(self.record)

    def at(self, ids: pd.Index, at: pd.Timestamp, *, latest_profiles: bool = False) -> pd.DataFrame:
        """Return a row for each of these distinct ids, from what was known before `at`.

        `latest_profiles` admits profiles of any date. That suits scoring, as an undated one bears the day of its load.
        """
        at, profiles = at.tz_convert(self.record.manifest.rules.zone), self._profiles
        stated_by = max(at, profiles["at"].max()) if latest_profiles and len(profiles) else at
        asked = pd.DataFrame({"passenger_id": ids, "at": stated_by})
        known = habits_before(self.requests, ids, at, self.horizon)
        known = known.join(profile_at(profiles, asked, "passenger_id").set_axis(ids))
        if self.inputs["intent"]:
            from ridegraph.jobs.intent.score import scores_and_cautions  # torch takes seconds to import

            scores, _ = scores_and_cautions(self.folder, self.progress, at, self.inputs["intent"])
            known["intent"] = scores.set_index("passenger_id")["intent"]
        if self.inputs["rating"]:
            places = _vectors(self.folder, self.record.manifest, self.inputs["rating"]) @ np.array(self.directions)
            known = known.join(places.rename(columns=lambda axis: f"embedding_{axis + 1}"))
        return known

    @cached_property
    def _profiles(self) -> pd.DataFrame:
        learned = [("passengers", name.removeprefix(FACTOR)) for name in self.learned if name.startswith(FACTOR)]
        return IntentSources(self.record, learned).profiles()


def runs_before(folder: Folder, manifest: Manifest, at: pd.Timestamp) -> dict[str, str | None]:
    """Return the latest "intent" run and the latest "rating" run that learned from nothing after `at`, or None."""

    def latest(names: list[str], key: str) -> str | None:
        ends = {name: RunFolder(folder.path / "runs" / name).summary["data"].get(key) for name in names}
        return next((name for name in reversed(names) if ends[name] and pd.Timestamp(ends[name]) <= at), None)

    return {"intent": latest(manifest.intent_runs, "last_request_at"), "rating": latest(manifest.runs, "last_start_at")}


def main_directions(folder: Folder, manifest: Manifest, run: str | None) -> list[list[float]]:
    """Return the axes along which a rating run's passenger embeddings vary most, as [embedding size, directions]."""
    if run is None:
        return []
    vectors = _vectors(folder, manifest, run).to_numpy(float)
    centred = vectors - vectors.sum(axis=0) / max(len(vectors), 1)
    return np.linalg.eigh(centred.T @ centred).eigenvectors[:, ::-1][:, :_DIRECTIONS].round(4).tolist()


def _vectors(folder: Folder, manifest: Manifest, run: str) -> pd.DataFrame:
    return unit_vectors(Run.find(folder, manifest, run).embeddings("passenger"))

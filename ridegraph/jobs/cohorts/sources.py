"""Where a cohort's candidates come from."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from ml.cohorts.activity import last_seen_near
from ml.embeddings.neighbours import similarity_to_seeds, unit_vectors
from ridegraph.errors import InputError
from ridegraph.jobs.network.query import query
from ridegraph.results import Progress
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.cohort_definition import CohortDefinition
from ridegraph.workspace.record.cohorts import SavedCohorts
from ridegraph.workspace.record.coupon_rule import CouponRule
from ridegraph.workspace.record.intent_data import IntentSources
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import passenger_requests, people
from ridegraph.workspace.runs.intent_runs import IntentRun
from ridegraph.workspace.runs.rating_runs import Run

_MOST_ROWS = 20_000_000


@dataclass(frozen=True)
class WaveContext:
    """What one wave is drawn from."""

    folder: Folder
    record: Record
    saved: SavedCohorts
    name: str
    definition: CohortDefinition
    at: pd.Timestamp
    progress: Progress
    allow_overlap: bool = False
    warnings: list[str] = field(default_factory=list)

    @cached_property
    def requests(self) -> pd.DataFrame:
        return passenger_requests(self.record)

    @cached_property
    def rule(self) -> CouponRule:
        return CouponRule(self.record, self.saved)

    @cached_property
    def seen_by_then(self) -> pd.Index:
        """The passengers who had appeared in any table before the wave begins."""
        first_seen = pd.concat(share.first_seen() for share in IntentSources(self.record).shares())
        return first_seen.index[first_seen < self.at]


@dataclass(frozen=True)
class Candidates:
    scores: pd.Series  # by passenger; missing where the source does not rank them
    run: str | None = None
    horizon: float | None = None  # where the scores are chances of a request within so many hours


def candidates(drawing: WaveContext) -> Candidates:
    return _SOURCES[drawing.definition.source](drawing)


def _intent(drawing: WaveContext) -> Candidates:
    from ridegraph.jobs.intent.score import scores_and_cautions

    run = IntentRun.find(drawing.folder, drawing.record.manifest, drawing.definition.run)
    scores, cautions = scores_and_cautions(drawing.folder, drawing.progress, drawing.at, run.path.name)
    drawing.warnings.extend(cautions)
    return Candidates(scores.set_index("passenger_id")["intent"], run.path.name, run.summary["horizon"])


def _random(drawing: WaveContext) -> Candidates:
    return _unranked(drawing.seen_by_then)


def _near(drawing: WaveContext) -> Candidates:
    places = np.vstack([_place(text, drawing.record.table("pois")) for text in drawing.definition.near])
    queries = drawing.record.table("queries")
    return _unranked(last_seen_near(drawing.requests, queries, drawing.at, places, drawing.definition.km))


def _unhappy(drawing: WaveContext) -> Candidates:
    """Each passenger's worst unrated ride of the last days."""
    from ridegraph.jobs.rating.predict import predict

    run = Run.find(drawing.folder, drawing.record.manifest, drawing.definition.run).path.name
    unrated = predict(
        drawing.folder,
        drawing.progress,
        None,
        run_name=run,
        include_rated=False,
        mapping={},
        date_order=None,
        device=None,
    )
    since = drawing.at - pd.Timedelta(days=drawing.definition.days)
    recent = drawing.requests[drawing.requests["start_at"].between(since, drawing.at, inclusive="left")]
    scored = unrated.merge(recent[["ride_id", "passenger_id"]])
    return Candidates(scored.groupby("passenger_id")["unhappy_probability"].max(), run)


def _cypher(drawing: WaveContext) -> Candidates:
    parameters = {"at": drawing.at.to_pydatetime()}
    answer = query(drawing.folder, drawing.progress, drawing.definition.cypher, None, parameters, _MOST_ROWS, None)
    named = [name for name in ("passenger_id", "passenger") if name in answer.columns]
    remedy = "End it like RETURN DISTINCT p.id AS passenger_id."
    if answer.truncated:
        raise InputError(f"--cypher gives more than {_MOST_ROWS:,} rows, so some passengers would be lost. {remedy}")
    if not (named or len(answer.columns) == 1):
        raise InputError(f"--cypher gives several columns, and none is named passenger_id. {remedy}")
    values = answer.to_frame()[(named or answer.columns)[0]].dropna()
    if values.dtype == object:  # whole nodes
        values = values.map(lambda v: v["id"] if isinstance(v, dict) and v.get("_label") == "Passenger" else str(v))
    return _unranked(_known(drawing, pd.Index(values, dtype="str"), people(drawing.record, "passenger"), "--cypher"))


def _ids(drawing: WaveContext) -> Candidates:
    listed = drawing.saved.listed(drawing.name, "ids")
    return _unranked(_known(drawing, listed, people(drawing.record, "passenger"), "--ids"))


def _like(drawing: WaveContext) -> Candidates:
    run = Run.find(drawing.folder, drawing.record.manifest, drawing.definition.run)
    unit = unit_vectors(run.embeddings("passenger"))
    listed = drawing.saved.listed(drawing.name, "like")
    seeds = _known(drawing, listed, unit.index, "--like", f"with an embedding in run {run.path.name}", "run `train`")
    return Candidates(similarity_to_seeds(unit, seeds), run.path.name)


def _unranked(ids: pd.Index) -> Candidates:
    return Candidates(pd.Series(np.nan, ids.unique()))


def _known(
    drawing: WaveContext,
    ids: pd.Index,
    known: pd.Index,
    flag: str,
    kind: str = "of this workspace",
    remedy: str = "load them with --table passengers",
) -> pd.Index:
    ids = ids.unique()
    if ids.empty:
        raise InputError(f"{flag} gives no passenger. Check it.")
    if len(unknown := ids[~ids.isin(known)]):
        some = f"{len(unknown):,} of the {len(ids):,} ids of {flag}, such as {unknown[0][:60]!r},"
        problem = f"{some} are not passengers {kind}"
        if len(unknown) == len(ids):
            raise InputError(f"{problem}. Check the ids, or {remedy} first.")
        drawing.warnings.append(f"{problem}, and were left out. If the ids are right, {remedy} first.")
    return ids[ids.isin(known)]


def _place(text: str, pois: pd.DataFrame) -> np.ndarray:
    """[n, 2]: one written position, or those of every point of interest with this category, name or id."""
    if written := re.fullmatch(r"\s*([+-]?\d+(?:\.\d*)?)\s*,\s*([+-]?\d+(?:\.\d*)?)\s*", text):
        lat, lon = map(float, written.groups())
        if abs(lat) > 90 or abs(lon) > 180:
            raise InputError(f"--near {text!r} is not on Earth. Write the latitude first, then the longitude.")
        return np.array([[lat, lon]])
    labels = pois[["category", "name", "poi_id"]].apply(lambda names: names.str.casefold())
    places = pois.loc[(labels == text.strip().casefold()).any(axis="columns"), ["lat", "lon"]].dropna()
    if places.empty:
        raise InputError(
            f"--near {text!r} is not a position, and the pois table places nothing with that name or category. Write "
            "it like --near=-12.02,-77.11, or load the places with --table pois."
        )
    return places.to_numpy()


_SOURCES: dict[str, Callable[[WaveContext], Candidates]] = {
    "intent": _intent,
    "random": _random,
    "near": _near,
    "unhappy": _unhappy,
    "cypher": _cypher,
    "ids": _ids,
    "like": _like,
}

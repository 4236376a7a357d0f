"""Finding a wave's candidates. There is one function for each source that a cohort's definition can name."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ml.cohorts.activity import last_seen_near
from ml.embeddings.neighbours import similarity_to_seeds, unit_vectors
from ridegraph.errors import InputError
from ridegraph.ingest.schema.sheet import among
from ridegraph.jobs.insights.segments import segment_members
from ridegraph.jobs.network.embeddings import current_embeddings
from ridegraph.jobs.network.query import query
from ridegraph.results import Progress
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.coupons.cohort_definition import CohortDefinition
from ridegraph.workspace.record.coupons.cohorts import SavedCohorts
from ridegraph.workspace.record.coupons.coupon_rule import CouponRule
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import passenger_requests, passengers_seen_before, people
from ridegraph.workspace.runs.intent_runs import IntentRun
from ridegraph.workspace.runs.rating_runs import Run
from ridegraph.workspace.runs.uplift_runs import UpliftRun

_MOST_ROWS = 20_000_000


@dataclass(frozen=True)
class WaveContext:
    """Everything that one wave is drawn from.

    Attributes:
        folder: The workspace.
        record: Its tables.
        saved: Its cohorts, including any lists and waves that are not committed yet.
        name: The cohort's name.
        definition: The cohort's source, filters, size and holdout.
        at: When the wave begins.
        progress: Is told of each stage.
        allow_overlap: Whether members of other running waves may be chosen.
        warnings: Collects what the user should be told while the wave is drawn.
    """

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
        """The stored ride requests, in the form that `ml.cohorts.activity` takes."""
        return passenger_requests(self.record)

    @cached_property
    def rule(self) -> CouponRule:
        """The rule for who may be given a coupon."""
        return CouponRule(self.record, self.saved)

    @cached_property
    def seen_by_then(self) -> pd.Index:
        """The passengers who had appeared in any table before the wave begins."""
        return passengers_seen_before(self.record, self.at)


@dataclass(frozen=True)
class Candidates:
    """The passengers whom a source offers, before any filter.

    Attributes:
        scores: By passenger, higher being better. They are NaN where the source does not rank its passengers.
        run: The run whose model gave the scores, if any did.
        horizon: The hours that the scores are about, if they are about any.
        meaning: "chance" if a score is the chance of a request in those hours, and "extra" if it is the rides that a
            coupon adds.
        unfit: By reason, those whom the source itself rules out.
    """

    scores: pd.Series
    run: str | None = None
    horizon: float | None = None
    meaning: Literal["chance", "extra"] | None = None
    unfit: dict[str, pd.Index] = field(default_factory=dict)


def find_candidates(context: WaveContext) -> Candidates:
    """Return the candidates from the source that the cohort's definition names.

    Raises:
        InputError: The source's run, query, place or list of ids cannot be used.
    """
    return _SOURCES[context.definition.source](context)


def is_in(ids: pd.Index, others: pd.Index) -> NDArray[np.bool_]:
    """Return which ids are among the others. With a large city's, pandas' `isin` takes seconds."""
    return among(pd.Series(ids, dtype="str"), others.astype("str")).to_numpy()


def _intent(context: WaveContext) -> Candidates:
    """Score passengers by the intent model's chance that they will request a ride."""
    from ridegraph.jobs.intent.score import scores_and_cautions

    run = IntentRun.find(context.folder, context.record.manifest, context.definition.run)
    scores, cautions = scores_and_cautions(context.folder, context.progress, context.at, run.path.name)
    context.warnings.extend(cautions)
    return Candidates(scores.set_index("passenger_id")["intent"], run.path.name, run.summary["horizon"], "chance")


def _uplift(context: WaveContext) -> Candidates:
    """Score passengers by what a coupon would add, and rule out those for whom it would add nothing."""
    from ridegraph.jobs.uplift.score import passenger_uplift

    run, definition = (
        UpliftRun.find(context.folder, context.record.manifest, context.definition.run),
        context.definition,
    )
    if run.doubt:
        raise InputError(f"{run.doubt} For a cohort by intent, leave out --uplift.")
    if (tried := run.summary["coupons"]) and definition.coupon not in tried:
        context.warnings.append(
            f"The uplift model learned about coupon {tried[0]!r}, and {definition.coupon!r} may differ."
        )
    found = passenger_uplift(context.folder, context.record, context.progress, run, context.seen_by_then, context.at)
    unfit = {"untried": found.index[found["untried"]], "put_off": found.index[found["uplift"] <= 0]}
    meaning: Literal["extra"] | None = "extra" if run.summary["counts_rides"] else None
    return Candidates(found["uplift"], run.path.name, run.summary["horizon"], meaning, unfit)


def _random(context: WaveContext) -> Candidates:
    return _unranked(context.seen_by_then)


def _near(context: WaveContext) -> Candidates:
    places = np.vstack([_positions(text, context.record.table("pois")) for text in context.definition.near])
    queries = context.record.table("queries")
    return _unranked(last_seen_near(context.requests, queries, context.at, places, context.definition.km))


def _unhappy(context: WaveContext) -> Candidates:
    """Score each passenger as the call list does: by the highest chance that a ride of the last days went badly."""
    from ridegraph.jobs.insights.calls import unhappy_scores

    run = Run.find(context.folder, context.record.manifest, context.definition.run)
    scores = unhappy_scores(context.record, run, context.at, context.definition.days, context.progress)
    return Candidates(scores, run.path.name)


def _at_risk(context: WaveContext) -> Candidates:
    """Score the active passengers by how much less than usual they stand to spend."""
    from ridegraph.jobs.insights.retention import at_risk_scores

    return Candidates(at_risk_scores(context.folder, context.record, context.at, context.progress))


def _segment(context: WaveContext) -> Candidates:
    return _unranked(segment_members(context.folder, context.record, str(context.definition.segment), context.at))


def _cypher(context: WaveContext) -> Candidates:
    """Take the passengers whom a query returns, as ids or as whole nodes."""
    parameters = {"at": context.at.to_pydatetime()}
    answer = query(context.folder, context.progress, context.definition.cypher, None, parameters, _MOST_ROWS, None)
    named = [name for name in ("passenger_id", "passenger") if name in answer.columns]
    remedy = "End it like RETURN DISTINCT p.id AS passenger_id."
    if answer.truncated:
        raise InputError(f"--cypher gives more than {_MOST_ROWS:,} rows, so some passengers would be lost. {remedy}")
    if not (named or len(answer.columns) == 1):
        raise InputError(f"--cypher gives several columns, and none is named passenger_id. {remedy}")
    values = answer.to_frame()[(named or answer.columns)[0]].dropna()
    if values.dtype == object:  # whole nodes
        values = values.map(lambda v: v["id"] if isinstance(v, dict) and v.get("_label") == "Passenger" else str(v))
    return _stored_passengers(context, pd.Index(values, dtype="str"), "--cypher")


def _ids(context: WaveContext) -> Candidates:
    return _stored_passengers(context, context.saved.listed(context.name, "ids"), "--ids")


def _like(context: WaveContext) -> Candidates:
    """Score passengers by how like their embeddings are to those of the listed passengers."""
    run = Run.find(context.folder, context.record.manifest, context.definition.run)
    unit = unit_vectors(current_embeddings(context.record, run, "passenger"))
    listed, kind = context.saved.listed(context.name, "like"), f"with an embedding in run {run.path.name}"
    seeds = _only_known(context, listed, unit.index, "--like", kind, "load some rides of theirs and run `train`")
    return Candidates(similarity_to_seeds(unit, seeds), run.path.name)


def _unranked(ids: pd.Index) -> Candidates:
    return Candidates(pd.Series(np.nan, ids.unique()))


def _stored_passengers(context: WaveContext, ids: pd.Index, flag: str) -> Candidates:
    known = people(context.record, "passenger")
    return _unranked(_only_known(context, ids, known, flag, "of this workspace", "load them with --table passengers"))


def _only_known(context: WaveContext, ids: pd.Index, known: pd.Index, flag: str, kind: str, remedy: str) -> pd.Index:
    """Return the distinct ids that are in `known`, with a warning about any others. Refuse a list that has none.

    The messages say that the others, given to `flag`, "are not passengers" of this `kind`, and suggest the `remedy`.
    """
    ids = ids.unique()
    if ids.empty:
        raise InputError(f"{flag} gives no passenger. Check it.")
    if len(unknown := ids[~is_in(ids, known)]):
        some = f"{len(unknown):,} of the {len(ids):,} ids of {flag}, such as {unknown[0][:60]!r},"
        problem = f"{some} are not passengers {kind}"
        if len(unknown) == len(ids):
            raise InputError(f"{problem}. Check the ids, or {remedy} first.")
        context.warnings.append(f"{problem}, and were left out. If the ids are right, {remedy} first.")
    return ids[is_in(ids, known)]


def _positions(text: str, pois: pd.DataFrame) -> np.ndarray:
    """Return [places, 2] degrees: one written position, or every point of interest with this category, name or id."""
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
    "uplift": _uplift,
    "random": _random,
    "near": _near,
    "unhappy": _unhappy,
    "at_risk": _at_risk,
    "segment": _segment,
    "cypher": _cypher,
    "ids": _ids,
    "like": _like,
}

"""Both models' night. One that cannot be trained yet keeps neither the other nor the scores from being fresh."""

from collections.abc import Callable
from dataclasses import asdict

import pandas as pd
from torch_geometric.data import HeteroData

from graph.stores.store import Store
from ml.errors import CannotTrainError
from ml.promotion.drift import Shift
from ml.rating.model import choose_device
from ridegraph.jobs.intent.study import IntentRequest
from ridegraph.jobs.network.patterns import patterns_before
from ridegraph.jobs.rating.rescore import rescore
from ridegraph.jobs.rating.training_input import FitRequest
from ridegraph.jobs.retrain.intent import IntentRetrainer
from ridegraph.jobs.retrain.rating import RatingRetrainer
from ridegraph.jobs.retrain.request import RetrainRequest
from ridegraph.jobs.retrain.verdict import Verdict
from ridegraph.results import Progress, RetrainReport
from ridegraph.workspace.commit import Transaction
from ridegraph.workspace.failures import public_errors
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import is_ride
from ridegraph.workspace.runs.registry import serving
from ridegraph.workspace.settings import RetrainSettings, Settings, overridden


@public_errors()
def stage_models(
    change: Transaction,
    store: Store,
    settings: Settings,
    rules: RetrainSettings,
    request: RetrainRequest,
    report: RetrainReport,
    progress: Progress,
) -> tuple[bool, Exception | None]:
    """Whether there are new scores or embeddings for the graph, and any failure of intent, to be raised at the end."""
    choose_device(overridden(settings.train, device=request.device).device)  # a missing GPU is a failure, not a wait
    before = change.manifest

    def read_graph(record: Record, cut: pd.Timestamp | None) -> HeteroData:
        return patterns_before(change.folder, store, str(before.graph), record, cut)

    def rating() -> Verdict:
        if not is_ride(Record(change.folder, before).columns("rides", ["driver_id", "status"])).any():
            raise CannotTrainError("The workspace holds no ride that had a driver.")
        asked = FitRequest(request.model, request.seed, request.device)
        night = RatingRetrainer(change, settings, rules, asked, request.cold, read_graph, progress)
        try:
            return night.decide()
        finally:
            report.drift = [asdict(shift) for shift in night.shifts]
            report.attention += _in_words(night.shifts) + night.attention
            report.warnings += [notice for notice in night.input.notices if notice not in night.attention]

    def intent() -> Verdict:
        asked = IntentRequest(seed=request.seed, device=request.device)
        return IntentRetrainer(change, rules, asked, request.cold, progress).decide()

    report.rating = _decide("rating", rating, change, report).to_json()
    scored = change.manifest.rating_run != before.rating_run or rescore(change, progress, request.device)
    rated = change.manifest
    try:
        report.intent = _decide("intent", intent, change, report).to_json() if rules.intent else None
    except Exception as error:
        change.manifest = rated
        report.attention.append(f"Retraining the intent model failed: {error}")
        return scored, error
    return scored, None


def _decide(kind: str, night: Callable[[], Verdict], change: Transaction, report: RetrainReport) -> Verdict:
    change.next_token()
    try:
        verdict = night()
    except CannotTrainError as error:
        if current := serving(change.manifest, kind):
            report.attention.append(f"No new {kind} model could be trained. {error}")
        return Verdict("wait", str(error), current)
    if verdict.outcome == "reject":
        report.attention.append(f"The new {kind} model was rejected. {verdict.reason}")
    return verdict


def _in_words(shifts: list[Shift]) -> list[str]:
    told = []
    for kind in ("rating", "input"):
        moved = [
            shift.name + ("" if None in (shift.before, shift.now) else f" ({shift.before:.4g} to {shift.now:.4g})")
            for shift in shifts
            if shift.drifted and shift.kind == kind
        ]
        more = f", and {len(moved) - 5} more" if len(moved) > 5 else ""
        told += [f"Drift in the {kind}s: {', '.join(moved[:5])}{more}."] if moved else []
    return told

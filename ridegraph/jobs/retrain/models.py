"""Retraining both models in turn. One that cannot be trained yet holds up neither the other nor the rides' scores."""

from collections.abc import Callable
from dataclasses import asdict

import pandas as pd
from torch_geometric.data import HeteroData

from graph.stores.store import Store
from ml.errors import CannotTrainError
from ml.promotion.drift import Shift
from ridegraph.jobs.hardware import choose_device, computing
from ridegraph.jobs.intent.study import IntentRequest
from ridegraph.jobs.network.cache import built_version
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
from ridegraph.workspace.settings import Settings, overridden


@public_errors()
def stage_models(
    transaction: Transaction,
    store: Store,
    settings: Settings,
    request: RetrainRequest,
    report: RetrainReport,
    progress: Progress,
) -> tuple[bool, Exception | None]:
    """Retrain the rating model, score the rides, and retrain the intent model. The verdicts go into `report`.

    Returns:
        Whether there are new scores or embeddings for the graph, and the error with which the intent model failed, if
        it did. The caller raises that once it has committed the rest.
    """
    choose_device(overridden(settings.train, device=request.device).device)  # a missing GPU is a failure, not a wait
    before = transaction.manifest

    def read_graph(record: Record, cut: pd.Timestamp | None) -> HeteroData:
        version = built_version(transaction.folder, store, before, progress)
        return patterns_before(transaction.folder, store, version, record, cut)

    def rating() -> Verdict:
        rows = Record(transaction.folder, before).columns("rides", ["driver_id", "status"])
        if not (before.rating_run or is_ride(rows).any()):
            raise CannotTrainError("The workspace holds no ride that had a driver.")
        asked = FitRequest(request.model, request.seed, request.device)
        retrainer = RatingRetrainer(transaction, settings, asked, request.cold, read_graph, progress)
        try:
            return retrainer.decide()
        finally:
            report.drift = [asdict(shift) for shift in retrainer.shifts]
            report.attention += _describe_drift(retrainer.shifts) + retrainer.attention
            report.warnings += [notice for notice in retrainer.input.notices if notice not in retrainer.attention]

    def intent() -> Verdict:
        asked = IntentRequest(seed=request.seed, device=request.device)
        return IntentRetrainer(transaction, settings.retrain, asked, request.cold, progress).decide()

    report.rating = asdict(_decide("rating", rating, transaction, report))
    scored = transaction.manifest.rating_run != before.rating_run or rescore(transaction, progress, request.device)
    after_rating = transaction.manifest
    try:
        report.intent = asdict(_decide("intent", intent, transaction, report)) if settings.retrain.intent else None
    except Exception as error:
        transaction.manifest = after_rating
        report.attention.append(f"Retraining the intent model failed: {error}")
        return scored, error
    return scored, None


def _decide(kind: str, retrain: Callable[[], Verdict], transaction: Transaction, report: RetrainReport) -> Verdict:
    """Return the verdict of `retrain`, or "wait" if the model cannot be trained, and report what needs attention."""
    transaction.next_token()
    try:
        verdict = computing(lambda _: retrain())(transaction.folder)
    except CannotTrainError as error:
        if current := serving(transaction.manifest, kind):
            report.attention.append(f"No new {kind} model could be trained. {error}")
        return Verdict("wait", str(error), current)
    if verdict.outcome == "reject":
        report.attention.append(f"The new {kind} model was rejected. {verdict.reason}")
    return verdict


def _describe_drift(shifts: list[Shift]) -> list[str]:
    """Return a sentence on drift in the ratings and one on drift in the inputs, where there is any."""
    sentences = []
    for kind in ("rating", "input"):
        moved = [
            shift.name + ("" if None in (shift.before, shift.now) else f" ({shift.before:.4g} to {shift.now:.4g})")
            for shift in shifts
            if shift.drifted and shift.kind == kind
        ]
        more = f", and {len(moved) - 5} more" if len(moved) > 5 else ""
        sentences += [f"Drift in the {kind}s: {', '.join(moved[:5])}{more}."] if moved else []
    return sentences

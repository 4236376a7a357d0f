"""`compare` and `study`: measure rating models side by side. They store a table, and leave the serving run alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ml.phine.config import MODELS
from ml.rating.evaluation.comparison import SHARED_FIGURES, ModelComparer, ModelTrial, mse_by_cut
from ml.rating.evaluation.embedding_study import LEARNED, study_embeddings, visit_cuts
from ml.rating.evaluation.studies import select_patterns, vary_architecture
from ml.rating.split import split_by_passenger, split_by_time
from ridegraph.errors import InputError
from ridegraph.jobs.hardware import computing
from ridegraph.jobs.network.patterns import patterns_before
from ridegraph.jobs.network.publish import reading_graph
from ridegraph.jobs.rating.training_input import UNEVEN_RATINGS, FitRequest, prepare
from ridegraph.results import Comparison, Progress
from ridegraph.workspace.failures import public_errors
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.runs.comparisons import keep
from ridegraph.workspace.settings import check_model, read_settings

_STUDIES = {"patterns": select_patterns, "architecture": vary_architecture}


@dataclass(frozen=True)
class ComparisonRequest:
    """The flags that `compare` and `study` share.

    Attributes:
        fit: The seed, device and settings of every fit.
        split: "time" to hold out the latest rides, or "passenger" for each passenger's latest, as in the paper.
        cuts: How many cuts in time to test on.
        seeds: How many seeds to fit each model with.
    """

    fit: FitRequest
    split: str
    cuts: int
    seeds: int


@public_errors()
@computing
def compare(folder: Folder, progress: Progress, models: Sequence[str], request: ComparisonRequest) -> Comparison:
    """Measure the named `models`, or all if none is named, and store and return the comparison.

    Each is tested against the model called "best" if that is among them, and else against the one with the lowest
    error.
    """
    for name in models:
        check_model(name)
    comparer, simulated, warnings = _set_up(folder, progress, request)
    trials = {name: comparer.trial(f"Training {name}", name) for name in dict.fromkeys(models or MODELS)}
    lowest = min(trials, key=lambda name: comparer.figures(trials[name], trials[name])["mse"])
    against = "best" if "best" in trials else lowest
    rows, details = _tabulate(comparer, request, [({"model": name}, trials[name]) for name in trials], trials[against])
    details |= {"against": against, "mse_by_cut": {name: mse_by_cut(trial) for name, trial in trials.items()}}
    return keep(folder, "rating", Comparison(rows, lowest, details, simulated, warnings))


@public_errors()
@computing
def study(folder: Folder, progress: Progress, subject: str, request: ComparisonRequest) -> Comparison:
    """Judge PHINE's "embeddings", or vary its "patterns" or "architecture", and store and return the comparison."""
    if subject == "embeddings":
        return keep(folder, subject, _study_embeddings(folder, progress, request))
    if subject not in _STUDIES:
        raise InputError(f"There is no study of {subject!r}. Choose from embeddings, {', '.join(_STUDIES)}.")
    comparer, simulated, warnings = _set_up(folder, progress, request)
    variants, chosen = _STUDIES[subject](comparer)
    rows, details = _tabulate(comparer, request, [(tried.labels, tried.trial) for tried in variants], chosen.trial)
    details |= {"against": chosen.name, "settings": chosen.settings}
    return keep(folder, subject, Comparison(rows, chosen.name, details, simulated, warnings))


def _study_embeddings(folder: Folder, progress: Progress, request: ComparisonRequest) -> Comparison:
    _check(request)
    if request.split != "time":
        raise InputError("Embeddings are judged on the rides after a cut in time. Leave out --split.")
    progress("Reading edges", 0, 0)
    with reading_graph(folder, progress) as (store, manifest):
        record = Record(folder, manifest)
        prepared = prepare(record, read_settings(folder.path), request.fit)
        cuts = visit_cuts(prepared.data.visits(), request.cuts)
        graphs = [(cut, patterns_before(folder, store, str(manifest.graph), record, cut)) for cut in cuts]
    rows = study_embeddings(prepared.data, graphs, prepared.options, request.seeds, progress)
    best = max((row for row in rows if row["entity"] == rows[0]["entity"]), key=lambda row: row["recall"])
    test_from = [cut.tz_localize(None).isoformat() for cut in cuts]
    details = {"against": LEARNED, "test_from": test_from, "seeds": request.seeds}
    return Comparison(rows, best["method"], details, manifest.simulated, [])


def _check(request: ComparisonRequest) -> None:
    if request.split not in ("time", "passenger"):
        raise InputError(f"There is no split {request.split!r}. Choose --split from time, passenger.")
    if min(request.cuts, request.seeds) < 1:
        raise InputError("--cuts and --seeds count things to try. Give each a whole number from 1.")
    if request.split == "passenger" and request.cuts > 1:
        raise InputError("--cuts are cuts in time, and --split passenger makes none. Leave one of them out.")


def _set_up(folder: Folder, progress: Progress, request: ComparisonRequest) -> tuple[ModelComparer, bool, list[str]]:
    """Return a comparer with the request's splits, whether the data is simulated, and warnings about it."""
    _check(request)
    progress("Reading edges", 0, 0)
    with reading_graph(folder, progress) as (store, manifest):
        record = Record(folder, manifest)
        prepared = prepare(record, read_settings(folder.path), request.fit)
        data, version = prepared.data, str(manifest.graph)
        splits = split_by_time(data, cuts=request.cuts) if request.split == "time" else [split_by_passenger(data)]
        graphs = [patterns_before(folder, store, version, record, split.validation_from) for split in splits]
    warnings = ([UNEVEN_RATINGS] if splits[0].by_rated_rides else []) + prepared.notices
    comparer = ModelComparer(list(zip(splits, graphs, strict=True)), prepared.options, request.seeds, progress)
    return comparer, manifest.simulated, warnings


def _tabulate(
    comparer: ModelComparer,
    request: ComparisonRequest,
    trials: list[tuple[dict[str, Any], ModelTrial]],
    against: ModelTrial,
) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """Return a row for each labelled trial, and the details that all the rows share."""
    rows = [labels | comparer.figures(trial, against) for labels, trial in trials]
    details = {name: rows[0][name] for name in SHARED_FIGURES} | {
        "split": request.split,
        "test_from": [split.test_from.tz_localize(None).isoformat() for split, _ in comparer.splits if split.test_from],
        "seeds": request.seeds,
        "unhappy_stars": comparer.options.config.unhappy_stars,
        "device": str(comparer.options.device),
    }
    return [{name: value for name, value in row.items() if name not in SHARED_FIGURES} for row in rows], details

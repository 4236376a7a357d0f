"""Measuring models on one cut in time, and fitting the chosen one again for serving."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from ml.cohorts.design import lots
from ml.errors import CannotTrainError
from ml.history.clock import epoch_seconds
from ml.history.strays import without_strays
from ml.intent import metrics
from ml.intent.coarse_filter import FilterFeatures
from ml.intent.features.data import IntentData
from ml.intent.features.events import Array
from ml.intent.features.inputs import IntentFeaturiser
from ml.intent.features.samples import Periods, Samples, draw_samples, split_for_evaluation, split_for_serving
from ml.intent.features.timeline import PassengerTimeline
from ml.intent.features.vocabulary import IntentVocabulary
from ml.intent.fitting import IntentFitOptions, IntentFitter
from ml.intent.learners.logistic import Logistic
from ml.intent.model import IntentModel
from ml.intent.model_specs import CANDIDATES, IntentModelSpec


class IntentStudy:
    """Trains and measures models on one split in time. Nothing that it fits or chooses looks at the test period.

    A model is given as a list of specs, such as a value of `CANDIDATES`, and is trained when first asked about.

    Args:
        data: The whole history.
        options: The settings, seed and device.
        on_stage: Called with the name of each stage as it begins.

    Attributes:
        periods: Where training, validation and the test begin.
        vocabulary: The labels of the training period.
        timeline: All the events, encoded with that vocabulary.
        split: The training and validation samples.
        test: The test samples.
        fitting: What trains the models, and keeps them.

    Raises:
        CannotTrainError: If there are too few passengers or requests, or the history is too short.
    """

    def __init__(self, data: IntentData, options: IntentFitOptions, on_stage: Callable[[str], None]) -> None:
        on_stage("Drawing samples")
        self.periods = periods_of(data, options)
        self.vocabulary = IntentVocabulary.fit(data.before(_timestamp(self.periods.validation_from)))
        self.timeline, random = PassengerTimeline.of(data, self.vocabulary), np.random.default_rng(options.seed)
        samples = draw_samples(self.timeline, self.periods, options.config, random)
        self.split, self.test = split_for_evaluation(samples, self.periods, options.config, random)
        self.fitting = IntentFitter(
            self.timeline, self.vocabulary, self.split, options, _with_title("Evaluation", on_stage)
        )
        self._test_inputs, self._options = self.fitting.inputs_of(self.test), options
        self._scores: dict[tuple[IntentModelSpec, ...], tuple[Array, Array]] = {}

    def row(self, specs: list[IntentModelSpec]) -> dict[str, float]:
        """Return a model's `validation_auc` and its figures on the test (see `metrics.measure`), without the filter."""
        return {"validation_auc": self.validation_auc(specs)} | metrics.measure(self.test, self.intent(specs))

    def validation_auc(self, specs: list[IntentModelSpec]) -> float:
        """Return a model's AUC on the validation samples, without the filter."""
        return float(roc_auc_score(self.split.validation.label, self._scored(specs)[0]))

    def intent(self, specs: list[IntentModelSpec]) -> Array:
        """Return a model's calibrated probability for each test sample, without the filter."""
        return self._scored(specs)[1]

    @cached_property
    def chosen(self) -> str:
        """The name of the model that the settings ask for, or else of the one with the best validation AUC."""
        asked = self._options.config.model
        return max(CANDIDATES, key=lambda name: self.validation_auc(CANDIDATES[name])) if asked == "best" else asked

    def served(self) -> tuple[dict[str, Any], pd.DataFrame]:
        """Return what `evaluate` does for the chosen model.

        The figures also hold its `validation_auc`, the `auc_of_recency` to set beside its own, and the local times
        `validation_from` and `test_from`.
        """
        figures, scores = evaluate(self.fitting.model(CANDIDATES[self.chosen]), self.timeline, self.test)
        figures["validation_auc"] = self.validation_auc(CANDIDATES[self.chosen])
        figures["auc_of_recency"] = self.row(CANDIDATES["recency"])["auc"]
        for name, second in (("validation_from", self.periods.validation_from), ("test_from", self.periods.test_from)):
            figures[name] = _timestamp(second).tz_convert(self.vocabulary.zone).tz_localize(None).isoformat()
        return figures, scores

    def _scored(self, specs: list[IntentModelSpec]) -> tuple[Array, Array]:
        """Return the log-odds on validation, and the probabilities on the test as calibrated by them."""
        if tuple(specs) not in self._scores:
            scorer, validation = self.fitting.scorer(specs), self.split.validation
            logit = self.fitting.validation.logit(scorer)
            calibration = Logistic.fit(logit[:, None], validation.label, validation.weight)
            self._scores[tuple(specs)] = logit, expit(calibration.logit(self._test_inputs.logit(scorer)[:, None]))
        return self._scores[tuple(specs)]


def periods_of(data: IntentData, options: IntentFitOptions) -> Periods:
    """Divide the history, or its latest `options.window`, into training, validation and test periods.

    Raises:
        CannotTrainError: If fewer than three passengers made requests, or the requests span too short a time.
    """
    if data.requests["passenger_id"].nunique() < 3:
        raise CannotTrainError(
            "The workspace needs the requests of several passengers. Load a file that has a passenger_id with "
            "`ridegraph load FILE`."
        )
    requests = epoch_seconds(data.requests["at"])
    if options.window:
        requests = without_strays(requests)  # first, since within the window they might be too many to tell
        requests = requests[requests >= requests[-1] - options.window.total_seconds()]
    return Periods.of(requests, options.config.horizon_seconds)


def evaluate(model: IntentModel, timeline: PassengerTimeline, test: Samples) -> tuple[dict[str, Any], pd.DataFrame]:
    """Measure a model as it is served, behind the coarse filter.

    Returns:
        The figures, and a table of the test samples. The figures are those of `metrics.measure`, with the calibration,
        what the filter saved and lost, and the AUC after queries and at snapshots (None where a label is absent). The
        table has `passenger_id`, `at`, `after_query`, `filtered_out`, `intent` and `requested`.
    """
    intent = model.score(timeline, test.moments)
    features = FilterFeatures.at(model.fitted.featuriser, timeline, test.moments)
    passes, _ = model.fitted.filter.apply(features)
    figures: dict[str, Any] = metrics.measure(test, intent) | {
        "test_samples": len(test),
        "rate": float(test.label.mean()),
        "mean_intent": float(intent.mean()),
        "reliability": metrics.reliability(test.label, intent),
        "filter": {
            "work_saved": float((~passes).mean()),
            "riders_lost": float((~passes)[test.label].mean()),
            "work_saved_by_patterns_alone": float((~features.matches).mean()),
            "riders_lost_by_patterns_alone": float((~features.matches)[test.label].mean()),
        },
    }
    for name, rows in (("auc_after_query", test.after_query), ("auc_at_snapshots", ~test.after_query)):
        both_labels = 0 < test.label[rows].sum() < rows.sum()
        figures[name] = float(roc_auc_score(test.label[rows], intent[rows])) if both_labels else None
    at = pd.to_datetime(test.moments.now, unit="s", utc=True).tz_convert(model.vocabulary.zone).as_unit("us")
    scores = {"passenger_id": timeline.passengers[test.moments.who], "at": at}
    outcome = {"after_query": test.after_query, "filtered_out": ~passes, "intent": intent, "requested": test.label}
    return figures, pd.DataFrame(scores | outcome)


def fit_for_serving(
    data: IntentData, periods: Periods, name: str, options: IntentFitOptions, on_stage: Callable[[str], None]
) -> tuple[IntentModel, dict[str, list[float]]]:
    """Fit the model `CANDIDATES[name]` on all the periods.

    Returns:
        The model, and the validation loss by epoch of each of its networks.

    Raises:
        CannotTrainError: If there are too few samples of either label.
    """
    vocabulary = IntentVocabulary.fit(data.before(_timestamp(periods.end - periods.horizon)))
    timeline, random = PassengerTimeline.of(data, vocabulary), np.random.default_rng(options.seed)
    samples = draw_samples(timeline, periods, options.config, random)
    if options.steady_folds:
        samples = replace(samples, lots=lots(timeline.passengers, 0, "intent folds"))
    split = split_for_serving(samples, periods, options.config, random)
    fitting = IntentFitter(timeline, vocabulary, split, options, _with_title("Serving", on_stage))
    return fitting.model(CANDIDATES[name]), fitting.losses


def pattern_table(featuriser: IntentFeaturiser) -> pd.DataFrame:
    """Return the featuriser's patterns, each written like "Hotel > Airport", with their statistics."""
    names = featuriser.vocabulary.tokens
    rows = [
        {"pattern": " > ".join(names[token] for token in pattern.tokens)} | pattern.model_dump(exclude={"tokens"})
        for pattern in featuriser.patterns
    ]
    return pd.DataFrame(rows, columns=["pattern", "support", "rider_support", "rate", "lift"])


def _with_title(title: str, on_stage: Callable[[str], None]) -> Callable[[str], None]:
    return lambda stage: on_stage(f"{title}: {stage}")


def _timestamp(second: int) -> pd.Timestamp:
    return pd.Timestamp(second, unit="s", tz="UTC")

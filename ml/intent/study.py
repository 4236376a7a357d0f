"""Measuring models on one cut in time, and fitting the chosen one again for serving."""

from collections.abc import Callable
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from ml.cohorts.design import lots
from ml.errors import CannotTrainError
from ml.history.strays import without_strays
from ml.intent import metrics
from ml.intent.coarse_filter import FilterFeatures
from ml.intent.features.data import IntentData
from ml.intent.features.events import Array, seconds
from ml.intent.features.inputs import IntentFeaturiser
from ml.intent.features.samples import Periods, Samples, draw, for_evaluation, for_serving
from ml.intent.features.timeline import PassengerTimeline
from ml.intent.features.vocabulary import IntentVocabulary
from ml.intent.fitting import Fitting, IntentFitOptions
from ml.intent.learners.logistic import Logistic
from ml.intent.model import IntentModel
from ml.intent.model_specs import CANDIDATES, IntentModelSpec


class IntentStudy:
    """Nothing that is fitted or chosen here looks at the test period."""

    def __init__(self, data: IntentData, recipe: IntentFitOptions, say: Callable[[str], None]) -> None:
        say("Drawing samples")
        self.periods = periods_of(data, recipe)
        self.vocabulary = IntentVocabulary.fit(
            data.before(pd.Timestamp(self.periods.validation_from, unit="s", tz="UTC"))
        )
        self.timeline, random = PassengerTimeline.of(data, self.vocabulary), np.random.default_rng(recipe.seed)
        samples = draw(self.timeline, self.periods, recipe.config, random)
        self.split, self.test = for_evaluation(samples, self.periods, recipe.config, random)
        self.fitting = Fitting(self.timeline, self.vocabulary, self.split, recipe, _under("Evaluation", say))
        self._test_rows, self._recipe = self.fitting.rows(self.test), recipe
        self._scores: dict[tuple[IntentModelSpec, ...], tuple[Array, Array]] = {}

    def row(self, designs: list[IntentModelSpec]) -> dict[str, float]:
        """A model's figures without the filter."""
        return {"validation_auc": self.validation_auc(designs)} | metrics.measure(self.test, self.intent(designs))

    def validation_auc(self, designs: list[IntentModelSpec]) -> float:
        return metrics.auc(self.split.validation.label, self._scored(designs)[0])

    def intent(self, designs: list[IntentModelSpec]) -> Array:
        """Of the test samples, without the filter."""
        return self._scored(designs)[1]

    @cached_property
    def chosen(self) -> str:
        """The model that was asked for, else the best on validation."""
        asked = self._recipe.config.model
        return max(CANDIDATES, key=lambda name: self.validation_auc(CANDIDATES[name])) if asked == "best" else asked

    def served(self) -> tuple[dict[str, Any], pd.DataFrame]:
        """What `evaluate` says of the chosen model."""
        figures, scores = evaluate(self.fitting.model(CANDIDATES[self.chosen]), self.timeline, self.test)
        figures["validation_auc"] = self.validation_auc(CANDIDATES[self.chosen])
        figures["auc_of_recency"] = self.row(CANDIDATES["recency"])["auc"]
        for name in ("validation_from", "test_from"):
            second = np.array([asdict(self.periods)[name]])
            figures[name] = _local(second, self.vocabulary.zone)[0].tz_localize(None).isoformat()
        return figures, scores

    def _scored(self, designs: list[IntentModelSpec]) -> tuple[Array, Array]:
        """The log-odds on validation, and the probabilities on the test as calibrated by them."""
        if tuple(designs) not in self._scores:
            scorer, held = self.fitting.scorer(designs), self.split.validation
            logit = self.fitting.validation.logit(scorer)
            calibration = Logistic.fit(logit[:, None], held.label, held.weight)
            self._scores[tuple(designs)] = logit, expit(calibration.logit(self._test_rows.logit(scorer)[:, None]))
        return self._scores[tuple(designs)]


def periods_of(data: IntentData, recipe: IntentFitOptions) -> Periods:
    if data.requests["passenger_id"].nunique() < 3:
        raise CannotTrainError(
            "The workspace needs the requests of several passengers. Load a file that has a passenger_id with "
            "`ridegraph load FILE`."
        )
    requests = seconds(data.requests["at"])
    if recipe.window:
        requests = without_strays(requests)  # among fewer, they might no longer be few
        requests = requests[requests >= requests[-1] - recipe.window.total_seconds()]
    return Periods.of(requests, recipe.config.horizon_seconds)


def evaluate(model: IntentModel, timeline: PassengerTimeline, test: Samples) -> tuple[dict[str, Any], pd.DataFrame]:
    """A model as it is served, behind the filter: its figures, and its score of each test sample."""
    intent, glance = (
        model.score(timeline, test.moments),
        FilterFeatures.at(model.fitted.featuriser, timeline, test.moments),
    )
    passes, _ = model.fitted.filter.apply(glance)
    figures: dict[str, Any] = metrics.measure(test, intent) | {
        "test_samples": len(test),
        "rate": float(test.label.mean()),
        "mean_intent": float(intent.mean()),
        "reliability": metrics.reliability(test.label, intent),
        "filter": {
            "work_saved": float((~passes).mean()),
            "riders_lost": float((~passes)[test.label].mean()),
            "work_saved_by_patterns_alone": float((~glance.matches).mean()),
            "riders_lost_by_patterns_alone": float((~glance.matches)[test.label].mean()),
        },
    }
    for name, rows in (("auc_after_query", test.after_query), ("auc_at_snapshots", ~test.after_query)):
        both_labels = 0 < test.label[rows].sum() < rows.sum()
        figures[name] = metrics.auc(test.label[rows], intent[rows]) if both_labels else None
    scores = {
        "passenger_id": timeline.passengers[test.moments.who],
        "at": _local(test.moments.now, model.vocabulary.zone),
    }
    outcome = {"after_query": test.after_query, "filtered_out": ~passes, "intent": intent, "requested": test.label}
    return figures, pd.DataFrame(scores | outcome)


def fit_for_serving(
    data: IntentData, periods: Periods, name: str, recipe: IntentFitOptions, say: Callable[[str], None]
) -> tuple[IntentModel, dict[str, list[float]]]:
    """The model, and its networks' losses."""
    vocabulary = IntentVocabulary.fit(data.before(pd.Timestamp(periods.end - periods.horizon, unit="s", tz="UTC")))
    timeline, random = PassengerTimeline.of(data, vocabulary), np.random.default_rng(recipe.seed)
    samples = draw(timeline, periods, recipe.config, random)
    if recipe.steady_folds:
        samples = replace(samples, lots=lots(timeline.passengers, 0, "intent folds"))
    fitting = Fitting(
        timeline, vocabulary, for_serving(samples, periods, recipe.config, random), recipe, _under("Serving", say)
    )
    return fitting.model(CANDIDATES[name]), fitting.losses


def pattern_table(featuriser: IntentFeaturiser) -> pd.DataFrame:
    names = featuriser.vocabulary.tokens
    rows = [
        {"pattern": " > ".join(names[token] for token in pattern.tokens)} | pattern.model_dump(exclude={"tokens"})
        for pattern in featuriser.patterns
    ]
    return pd.DataFrame(rows, columns=["pattern", "support", "rider_support", "rate", "lift"])


def _under(title: str, say: Callable[[str], None]) -> Callable[[str], None]:
    return lambda stage: say(f"{title}: {stage}")


def _local(second: Array, zone: str) -> pd.DatetimeIndex:
    return pd.to_datetime(second, unit="s", utc=True).tz_convert(zone).as_unit("us")

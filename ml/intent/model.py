"""The served model: the coarse filter, then a scorer for those who pass, then calibration."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel
from scipy.special import expit

from ml.intent.coarse_filter import CoarseFilter, FilterFeatures
from ml.intent.features.events import Array, Moments
from ml.intent.features.inputs import IntentFeaturiser, chunks
from ml.intent.features.timeline import PassengerTimeline
from ml.intent.features.vocabulary import IntentVocabulary
from ml.intent.learners.logistic import Logistic
from ml.intent.learners.scorer import EnsembleScorer


class FittedParts(BaseModel):
    """All of a model but its scorer. It is stored as `model.json`.

    Attributes:
        featuriser: Computes the inputs.
        filter: Decides who reaches the scorer.
        calibration: Turns the scorer's log-odds into those of a request at the true rate (Platt scaling).
        threshold: The intent that earns a coupon, unless the user names another. It is the paper's tau.
    """

    featuriser: IntentFeaturiser
    filter: CoarseFilter
    calibration: Logistic
    threshold: float = 1.0


@dataclass(frozen=True)
class IntentModel:
    """A trained intent model: the function from a passenger's past to p_u in section 3.1."""

    fitted: FittedParts
    scorer: EnsembleScorer

    @property
    def vocabulary(self) -> IntentVocabulary:
        """The vocabulary with which a timeline must be encoded for this model."""
        return self.fitted.featuriser.vocabulary

    def score(self, timeline: PassengerTimeline, moments: Moments) -> Array:
        """Return the probability of a request within the horizon of each moment."""
        intent = np.empty(len(moments))
        for rows in chunks(len(moments)):
            intent[rows] = self._score(timeline, moments[rows])
        return intent.round(8)  # later digits depend on who else is in the batch

    def save(self, folder: Path) -> None:
        """Write the model's files into an existing folder."""
        (folder / "model.json").write_text(self.fitted.model_dump_json(), encoding="utf-8")
        self.scorer.save(folder)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read the model that `save` wrote into a folder."""
        fitted = FittedParts.model_validate_json((folder / "model.json").read_bytes())
        return cls(fitted, EnsembleScorer.load(folder, fitted.featuriser))

    def _score(self, timeline: PassengerTimeline, moments: Moments) -> Array:
        featuriser = self.fitted.featuriser
        passes, intent = self.fitted.filter.apply(FilterFeatures.at(featuriser, timeline, moments))
        if passes.any():
            inputs = featuriser.inputs(timeline, moments[passes], self.scorer.groups)
            logit = self.scorer.logit(inputs, [lstm.encode(inputs.sequences) for lstm in self.scorer.lstms])
            intent[passes] = expit(self.fitted.calibration.logit(logit[:, None]))
        return intent

"""The coarse filter (section 4.1): a cheap test of who is worth the full intent model, and a score for everyone else.

A passenger passes if either of these holds:

- their recent queries (or requests, in a fleet with no queries) match a ride-oriented pattern;
- their chance of a request, by a logistic regression on their habits, reaches a bar.

The bar is as high as it can be while losing no more than `filter_loss` of the validation samples that were followed by
a request, 1% by default. Those who do not pass are given that chance, calibrated, as their intent. The paper passes on
patterns alone, which loses every regular who rides without searching.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import BaseModel
from scipy.special import expit

from ml.intent.features.events import Array, Moments
from ml.intent.features.inputs import IntentFeaturiser, chunks
from ml.intent.features.samples import SampleSplit
from ml.intent.features.tabular import habit
from ml.intent.features.timeline import PassengerTimeline
from ml.intent.learners.logistic import Logistic

_PRIOR_RIDERS = 5  # steadies the correction, which rests on the few riders that are filtered out


@dataclass(frozen=True)
class FilterFeatures:
    """All that the filter looks at.

    Attributes:
        matches: [moments]. Whether the recent sequence holds a ride-oriented pattern.
        habit: [moments, 5]. How lately the passenger requested and searched, how often they request, and since when.
    """

    matches: Array
    habit: Array

    @classmethod
    def at(cls, featuriser: IntentFeaturiser, timeline: PassengerTimeline, moments: Moments) -> Self:
        """Compute the features from the events before each moment."""
        lifts = [featuriser.best_lift(timeline, moments[rows]) for rows in chunks(len(moments))]
        return cls(np.concatenate(lifts) > 0, np.column_stack(list(habit(timeline, moments).values())))


class CoarseFilter(BaseModel):
    """The fitted filter.

    Attributes:
        habit: Gives the log-odds of a request from `FilterFeatures.habit`, for someone who matches no pattern.
        bar: The least such chance that passes. At 0 everyone passes, and at 1 only those who match a pattern.
        correction: What is added to the log-odds of those who are filtered out, to calibrate them.
    """

    habit: Logistic
    bar: float
    correction: float = 0.0

    @classmethod
    def fit(cls, featuriser: IntentFeaturiser, timeline: PassengerTimeline, split: SampleSplit) -> Self:
        """Fit the regression on training samples that match no pattern, and the bar and correction on validation."""
        training = FilterFeatures.at(featuriser, timeline, split.training.moments)
        validation = FilterFeatures.at(featuriser, timeline, split.validation.moments)
        unmatched = split.training[~training.matches]
        model = Logistic.fit(training.habit[~training.matches], unmatched.label, unmatched.weight)

        chance, rode = expit(model.logit(validation.habit)), split.validation.label
        at_risk = np.sort(chance[rode & ~validation.matches])
        may_lose = int(featuriser.config.filter_loss * rode.sum())
        bar = at_risk[may_lose] if may_lose < len(at_risk) else 1.0
        if may_lose == 0:
            bar = 0.0
        filtered_out = ~validation.matches & (chance < bar)
        correction = np.log((rode[filtered_out].sum() + _PRIOR_RIDERS) / (chance[filtered_out].sum() + _PRIOR_RIDERS))
        return cls(habit=model, bar=bar, correction=correction)

    def apply(self, features: FilterFeatures) -> tuple[Array, Array]:
        """Return whether each moment passes, and the probability to give it if it does not."""
        logit = self.habit.logit(features.habit)
        return features.matches | (expit(logit) >= self.bar), expit(logit + self.correction)

"""The coarse filter (section 4.1): who is worth the full model, and a cheap score for everyone else.

The paper passes only those who match a pattern, which loses every regular who rides without searching. Here a
passenger also passes on habit, above a bar that is set to lose no more than a chosen share of riders.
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
    """All that the filter looks at."""

    matches: Array  # a ride-oriented pattern
    habit: Array

    @classmethod
    def at(cls, featuriser: IntentFeaturiser, timeline: PassengerTimeline, moments: Moments) -> Self:
        lifts = [featuriser.best_lift(timeline, moments[rows]) for rows in chunks(len(moments))]
        return cls(np.concatenate(lifts) > 0, np.column_stack(list(habit(timeline, moments).values())))


class CoarseFilter(BaseModel):
    habit: Logistic
    bar: float  # the chance of a request, by habit, that passes
    correction: float = 0.0  # to the log-odds of those filtered out

    @classmethod
    def fit(cls, featuriser: IntentFeaturiser, timeline: PassengerTimeline, split: SampleSplit) -> Self:
        past, held = (
            FilterFeatures.at(featuriser, timeline, part.moments) for part in (split.training, split.validation)
        )
        unmatched = split.training[~past.matches]
        model = Logistic.fit(past.habit[~past.matches], unmatched.label, unmatched.weight)

        chance, rode = expit(model.logit(held.habit)), split.validation.label
        at_risk = np.sort(chance[rode & ~held.matches])
        may_lose = int(featuriser.config.filter_loss * rode.sum())
        bar = 0.0 if not may_lose else at_risk[may_lose] if may_lose < len(at_risk) else 1.0
        out = ~held.matches & (chance < bar)
        correction = np.log((rode[out].sum() + _PRIOR_RIDERS) / (chance[out].sum() + _PRIOR_RIDERS))
        return cls(habit=model, bar=bar, correction=correction)

    def apply(self, glance: FilterFeatures) -> tuple[Array, Array]:
        """Who passes, and the probability to give those who do not."""
        logit = self.habit.logit(glance.habit)
        return glance.matches | (expit(logit) >= self.bar), expit(logit + self.correction)

"""Ride-oriented patterns: frequent before requests, and followed by one more often than is usual (section 4.1)."""

import math
from itertools import combinations

import numpy as np
from pydantic import BaseModel

from ml.intent.features.config import IntentConfig
from ml.intent.features.events import Array
from ml.intent.features.prefixspan import Pattern, contains, prefixspan
from ml.intent.features.samples import Samples

_MOST = 200
_LEAST_PASSENGERS = 5  # one person's routine is no pattern


class RidePattern(BaseModel):
    """Shares and rates are among the samples that have a recent sequence."""

    tokens: Pattern
    support: float  # the share of samples that hold it
    rider_support: float  # the share of those followed by a request
    rate: float  # of requests after it
    lift: float  # over the usual rate


def mine(tokens: Array, samples: Samples, config: IntentConfig) -> list[RidePattern]:
    """Best first. A pattern must clearly beat the usual rate, and that of each shorter pattern inside it."""
    active = tokens[:, 0] > 0
    tokens, samples = tokens[active], samples[active]
    riders, everyone = samples.label.sum(), samples.weight.sum()
    least = max(math.ceil(config.min_support * riders), _LEAST_PASSENGERS)
    measured, surely = {}, {}
    for pattern, rows in prefixspan(tokens, samples.label, least, config.pattern_length):
        rode, weight = samples.label[rows], samples.weight[rows].sum()
        rate = rode.sum() / weight
        measured[pattern] = RidePattern(
            tokens=pattern,
            support=weight / everyone,
            rider_support=rode.sum() / riders,
            rate=rate,
            lift=rate * everyone / riders,
        )
        if (passengers := len(np.unique(samples.moments.who[rows][rode]))) >= _LEAST_PASSENGERS:
            surely[pattern] = _at_least(rate, passengers / rate)

    def stands_out(pattern: Pattern) -> bool:
        parts = [measured[part].rate for size in range(1, len(pattern)) for part in combinations(pattern, size)]
        return measured[pattern].lift >= config.min_lift and surely[pattern] > max([riders / everyone, *parts])

    best = sorted(filter(stands_out, surely), key=lambda pattern: -surely[pattern])[:_MOST]
    return sorted((measured[pattern] for pattern in best), key=lambda pattern: -pattern.lift)


def best_lift(tokens: Array, patterns: list[RidePattern]) -> Array:
    """Of the patterns that each row holds, or 0."""
    lift, active = np.zeros(len(tokens)), tokens[:, 0] > 0
    found = contains(tokens[active], [pattern.tokens for pattern in patterns])
    lift[active] = (found * np.array([pattern.lift for pattern in patterns], np.float32)).max(axis=1, initial=0)
    return lift


def _at_least(rate: float, trials: float) -> float:
    """Wilson's lower bound, at two standard errors. A passenger's samples are much alike, so each rider counts once."""
    return (rate * trials + 2 - 2 * math.sqrt(max(trials * rate * (1 - rate), 0) + 1)) / (trials + 4)

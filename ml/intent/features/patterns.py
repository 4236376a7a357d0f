"""Ride-oriented patterns: frequent before requests, and followed by one more often than is usual (section 4.1)."""

import math
from itertools import combinations

import numpy as np
from pydantic import BaseModel

from ml.intent.features.config import IntentConfig
from ml.intent.features.events import Array
from ml.intent.features.prefixspan import TokenPattern, contains, prefixspan
from ml.intent.features.samples import Samples

_MOST_PATTERNS = 200
_LEAST_PASSENGERS = 5  # one person's routine is no pattern


class RidePattern(BaseModel):
    """A pattern with its statistics, all of which are among the samples that have a recent sequence.

    Attributes:
        tokens: The pattern's steps.
        support: The share of samples that hold it.
        rider_support: The share of the samples followed by a request that hold it.
        rate: The share of the samples holding it that were followed by a request.
        lift: That rate over the usual rate.
    """

    tokens: TokenPattern
    support: float
    rider_support: float
    rate: float
    lift: float


def mine_patterns(tokens: Array, samples: Samples, config: IntentConfig) -> list[RidePattern]:
    """Return up to 200 ride-oriented patterns, the highest lift first.

    A pattern must be frequent before requests, and have `config.min_lift`. The lower confidence bound of its rate must
    also beat the usual rate, and that of each shorter pattern inside it.

    Args:
        tokens: Each sample's recent sequence, as [samples, steps].
        samples: The training samples.
        config: The settings, of which those for patterns are read.
    """
    active = tokens[:, 0] > 0
    tokens, samples = tokens[active], samples[active]
    riders, everyone = samples.label.sum(), samples.weight.sum()
    min_count = max(math.ceil(config.min_support * riders), _LEAST_PASSENGERS)
    measured, lower_bound = {}, {}
    for pattern, rows in prefixspan(tokens, samples.label, min_count, config.pattern_length):
        rode, weight = samples.label[rows], samples.weight[rows].sum()
        rate = rode.sum() / weight
        measured[pattern] = RidePattern(
            tokens=pattern,
            support=weight / everyone,
            rider_support=rode.sum() / riders,
            rate=rate,
            lift=rate * everyone / riders,
        )
        passengers = len(np.unique(samples.moments.who[rows][rode]))
        if passengers >= _LEAST_PASSENGERS:  # a passenger's samples are much alike, so each rider counts once
            lower_bound[pattern] = _wilson_lower_bound(rate, passengers / rate)

    def stands_out(pattern: TokenPattern) -> bool:
        parts = [measured[part].rate for size in range(1, len(pattern)) for part in combinations(pattern, size)]
        return measured[pattern].lift >= config.min_lift and lower_bound[pattern] > max([riders / everyone, *parts])

    best = sorted(filter(stands_out, lower_bound), key=lambda pattern: -lower_bound[pattern])[:_MOST_PATTERNS]
    return sorted((measured[pattern] for pattern in best), key=lambda pattern: -pattern.lift)


def best_lift(tokens: Array, patterns: list[RidePattern]) -> Array:
    """Return the highest lift among the patterns that each row of `tokens` holds, or 0 if it holds none."""
    lift, active = np.zeros(len(tokens)), tokens[:, 0] > 0
    found = contains(tokens[active], [pattern.tokens for pattern in patterns])
    lift[active] = (found * np.array([pattern.lift for pattern in patterns], np.float32)).max(axis=1, initial=0)
    return lift


def _wilson_lower_bound(rate: float, trials: float) -> float:
    """Return the lower end of Wilson's interval for a rate, at two standard errors."""
    return (rate * trials + 2 - 2 * math.sqrt(max(trials * rate * (1 - rate), 0) + 1)) / (trials + 4)

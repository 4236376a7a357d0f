"""Samples: passengers at moments, labelled by whether a request followed, and cut in time."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.random import Generator

from ml.errors import CannotTrainError
from ml.history.clock import DAY, HOUR
from ml.history.strays import without_strays
from ml.intent.features.config import IntentConfig
from ml.intent.features.events import EVER, Array, Moments
from ml.intent.features.timeline import PassengerTimeline

_HELD_OUT_SHARE = 0.15  # of the time, for validation and again for the test
_DRAWN_PER_SAMPLE = 20  # snapshots, and query moments, for each sample that training may keep
_LEAST = 10  # samples of each label in each part


@dataclass(frozen=True)
class Samples:
    """Labelled moments (section 3.1).

    Attributes:
        moments: Each sample's passenger and time.
        label: Whether the passenger requested a ride within the horizon. It is the paper's y.
        after_query: Whether the moment is the second after a query, rather than a snapshot at a random time.
        weight: How many samples each stands for, once negatives are thinned.
        lots: For each passenger of the timeline, a random number that follows from their id and decides their fold.
    """

    moments: Moments
    label: Array
    after_query: Array
    weight: Array
    lots: Array | None = None

    def __len__(self) -> int:
        return len(self.label)

    def __getitem__(self, rows: Array) -> "Samples":
        return Samples(self.moments[rows], self.label[rows], self.after_query[rows], self.weight[rows], self.lots)

    def at_most(self, count: int, random: Generator) -> "Samples":
        """Return a random choice of up to `count` samples, in their order."""
        return self[np.sort(random.permutation(len(self))[:count])]

    def thinned(self, negatives: float, random: Generator) -> "Samples":
        """Keep about `negatives` negative samples for each positive one, or all if they are fewer, and reweigh them."""
        kept = min(1.0, negatives * self.label.sum() / max((~self.label).sum(), 1))
        weighted = replace(self, weight=np.where(self.label, 1.0, 1 / kept))
        return weighted[self.label | (random.random(len(self)) < kept)]

    def fold(self, folds: int) -> Array:
        """Return each sample's fold, which is the same for all the samples of a passenger.

        Without `lots`, the passengers are dealt out the busiest first, so that each fold gets its share of riders.
        """
        if self.lots is not None:
            return self.lots[self.moments.who] % folds
        _, passenger = np.unique(self.moments.who, return_inverse=True)
        rank = np.argsort(np.argsort(-np.bincount(passenger, self.label), kind="stable"))
        return rank[passenger] % folds


@dataclass(frozen=True)
class Periods:
    """The training, validation and test periods, in seconds since 1970.

    Each period's samples stop a horizon before the next period begins, or before the requests end, so that no label
    looks into a later period.

    Attributes:
        start: The time of the first request, where training begins.
        validation_from: Where validation begins.
        test_from: Where the test begins.
        end: The time of the last request.
        horizon: The horizon, in seconds.
        strays: The number of requests that were left outside `start` to `end`.
    """

    start: int
    validation_from: int
    test_from: int
    end: int
    horizon: int
    strays: int

    @classmethod
    def of(cls, requests: Array, horizon: int) -> Self:
        """Divide the span of the requests, given in seconds. A few that lie far from the others do not stretch it.

        Raises:
            CannotTrainError: If the requests span fewer than five horizons.
        """
        times = without_strays(requests)
        start, end = int(times[0]), int(times[-1])
        if end - start < 5 * horizon:
            raise CannotTrainError(
                f"The requests span {(end - start) / HOUR:,.0f} hours, and training and testing at a horizon of "
                f"{horizon / HOUR:g} hours needs {5 * horizon / HOUR:g}. Load a longer history, or shorten --horizon."
            )
        step = horizon + int(_HELD_OUT_SHARE * (end - start - 3 * horizon))
        return cls(start, end - 2 * step, end - step, end, horizon, len(requests) - len(times))


@dataclass(frozen=True)
class SampleSplit:
    """The samples of one fit.

    Attributes:
        training: The samples to learn from, with negatives thinned.
        validation: The samples to stop, choose and calibrate by, at the true rate of requests.
    """

    training: Samples
    validation: Samples

    @classmethod
    def of(cls, training: Samples, validation: Samples, config: IntentConfig, random: Generator) -> Self:
        """Thin the training samples, and cut both parts down to their sizes in `config`.

        Raises:
            CannotTrainError: If either part has too few samples of either label.
        """
        training = _checked(training, "training").thinned(config.negatives, random).at_most(config.max_samples, random)
        return cls(training, _held_out(validation, "validation", config, random))


def draw_samples(timeline: PassengerTimeline, periods: Periods, config: IntentConfig, random: Generator) -> Samples:
    """Return labelled samples: the second after each query, and a random second of each passenger's every day.

    A passenger's days begin when they are first seen. The samples lie after `periods.start`, and at least a horizon
    before `periods.end`. Where there would be far more than training can keep, a random share is drawn.
    """
    last, most = periods.end - periods.horizon, _DRAWN_PER_SAMPLE * config.max_samples
    since = np.maximum(timeline.first_seen, periods.start) + 1
    days = np.maximum((last - since) // DAY + 1, 0)
    chosen = np.sort(random.choice(days.sum(), min(days.sum(), most), replace=False))
    who = np.searchsorted(np.cumsum(days), chosen, side="right")
    now = since[who] + (chosen - (np.cumsum(days) - days)[who]) * DAY + random.integers(DAY, size=len(who))

    queries = np.unique(timeline.queries.key)
    share = min(1.0, most / max(days.sum(), len(queries), 1))
    queries = queries[random.random(len(queries)) < share]
    moments = Moments(np.concatenate([who, queries // EVER]), np.concatenate([now, queries % EVER + 1]))
    label = timeline.requests.count(Moments(moments.who, moments.now + periods.horizon), periods.horizon) > 0
    samples = Samples(moments, label, np.arange(len(moments)) >= len(who), np.ones(len(moments)))
    return samples[(moments.now > periods.start) & (moments.now <= last)]


def split_for_evaluation(
    samples: Samples, periods: Periods, config: IntentConfig, random: Generator
) -> tuple[SampleSplit, Samples]:
    """Divide the samples by period, and return the split to learn from and the test samples."""
    now, settled = samples.moments.now, samples.moments.now + periods.horizon
    validation = samples[(now >= periods.validation_from) & (settled <= periods.test_from)]
    split = SampleSplit.of(samples[settled <= periods.validation_from], validation, config, random)
    return split, _held_out(samples[now >= periods.test_from], "test", config, random)


def split_for_serving(samples: Samples, periods: Periods, config: IntentConfig, random: Generator) -> SampleSplit:
    """Train on all periods, but for the latest weeks of a third of the passengers, which are the validation."""
    recent = samples.moments.now >= periods.validation_from
    kept_back = np.isin(samples.moments.who, samples.moments.who[recent][samples[recent].fold(3) == 1])
    overlaps = samples.moments.now + periods.horizon > periods.validation_from
    return SampleSplit.of(samples[~(kept_back & overlaps)], samples[kept_back & recent], config, random)


def _held_out(samples: Samples, part: str, config: IntentConfig, random: Generator) -> Samples:
    return _checked(samples.at_most(config.max_samples // 2, random), part)


def _checked(samples: Samples, part: str) -> Samples:
    """Return the samples, or raise `CannotTrainError` if either label is too rare among them."""
    riders = int(samples.label.sum())
    if min(riders, len(samples) - riders) < _LEAST:
        raise CannotTrainError(
            f"Of the {len(samples):,} {part} samples, {riders:,} were followed by a request, and at least {_LEAST} are "
            "needed with one and without. Load more requests by returning passengers, or change --horizon."
        )
    return samples

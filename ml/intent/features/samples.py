"""Samples: passengers at moments, labelled by whether a request followed, and cut in time."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.random import Generator

from ml.errors import CannotTrainError
from ml.history.strays import without_strays
from ml.intent.features.config import IntentConfig
from ml.intent.features.events import DAY, EVER, HOUR, Array, Moments
from ml.intent.features.timeline import PassengerTimeline

_HELD_OUT = 0.15  # of the time, for validation and again for the test
_DRAWN = 20  # snapshots, and query moments, for each sample that training may keep
_LEAST = 10  # samples of each label in each part


@dataclass(frozen=True)
class Samples:
    moments: Moments
    label: Array
    after_query: Array  # else a snapshot
    weight: Array  # how many samples each stands for, once negatives are thinned
    lots: Array | None = None  # by passenger: a number that follows from their id, and decides their fold

    def __len__(self) -> int:
        return len(self.label)

    def __getitem__(self, rows: Array) -> "Samples":
        return Samples(self.moments[rows], self.label[rows], self.after_query[rows], self.weight[rows], self.lots)

    def at_most(self, count: int, random: Generator) -> "Samples":
        return self[np.sort(random.permutation(len(self))[:count])]

    def thinned(self, negatives: float, random: Generator) -> "Samples":
        """With no more than about so many negatives for each positive."""
        kept = min(1.0, negatives * self.label.sum() / max((~self.label).sum(), 1))
        weighted = replace(self, weight=np.where(self.label, 1.0, 1 / kept))
        return weighted[self.label | (random.random(len(self)) < kept)]

    def fold(self, folds: int) -> Array:
        """Deal the passengers into folds, the busiest first so that each gets its share of riders; or by lot."""
        if self.lots is not None:
            return self.lots[self.moments.who] % folds
        _, passenger = np.unique(self.moments.who, return_inverse=True)
        rank = np.argsort(np.argsort(-np.bincount(passenger, self.label), kind="stable"))
        return rank[passenger] % folds


@dataclass(frozen=True)
class Periods:
    """Training, validation and test, each ending a horizon before the next begins, or before the requests end."""

    start: int
    validation_from: int
    test_from: int
    end: int
    horizon: int
    strays: int  # requests outside `start` to `end`

    @classmethod
    def of(cls, requests: Array, horizon: int) -> Self:
        """From the second of every request. A few that lie far from all the others do not stretch the periods."""
        times = without_strays(requests)
        start, end = int(times[0]), int(times[-1])
        if end - start < 5 * horizon:
            raise CannotTrainError(
                f"The requests span {(end - start) / HOUR:,.0f} hours, and training and testing at a horizon of "
                f"{horizon / HOUR:g} hours needs {5 * horizon / HOUR:g}. Load a longer history, or shorten --horizon."
            )
        step = horizon + int(_HELD_OUT * (end - start - 3 * horizon))
        return cls(start, end - 2 * step, end - step, end, horizon, len(requests) - len(times))


@dataclass(frozen=True)
class SampleSplit:
    training: Samples  # negatives thinned
    validation: Samples  # at the true rate

    @classmethod
    def of(cls, training: Samples, validation: Samples, config: IntentConfig, random: Generator) -> Self:
        training = _enough(training, "training").thinned(config.negatives, random).at_most(config.max_samples, random)
        return cls(training, held_out(validation, "validation", config, random))


def draw(timeline: PassengerTimeline, periods: Periods, config: IntentConfig, random: Generator) -> Samples:
    """The second after each query, and a random second of each day since a passenger was first seen."""
    last, most = periods.end - periods.horizon, _DRAWN * config.max_samples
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


def for_evaluation(
    samples: Samples, periods: Periods, config: IntentConfig, random: Generator
) -> tuple[SampleSplit, Samples]:
    """The split to learn from, and the test."""
    now, settled = samples.moments.now, samples.moments.now + periods.horizon
    validation = samples[(now >= periods.validation_from) & (settled <= periods.test_from)]
    split = SampleSplit.of(samples[settled <= periods.validation_from], validation, config, random)
    return split, held_out(samples[now >= periods.test_from], "test", config, random)


def for_serving(samples: Samples, periods: Periods, config: IntentConfig, random: Generator) -> SampleSplit:
    """Everything is learned from, but for the latest weeks of a third of the passengers, which stop and calibrate."""
    recent = samples.moments.now >= periods.validation_from
    kept_back = np.isin(samples.moments.who, samples.moments.who[recent][samples[recent].fold(3) == 1])
    overlaps = samples.moments.now + periods.horizon > periods.validation_from
    return SampleSplit.of(samples[~(kept_back & overlaps)], samples[kept_back & recent], config, random)


def held_out(samples: Samples, part: str, config: IntentConfig, random: Generator) -> Samples:
    return _enough(samples.at_most(config.max_samples // 2, random), part)


def _enough(samples: Samples, part: str) -> Samples:
    riders = int(samples.label.sum())
    if min(riders, len(samples) - riders) < _LEAST:
        raise CannotTrainError(
            f"Of the {len(samples):,} {part} samples, {riders:,} were followed by a request, and at least {_LEAST} are "
            "needed with one and without. Load more requests by returning passengers, or change --horizon."
        )
    return samples

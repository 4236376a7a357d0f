"""The one way from a timeline to a model's inputs, for training, `score` and `watch` alike."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import BaseModel

from ml.intent.features import tabular as features
from ml.intent.features.config import IntentConfig
from ml.intent.features.events import DAY, EVER, HOUR, Array, Moments
from ml.intent.features.patterns import RidePattern, best_lift
from ml.intent.features.sequences import Sequences
from ml.intent.features.timeline import PassengerTimeline
from ml.intent.features.vocabulary import IntentVocabulary

GROUPS = (
    "profile",
    "visits",
    "requests",
    "context",
    "searching",
    "query_counts",
    "request_counts",
    "habit",
    "patterns",
)
_COUNTED = 60  # of the commonest categories
_CHUNK = 20_000


@dataclass(frozen=True)
class IntentInputs:
    names: list[str]  # each is "group/column"
    table: Array  # [moments, names]
    sequences: Sequences

    def __len__(self) -> int:
        return len(self.table)

    def columns(self, names: list[str]) -> Array:
        return self.table[:, [self._position[name] for name in names]]

    @cached_property
    def _position(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}


class IntentFeaturiser(BaseModel):
    config: IntentConfig
    vocabulary: IntentVocabulary
    patterns: list[RidePattern] = []

    def inputs(self, timeline: PassengerTimeline, moments: Moments, groups: Collection[str] = GROUPS) -> IntentInputs:
        parts = [self._inputs(timeline, moments[rows], groups) for rows in chunks(len(moments))]
        tokens, ages = (np.concatenate([vars(part.sequences)[name] for part in parts]) for name in ("tokens", "ages"))
        return IntentInputs(parts[0].names, np.concatenate([part.table for part in parts]), Sequences(tokens, ages))

    def recent_tokens(self, timeline: PassengerTimeline, moments: Moments) -> Array:
        """What patterns are sought in: the last hours' queries, or requests if the fleet has no queries."""
        source = timeline.queries if self.vocabulary.searches else timeline.requests
        return Sequences.of([source], moments, self.config.sequence_length, self.config.pattern_hours * HOUR).tokens

    def best_lift(self, timeline: PassengerTimeline, moments: Moments) -> Array:
        return best_lift(self.recent_tokens(timeline, moments), self.patterns)

    def _inputs(self, timeline: PassengerTimeline, moments: Moments, groups: Collection[str]) -> IntentInputs:
        config, vocabulary = self.config, self.vocabulary
        alone = config.plain_sequence and vocabulary.searches
        sources = [timeline.queries] if alone else [timeline.queries, timeline.requests]
        sequences = Sequences.of(sources, moments, config.sequence_length, config.sequence_days * DAY)
        makers = {
            "profile": lambda: features.profile(timeline, moments, vocabulary),
            "visits": lambda: features.visits(timeline, moments, vocabulary),
            "requests": lambda: features.requests(timeline, moments, config.horizon_seconds),
            "context": lambda: features.context(timeline, moments, vocabulary),
            "searching": lambda: features.searching(timeline, moments, vocabulary),
            "query_counts": lambda: self._counts(sequences, vocabulary.category_range[:_COUNTED]),
            "request_counts": lambda: self._counts(sequences, range(1, vocabulary.category_range.start)),
            "habit": lambda: features.habit(timeline, moments),
            "patterns": lambda: {"best_lift": self.best_lift(timeline, moments)},
        }
        columns = {f"{group}/{name}": column for group in groups for name, column in makers[group]().items()}
        table = np.array(list(columns.values()), np.float32).reshape(len(columns), len(moments)).T
        return IntentInputs(list(columns), table, sequences)

    def _counts(self, sequences: Sequences, tokens: range) -> features.Columns:
        """Part of the sequence without its order."""
        spans = {"all": EVER, "recent": self.config.pattern_hours * HOUR}
        return {
            f"{span} {token}": column
            for span, within in spans.items()
            for token, column in zip(tokens, sequences.counts(tokens, within).T, strict=True)
        }


def chunks(count: int, size: int = _CHUNK) -> Iterator[slice]:
    """Memory grows with the chunk, not with the number of passengers."""
    return (slice(first, first + size) for first in range(0, count, size))

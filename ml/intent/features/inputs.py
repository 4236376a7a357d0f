"""The one way from a timeline to a model's inputs, for training, `score` and `watch` alike."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import BaseModel

from ml.history.clock import DAY, HOUR
from ml.intent.features import tabular
from ml.intent.features.config import IntentConfig
from ml.intent.features.events import EVER, Array, Moments
from ml.intent.features.patterns import RidePattern, best_lift
from ml.intent.features.sequences import Sequences
from ml.intent.features.timeline import PassengerTimeline
from ml.intent.features.vocabulary import IntentVocabulary

_COUNTED_CATEGORIES = 60  # the commonest
_MOMENTS_AT_ONCE = 20_000


@dataclass(frozen=True)
class IntentInputs:
    """The inputs of some moments.

    Attributes:
        names: The table's column names, each as "group/column", such as "requests/in_7_days".
        table: [moments, names], in float32.
        sequences: Each moment's latest events, for the LSTM.
    """

    names: list[str]
    table: Array
    sequences: Sequences

    def columns(self, names: list[str]) -> Array:
        """Return these columns of the table, as [moments, names]."""
        return self.table[:, [self._position[name] for name in names]]

    @cached_property
    def _position(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}


class IntentFeaturiser(BaseModel):
    """Computes a model's inputs. It is stored with the model, and holds all that they depend on besides the data.

    Attributes:
        config: The model's settings.
        vocabulary: The labels that the model knows.
        patterns: The ride-oriented patterns that were mined from its training samples.
    """

    config: IntentConfig
    vocabulary: IntentVocabulary
    patterns: list[RidePattern] = []

    def inputs(self, timeline: PassengerTimeline, moments: Moments, groups: set[str] | None = None) -> IntentInputs:
        """Return each moment's sequence and columns, from the events before it. `groups` limits the columns."""
        parts = [self._inputs(timeline, moments[rows], groups) for rows in chunks(len(moments))]
        tokens = np.concatenate([part.sequences.tokens for part in parts])
        ages = np.concatenate([part.sequences.ages for part in parts])
        return IntentInputs(parts[0].names, np.concatenate([part.table for part in parts]), Sequences(tokens, ages))

    def recent_tokens(self, timeline: PassengerTimeline, moments: Moments) -> Array:
        """Return the tokens in which patterns are sought, as [moments, steps].

        They are the queries of the last `pattern_hours`, or the requests if the fleet has no queries.
        """
        source = timeline.queries if self.vocabulary.searches else timeline.requests
        return Sequences.of([source], moments, self.config.sequence_length, self.config.pattern_hours * HOUR).tokens

    def best_lift(self, timeline: PassengerTimeline, moments: Moments) -> Array:
        """Return the highest lift among the patterns that each moment matches, or 0 if it matches none."""
        return best_lift(self.recent_tokens(timeline, moments), self.patterns)

    def _inputs(self, timeline: PassengerTimeline, moments: Moments, groups: set[str] | None) -> IntentInputs:
        config, vocabulary = self.config, self.vocabulary
        queries_only = config.plain_sequence and vocabulary.searches
        sources = [timeline.queries] if queries_only else [timeline.queries, timeline.requests]
        sequences = Sequences.of(sources, moments, config.sequence_length, config.sequence_days * DAY)
        makers = {
            "profile": lambda: tabular.profile(timeline, moments, vocabulary),
            "visits": lambda: tabular.visits(timeline, moments, vocabulary),
            "requests": lambda: tabular.requests(timeline, moments, config.horizon_seconds),
            "context": lambda: tabular.context(timeline, moments, vocabulary),
            "searching": lambda: tabular.searching(timeline, moments, vocabulary),
            "query_counts": lambda: self._counts(sequences, vocabulary.category_range[:_COUNTED_CATEGORIES]),
            "request_counts": lambda: self._counts(sequences, range(1, vocabulary.category_range.start)),
            "habit": lambda: tabular.habit(timeline, moments),
            "patterns": lambda: {"best_lift": self.best_lift(timeline, moments)},
        }
        wanted = [group for group in makers if groups is None or group in groups]
        columns = {f"{group}/{name}": column for group in wanted for name, column in makers[group]().items()}
        table = np.array(list(columns.values()), np.float32).reshape(len(columns), len(moments)).T
        return IntentInputs(list(columns), table, sequences)

    def _counts(self, sequences: Sequences, tokens: range) -> tabular.Columns:
        """Count each token in the whole sequence and in its recent part, for learners that cannot read an order."""
        spans = {"all": EVER, "recent": self.config.pattern_hours * HOUR}
        return {
            f"{span} {token}": column
            for span, within in spans.items()
            for token, column in zip(tokens, sequences.counts(tokens, within).T, strict=True)
        }


def chunks(count: int, size: int = _MOMENTS_AT_ONCE) -> Iterator[slice]:
    """Yield slices that cover `count` rows, so that memory grows with `size` and not with the number of passengers."""
    return (slice(first, first + size) for first in range(0, count, size))

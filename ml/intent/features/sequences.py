"""Each passenger's latest queries and requests, in order."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ml.history.clock import DAY, HOUR, WEEK
from ml.intent.features.events import Array, Moments, PassengerEvents

TIMING_FEATURES = 6  # the size of the last axis of `Sequences.timing`


@dataclass(frozen=True)
class Sequences:
    """The latest events before each moment, as the LSTM and the pattern miner read them.

    Attributes:
        tokens: [moments, steps]. The oldest event comes first, and zeros pad the end.
        ages: [moments, steps]. The seconds from each event to its moment.
    """

    tokens: Array
    ages: Array

    @classmethod
    def of(cls, sources: list[PassengerEvents], moments: Moments, steps: int, within: float) -> Self:
        """Merge the sources' events, and keep each moment's latest `steps` of those in the last `within` seconds.

        Where two sources have an event in the same second, the first source's comes first.
        """
        windows = [(events, events.window(moments, steps, within)) for events in reversed(sources)]
        row = np.concatenate([window.row for _, window in windows])
        age = np.concatenate([window.age for _, window in windows])
        token = np.concatenate([events.values["token"][window.event] for events, window in windows])
        order = np.lexsort((age, row))
        row, count = row[order], np.bincount(row, minlength=len(moments))
        back = np.arange(len(row)) - (np.cumsum(count) - count)[row]
        step = np.minimum(count, steps)[row] - 1 - back
        kept = step >= 0
        tokens, ages = np.zeros((len(moments), steps), np.int32), np.zeros((len(moments), steps), np.float32)
        tokens[row[kept], step[kept]], ages[row[kept], step[kept]] = token[order][kept], age[order][kept]
        return cls(tokens, ages)

    def __getitem__(self, rows: Array) -> "Sequences":
        """Return these rows, less the trailing steps that are padding in all of them."""
        tokens = self.tokens[rows]
        steps = max(int(tokens.any(axis=0).sum()), 1)
        return Sequences(tokens[:, :steps], self.ages[rows, :steps])

    def counts(self, tokens: range, within: float) -> Array:
        """Count each of these tokens among the steps of the last `within` seconds, as [moments, tokens]."""
        row, step = np.nonzero((self.tokens >= tokens.start) & (self.tokens < tokens.stop) & (self.ages <= within))
        cells = row * len(tokens) + self.tokens[row, step] - tokens.start
        return np.bincount(cells, minlength=len(self.tokens) * len(tokens)).reshape(len(self.tokens), len(tokens))

    def timing(self) -> Array:
        """Return features that say when each step was, as [moments, steps, TIMING_FEATURES].

        They are the scaled logarithms of the age and of the wait since the step before, then the sine and cosine of the
        age's phase in the day and in the week.
        """
        wait = np.abs(np.diff(self.ages, axis=1, prepend=self.ages[:, :1]))
        spans = [np.log1p(span / HOUR) / 2 - 1.5 for span in (self.ages, wait)]
        phases = [wave(self.ages * (2 * np.pi / period)) for period in (DAY, WEEK) for wave in (np.sin, np.cos)]
        return np.stack(spans + phases, axis=-1)

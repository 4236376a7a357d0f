"""Each passenger's latest queries and requests, in order."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ml.intent.features.events import DAY, HOUR, WEEK, Array, Moments, PassengerEvents

TIMING = 6  # numbers that say when a step was


@dataclass(frozen=True)
class Sequences:
    tokens: Array  # [moments, steps], oldest first, then zeros
    ages: Array  # the same shape, in seconds

    @classmethod
    def of(cls, sources: list[PassengerEvents], moments: Moments, steps: int, within: float) -> Self:
        """Where two sources have an event in the same second, the first source's comes first."""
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
        """These rows, without the steps that none of them has."""
        tokens = self.tokens[rows]
        steps = max(int(tokens.any(axis=0).sum()), 1)
        return Sequences(tokens[:, :steps], self.ages[rows, :steps])

    def counts(self, kinds: range, within: float) -> Array:
        """[moments, kinds]: how often each of these tokens occurs, whatever the order."""
        row, step = np.nonzero((self.tokens >= kinds.start) & (self.tokens < kinds.stop) & (self.ages <= within))
        cells = row * len(kinds) + self.tokens[row, step] - kinds.start
        return np.bincount(cells, minlength=len(self.tokens) * len(kinds)).reshape(len(self.tokens), len(kinds))

    def timing(self) -> Array:
        """[moments, steps, TIMING]: age, the wait since the step before, and the age's phase in the day and week."""
        wait = np.abs(np.diff(self.ages, axis=1, prepend=self.ages[:, :1]))
        spans = [np.log1p(span / HOUR) / 2 - 1.5 for span in (self.ages, wait)]
        phases = [wave(self.ages * (2 * np.pi / period)) for period in (DAY, WEEK) for wave in (np.sin, np.cos)]
        return np.stack(spans + phases, axis=-1)

"""Timed events as sorted arrays, so that one passenger's past and a million's are looked up by the same code.

Times are whole seconds since 1970. An event counts at a moment only if its second is earlier.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Array = NDArray[Any]

HOUR, DAY, WEEK = 3600, 86_400, 604_800
EVER = 2**33  # more seconds than any time has


@dataclass(frozen=True)
class Moments:
    """Passengers, by their number in a timeline, each at a second."""

    who: Array
    now: Array

    def __len__(self) -> int:
        return len(self.who)

    def __getitem__(self, rows: Array | slice) -> "Moments":
        return Moments(self.who[rows], self.now[rows])


@dataclass(frozen=True)
class Window:
    """The recent events of `size` moments, flattened: an entry for each pair of moment and event, newest first."""

    size: int
    row: Array  # which moment
    event: Array  # which event
    back: Array  # 0 for a moment's newest event
    age: Array  # seconds

    def total(self, values: Array) -> Array:
        return np.bincount(self.row, values, self.size)

    def mean(self, values: Array) -> Array:
        """Of the values that are not missing."""
        known = ~np.isnan(values)
        count = self.total(known)
        return self.total(np.where(known, values, 0)) / np.where(count > 0, count, np.nan)

    def nth(self, values: Array, back: int = 0, missing: float = np.nan) -> Array:
        """[size, ...]: the value of each moment's newest event, or of the one `back` before it."""
        found = np.full((self.size, *values.shape[1:]), missing, dtype=np.float64)
        chosen = self.back == back
        found[self.row[chosen]] = values[chosen]
        return found

    def tally(self, codes: Array, kinds: int, values: Array) -> Array:
        """[size, kinds]: the totals by code. A code of -1 is left out."""
        cells = self.row * kinds + codes
        return np.bincount(cells[codes >= 0], values[codes >= 0], self.size * kinds).reshape(self.size, kinds)


@dataclass(frozen=True)
class PassengerEvents:
    key: Array  # who * EVER + second, ascending
    values: dict[str, Array]

    @classmethod
    def of(cls, who: Array, second: Array, **values: Array) -> Self:
        key = who.astype(np.int64) * EVER + second
        return cls(key, values)._take(np.argsort(key, kind="stable"))

    def count(self, moments: Moments, within: float = EVER) -> Array:
        first, end = self._range(moments, within)
        return end - first

    def window(self, moments: Moments, most: int, within: float = EVER) -> Window:
        """At most so many of each moment's latest events."""
        first, end = self._range(moments, within)
        count = np.minimum(end - first, most)
        row = np.repeat(np.arange(len(moments)), count)
        back = np.arange(len(row)) - (np.cumsum(count) - count)[row]
        event = end[row] - 1 - back
        return Window(len(moments), row, event, back, moments.now[row] - self.key[event] % EVER)

    def age_of_first(self, moments: Moments) -> Array:
        """Seconds since the earliest event, or 0 with none."""
        first, end = self._range(moments, EVER)
        age, any_yet = np.zeros(len(moments)), end > first
        age[any_yet] = moments.now[any_yet] - self.key[first[any_yet]] % EVER
        return age

    def only(self, who: int) -> Self:
        first, end = np.searchsorted(self.key, [who * EVER, (who + 1) * EVER])
        return self._take(np.arange(first, end))

    @classmethod
    def stacked(cls, parts: list[Self], firsts: Iterable[int]) -> Self:
        """One after another, with each part's passengers numbered from its `first`."""
        key = np.concatenate([part.key + first * EVER for part, first in zip(parts, firsts, strict=True)])
        return cls(key, {name: np.concatenate([part.values[name] for part in parts]) for name in parts[0].values})

    def distinct(self) -> Self:
        """Sorted and without repeats. One second's events come in an order that does not depend on their arrival."""
        order = np.argsort(self.key, kind="stable")
        same = np.diff(self.key[order]) == 0
        tied = np.flatnonzero(np.append(same, False) | np.append(False, same)) if same.any() else order[:0]
        columns = [np.nan_to_num(column[order[tied]], nan=np.inf) for column in (*self.values.values(), self.key)]
        among = np.lexsort(columns)
        order[tied] = order[tied][among]
        repeated = np.logical_and.reduce([column[among[1:]] == column[among[:-1]] for column in columns])
        return self._take(np.delete(order, tied[1:][repeated]))

    def _range(self, moments: Moments, within: float) -> tuple[Array, Array]:
        base = moments.who * EVER
        since = np.maximum(moments.now - int(min(within, EVER)), 0)
        return np.searchsorted(self.key, base + since), np.searchsorted(self.key, base + moments.now)

    def _take(self, rows: Array) -> Self:
        return type(self)(self.key[rows], {name: column[rows] for name, column in self.values.items()})


def seconds(times: pd.Series) -> Array:
    return times.dt.as_unit("us").astype("int64").to_numpy() // 1_000_000


def on_the_clock(second: Array, zone: str) -> Array:
    """Seconds since a local Monday midnight."""
    local = pd.DatetimeIndex(second.astype("datetime64[s]"), tz="UTC").tz_convert(zone).tz_localize(None)
    return (local.asi8 + 3 * DAY) % WEEK  # 1970 began on a Thursday


def km_between(lat: Array, lon: Array, other_lat: Array, other_lon: Array) -> Array:
    return 111.2 * np.hypot(lat - other_lat, (lon - other_lon) * np.cos(np.radians(lat)))

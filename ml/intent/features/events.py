"""Timed events as sorted arrays, so that one passenger's past and a million's are looked up by the same code.

Times are whole seconds since 1970. An event counts at a moment only if its second is earlier.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

EVER = 2**33  # more seconds than any time has: both the stride of a key, and a span with no limit


@dataclass(frozen=True)
class Moments:
    """The points at which intent is predicted. Each is one passenger at one time.

    Attributes:
        who: Each passenger's number, which is their position in `PassengerTimeline.passengers`.
        now: Each time, in seconds since 1970.
    """

    who: Array
    now: Array

    def __len__(self) -> int:
        return len(self.who)

    def __getitem__(self, rows: Array | slice) -> "Moments":
        return Moments(self.who[rows], self.now[rows])


@dataclass(frozen=True)
class Window:
    """The recent events of several moments, flattened to one entry for each pair of moment and event, newest first.

    The methods take `values` with an element for each entry, and return a row for each moment.

    Attributes:
        size: The number of moments.
        row: Each entry's moment.
        event: Each entry's position in its `PassengerEvents`.
        back: 0 for a moment's newest event, 1 for the one before it, and so on.
        age: The seconds from the event to the moment.
    """

    size: int
    row: Array
    event: Array
    back: Array
    age: Array

    def total(self, values: Array) -> Array:
        """Return the sum of each moment's values."""
        return np.bincount(self.row, values, self.size)

    def mean(self, values: Array) -> Array:
        """Return the mean of each moment's values that are not missing, or NaN if it has none."""
        known = ~np.isnan(values)
        count = self.total(known)
        return self.total(np.where(known, values, 0)) / np.where(count > 0, count, np.nan)

    def nth(self, values: Array, back: int = 0, missing: float = np.nan) -> Array:
        """Return the value of each moment's newest event, or of the one `back` before it, or else `missing`."""
        found = np.full((self.size, *values.shape[1:]), missing, dtype=np.float64)
        chosen = self.back == back
        found[self.row[chosen]] = values[chosen]
        return found

    def totals_by_code(self, codes: Array, kinds: int, values: Array) -> Array:
        """Return each moment's sum for each code, as [size, kinds]. An entry whose code is -1 is left out."""
        cells = self.row * kinds + codes
        return np.bincount(cells[codes >= 0], values[codes >= 0], self.size * kinds).reshape(self.size, kinds)


@dataclass(frozen=True)
class PassengerEvents:
    """The events of one source, sorted by passenger and then by time.

    Attributes:
        key: Each event's `who * EVER + second`, ascending, so that one binary search finds a passenger and a time.
        values: The events' other columns, in the same order.
    """

    key: Array
    values: dict[str, Array]

    @classmethod
    def of(cls, who: Array, second: Array, **values: Array) -> Self:
        """Sort events that are given by passenger number, second and any further columns."""
        key = who.astype(np.int64) * EVER + second
        return cls(key, values)._take(np.argsort(key, kind="stable"))

    def count(self, moments: Moments, within: float = EVER) -> Array:
        """Count each passenger's events in the `within` seconds before their moment."""
        first, end = self._range(moments, within)
        return end - first

    def window(self, moments: Moments, most: int, within: float = EVER) -> Window:
        """Return each passenger's latest events in the `within` seconds before their moment, up to `most` of them."""
        first, end = self._range(moments, within)
        count = np.minimum(end - first, most)
        row = np.repeat(np.arange(len(moments)), count)
        back = np.arange(len(row)) - (np.cumsum(count) - count)[row]
        event = end[row] - 1 - back
        return Window(len(moments), row, event, back, moments.now[row] - self.key[event] % EVER)

    def age_of_first(self, moments: Moments) -> Array:
        """Return the seconds from each passenger's first event to their moment, or 0 if they have had none."""
        first, end = self._range(moments, EVER)
        age, any_yet = np.zeros(len(moments)), end > first
        age[any_yet] = moments.now[any_yet] - self.key[first[any_yet]] % EVER
        return age

    def followed_by(self, other: Self) -> Self:
        """Return these events and then the others, without sorting."""
        values = {name: np.concatenate([column, other.values[name]]) for name, column in self.values.items()}
        return type(self)(np.concatenate([self.key, other.key]), values)

    def distinct(self) -> Self:
        """Return the events sorted and without exact repeats.

        Events of the same second are ordered by their values, so that the order does not depend on their arrival.
        """
        order = np.argsort(self.key, kind="stable")
        same = np.diff(self.key[order]) == 0
        tied = np.flatnonzero(np.append(same, False) | np.append(False, same)) if same.any() else order[:0]
        columns = [np.nan_to_num(column[order[tied]], nan=np.inf) for column in (*self.values.values(), self.key)]
        tie_order = np.lexsort(columns)
        order[tied] = order[tied][tie_order]
        repeated = np.logical_and.reduce([column[tie_order[1:]] == column[tie_order[:-1]] for column in columns])
        return self._take(np.delete(order, tied[1:][repeated]))

    def _range(self, moments: Moments, within: float) -> tuple[Array, Array]:
        """Return where each moment's events start and end in `key`."""
        base = moments.who * EVER
        since = np.maximum(moments.now - int(min(within, EVER)), 0)
        return np.searchsorted(self.key, base + since), np.searchsorted(self.key, base + moments.now)

    def _take(self, rows: Array) -> Self:
        return type(self)(self.key[rows], {name: column[rows] for name, column in self.values.items()})

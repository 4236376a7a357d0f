"""As-of joins, which look only backwards in time. A missing key matches nothing."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Times = NDArray[np.datetime64]
_SIZE_RATIO = 4


class Tally(NamedTuple):
    """A summary of one value over each row's earlier events.

    Attributes:
        total: The sum over all of them, or 0 if there are none.
        recent: The mean over the last few, or NaN if there are none.
    """

    total: Floats
    recent: Floats


class EventIndex:
    """Events sorted by key and then by time, so that those of any key before any time can be found quickly.

    Args:
        key: Whose each event is, as a small integer. An event whose key is -1, for missing, is left out.
        at: The time of each event.

    Attributes:
        order: The events' row numbers, in that sorted order.
    """

    def __init__(self, key: Ints, at: Times) -> None:
        keyed = np.flatnonzero(key >= 0)
        by_time, self._stride = keyed[np.argsort(at[keyed], kind="stable")], len(keyed) + 1
        self._times = at[by_time]
        # One integer holds both an event's key and its rank in time, so that one binary search finds both.
        self._sort_keys = np.sort(key[by_time] * self._stride + np.arange(len(keyed)))
        self._key_starts = np.append(0, np.bincount(key[keyed]).cumsum())
        self.order = by_time[self._sort_keys % self._stride]

    def before(self, key: Ints, at: Times, *, inclusive: bool = False) -> "EarlierEvents":
        """Find, for each pair of key and time, that key's events before that time, or also at it if `inclusive`."""
        known = np.flatnonzero((key >= 0) & (key < len(self._key_starts) - 1))
        passed = np.searchsorted(self._times, at[known], side="right" if inclusive else "left")
        sought = key[known] * self._stride + passed
        ascending = np.argsort(sought)  # searches in order stay in the cache
        ends, count = np.zeros((2, len(key)), np.int64)
        ends[known[ascending]] = np.searchsorted(self._sort_keys, sought[ascending])
        count[known] = ends[known] - self._key_starts[key[known]]
        return EarlierEvents(self, ends * (count > 0), count)

    def running_totals(self, value: Floats) -> Floats:
        """Return a leading 0, then the cumulative sums of the events' values in the index's order.

        The sums restart at each key, so that no later event can move even the last bit of an earlier tally.
        """
        key = self._sort_keys // self._stride
        return np.append(0.0, pd.Series(value[self.order]).groupby(key, sort=False).cumsum())


@dataclass(frozen=True)
class EarlierEvents:
    """The result of `EventIndex.before`: for each row that was asked about, the earlier events of its key.

    Attributes:
        index: The index that was searched.
        ends: The position in `index.order` just after those events, or 0 if there are none.
        count: How many such events there are.
    """

    index: EventIndex
    ends: Ints
    count: Ints

    def tally(self, value: Floats, last: int = 3) -> Tally:
        """Sum `value`, a number for each event, over each row's earlier events, and average the `last` few."""
        running, count = self.index.running_totals(value), self.count
        total, older = running[self.ends], running[(self.ends - last) * (count > last)]
        return Tally(total, (total - older) / np.where(count > 0, np.minimum(count, last), np.nan))

    def latest(self) -> Ints:
        """Return the row number of each row's latest earlier event, or -1 if it has none."""
        return np.append(-1, self.index.order)[self.ends]


def by_owner_and_time(owner: Ints, at: Times | Floats) -> Ints:
    """Return the order of `np.lexsort((at, owner))`, several times sooner if the times are nearly in order."""
    by_time, count = np.argsort(at, kind="stable"), max(len(at), 1)
    return by_time[np.sort(owner[by_time].astype(np.int64) * count + np.arange(len(at))) % count]


def profile_at(profile: pd.DataFrame, asked: pd.DataFrame, key: str) -> pd.DataFrame:
    """Return each person's attributes as they were last stated at or before a given time.

    Args:
        profile: Statements about people: the column `key`, a time in `as_of` or else in `at`, and the attributes. An
            empty cell leaves the earlier value standing.
        asked: The people and times to look up, in the columns `key` and `at`.
        key: The name of the id column.

    Returns:
        The attributes, with the index of `asked`. They are missing where nothing had been stated yet.
    """
    dated = "as_of" if "as_of" in profile else "at"
    attributes = list(profile.columns.drop([key, dated]))
    if not attributes:
        return pd.DataFrame(index=asked.index, columns=profile.columns[:0])
    asked_person, people = pd.factorize(asked[key])
    person = positions(profile[key], people)
    rows = np.flatnonzero(person >= 0)
    person, states = person[rows], profile[attributes].reset_index(drop=True)
    index = EventIndex(person, as_datetime64(profile[dated])[rows])
    if np.bincount(person).max(initial=0) > 1:  # an empty cell erases nothing
        states = states.iloc[rows[index.order]].groupby(person[index.order]).ffill()
    latest = index.before(asked_person, as_datetime64(asked["at"]), inclusive=True).latest()
    return states.reindex(np.append(rows, -1)[latest]).set_axis(asked.index)


def positions(ids: pd.Series | pd.Index, among: pd.Series | pd.Index | list[str]) -> Ints:
    """Return the first position of each id in `among`, or -1 if it is missing or not there.

    Ids are compared as text. Unlike `Index.get_indexer`, this makes no Python string of any of them.
    """
    sought, known = (
        pa.array(texts if isinstance(texts, list) or texts.dtype == "str" else texts.astype("str"), pa.large_string())
        for texts in (ids, among)
    )
    if len(known) <= _SIZE_RATIO * len(sought):
        return _first_positions(sought, known)
    # Hashing a few and looking up the many is several times quicker than the other way round.
    found = np.flatnonzero(pc.is_in(known, sought, skip_nulls=True).to_numpy(zero_copy_only=False))
    return np.append(found, -1)[_first_positions(sought, known.take(found))]


def _first_positions(sought: pa.Array, known: pa.Array) -> Ints:
    return pc.index_in(sought, known, skip_nulls=True).fill_null(-1).to_numpy().astype(np.int64)


def as_datetime64(times: pd.Series) -> Times:
    """Return the times as the NumPy array that `EventIndex` takes: in microseconds, and in UTC if they have a zone."""
    return times.to_numpy("datetime64[us]")

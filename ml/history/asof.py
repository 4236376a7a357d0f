"""Joins that look only backwards in time. A missing key matches nothing."""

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
_FAR_MORE = 4


class Tally(NamedTuple):
    total: Floats
    recent: Floats  # the mean of the last few


class EventIndex:
    """Events in order of their key and then their time. A key is a small number, or -1 where it is missing."""

    def __init__(self, key: Ints, at: Times) -> None:
        keyed = np.flatnonzero(key >= 0)
        by_time, self._stride = keyed[np.argsort(at[keyed], kind="stable")], len(keyed) + 1
        self._times = at[by_time]
        self._places = np.sort(key[by_time] * self._stride + np.arange(len(keyed)))
        self._firsts = np.append(0, np.bincount(key[keyed]).cumsum())
        self.order = by_time[self._places % self._stride]

    def before(self, key: Ints, at: Times, *, inclusive: bool = False) -> "EarlierEvents":
        known = np.flatnonzero((key >= 0) & (key < len(self._firsts) - 1))
        passed = np.searchsorted(self._times, at[known], side="right" if inclusive else "left")
        sought = key[known] * self._stride + passed
        rising = np.argsort(sought)  # searches in order stay in the cache
        ends, count = np.zeros((2, len(key)), np.int64)
        ends[known[rising]] = np.searchsorted(self._places, sought[rising])
        count[known] = ends[known] - self._firsts[key[known]]
        return EarlierEvents(self, ends * (count > 0), count)

    def running(self, value: Floats) -> Floats:
        """Sums run within a key, so that no later event can move even the last bit of an earlier tally."""
        return np.append(0.0, pd.Series(value[self.order]).groupby(self._places // self._stride, sort=False).cumsum())


@dataclass(frozen=True)
class EarlierEvents:
    """For each row that was asked about, the earlier events of its key."""

    timeline: EventIndex
    ends: Ints  # where they end in the timeline's order; 0 if there are none
    count: Ints

    def tally(self, value: Floats, last: int = 3) -> Tally:
        """`value` has a number for each event."""
        running, count = self.timeline.running(value), self.count
        total, older = running[self.ends], running[(self.ends - last) * (count > last)]
        return Tally(total, (total - older) / np.where(count > 0, np.minimum(count, last), np.nan))

    def latest(self) -> Ints:
        """The last of the events, or -1."""
        return np.append(-1, self.timeline.order)[self.ends]


def profile_at(profile: pd.DataFrame, asked: pd.DataFrame, key: str) -> pd.DataFrame:
    """Each person's attributes as last stated at or before `at`. A profile is dated by `as_of`, or else by `at`."""
    dated = "as_of" if "as_of" in profile else "at"
    attributes = list(profile.columns.drop([key, dated]))
    if not attributes:
        return pd.DataFrame(index=asked.index, columns=profile.columns[:0])
    asked_person, people = pd.factorize(asked[key])
    person = positions(profile[key], people)
    rows = np.flatnonzero(person >= 0)
    person, at, states = person[rows], times(profile[dated])[rows], profile[attributes].reset_index(drop=True)
    timeline = EventIndex(person, at)
    if np.bincount(person).max(initial=0) > 1:  # an empty cell erases nothing
        states = states.iloc[rows[timeline.order]].groupby(person[timeline.order]).ffill()
    latest = timeline.before(asked_person, times(asked["at"]), inclusive=True).latest()
    return states.reindex(np.append(rows, -1)[latest]).set_axis(asked.index)


def positions(ids: pd.Series | pd.Index, among: pd.Series | pd.Index | list[str]) -> Ints:
    """Where each text first stands in `among`, or -1. Unlike `get_indexer`, it makes no Python string of any."""
    sought, known = (
        pa.array(texts if isinstance(texts, list) or texts.dtype == "str" else texts.astype("str"), pa.large_string())
        for texts in (ids, among)
    )
    if len(known) <= _FAR_MORE * len(sought):
        return _first_places(sought, known)
    # Hashing a few and looking up the many is several times quicker than the other way round.
    found = np.flatnonzero(pc.is_in(known, sought, skip_nulls=True).to_numpy(zero_copy_only=False))
    return np.append(found, -1)[_first_places(sought, known.take(found))]


def _first_places(sought: pa.Array, known: pa.Array) -> Ints:
    return pc.index_in(sought, known, skip_nulls=True).fill_null(-1).to_numpy().astype(np.int64)


def times(moments: pd.Series) -> Times:
    return moments.to_numpy("datetime64[us]")

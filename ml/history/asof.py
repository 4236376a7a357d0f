"""Joins that look only backwards in time. A missing key matches nothing."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Ints = NDArray[np.int64]


def tally_before(events: pd.DataFrame, asked: pd.DataFrame, keys: list[str], *, last: int = 3) -> pd.DataFrame:
    """The `count` and `total` of each key's earlier `value`s, and the `recent` mean of the last few."""
    value, (group, asked_group) = events["value"].to_numpy(np.float64), _groups(events, asked, keys)
    usable = np.flatnonzero((group >= 0) & ~np.isnan(value))
    order, ends, count = _earlier(group[usable], _times(events)[usable], asked_group, _times(asked), inclusive=False)
    # Sums run within a key, so that no later event can move even the last bit of an earlier tally.
    running = np.append(0.0, pd.Series(value[usable[order]]).groupby(group[usable[order]], sort=False).cumsum())
    total, older = running[ends * (count > 0)], running[(ends - last) * (count > last)]
    recent = (total - older) / np.where(count > 0, np.minimum(count, last), np.nan)
    return pd.DataFrame({"count": count.astype(float), "total": total, "recent": recent}, asked.index)


def profile_at(profile: pd.DataFrame, asked: pd.DataFrame, key: str) -> pd.DataFrame:
    """Each person's attributes as last stated at or before `at`."""
    states = profile.rename(columns={"as_of": "at"}).sort_values("at", kind="stable", ignore_index=True)
    attributes = list(states.columns.drop([key, "at"]))
    if not attributes:
        return pd.DataFrame(index=asked.index, columns=profile.columns[:0])
    group, asked_group = _groups(states, asked, [key])
    order, ends, count = _earlier(group, _times(states), asked_group, _times(asked), inclusive=True)
    latest = np.append(-1, order)[ends * (count > 0)]
    return states.groupby(key)[attributes].ffill().reindex(latest).set_axis(asked.index)


def _groups(events: pd.DataFrame, asked: pd.DataFrame, keys: list[str]) -> tuple[Ints, Ints]:
    """A number for each row of both, the same where the keys are, and -1 where one is missing."""
    group, missing = np.zeros(len(events) + len(asked), np.int64), np.zeros(len(events) + len(asked), bool)
    for key in keys:
        codes, known = pd.factorize(pd.concat([events[key], asked[key]], ignore_index=True))
        group, missing = pd.factorize(group * len(known) + codes)[0], missing | (codes < 0)
    group[missing] = -1
    return group[: len(events)], group[len(events) :]


def _times(frame: pd.DataFrame) -> NDArray[np.datetime64]:
    return frame["at"].to_numpy("datetime64[us]")


def _earlier(
    group: Ints, at: NDArray[np.datetime64], asked_group: Ints, asked_at: NDArray[np.datetime64], *, inclusive: bool
) -> tuple[Ints, Ints, Ints]:
    """The events' order by group and time; and for each asked row, where in it its earlier ones end, and how many."""
    by_time, stride = np.argsort(at, kind="stable"), len(at) + 1
    places = np.sort(group[by_time] * stride + np.arange(len(at)))
    passed = np.searchsorted(at[by_time], asked_at, side="right" if inclusive else "left")
    starts, ends = (np.searchsorted(places, asked_group * stride + offset) for offset in (0, passed))
    return by_time[places % stride], ends, np.where(asked_group < 0, 0, ends - starts)

"""Joins that look only backwards in time."""

import numpy as np
import pandas as pd


def latest_before(
    states: pd.DataFrame, asked: pd.DataFrame, keys: list[str], *, inclusive: bool = False
) -> pd.DataFrame:
    """For each row of `asked`, the last row of `states` with the same keys and an earlier `at`; missing if none.

    `states` is in time order. A missing key matches nothing.
    """
    both = pd.concat([states[keys], asked[keys]], ignore_index=True)
    group = both.groupby(keys, sort=False).ngroup().fillna(-1).to_numpy(np.int64)
    right = states.drop(columns=keys).assign(group=group[: len(states)])
    left = asked[["at"]].astype(states["at"].dtype).assign(group=group[len(states) :], row=np.arange(len(asked)))
    joined = pd.merge_asof(
        left.sort_values("at", kind="stable"),
        right[right["group"] >= 0],
        on="at",
        by="group",
        allow_exact_matches=inclusive,
    )
    return joined.sort_values("row").drop(columns=["at", "group", "row"]).set_axis(asked.index)


def tally_before(events: pd.DataFrame, asked: pd.DataFrame, keys: list[str], *, last: int = 3) -> pd.DataFrame:
    """The `count` and `total` of each key's earlier `value`s, and the `recent` mean of the last few."""
    events = events.dropna(subset=[*keys, "value"]).sort_values("at", kind="stable")
    key = events.groupby(keys, sort=False).ngroup()
    # Sums run within a key, so that no later event can move even the last bit of an earlier tally.
    total = events["value"].groupby(key).cumsum()
    count = key.groupby(key).cumcount() + 1.0
    recent = (total - total.groupby(key).shift(last, fill_value=0.0)) / count.clip(upper=last)
    states = events[[*keys, "at"]].assign(count=count, total=total, recent=recent)
    return latest_before(states, asked, keys).fillna({"count": 0.0, "total": 0.0})


def profile_at(profile: pd.DataFrame, asked: pd.DataFrame, key: str) -> pd.DataFrame:
    """Each person's attributes as last stated at or before `at`."""
    states = profile.rename(columns={"as_of": "at"}).sort_values("at", kind="stable")
    attributes = states.columns.drop([key, "at"])
    if len(attributes):
        states[attributes] = states.groupby(key)[list(attributes)].ffill()
    return latest_before(states, asked, [key], inclusive=True)

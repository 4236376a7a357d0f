"""The workspace at a glance."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ml.history.strays import usual_span
from ridegraph.views.snapshot import Snapshot, cached_view
from ridegraph.workspace.record.loads import read_log

_PERIODS = {"day": (45, "D"), "week": (730, "W"), "month": (np.inf, "M")}  # each for up to so many days of data


@dataclass(frozen=True)
class Freshness:
    first: pd.Timestamp
    last: pd.Timestamp
    unscored: int  # rides that came after the current run


@cached_view
def freshness(snapshot: Snapshot) -> Freshness:
    rows = snapshot.requests
    unscored = rows.loc[rows["is_ride"] & rows["predicted_rating"].isna(), "ride_id"].nunique()
    return Freshness(*usual_span(rows["start_at"]), unscored)


@cached_view
def rating_trend(snapshot: Snapshot) -> tuple[str, pd.DataFrame]:
    """A period's name, and for each one its rides, mean rating with a 95% margin, and mean prediction if unrated."""
    rides = snapshot.requests.loc[snapshot.requests["is_ride"], ["ride_id", "start_at", "rating", "predicted_rating"]]
    first, last = usual_span(rides["start_at"])
    rides, days = rides[rides["start_at"].between(first, last)], (last - first).days
    name, code = next((name, code) for name, (most, code) in _PERIODS.items() if days <= most)
    rides["predicted_rating"] = rides["predicted_rating"].where(rides["rating"].isna())
    rides["ride_id"] = ~rides["ride_id"].duplicated()  # a shared ride counts once
    trend = rides.groupby(rides["start_at"].dt.to_period(code)).agg(
        rides=("ride_id", "sum"),
        ratings=("rating", "count"),
        mean_rating=("rating", "mean"),
        predicted_for_unrated=("predicted_rating", "mean"),
    )
    trend["margin"] = 1.96 * rides["rating"].std() / np.sqrt(trend["ratings"].where(trend["ratings"] > 0))
    return name, trend.to_timestamp().rename_axis("from").reset_index()


@cached_view
def loads(snapshot: Snapshot) -> pd.DataFrame:
    """The files loaded and not undone, latest first."""
    log = read_log(snapshot.record)
    return log.loc[~log["undone"], ["at", "file", "table", "rows_read", "added", "updated", "rejected", "warnings"]][
        ::-1
    ]

"""The Overview page's figures: how fresh the data is, the trend of the ratings, and the files loaded."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ml.history.strays import usual_span
from ml.insights.differences import means_by_group
from ridegraph.views.snapshot import Snapshot, cached_view
from ridegraph.workspace.record.loads import read_log

_PERIODS = {"day": (45, "D"), "week": (730, "W"), "month": (np.inf, "M")}  # each for up to so many days of data


@dataclass(frozen=True)
class Freshness:
    """How recent the requests are.

    Attributes:
        first: The local time of the earliest request, leaving out stray dates far from the rest.
        last: That of the latest.
    """

    first: pd.Timestamp
    last: pd.Timestamp


@cached_view
def freshness(snapshot: Snapshot) -> Freshness:
    """Return the span of the stored requests."""
    return Freshness(*usual_span(snapshot.requests["start_at"]))


@cached_view
def rating_trend(snapshot: Snapshot) -> tuple[str, pd.DataFrame]:
    """Return "day", "week" or "month", whichever suits the span of the rides, and a row for each such period.

    A row has the period's start (`from`), its `rides` and `ratings`, the `mean_rating` with its 95% `margin`, and the
    mean prediction for its unrated rides (`predicted_for_unrated`).
    """
    columns = ["ride_id", "passenger_id", "start_at", "rating", "predicted_rating"]
    rides = snapshot.requests.loc[snapshot.requests["is_ride"], columns]
    first, last = usual_span(rides["start_at"])
    rides, days = rides[rides["start_at"].between(first, last)], (last - first).days
    name, code = next((name, code) for name, (most, code) in _PERIODS.items() if days <= most)
    rides["predicted_rating"] = rides["predicted_rating"].where(rides["rating"].isna())
    rides["ride_id"] = ~rides["ride_id"].duplicated()  # a shared ride counts once
    periods = rides["start_at"].dt.to_period(code)
    trend = rides.groupby(periods).agg(
        rides=("ride_id", "sum"),
        ratings=("rating", "count"),
        mean_rating=("rating", "mean"),
        predicted_for_unrated=("predicted_rating", "mean"),
    )
    trend["margin"] = means_by_group(rides["rating"], periods, rides["passenger_id"])["margin"]
    return name, trend.to_timestamp().rename_axis("from").reset_index()


@cached_view
def loads(snapshot: Snapshot) -> pd.DataFrame:
    """Return the files that were loaded and not undone, latest first."""
    log = read_log(snapshot.record)
    columns = ["at", "file", "table", "rows_read", "added", "updated", "rejected", "warnings"]
    return log.loc[~log["undone"], columns][::-1]

"""What passengers had done by a moment, and what they did after it.

`requests` has a row for each passenger's request: passenger_id, at (when it was made), start_at, end_at, both ends'
places, fare, and whether it was `cancelled` or they `rode`.
"""

import math

import numpy as np
import pandas as pd
from sklearn.neighbors import BallTree

from ml.history.strays import usual_span

_EARTH_KM = 6371.0
_WEEK = pd.Timedelta(days=7)
_LONGEST_RIDE = pd.Timedelta(hours=12)  # exports hold rides that were closed days late


def open_bookings(requests: pd.DataFrame, at: pd.Timestamp) -> pd.Index:
    """Those waiting for a pickup or on their way, to whom a coupon would pay for a ride already sold."""
    unfinished = (requests["end_at"].fillna(requests["start_at"]) >= at) & (requests["start_at"] > at - _LONGEST_RIDE)
    return pd.Index(requests.loc[(requests["at"] < at) & unfinished & ~requests["cancelled"], "passenger_id"])


def days_since_ride(requests: pd.DataFrame, at: pd.Timestamp) -> pd.Series:
    """By passenger, for those who have ridden."""
    rides = requests[requests["rode"] & (requests["start_at"] < at)]
    return (at - rides.groupby("passenger_id")["start_at"].max()) / pd.Timedelta(days=1)


def last_seen_near(
    requests: pd.DataFrame, queries: pd.DataFrame, at: pd.Timestamp, places: np.ndarray, km: float
) -> pd.Index:
    """Those whose last known position, at a pickup, drop-off or map query, is within `km` of a (lat, lon)."""
    rides = requests[requests["rode"]]
    # Where the time of a drop-off is unknown it shares its pickup's, and comes after it by being listed later.
    ends = ((requests, "start", requests["start_at"]), (rides, "end", rides["end_at"].fillna(rides["start_at"])))
    seen = pd.concat(
        [
            rows[["passenger_id"]].assign(at=when, lat=rows[f"{end}_lat"], lon=rows[f"{end}_lon"])
            for rows, end, when in ends
        ]
        + [queries[["passenger_id", "at", "lat", "lon"]]]
    ).dropna()
    last = seen[seen["at"] < at].sort_values("at", kind="stable").drop_duplicates("passenger_id", keep="last")
    if last.empty:
        return pd.Index(last["passenger_id"])
    angles, _ = BallTree(np.radians(places), metric="haversine").query(np.radians(last[["lat", "lon"]].to_numpy()))
    return pd.Index(last.loc[angles[:, 0] * _EARTH_KM <= km, "passenger_id"])


def outcomes_between(requests: pd.DataFrame, ids: pd.Series, start: pd.Timestamp, end: pd.Timestamp) -> pd.DataFrame:
    """`rode`, `rides`, `spend` and `requested` for each id. A ride counts when it was asked for."""
    made = requests[requests["at"].between(start, end, inclusive="left")]
    each = pd.DataFrame({"rides": made["rode"], "spend": made["fare"].where(made["rode"]), "requested": True})
    totals = each.groupby(made["passenger_id"]).sum().reindex(ids, fill_value=0).set_axis(ids.index)
    return totals.assign(rode=totals["rides"] > 0, requested=totals["requested"] > 0).astype("float64")


def expected_ride_rate(requests: pd.DataFrame, ids: pd.Index, at: pd.Timestamp, hours: float) -> float | None:
    """The share of `ids` who should ride within `hours`, going by passengers with like habits in the weeks before.

    Their own past would not do, as it is often why they were chosen: the lapsed have not ridden, yet some will.
    None if no span of that length has passed yet.
    """
    span, first = pd.Timedelta(hours=hours), usual_span(requests["at"])[0]
    weeks = math.ceil(span / _WEEK) + np.arange(4)
    starts = [start for start in (at - _WEEK * int(n) for n in weeks) if start > first] or [at - span]
    if not starts[0] > first:
        return None
    trials = []
    for start in starts:
        known = pd.Series(requests.loc[requests["at"] < start, "passenger_id"].unique())
        rode = outcomes_between(requests, known, start, start + span)["rode"]
        trials.append(_habits(requests, pd.Index(known), start).assign(rode=rode.to_numpy()))
    past = pd.concat(trials)
    overall = (past["rode"].sum() + 0.5) / (len(past) + 1)  # off 0 and 1, where any effect would look detectable
    alike = past.groupby(["recency", "frequency"])["rode"].agg(["sum", "count"])
    members = _habits(requests, ids, at).join(alike, on=["recency", "frequency"]).fillna(0)
    return float(((members["sum"] + overall) / (members["count"] + 1)).mean())


def _habits(requests: pd.DataFrame, ids: pd.Index, at: pd.Timestamp) -> pd.DataFrame:
    """Days since the last ride, and rides in four weeks, each in a few bands. Never having ridden is a band too."""
    lately = requests["rode"] & requests["start_at"].between(at - 4 * _WEEK, at, inclusive="left")
    rides = requests.loc[lately, "passenger_id"].value_counts().reindex(ids, fill_value=0)
    idle = days_since_ride(requests, at).reindex(ids, fill_value=-1)
    return pd.DataFrame(
        {"recency": np.digitize(idle, [0, 2, 7, 28, 90]), "frequency": np.digitize(rides, [2, 4, 8, 16, 32])}
    )

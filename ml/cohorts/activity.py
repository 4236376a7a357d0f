"""What passengers had done by a moment, and what they did after it.

Throughout, `requests` has a row for each passenger's request. Its columns are `passenger_id`, `at` (when it was made),
`start_at`, `end_at`, the latitude and longitude of both ends, `fare`, `discount`, and whether it was `cancelled` or
they `rode`.
"""

import math

import numpy as np
import pandas as pd
from sklearn.neighbors import BallTree

from ml.history.distance import EARTH_RADIUS_KM
from ml.history.strays import usual_span

_WEEK = pd.Timedelta(days=7)
_LONGEST_RIDE = pd.Timedelta(hours=12)  # exports hold rides that were closed days late


def open_bookings(requests: pd.DataFrame, at: pd.Timestamp) -> pd.Index:
    """Return the passengers who await a pickup or are on their way, whose coupon would pay for a ride already sold."""
    unfinished = (requests["end_at"].fillna(requests["start_at"]) >= at) & (requests["start_at"] > at - _LONGEST_RIDE)
    return pd.Index(requests.loc[(requests["at"] < at) & unfinished & ~requests["cancelled"], "passenger_id"])


def days_since_ride(requests: pd.DataFrame, at: pd.Timestamp) -> pd.Series:
    """Return the days from each passenger's last ride to `at`, by passenger. Those who had not ridden are missing."""
    rides = requests[requests["rode"] & (requests["start_at"] < at)]
    return (at - rides.groupby("passenger_id")["start_at"].max()) / pd.Timedelta(days=1)


def last_seen_near(
    requests: pd.DataFrame, queries: pd.DataFrame, at: pd.Timestamp, places: np.ndarray, km: float
) -> pd.Index:
    """Return the passengers whose last known position before `at` is within `km` of any of the places.

    Positions come from pickups, drop-offs and map queries. A drop-off whose time is unknown counts as coming just after
    its pickup.

    Args:
        requests: The ride requests.
        queries: The map queries, with `passenger_id`, `at`, `lat` and `lon`.
        at: Only earlier positions count.
        places: [places, 2] latitudes and longitudes, in degrees.
        km: The greatest distance, along a great circle.
    """
    rides = requests.assign(end_at=requests["end_at"].fillna(requests["start_at"]))[requests["rode"]]
    columns = ["passenger_id", "at", "lat", "lon"]
    pickups = requests[["passenger_id", "start_at", "start_lat", "start_lon"]].set_axis(columns, axis="columns")
    drop_offs = rides[["passenger_id", "end_at", "end_lat", "end_lon"]].set_axis(columns, axis="columns")
    seen = pd.concat([pickups, drop_offs, queries[columns]]).dropna()
    last = seen[seen["at"] < at].sort_values("at", kind="stable").drop_duplicates("passenger_id", keep="last")
    if last.empty:
        return pd.Index(last["passenger_id"])
    angles, _ = BallTree(np.radians(places), metric="haversine").query(np.radians(last[["lat", "lon"]].to_numpy()))
    return pd.Index(last.loc[angles[:, 0] * EARTH_RADIUS_KM <= km, "passenger_id"])


def outcomes_between(requests: pd.DataFrame, ids: pd.Series, start: pd.Timestamp, end: pd.Timestamp) -> pd.DataFrame:
    """Return what each of these passengers did from `start` until just before `end`. A ride counts when requested.

    Returns:
        A frame of floats with the index of `ids`. `rides` is a count, `spend` is the sum of those rides' fares, and
            `rode` and `requested` are 1 or 0.
    """
    made = requests[requests["at"].between(start, end, inclusive="left")]
    each = pd.DataFrame({"rides": made["rode"], "spend": made["fare"].where(made["rode"]), "requested": True})
    totals = each.groupby(made["passenger_id"]).sum().reindex(ids, fill_value=0).set_axis(ids.index)
    return totals.assign(rode=totals["rides"] > 0, requested=totals["requested"] > 0).astype("float64")


def habits_before(requests: pd.DataFrame, ids: pd.Index, at: pd.Timestamp, hours: float) -> pd.DataFrame:
    """Return how each passenger had ridden before `at`, from the requests that had been made and had begun by then.

    Returns:
        Floats indexed by `ids`. `recent_spans_ridden` counts those of the last eight spans of so many `hours` that had
            a ride, and `same_hours_ridden` those of the last four weeks that had one in the same hours. The days and
            the means are missing for a passenger who had not ridden.
    """
    past = requests[(requests["at"] < at) & (requests["start_at"] < at)]
    rides = past[past["rode"]]
    who, days = rides["passenger_id"], (at - rides["at"]) / pd.Timedelta(days=1)
    spans, weeks = days * 24 // hours, np.ceil(days / 7)
    sums = {f"rides_in_{n}_days": days <= n for n in (7, 28, 91)}
    sums |= {"rides_in_all": days.notna(), "spend_in_28_days": rides["fare"].where(days <= 28)}
    periods = {
        "recent_spans_ridden": spans.where(spans < 8),
        "same_hours_ridden": weeks.where((weeks <= 4) & (-days % 7 * 24 < hours)),
    }
    counts = pd.DataFrame(sums).groupby(who).sum().join(pd.DataFrame(periods).groupby(who).nunique())
    each = rides[["fare"]].assign(days=days, discounted=rides["discount"] > 0, weekend=rides["at"].dt.day_of_week >= 5)
    usual = each.groupby(who).agg(
        days_since_ride=("days", "min"),
        days_since_first_ride=("days", "max"),
        mean_fare=("fare", "mean"),
        share_discounted=("discounted", "mean"),
        share_at_weekends=("weekend", "mean"),
    )
    cancelled = past.groupby("passenger_id")["cancelled"].mean().rename("share_cancelled")
    parts = counts.reindex(ids, fill_value=0), usual.reindex(ids), cancelled.reindex(ids)
    return pd.concat(parts, axis="columns").astype("float64")


def ride_chances(requests: pd.DataFrame, ids: pd.Index, at: pd.Timestamp, hours: float) -> pd.Series | None:
    """Estimate each passenger's chance of riding within `hours` of `at` with no coupon.

    Their own past would not do, as it is often why they were chosen: the lapsed have not ridden, yet some will. So each
    gets the ride rate of the passengers who had like habits at the same hours of up to four earlier weeks, shrunk
    towards everyone's rate. With less history than that, the hours just before `at` are used.

    Returns:
        Those rates, indexed by `ids`, or None if no span of that length has passed yet.
    """
    span, first = pd.Timedelta(hours=hours), usual_span(requests["at"])[0]
    weeks = math.ceil(span / _WEEK) + np.arange(4)
    starts = [start for start in (at - _WEEK * int(n) for n in weeks) if start > first] or [at - span]
    if not starts[0] > first:
        return None
    periods = []
    for start in starts:
        known = pd.Series(requests.loc[requests["at"] < start, "passenger_id"].unique())
        rode = outcomes_between(requests, known, start, start + span)["rode"]
        periods.append(_habit_bands(requests, pd.Index(known), start).assign(rode=rode.to_numpy()))
    past = pd.concat(periods)
    overall = (past["rode"].sum() + 0.5) / (len(past) + 1)  # off 0 and 1, where any effect would look detectable
    alike = past.groupby(["recency", "frequency"])["rode"].agg(["sum", "count"])
    members = _habit_bands(requests, ids, at).join(alike, on=["recency", "frequency"]).fillna(0)
    return (members["sum"] + overall) / (members["count"] + 1)


def _habit_bands(requests: pd.DataFrame, ids: pd.Index, at: pd.Timestamp) -> pd.DataFrame:
    """Return bands of `recency`, by days since the last ride or none, and `frequency`, by rides in four weeks."""
    lately = requests["rode"] & requests["start_at"].between(at - 4 * _WEEK, at, inclusive="left")
    rides = requests.loc[lately, "passenger_id"].value_counts().reindex(ids, fill_value=0)
    idle = days_since_ride(requests, at).reindex(ids, fill_value=-1)
    recency, frequency = np.digitize(idle, [0, 2, 7, 28, 90]), np.digitize(rides, [2, 4, 8, 16, 32])
    return pd.DataFrame({"recency": recency, "frequency": frequency})

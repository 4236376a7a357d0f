"""One driver's, passenger's or ride's row of the tables that other pages show whole, so that the figures agree."""

from contextlib import suppress

import pandas as pd

from ridegraph.errors import InputError
from ridegraph.views.insights import reports, retention
from ridegraph.views.snapshot import Snapshot, cached_view
from ridegraph.workspace.record.coupons.cohorts import SavedCohorts
from ridegraph.workspace.record.coupons.coupon_rule import OPTED_OUT, CouponRule


def on_the_scorecard(snapshot: Snapshot, driver: str) -> pd.Series | None:
    """Return a driver's row of the Drivers page with the `mean_of_all`, or None if they are not on it."""
    with suppress(InputError, KeyError):
        table = reports.standings(snapshot.record, None)
        return table.assign(mean_of_all=table.attrs["mean"]).set_index("driver_id").loc[driver]
    return None


def risk_of_leaving(snapshot: Snapshot, passenger: str) -> pd.Series | None:
    """Return a passenger's row of the Retention page, or None if they have none."""
    with suppress(InputError):
        table = retention.passengers(snapshot, retention.HORIZON)
        return next((row for _, row in table[table["passenger_id"] == passenger].iterrows()), None)
    return None


def cohorts_of(snapshot: Snapshot, passenger: str) -> pd.DataFrame:
    """Return the `cohort`, `wave` and `arm` of each wave that a passenger is in."""
    members = SavedCohorts.read(snapshot.record).all_members
    return members.loc[members["passenger_id"] == passenger, ["cohort", "wave", "arm"]]


def has_opted_out(snapshot: Snapshot, passenger: str) -> bool:
    """Return whether a passenger is to get no coupon and no call."""
    return bool(CouponRule(snapshot.record).refusals(pd.Index([passenger]))[0] == OPTED_OUT)


@cached_view
def reasons(snapshot: Snapshot, ride: str) -> pd.DataFrame:
    """Return each `passenger_id` of a scored ride, with the `reasons` and the `flag` that the call list gives."""
    seats = snapshot.requests.loc[snapshot.requests["ride_id"] == ride].dropna(subset="predicted_rating")
    return seats[["passenger_id"]].join(snapshot.scores.reasons(seats))

"""The unrated rides most likely to have gone badly, and the drivers' standings."""

from dataclasses import dataclass
from datetime import date

import pandas as pd

from ml.insights.driver_scores import score_drivers
from ridegraph.views.snapshot import Snapshot, cached_view


@dataclass(frozen=True)
class Filters:
    first_day: date
    last_day: date
    driver: str | None = None
    least_chance: float = 0.0
    raters_only: bool = False
    once_each: bool = True


@dataclass(frozen=True)
class Shortlist:
    rides: pd.DataFrame
    unrated: int  # and scored, in those days, with that driver; one for each passenger on a ride
    expected_unhappy: float  # among them
    unscored: int  # further ones, which came after the run


@cached_view
def likely_unhappy(snapshot: Snapshot, filters: Filters, top: int) -> Shortlist:
    snapshot.trained().require_predictions()
    rows = snapshot.requests
    days = pd.Timestamp(filters.first_day), pd.Timestamp(filters.last_day) + pd.Timedelta(days=1)
    wanted = rows["is_ride"] & rows["rating"].isna()
    wanted &= rows["start_at"].between(*days, inclusive="left")
    if filters.driver:
        wanted &= rows["driver_id"] == filters.driver
    unscored = wanted & rows["unhappy_probability"].isna()
    wanted &= ~unscored
    chance = rows["unhappy_probability"][wanted]
    shown = (chance >= filters.least_chance) & (rows["prior_ratings"][wanted] >= int(filters.raters_only))
    order = chance[shown].sort_values(ascending=False, kind="stable").index
    if filters.once_each:
        passengers = rows["passenger_id"].loc[order]
        order = order[passengers.isna() | ~passengers.duplicated()]
    columns = ["unhappy_probability", "passenger_id", "driver_id", "start_at", "ride_id", "predicted_rating"]
    listed = rows.loc[order[:top], [*columns, "prior_ratings"]]
    return Shortlist(listed, len(chance), float(chance.sum()), int(unscored.sum()))


@cached_view
def riskiest(snapshot: Snapshot) -> list[str]:
    """Ride ids to suggest."""
    rows = snapshot.requests
    return rows["ride_id"][rows["unhappy_probability"].dropna().nlargest(100).index].unique().tolist()


@cached_view
def drivers(snapshot: Snapshot) -> tuple[float, pd.DataFrame]:
    """The mean rating, and the rated drivers from the lowest estimate up."""
    rows = snapshot.requests
    rides = rows.loc[rows["is_ride"], ["ride_id", "passenger_id", "driver_id", "rating", "unhappy_probability"]]
    rated = rides[rides["rating"].notna()]
    table = score_drivers(rated)
    table.insert(0, "rides", rides.groupby("driver_id")["ride_id"].nunique())
    table["unhappy_probability"] = rides[rides["rating"].isna()].groupby("driver_id")["unhappy_probability"].mean()
    return float(rated["rating"].mean()), table.sort_values("stars").reset_index()

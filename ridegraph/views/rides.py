"""The unrated rides most likely to have gone badly, and the drivers' standings."""

from dataclasses import dataclass
from datetime import date

import pandas as pd

from ml.insights.driver_scores import score_drivers
from ridegraph.views.snapshot import Snapshot, cached_view


@dataclass(frozen=True)
class Filters:
    """Which unrated rides the Rides page lists.

    Attributes:
        first_day: The first day to include, in the city's time.
        last_day: The last day to include.
        driver: The only driver to include, or None for all.
        least_chance: The lowest `unhappy_probability` to list.
        raters_only: Whether to list only passengers who had rated before.
        once_each: Whether to list only the worst ride of each passenger.
    """

    first_day: date
    last_day: date
    driver: str | None = None
    least_chance: float = 0.0
    raters_only: bool = False
    once_each: bool = True


@dataclass(frozen=True)
class Shortlist:
    """The rides to follow up, and the rides that they were chosen from. A shared ride counts for each passenger.

    Attributes:
        rides: The listed rides, with the highest `unhappy_probability` first.
        unrated: The number of scored, unrated rides of the chosen days and driver.
        expected_unhappy: How many of those are expected to be unhappy.
        unscored: The number of further unrated rides, which came after the serving run and so have no score.
    """

    rides: pd.DataFrame
    unrated: int
    expected_unhappy: float
    unscored: int


@cached_view
def likely_unhappy(snapshot: Snapshot, filters: Filters, top: int) -> Shortlist:
    """Return the `top` unrated rides that pass the filters and are most likely to have gone badly.

    Raises:
        InputError: No model that predicts ratings is serving.
    """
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
    """Return the ids of up to 100 rides that are most likely to have gone badly, to suggest in a search."""
    rows = snapshot.requests
    return rows["ride_id"][rows["unhappy_probability"].dropna().nlargest(100).index].unique().tolist()


@cached_view
def drivers(snapshot: Snapshot) -> tuple[float, pd.DataFrame]:
    """Return the overall mean rating, and a table of the rated drivers from the lowest estimate up.

    The table has the columns of `score_drivers`, each driver's `rides`, and the mean `unhappy_probability` of their
    unrated rides.
    """
    rows = snapshot.requests
    rides = rows.loc[rows["is_ride"], ["ride_id", "passenger_id", "driver_id", "rating", "unhappy_probability"]]
    rated = rides[rides["rating"].notna()]
    table = score_drivers(rated)
    table.insert(0, "rides", rides.groupby("driver_id")["ride_id"].nunique())
    table["unhappy_probability"] = rides[rides["rating"].isna()].groupby("driver_id")["unhappy_probability"].mean()
    return float(rated["rating"].mean()), table.sort_values("stars").reset_index()

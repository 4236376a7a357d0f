"""The call list, as the Rides page shows it."""

from dataclasses import dataclass

import pandas as pd

from ridegraph.ingest.schema.sheet import count
from ridegraph.jobs.insights.calls import CallList, CallRequest
from ridegraph.views.insights import retention
from ridegraph.views.snapshot import Snapshot, cached_view

DAYS = CallRequest.days


@dataclass(frozen=True)
class CallPool:
    """The rides that a call list is chosen from. A shared ride counts for each passenger.

    Attributes:
        rides: The rows of `CallList.candidates`.
        stars: The highest rating that counts as low.
        rated_low: How many of the rides were rated low.
        expected_unhappy: How many of the rest, which are unrated, are expected to be unhappy.
    """

    rides: pd.DataFrame
    stars: float
    rated_low: int
    expected_unhappy: float

    def in_words(self) -> str:
        """Return the counts in a sentence or two."""
        low, unrated = f"{self.stars:g} stars or fewer", len(self.rides) - self.rated_low
        sentences = [f"{count(self.rated_low, 'ride')} of these days got {low}."] if self.rated_low else []
        if unrated:
            would = f"about {self.expected_unhappy:,.0f} would get {'the same' if sentences else low}"
            sentences.append(f"If the {count(unrated, 'unrated ride')} were rated, {would}.")
        return " ".join(sentences)


@cached_view
def _call_list(snapshot: Snapshot) -> CallList:
    return CallList(snapshot.scores, lambda: retention.passengers(snapshot, retention.HORIZON))


@cached_view
def pool(snapshot: Snapshot, days: float, only: str | None, driver: str | None) -> CallPool:
    """Return the rides of the last `days` that may call for a call, or just those of one `driver`.

    Raises:
        InputError: No model that predicts ratings is serving.
    """
    rides = _call_list(snapshot).candidates(CallRequest(days=days, only=only))
    if driver:
        rides = rides[rides["driver_id"] == driver]
    chances = rides.loc[rides["rating"].isna(), "unhappy_probability"]
    stars = snapshot.trained().summary["config"]["unhappy_stars"]
    return CallPool(rides, stars, len(rides) - len(chances), float(chances.sum()))


@cached_view
def shortlist(
    snapshot: Snapshot, top: int, days: float, order: str, only: str | None, driver: str | None
) -> pd.DataFrame:
    """Return the call list from a `pool`, as `Workspace.calls` gives it. It lists rides with no passenger too."""
    return _call_list(snapshot).listed(pool(snapshot, days, only, driver).rides, CallRequest(top, days, order, only))


@cached_view
def riskiest(snapshot: Snapshot) -> list[str]:
    """Return the ids of up to 100 rides that are most likely to have gone badly, to suggest in a search."""
    rows = snapshot.scores.table
    return rows["ride_id"][rows["unhappy_probability"].dropna().nlargest(100).index].unique().tolist()

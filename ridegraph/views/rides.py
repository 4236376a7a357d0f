"""The call list, as the Rides page shows it."""

from dataclasses import dataclass

import pandas as pd

from ridegraph.jobs.insights.calls import CallList, CallRequest
from ridegraph.views.snapshot import Snapshot, cached_view, no_progress


@dataclass(frozen=True)
class Shortlist:
    """The rides to follow up, and the rides that they were chosen from. A shared ride counts for each passenger.

    Attributes:
        rides: The rows of `Workspace.calls`.
        rated_low: How many of the rides that they were chosen from were rated low.
        unrated: How many were not rated.
        expected_unhappy: How many of the unrated ones are expected to be unhappy.
    """

    rides: pd.DataFrame
    rated_low: int
    unrated: int
    expected_unhappy: float


@cached_view
def _call_list(snapshot: Snapshot) -> CallList:
    return CallList(snapshot.folder, snapshot.scores, no_progress)


@cached_view
def shortlist(
    snapshot: Snapshot, top: int, days: float, order: str = "chance", only: str | None = None, driver: str | None = None
) -> Shortlist:
    """Return the call list as `Workspace.calls` gives it, or else that of one `driver`'s rides.

    Where no ride names its passenger, the rides are listed all the same.

    Raises:
        InputError: No model that predicts ratings is serving.
    """
    call_list, request = _call_list(snapshot), CallRequest(top, days, order, only)
    rides = call_list.candidates(request)
    if driver:
        rides = rides[rides["driver_id"] == driver]
    chances = rides.loc[rides["rating"].isna(), "unhappy_probability"]
    return Shortlist(call_list.listed(rides, request), len(rides) - len(chances), len(chances), float(chances.sum()))


@cached_view
def riskiest(snapshot: Snapshot) -> list[str]:
    """Return the ids of up to 100 rides that are most likely to have gone badly, to suggest in a search."""
    rows = snapshot.requests
    return rows["ride_id"][rows["unhappy_probability"].dropna().nlargest(100).index].unique().tolist()

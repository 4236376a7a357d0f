"""The paper's five sources (section 3.2), and the one way to cut them off in time."""

from dataclasses import dataclass
from typing import Self

import pandas as pd


@dataclass(frozen=True)
class IntentData:
    """The tables that the intent model learns from. All but `requests` may be empty.

    Every table has an `at` in the city's zone, which is when its row became known.

    Attributes:
        requests: Requests for rides: `passenger_id`, and the pickup's `lat` and `lon`.
        outcomes: How they ended: `passenger_id`, `cancelled`, `fare`, `discount`, `minutes`, `km`, `end_lat` and
            `end_lon`.
        queries: Map searches: `passenger_id`, `category` (missing if none was found), `poi_id`, `text`, `lat`, `lon`,
            `dest_lat` and `dest_lon`.
        profiles: `passenger_id`, and attributes whose names start with `f_`, in time order for each passenger.
        visits: Arrivals at points of interest: `passenger_id`, `category` and `count`.
        weather: `area`, `condition` and `temperature`.
    """

    requests: pd.DataFrame
    outcomes: pd.DataFrame
    queries: pd.DataFrame
    profiles: pd.DataFrame
    visits: pd.DataFrame
    weather: pd.DataFrame

    def before(self, cut: pd.Timestamp) -> Self:
        """Return only the rows that were known before `cut`."""

        def known(frame: pd.DataFrame) -> pd.DataFrame:
            earlier = frame["at"] < cut
            return frame if earlier.all() else frame[earlier]

        return type(self)(**{name: known(frame) for name, frame in vars(self).items()})

    def first_seen(self) -> pd.Series:
        """Return the time at which each passenger first appears in any source, indexed by sorted id."""
        sources = (self.requests, self.queries, self.profiles, self.visits)
        firsts = [frame.groupby("passenger_id", sort=False)["at"].min() for frame in sources]
        return pd.concat(firsts).groupby(level=0).min()

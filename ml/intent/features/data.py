"""The paper's five sources (section 3.2), and the one way to cut them off in time."""

from dataclasses import dataclass
from typing import Self

import pandas as pd


@dataclass(frozen=True)
class IntentData:
    """Every frame has an `at` in the city's zone: when its row became known. Any but `requests` may be empty."""

    requests: pd.DataFrame  # passenger_id, lat, lon
    outcomes: pd.DataFrame  # of requests: passenger_id, cancelled, fare, discount, minutes, km, end_lat, end_lon
    queries: pd.DataFrame  # passenger_id, category (missing if unmapped), poi_id, text, lat, lon, dest_lat, dest_lon
    profiles: pd.DataFrame  # passenger_id and attributes that start with `f_`, in time order for each passenger
    visits: pd.DataFrame  # passenger_id, category, count
    weather: pd.DataFrame  # area, condition, temperature

    def before(self, cut: pd.Timestamp) -> Self:
        def known(frame: pd.DataFrame) -> pd.DataFrame:
            earlier = frame["at"] < cut
            return frame if earlier.all() else frame[earlier]

        return type(self)(**{name: known(frame) for name, frame in vars(self).items()})

    def first_seen(self) -> pd.Series:
        """When each passenger first appears in any source, by sorted id."""
        sources = (self.requests, self.queries, self.profiles, self.visits)
        firsts = [frame.groupby("passenger_id", sort=False)["at"].min() for frame in sources]
        return pd.concat(firsts).groupby(level=0).min()

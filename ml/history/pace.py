"""How far a trip is, and how long one of that length usually takes."""

from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

_EARTH_KM = 6371.0
_START_KM = 0.5  # even the shortest trip takes some time


class Pace(BaseModel):
    """A straight line from log distance to log minutes."""

    intercept: float = 0.0
    slope: float = 0.0

    @classmethod
    def fit(cls, rides: pd.DataFrame) -> Self:
        taken = minutes(rides["end_at"] - rides["start_at"])
        logs = np.log(pd.DataFrame({"km": trip_km(rides) + _START_KM, "minutes": taken.where(taken > 0)})).dropna()
        if logs.empty:
            return cls()
        # Through the medians of the shorter and the longer trips, which a meter left running cannot move.
        short, long = (
            logs[side].median() for side in (logs["km"] <= logs["km"].median(), logs["km"] >= logs["km"].median())
        )
        rise = long - short
        slope = float(rise["minutes"] / rise["km"]) if rise["km"] > 0.01 else 0.0
        return cls(intercept=float((logs["minutes"] - slope * logs["km"]).median()), slope=slope)

    def usual(self, km: pd.Series) -> pd.Series:
        return np.exp(self.intercept + self.slope * np.log(km + _START_KM))


def minutes(span: pd.Series) -> pd.Series:
    return span.dt.total_seconds() / 60


def trip_km(ends: pd.DataFrame) -> pd.Series:
    """The great-circle distance from pickup to drop-off."""
    lat1, lon1, lat2, lon2 = np.radians(ends[["start_lat", "start_lon", "end_lat", "end_lon"]].to_numpy(np.float64)).T
    haversine = np.sin((lat2 - lat1) / 2) ** 2 + np.cos(lat1) * np.cos(lat2) * np.sin((lon2 - lon1) / 2) ** 2
    return pd.Series(2 * _EARTH_KM * np.arcsin(np.sqrt(haversine.clip(max=1))), index=ends.index)

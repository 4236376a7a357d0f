"""How long a trip of a given length usually takes."""

from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ml.history.clock import minutes
from ml.history.distance import trip_km

_START_KM = 0.5  # even the shortest trip takes some time


class Pace(BaseModel):
    """The line log(minutes) = intercept + slope * log(km + 0.5)."""

    intercept: float = 0.0
    slope: float = 0.0

    @classmethod
    def fit(cls, rides: pd.DataFrame) -> Self:
        """Fit the line from the medians of the shorter and the longer trips, which a meter left running cannot move."""
        taken = minutes(rides["end_at"] - rides["start_at"])
        logs = np.log(pd.DataFrame({"km": trip_km(rides) + _START_KM, "minutes": taken.where(taken > 0)})).dropna()
        if logs.empty:
            return cls()
        middle = logs["km"].median()
        rise = logs[logs["km"] >= middle].median() - logs[logs["km"] <= middle].median()
        slope = float(rise["minutes"] / rise["km"]) if rise["km"] > 0.01 else 0.0
        return cls(intercept=float((logs["minutes"] - slope * logs["km"]).median()), slope=slope)

    def usual(self, km: pd.Series) -> pd.Series:
        """Return the usual minutes of trips of these lengths."""
        return np.exp(self.intercept + self.slope * np.log(km + _START_KM))

"""Sorting rides into kinds by all that describes the ride itself, and not its people."""

import numpy as np
import pandas as pd

from ml.history.clock import minutes
from ml.history.distance import trip_km

_STEPS = 6  # of a number, each with equally many rides
_LEAST_RIDES = 20  # of a label. The rarer ones count as one


def ride_kinds(rides: pd.DataFrame) -> pd.DataFrame:
    """Return a column of codes from 0 for each way in which the rides differ.

    Args:
        rides: Rows like those of `RideData.rides`, with their `area`, their `hour` and the size of their `party`.
    """
    start, km = rides["start_at"], trip_km(rides)
    duration = minutes(rides["end_at"] - start).where(lambda taken: taken > 0)
    traits = {
        "area": rides["area"],
        "time_of_day": (rides["hour"] // 3).astype("str"),
        "weekend": start.dt.day_of_week >= 5,
        "shared": rides["party"] > 1,
        "distance": km,
        "duration": duration,
        "speed": km / duration,
        "wait": minutes(start - rides["requested_at"]),
    }
    supplied = rides.filter(regex="^f_(?!driver_|passenger_)")
    codes = pd.concat([pd.DataFrame(traits), supplied], axis=1).apply(_codes)
    return codes.loc[:, codes.max() > 0]


def _codes(values: pd.Series) -> pd.Series:
    if pd.api.types.is_float_dtype(values) and values.nunique() > _STEPS:
        values = np.ceil(values.rank(pct=True) * _STEPS)
    else:
        values = values.where(values.map(values.value_counts()) >= _LEAST_RIDES)
    return pd.Series(pd.factorize(values, use_na_sentinel=False)[0], values.index)

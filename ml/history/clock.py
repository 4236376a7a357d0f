"""Conversions from timestamps and durations to plain numbers, and the lengths of an hour, day and week in seconds."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

HOUR, DAY, WEEK = 3600, 86_400, 604_800


def epoch_seconds(times: pd.Series) -> NDArray[np.int64]:
    """Return each time as whole seconds since 1970, rounded down."""
    return times.dt.as_unit("us").astype("int64").to_numpy() // 1_000_000


def second_of_week(seconds: NDArray[np.int64], zone: str) -> NDArray[np.int64]:
    """Convert seconds since 1970 to seconds since Monday 00:00, as the clocks of the time zone `zone` show it."""
    local = pd.DatetimeIndex(seconds.astype("datetime64[s]"), tz="UTC").tz_convert(zone).tz_localize(None)
    return (local.asi8 + 3 * DAY) % WEEK  # 1970 began on a Thursday


def minutes(durations: pd.Series) -> pd.Series:
    """Return each duration as a number of minutes, or NaN where it is missing."""
    return durations.dt.total_seconds() / 60

"""Visits: where and when each ride or request began and ended, and whose it was."""

import pandas as pd

COLUMNS = ["passenger_id", "driver_id", "start_at", "start_lat", "start_lon", "end_at", "end_lat", "end_lon"]


def visits_of(trips: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each end of a trip whose place is known.

    Args:
        trips: Rides or requests, with the `COLUMNS`, and `at`, the time from which each counts as known.

    Returns:
        `passenger_id`, `driver_id`, `at`, `lat`, `lon`, and the local `minute` of the day. An end that has no time of
        its own takes the start's.
    """
    ends = []
    for end in ("start", "end"):
        clock = trips[f"{end}_at"].fillna(trips["start_at"]).dt.tz_localize(None).dt
        place = {"lat": trips[f"{end}_lat"], "lon": trips[f"{end}_lon"], "minute": 60 * clock.hour + clock.minute}
        ends.append(trips[["passenger_id", "driver_id", "at"]].assign(**place).dropna(subset=["lat", "lon"]))
    return pd.concat(ends, ignore_index=True)

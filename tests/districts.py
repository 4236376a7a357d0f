"""A made-up city of districts, as a positive control: what is planted in it shows only in where people travel."""

import numpy as np
import pandas as pd

STARS = np.array([4.7, 3.3, 4.4, 3.6, 4.5, 3.2])  # the usual rating of each district's people
VENUES = 15  # in each district


def district_of(ids):
    return pd.Series(ids).str[1:].astype(int).to_numpy() % len(STARS)


def district_rides(passengers, rides_each=10, seed=0):
    """Passengers ride among their own district's venues, and never rate that. Each rates one ride across the centre."""
    random, count = np.random.default_rng(seed), passengers * (rides_each + 1)
    who = np.arange(count) % passengers
    district, is_rated = who % len(STARS), np.arange(count) < passengers
    middles = np.array([(row, column) for row in (-0.05, 0.05) for column in (-0.08, 0, 0.08)])
    venues = np.vstack([middles, [0, 0]])[:, None] + random.normal(0, 0.008, (len(STARS) + 1, VENUES, 2))
    ends = venues[np.where(is_rated, -1, district)[:, None], random.integers(VENUES, size=(count, 2))]
    ends = ends + random.normal(0, 0.0003, ends.shape) + [52.1, 5.1]
    day = random.integers(np.where(is_rated, 30, 0), 120)
    start = pd.Timestamp("2025-01-01") + pd.to_timedelta(1440 * day + random.integers(420, 1320, count), unit="min")
    rides = pd.DataFrame(
        {
            "ride_id": [f"r{number}" for number in random.permutation(count)],
            "passenger_id": [f"p{number}" for number in who],
            "driver_id": [f"d{number}" for number in random.integers(80, size=count)],
            "start_at": start,
            "end_at": start + pd.Timedelta(minutes=12),
            "start_lat": ends[:, 0, 0],
            "start_lon": ends[:, 0, 1],
            "end_lat": ends[:, 1, 0],
            "end_lon": ends[:, 1, 1],
            "rating": np.where(is_rated, random.normal(STARS[district], 0.5).round().clip(1, 5), np.nan),
        }
    )
    return rides.sort_values("start_at", kind="stable", ignore_index=True)


def gap_recovered(scored):
    """How far a model's error on the held-out rides has come from the mean's, towards an oracle who knows districts."""
    rating = scored["rating"]
    oracle = rating.groupby(district_of(scored["passenger_id"])).transform("mean")
    model, mean, best = (
        ((guess - rating) ** 2).mean() for guess in (scored["predicted_rating"], scored["mean_rating"], oracle)
    )
    return (mean - model) / (mean - best)

"""How well each driver is rated, allowing for whom they drove and for how few ratings there are."""

import numpy as np
import pandas as pd

_PASSENGER_STRENGTH = 3  # as if each passenger had also given this many ratings at the overall mean


def score_drivers(rated: pd.DataFrame) -> pd.DataFrame:
    """Estimate the stars that an average passenger would give each driver.

    Each rating is first corrected for its passenger's habit, which is the shrunk mean of their other ratings. A
    driver's mean is then pulled towards the overall mean by empirical Bayes under normal errors: the fewer their
    ratings, the further.

    Args:
        rated: Rated rides, with `driver_id`, `passenger_id` and `rating`.

    Returns:
        By `driver_id`: the number of `ratings`, their plain `mean`, the estimated `stars`, and its 95% interval from
        `low` to `high`. The last three are clipped to between 1 and 5.
    """
    overall = rated["rating"].mean()
    centred = rated["rating"] - overall
    by_passenger = centred.groupby(rated["passenger_id"])
    habit = (by_passenger.transform("sum") - centred) / (by_passenger.transform("size") - 1 + _PASSENGER_STRENGTH)
    by_driver = (centred - habit.fillna(0)).groupby(rated["driver_id"])
    count, mean = by_driver.size(), by_driver.mean()
    dof = len(rated) - len(count)
    noise = (by_driver.var().fillna(0) * (count - 1)).sum() / dof if dof else centred.var(ddof=0)
    # The floor is the standard error of this estimate where drivers do not differ, so no interval shrinks to nothing.
    floor = noise * np.sqrt(2 * len(count)) / len(rated)
    between_drivers = max(((count * mean**2).sum() - noise * len(count)) / len(rated), floor, 1e-9)
    reliability = between_drivers / (between_drivers + noise / count)
    stars, margin = overall + reliability * mean, 1.96 * np.sqrt(between_drivers * (1 - reliability))
    estimate = pd.DataFrame({"stars": stars, "low": stars - margin, "high": stars + margin}).clip(1, 5)
    return rated.groupby("driver_id")["rating"].agg(ratings="size", mean="mean").join(estimate)

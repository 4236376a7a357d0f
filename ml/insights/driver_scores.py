"""How well each driver is rated, allowing for whom they drove and for how few ratings there are."""

import numpy as np
import pandas as pd

_PASSENGER_STRENGTH = 3  # as if each passenger had also given this many ratings at the overall mean


def driver_standings(rated: pd.DataFrame) -> pd.DataFrame:
    """By driver: `ratings`, their `mean`, and the `stars` that an average passenger would give, `low` to `high`.

    The estimate is empirical Bayes under normal errors, with a 95% interval.
    """
    overall = rated["rating"].mean()
    centred = rated["rating"] - overall
    given = centred.groupby(rated["passenger_id"])
    habit = (given.transform("sum") - centred) / (given.transform("size") - 1 + _PASSENGER_STRENGTH)
    left = (centred - habit.fillna(0)).groupby(rated["driver_id"])
    count, mean = left.size(), left.mean()
    spare = len(rated) - len(count)
    noise = (left.var().fillna(0) * (count - 1)).sum() / spare if spare else centred.var(ddof=0)
    # The floor is the standard error of this estimate where drivers do not differ, so no interval shrinks to nothing.
    floor = noise * np.sqrt(2 * len(count)) / len(rated)
    spread = max(((count * mean**2).sum() - noise * len(count)) / len(rated), floor, 1e-9)
    trust = spread / (spread + noise / count)
    stars, margin = overall + trust * mean, 1.96 * np.sqrt(spread * (1 - trust))
    estimate = pd.DataFrame({"stars": stars, "low": stars - margin, "high": stars + margin}).clip(1, 5)
    return rated.groupby("driver_id")["rating"].agg(ratings="size", mean="mean").join(estimate)

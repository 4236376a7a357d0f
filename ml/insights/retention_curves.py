"""How soon passengers ride again after good and bad rides. A few take most rides, so intervals are by passenger.

Throughout, `rides` has each ride's `passenger` and `day`, as `RidingDays` takes them, and whether it was `bad`.
"""

import numpy as np
import pandas as pd
from scipy.stats import t

from ml.history.asof import Floats, Ints
from ml.insights.retention import RidingDays

LEAST_PASSENGERS = 5  # behind each of the two curves
_MOST_POINTS = 60


def clustered_shares(passenger: Ints, happened: np.ndarray) -> tuple[float, float, float]:
    """Return the share of rows where something happened, and its 95% interval, clustered by passenger.

    The interval is Wilson's, for as many independent rows as would be equally precise, so it stays within 0 and 1.
    """
    share, counts = float(happened.mean()), np.bincount(passenger)
    people = np.count_nonzero(counts)
    variance = (np.bincount(passenger, happened - share) ** 2).sum() / len(happened) ** 2 * people / max(people - 1, 1)
    size = min(share * (1 - share) / variance, len(happened)) if variance > 1e-15 else people
    spread = t.ppf(0.975, max(people - 1, 1)) ** 2 / size
    margin = np.sqrt(spread * share * (1 - share) + spread**2 / 4)
    low, high = ((share + spread / 2 + np.array([-margin, margin])) / (1 + spread)).clip(0, 1)
    return share, low, high


def return_curve(riding: RidingDays, rides: pd.DataFrame, horizon: float) -> pd.DataFrame:
    """Return the share of these rides whose passenger had `returned` by each `day` after, with its interval."""
    passenger = rides["passenger"].to_numpy()
    wait = riding.until_next(passenger, rides["day"].to_numpy())
    days = np.unique(np.linspace(1, horizon, _MOST_POINTS).round().astype(int))
    points = [(day, *clustered_shares(passenger, wait <= day)) for day in days]
    curve = pd.DataFrame(points, columns=["day", "returned", "returned_low", "returned_high"])
    return curve.assign(rides=len(rides), passengers=rides["passenger"].nunique())


def absence_gap(riding: RidingDays, rides: pd.DataFrame, horizon: float) -> dict[str, float]:
    """Return how often a horizon's absence follows bad and good rides, and the `gap` between the two.

    The `adjusted` gap compares only rides whose passengers had been riding about as often and for about as long. Those
    who seldom ride are absent more whatever happens, and may also be those who rate low.
    """
    passenger, day, bad = (rides[name].to_numpy() for name in ("passenger", "day", "bad"))
    absent = (riding.until_next(passenger, day) > horizon).astype(float)
    lately, ever = riding.days(passenger, day - horizon, day), riding.days(passenger, 0, day)
    habit = 10 * np.digitize(lately, [1, 2, 4, 8, 16]) + np.digitize(ever, [1, 4, 16])
    found = {"bad_rides": int(bad.sum()), "good_rides": int((~bad).sum())}
    shares = {"absent_after_bad": absent[bad].mean(), "absent_after_good": absent[~bad].mean()}
    for name, groups in (("gap", np.zeros_like(habit)), ("adjusted", habit)):
        gap, margin = _gap_within(groups, passenger, bad, absent)
        shares |= {name: gap, f"{name}_low": gap - margin, f"{name}_high": gap + margin}
    return found | shares


def _gap_within(groups: Ints, passenger: Ints, bad: np.ndarray, absent: Floats) -> tuple[float, float]:
    """Return the slope of `absent` on `bad` with a level for each group, and its clustered 95% margin."""
    both = pd.DataFrame({"bad": bad.astype(float), "absent": absent})
    x, y = (both - both.groupby(groups).transform("mean")).to_numpy().T
    if not (spread := x @ x):
        return np.nan, np.nan
    gap, people = x @ y / spread, min(len(np.unique(passenger[side])) for side in (bad, ~bad))
    error = np.linalg.norm(np.bincount(passenger, x * (y - gap * x))) / spread * np.sqrt(people / (people - 1))
    return gap, t.ppf(0.975, people - 1) * error

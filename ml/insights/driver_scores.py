"""How well each driver is rated, allowing for whom they drove and for how few ratings there are.

The model has crossed random effects: a rating is the overall mean, plus its passenger's habit, its driver's effect, a
term for that pair, and noise. The pair's term keeps thirty ratings from one regular from counting as thirty opinions.
It is solved by Gaussian belief propagation over the pairs, with the variances updated by MacKay's rule on the way.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ml.history.asof import Floats, Ints, positions
from ml.insights.differences import Difference, difference_of_means, passenger_numbers

LEAST_RATERS = 5  # a driver who was rated by fewer passengers is not ranked
_LEAST_CHECKED = 8  # drivers
_ROUNDS = 40
_LEAST_VARIANCE = 1e-4


@dataclass(frozen=True)
class RankingCheck:
    """How a ranking of drivers fared on later ratings, from which each passenger's habit was taken out.

    Attributes:
        drivers: The ranked drivers who were rated later.
        ratings: Their later ratings.
        expected_gap: The stars by which the ranking put its lowest quarter below the other drivers.
        gap: The lowest quarter's later mean (`before`) and the others' (`after`).
        correlation: Spearman's, of the drivers' adjusted ratings with their later means. None if either is constant.
        correlation_of_mean: The same for their plain means.
    """

    drivers: int
    ratings: int
    expected_gap: float
    gap: Difference
    correlation: float | None
    correlation_of_mean: float | None


def score_drivers(rated: pd.DataFrame) -> pd.DataFrame:
    """Estimate the stars that an average passenger would give each driver.

    Args:
        rated: Rated rides, with `driver_id`, `passenger_id` and `rating`.

    Returns:
        By `driver_id`: the number of `ratings` and of `raters`, their plain `mean`, and the `adjusted` rating with its
        95% interval from `adjusted_low` to `adjusted_high`. The last three are clipped to between 1 and 5.
    """
    by_driver = rated.assign(rater=passenger_numbers(rated["passenger_id"])).groupby("driver_id")
    table = by_driver.agg(ratings=("rating", "size"), raters=("rater", "nunique"), mean=("rating", "mean"))
    if rated.empty:
        return table.assign(adjusted=np.nan, adjusted_low=np.nan, adjusted_high=np.nan)
    drivers, _ = _fit(rated)
    adjusted, margin = rated["rating"].mean() + drivers.mean, 1.96 * np.sqrt(drivers.variance)
    estimates = {"adjusted": adjusted, "adjusted_low": adjusted - margin, "adjusted_high": adjusted + margin}
    return table.join(pd.DataFrame(estimates, table.index).clip(1, 5))


def check_ranking(earlier: pd.DataFrame, later: pd.DataFrame) -> RankingCheck | None:
    """Rank the drivers by the `earlier` rated rides, and judge that on the `later`. None if too few are in both."""
    scores = score_drivers(earlier)
    scores = scores[(scores["raters"] >= LEAST_RATERS) & (positions(scores.index, later["driver_id"]) >= 0)]
    if len(scores) < _LEAST_CHECKED:
        return None
    _, habit = _fit(pd.concat([earlier, later]))
    later = later.assign(stars=later["rating"] - habit[len(earlier) :]).join(scores, on="driver_id", how="inner")
    is_other = ~later["driver_id"].isin(scores["adjusted"].nsmallest(len(scores) // 4).index)
    expected = later["adjusted"][is_other].mean() - later["adjusted"][~is_other].mean()
    means = later.groupby("driver_id")[["stars", "adjusted", "mean"]].mean().round(9)
    correlations = means.corr("spearman")["stars"].astype(object).replace(np.nan, None)
    gap = difference_of_means(later["stars"], is_other, later["passenger_id"])
    return RankingCheck(len(scores), len(later), float(expected), gap, correlations["adjusted"], correlations["mean"])


class _Effects:
    """What is believed of each driver's effect, or of each passenger's.

    Attributes:
        owner: [pairs], the driver or the passenger of each pair.
        spread: The variance of the effects.
        mean: [owners], each one's estimated effect.
        variance: [owners], the variance of that estimate.
        mean_elsewhere: [pairs], the owner's effect as their other pairs alone show it.
        variance_elsewhere: [pairs], the variance of that.
    """

    def __init__(self, owner: Ints, spread: float, least_spread: float) -> None:
        self.owner, self.spread, self._least_spread = owner, spread, least_spread
        self.mean, self.variance = np.zeros(owner.max() + 1), np.full(owner.max() + 1, spread)
        self.mean_elsewhere, self.variance_elsewhere = self.mean[owner], self.variance[owner]

    def update(self, stars: Floats, noise: Floats) -> None:
        """Take in what each pair says of its owner: `stars`, with an error whose variance is `noise`."""
        precision, total = 1 / self.spread + np.bincount(self.owner, 1 / noise), np.bincount(self.owner, stars / noise)
        self.mean, self.variance = total / precision, 1 / precision
        self.variance_elsewhere = 1 / (precision[self.owner] - 1 / noise)
        self.mean_elsewhere = (total[self.owner] - stars / noise) * self.variance_elsewhere
        self.spread = max((self.mean**2).sum() / (1 - self.variance / self.spread).sum(), self._least_spread)


def _fit(rated: pd.DataFrame) -> tuple[_Effects, Floats]:
    """Return the drivers' effects in order of id, and for each rating its passenger's habit with other drivers."""
    driver, passenger = pd.factorize(rated["driver_id"], sort=True)[0], passenger_numbers(rated["passenger_id"])
    keys, pair = np.unique(driver * len(rated) + passenger, return_inverse=True)
    rating, count = rated["rating"].to_numpy(float), np.bincount(pair)
    stars, total = np.bincount(pair, rating) / count, max(rating.var(), 0.01)
    within = min(((rating - stars[pair]) ** 2).sum() / max(len(rating) - len(keys), 1), total)
    # The floor is about the standard error of the spread where drivers do not differ, so that no interval vanishes.
    floor = total * np.sqrt(2 * (driver.max() + 1)) / len(keys)
    drivers = _Effects(keys // len(rated), total / 10, min(floor, total / 4))
    passengers = _Effects(keys % len(rated), total / 4, _LEAST_VARIANCE)
    centre, of_pairs = rating.mean(), total / 10
    for _ in range(_ROUNDS):
        noise = of_pairs + within / count
        passengers.update(stars - centre - drivers.mean_elsewhere, noise + drivers.variance_elsewhere)
        drivers.update(stars - centre - passengers.mean_elsewhere, noise + passengers.variance_elsewhere)
        left = stars - centre - drivers.mean_elsewhere - passengers.mean_elsewhere
        weight = 1 / (noise + drivers.variance_elsewhere + passengers.variance_elsewhere)
        centre += np.average(left, weights=weight)
        of_pairs = max(of_pairs * ((weight * left) ** 2).sum() / weight.sum(), _LEAST_VARIANCE)
    habit = passengers.mean_elsewhere[pair]
    return drivers, habit - habit.mean()

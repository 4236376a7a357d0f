"""Drivers' adjusted ratings and the check of their ranking, where each driver's true effect is known."""

import numpy as np
import pandas as pd
import pytest

from ml.insights.driver_scores import check_ranking, score_drivers


def ratings(driver, passenger, rating):
    return pd.DataFrame({"driver_id": driver, "passenger_id": passenger, "rating": rating})


@pytest.mark.parametrize("spread", [0.0, 0.2])
def test_drivers_intervals_cover_the_truth_though_some_drive_only_strict_raters(spread):
    random = np.random.default_rng(0)
    manner, habit = random.normal(0, spread, 300), np.sort(random.normal(0, 0.4, 200))
    driver = (random.random(12_000) ** 2 * 300).astype(int)
    passenger = np.where(driver >= 270, random.integers(20, size=12_000), random.integers(200, size=12_000))
    rating = 3 + manner[driver] + habit[passenger] + random.normal(0, 0.4, 12_000)
    found = score_drivers(ratings(driver, passenger, rating))
    truth = rating.mean() + manner - manner[driver].mean()
    covered = (found["adjusted_low"] <= truth) & (truth <= found["adjusted_high"])
    assert covered.mean() > 0.92
    assert covered[270:].mean() > 0.85
    assert (found["adjusted_high"] - found["adjusted_low"]).mean() < 0.35


def test_forty_ratings_from_one_passenger_count_for_less_than_one_each_from_forty():
    random = np.random.default_rng(1)
    driver, passenger = random.integers(40, size=3000), random.integers(300, size=3000)
    manner, liking = random.normal(0, 0.3, 40), random.normal(0, 0.3, (40, 300))
    city = ratings(driver, passenger, 4 + manner[driver] + liking[driver, passenger] + random.normal(0, 0.4, 3000))
    found = score_drivers(pd.concat([city, ratings(98, [0] * 40, 3.0), ratings(99, range(40), 3.0)]))
    one, forty = found.loc[98], found.loc[99]
    assert (one["raters"], forty["raters"]) == (1, 40)
    assert one["adjusted"] > forty["adjusted"] + 0.1
    assert one["adjusted_high"] - one["adjusted_low"] > 1.5 * (forty["adjusted_high"] - forty["adjusted_low"])


@pytest.mark.parametrize("rating", [[5.0], [5.0, 5.0, 5.0], [1.0, 5.0]])
def test_hardly_any_ratings_still_give_an_interval(rating):
    found = score_drivers(ratings("dan", None, rating)).iloc[0]
    assert found["adjusted_low"] < found["adjusted_high"]
    assert found["adjusted"] == pytest.approx(np.mean(rating))


@pytest.mark.parametrize("lasts", [True, False])
def test_the_check_tells_whether_drivers_stay_as_they_were(lasts):
    """Passengers keep to a few drivers, so their habits alone would make any ranking seem to last."""
    random = np.random.default_rng(2)
    manner, habit = random.normal(0, 0.3, (2, 80)), random.normal(0, 0.5, 400)

    def half(manner):
        passenger = random.integers(400, size=3000)
        driver = (passenger + random.integers(4, size=3000)) % 80
        return ratings(driver, passenger, 3 + manner[driver] + habit[passenger] + random.normal(0, 0.4, 3000))

    check = check_ranking(half(manner[0]), half(manner[0] * lasts))
    assert (check.gap.low > 0) == lasts
    assert check.gap.change == pytest.approx(check.expected_gap * lasts, abs=0.12)

"""The chance of leaving, its backtest, and what follows bad rides, where the truth is known."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from ml.insights.retention import RidingDays, against_habit, leave_probability
from ml.insights.retention_backtest import against_recency, calibration, replay
from ml.insights.retention_curves import absence_gap, clustered_shares, return_curve


def riders(seed, people=1500, days=240):
    """Each joins at some time, rides at their own rate, and stops after their own lifetime."""
    random = np.random.default_rng(seed)
    joined, rate = random.uniform(-days / 2, days, people), random.gamma(0.7, 0.15, people)
    span = random.exponential(150, people)
    passenger = np.repeat(np.arange(people), random.poisson(rate * span))
    day = joined[passenger] + random.random(len(passenger)) * span[passenger]
    kept = (day >= 0) & (day < days)
    return pd.DataFrame({"passenger": passenger[kept], "day": day[kept]})


def riding_of(rides):
    return RidingDays(rides["passenger"].to_numpy(), rides["day"].to_numpy())


@pytest.mark.slow
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 40)), min_size=1), st.integers(-3, 12), st.integers(0, 12))
def test_counts_are_those_of_a_plain_search(pairs, start, length):
    rides = pd.DataFrame(pairs, columns=["passenger", "day"]).assign(day=lambda rows: rows["day"] / 4)
    riding = riding_of(rides)
    for who in riding.everyone[:, None]:
        own = rides.loc[rides["passenger"] == who[0], "day"]
        within = own[own.between(start, start + length, inclusive="left")]
        assert riding.rides(who, start, start + length) == len(within)
        assert riding.days(who, start, start + length) == within.astype(int).nunique()
        assert riding.until_next(who, own.iloc[:1].to_numpy()) == min(
            own[own > own.iloc[0]] - own.iloc[0], default=np.inf
        )


@pytest.mark.parametrize(("at", "tolerance"), [(200, 0.05), (40, 0.12)], ids=["learned", "from a short history"])
def test_chances_are_calibrated_and_read_nothing_later(at, tolerance):
    rides = riders(0, people=4000)
    riding = riding_of(rides)
    chance = leave_probability(riding, at, 30)
    assert chance.to_numpy() == pytest.approx(leave_probability(riding_of(rides[rides["day"] < at]), at, 30), abs=1e-4)
    left = pd.Series(riding.rides(chance.index.to_numpy(), at, at + 30) == 0, chance.index)
    thirds = pd.qcut(chance, 3)
    assert (chance.groupby(thirds).mean() - left.groupby(thirds).mean()).abs().max() < tolerance


def test_the_backtest_beats_recency_and_measures_as_scikit_learn_does():
    judged = replay(riding_of(riders(1)), 240, 30)
    found = against_recency(judged).set_index("metric")
    assert judged["idle"].max() <= 90
    assert found.loc["auc", "model"] == pytest.approx(roc_auc_score(judged["left"], judged["chance"]))
    assert found.loc["auc", "recency"] == pytest.approx(roc_auc_score(judged["left"], judged["idle"]))
    assert (found["gain_low"] > 0).all()
    assert calibration(judged)["forecasts"].sum() == len(judged)

    repeated = against_recency(pd.concat([judged] * 4, ignore_index=True)).set_index("metric")
    assert repeated["gain_low"].tolist() == pytest.approx(found["gain_low"].tolist(), abs=1e-4)  # no more passengers


def test_a_regular_who_halved_their_riding_has_more_at_risk_than_one_who_kept_it():
    days = {0: np.arange(0, 120, 1.5), 1: [*np.arange(0, 90, 1.5), *np.arange(90, 120, 6)], 2: [10, 40, 70], 3: [110]}
    riding = riding_of(pd.Series(days).explode().astype(float).rename_axis("passenger").reset_index(name="day"))
    found = against_habit(riding, pd.Series([0.01, 0.1, 0.5, 0.5]), 120, 30)
    assert found["trend"].tolist() == ["riding", "slowing", "absent", "new"]
    assert found["recent_rides"].tolist() == [20, 5, 0, 1]
    assert found["usual_rides"].tolist() == pytest.approx([20, 20, 1.125, 1])
    assert found["rides_at_risk"].tolist()[:2] == pytest.approx([0.2, 2 + 0.9 * 15])


def test_intervals_hold_the_truth_though_a_few_passengers_take_most_rides():
    random, held = np.random.default_rng(0), []
    passenger = (random.random(3000) ** 3 * 300).astype(int)
    for _ in range(300):
        _, low, high = clustered_shares(passenger, random.random(3000) < random.beta(2, 2, 300)[passenger])
        held.append(low <= 0.5 <= high)
    assert 0.85 < np.mean(held) < 0.99


def test_a_gap_that_comes_from_who_rates_low_is_adjusted_away_and_a_real_one_is_not():
    rides, random = riders(2, people=3000), np.random.default_rng(0)
    riding = riding_of(rides)
    seldom = riding.days(rides["passenger"].to_numpy(), rides["day"].to_numpy() - 30, rides["day"].to_numpy()) < 2
    followed = rides["day"] <= 210
    spurious = absence_gap(riding, rides.assign(bad=random.random(len(rides)) < 0.05 + 0.3 * seldom)[followed], 30)
    assert spurious["gap_low"] > 0.05
    assert spurious["adjusted_low"] < 0 < spurious["adjusted_high"]

    rides["bad"] = random.random(len(rides)) < 0.05
    quit_at = (
        rides["day"]
        .where(rides["bad"] & (random.random(len(rides)) < 0.3))
        .groupby(rides["passenger"])
        .transform("min")
    )
    rides = rides[~(rides["day"] > quit_at)]
    riding, rides = riding_of(rides), rides[rides["day"] <= 210]
    real = absence_gap(riding, rides, 30)
    assert real["adjusted_low"] < 0.3 * (1 - real["absent_after_good"]) < real["adjusted_high"]
    curve = return_curve(riding, rides[rides["bad"]], 30)
    assert curve["returned"].is_monotonic_increasing
    assert curve["returned"].iloc[-1] == pytest.approx(1 - real["absent_after_bad"])

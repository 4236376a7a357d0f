"""Sizing a trial, and adjusting its lift for earlier riding, against simulated truth."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ml.cohorts.activity import habits_before
from ml.cohorts.adjustment import adjust_lift
from ml.cohorts.design import POWER, power
from ml.cohorts.lift import measure_lift
from ml.cohorts.plan import Audience, TrialShape, larger_holdout


def arms(value, is_control):
    units = pd.DataFrame({"value": value.astype(float), "wave": 0, "person": None})
    return units[~is_control], units[is_control]


@pytest.mark.slow
def test_a_planned_trial_finds_its_lift_four_times_in_five_and_adjusted_intervals_hold_the_truth():
    random = np.random.default_rng(0)
    chances = random.beta(0.4, 1.6, 100_000)
    shape, lift = Audience.of(chances).shape_for_lift(0.1, 0.5), 0.1
    found, held, removed = [], [], []
    for _ in range(200):
        chance, is_control = random.choice(chances, shape.size), np.arange(shape.size) < shape.control
        rode = random.random(shape.size) < chance + ~is_control * (1 - chance) * lift / (1 - chances.mean())
        plain = measure_lift(*arms(rode, is_control), binary=True)
        adjusted, share = adjust_lift(plain, *arms(rode, is_control), pd.DataFrame({"chance": chance}))
        found.append(plain.low > 0), held.append(adjusted.low <= lift <= adjusted.high), removed.append(share)
    assert np.mean(found) == pytest.approx(POWER, abs=0.07)
    assert np.mean(held) == pytest.approx(0.95, abs=0.035)
    quicker = Audience.of(chances).shape_for_lift(0.1, 0.5, adjusted=True)
    assert np.mean(removed) == pytest.approx(1 - quicker.size / shape.size, abs=0.03)


def test_adjustment_takes_out_an_unlucky_draw_and_gains_nothing_from_noise():
    random = np.random.default_rng(1)
    is_control = np.arange(400) < 200
    earlier = random.normal(np.where(is_control, 0, 1))
    treated, control = arms(earlier + random.normal(0, 0.2, 400), is_control)
    plain = measure_lift(treated, control, binary=False)
    adjusted, _ = adjust_lift(plain, treated, control, pd.DataFrame({"earlier": earlier}))
    assert plain.low > 0.5
    assert -0.1 < adjusted.low < adjusted.high < 0.1
    assert adjust_lift(plain, treated, control, pd.DataFrame(random.normal(size=(400, 8))))[1] < 0.01


@pytest.mark.slow
@given(st.floats(0.01, 0.6), st.floats(0.005, 0.3), st.sampled_from([0.1, 0.5, 0.8]), st.integers(30, 5000))
def test_a_plan_is_enough_and_one_wave_fewer_is_not(rate, lift, holdout, eligible):
    shape = Audience.of(np.full(eligible, rate)).shape_for_lift(lift, holdout)
    assert shape.size <= eligible
    assert power(rate, lift, shape.coupons, shape.control) >= POWER
    fewer = TrialShape(eligible, holdout, shape.waves - 1)
    assert min(fewer.coupons, fewer.control) < 10 or power(rate, lift, fewer.coupons, fewer.control) < POWER


@given(st.floats(1, 1e5), st.sampled_from([0.1, 0.5, 0.8]), st.integers(2, 5000))
def test_a_budgets_trial_never_overspends(budget, holdout, eligible):
    shape = Audience.of(np.full(eligible, 0.1)).shape_for_budget(budget, 1.0, holdout)
    assert budget - shape.waves - 1 <= shape.coupons <= budget + 1e-6
    assert shape.size <= eligible


def test_a_larger_holdout_keeps_the_coupons_and_needs_spare_people():
    shape = larger_holdout(0.1, 100, 11, spare=1000)
    assert (shape.holdout, shape.coupons) == (0.8, 100)
    assert larger_holdout(0.1, 100, 11, spare=0) is None


def test_habits_count_only_what_had_begun():
    at = pd.Timestamp("2024-06-01", tz="UTC")
    asked = at - pd.to_timedelta([6.5, 20, 1, 0, -1], unit="D")
    starts = asked.where(asked != asked[2], at + pd.Timedelta(hours=5))  # a booking, which the coupon could undo
    requests = pd.DataFrame({"passenger_id": "ann", "at": asked, "start_at": starts, "fare": 10.0, "discount": 0.0})
    habits = habits_before(requests.assign(rode=True, cancelled=False), pd.Index(["ann", "new"]), at, 24)
    names = ["rides_in_7_days", "rides_in_all", "spend_in_28_days", "days_since_ride", "same_hours_ridden"]
    assert habits.loc["ann", names].tolist() == [1, 2, 20, 6.5, 1]
    assert habits.loc["new", names].fillna(-1).tolist() == [0, 0, 0, -1, 0]

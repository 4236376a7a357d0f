"""Intervals against statsmodels and against simulated campaigns whose true effect is known."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats import proportion, weightstats

from ml.cohorts.activity import days_since_ride, ride_chances
from ml.cohorts.design import control_size, detectable_lift, held_out, lots, size_for_budget
from ml.cohorts.lift import measure_lift

HOLDOUTS = st.sampled_from([0, 0.01, 0.1, 0.5, 0.97])


def arm(values, wave=0, person=None):
    return pd.DataFrame({"value": np.asarray(values, float), "wave": wave, "person": person})


def events(count, size, wave=0):
    return arm(np.arange(size) < count, wave)


def people(count):
    return pd.Index([f"p{i}" for i in range(count)])


@given(st.integers(0, 30), st.integers(1, 300), st.integers(0, 30), st.integers(1, 300))
def test_a_rate_has_newcombes_interval_even_with_no_events(hits, misses, control_hits, control_misses):
    counts = (hits, hits + misses, control_hits, control_hits + control_misses)
    lift = measure_lift(events(*counts[:2]), events(*counts[2:]), binary=True)
    expected = proportion.confint_proportions_2indep(*counts, method="newcomb")
    assert (lift.low, lift.high) == pytest.approx(expected, abs=1e-9)
    if hits + control_hits:
        assert lift.p_value == pytest.approx(proportion.proportions_ztest(counts[::2], counts[1::2])[1])


@given(st.integers(2, 200), st.integers(2, 200))
def test_an_amount_has_welchs_interval(size, control_size):
    random = np.random.default_rng(size)
    ours, theirs = random.lognormal(0, 1, size), random.lognormal(0, 0.3, control_size)
    lift, reference = (
        measure_lift(arm(ours), arm(theirs), binary=False),
        weightstats.CompareMeans.from_data(ours, theirs),
    )
    assert (lift.low, lift.high) == pytest.approx(reference.tconfint_diff(usevar="unequal"))
    assert lift.p_value == pytest.approx(reference.ttest_ind(usevar="unequal")[1])


def test_there_is_no_interval_without_spread_and_no_lift_without_a_control():
    assert measure_lift(arm([2, 5]), arm([3]), binary=False).low is None
    assert measure_lift(arm([2, 2]), arm([3, 3]), binary=False).low is None
    assert measure_lift(arm([1, 0], wave=1), arm([0, 1], wave=2), binary=True).lift is None


def test_a_busy_wave_with_a_small_holdout_is_not_mistaken_for_an_effect():
    treated = pd.concat([events(450, 900, "busy"), events(50, 500, "quiet")], ignore_index=True)
    control = pd.concat([events(50, 100, "busy"), events(50, 500, "quiet")], ignore_index=True)
    assert measure_lift(treated.assign(wave=0), control.assign(wave=0), binary=True).low > 0.1
    assert measure_lift(treated, control, binary=True).lift == pytest.approx(0)


@pytest.mark.slow
@pytest.mark.parametrize("redrawn", [True, False])
def test_pooled_intervals_hold_the_truth_when_the_same_people_return(redrawn):
    random, wave, person = np.random.default_rng(0), np.repeat(np.arange(6), 150), np.tile(np.arange(150), 6)
    covered = []
    for _ in range(150):
        held = random.random(900) < 0.3 if redrawn else (random.random(150) < 0.3)[person]
        chance = 0.8 * random.beta(0.3, 0.6, 150)[person] + 0.02 * wave + 0.05 * ~held
        units = arm(random.random(900) < chance, wave, person)
        lift = measure_lift(units[~held], units[held], binary=True)
        covered.append(lift.low <= 0.05 <= lift.high)
    assert 0.9 <= np.mean(covered) <= 0.99


@pytest.mark.parametrize(("rate", "treated", "control"), [(0.2, 900, 100), (0.01, 50_000, 5000), (0.7, 200, 200)])
def test_the_detectable_lift_has_eighty_percent_power(rate, treated, control):
    lift = detectable_lift(rate, treated, control)
    power = proportion.power_proportions_2indep(lift, rate, treated, ratio=control / treated).power
    assert power == pytest.approx(0.8, abs=1e-3)


def test_the_expected_rate_is_not_misled_by_why_members_were_chosen():
    random, start = np.random.default_rng(0), pd.Timestamp("2024-01-01")
    daily = np.repeat([0.02, 0.5], [4000, 400])  # each passenger's rides a day
    who = np.repeat(people(len(daily)), random.poisson(daily * 200))
    times = start + pd.to_timedelta(random.uniform(0, 200, len(who)), unit="D")
    requests = pd.DataFrame({"passenger_id": who, "at": times, "start_at": times, "rode": True, "fare": 1.0})
    at = start + pd.Timedelta(days=200)
    idle = days_since_ride(requests, at)
    assert ride_chances(requests, idle.index[idle > 30], at, 72).mean() == pytest.approx(1 - np.exp(-0.06), abs=0.01)
    assert ride_chances(requests, people(4400)[4000:], at, 72).mean() == pytest.approx(1 - np.exp(-1.5), abs=0.04)
    assert ride_chances(requests, idle.index, start + pd.Timedelta(days=2), 72) is None


def test_tiny_arms_detect_nothing():
    assert detectable_lift(0.5, 9, 1) is detectable_lift(0.5, 1000, 0) is None


@given(st.integers(1, 300), HOLDOUTS, st.integers(0, 9))
def test_the_holdout_has_its_share_whatever_the_order(size, holdout, seed):
    ids = people(size)
    held = ids[held_out(ids, holdout, seed, 1)]
    assert set(held) == set(ids[::-1][held_out(ids[::-1], holdout, seed, 1)])
    assert abs(len(held) - size * holdout) <= 1
    assert (0 < len(held) < size) == (holdout > 0 and size > 1)


@pytest.mark.slow
def test_arms_kept_from_a_compared_audience_are_unbiased_and_pool_honestly():
    """The audiences share the half who ride most, whom a careless draw would put in one arm too often."""
    ids, random = people(300), np.random.default_rng(0)
    first, second = ids[:200], ids[100:]
    chance = pd.Series(np.repeat([0.1, 0.5, 0.1], 100), ids)
    shares, covered = [], []
    for seed in range(150):
        earlier = pd.Series(held_out(first, 0.3, seed, 1), first)
        later = pd.Series(held_out(second, 0.3, seed, 1, earlier), second)
        assert later.sum() == 60
        assert later[:100].equals(earlier[100:])
        shares.append([later[:100].mean(), later[100:].mean()])
        held, luck = pd.concat([earlier, later]), pd.Series(random.random(300), ids)
        rode = luck[held.index].to_numpy() < chance[held.index].to_numpy() + 0.05 * ~held.to_numpy()
        units = arm(rode, np.repeat([1, 2], 200), held.index)
        lift = measure_lift(units[~held.to_numpy()], units[held.to_numpy()], binary=True)
        covered.append(lift.low <= 0.05 <= lift.high)
    assert np.mean(shares, axis=0) == pytest.approx([0.3, 0.3], abs=0.01)
    assert np.mean(covered) >= 0.92


def test_seeds_waves_and_the_choice_of_members_are_independent():
    ids = people(10_000)
    draws = [held_out(ids, 0.5, seed, wave) for seed, wave in ((1, 1), (1, 2), (2, 1))]
    correlations = np.corrcoef([*draws, lots(ids, 1, "choice 1"), np.arange(len(ids))])
    assert np.abs(correlations - np.eye(5)).max() < 0.04


@given(st.integers(0, 200), st.sampled_from([0.1, 0.7, 3]), HOLDOUTS)
def test_a_budget_is_used_up_and_never_passed(coupons, cost, holdout):
    size = size_for_budget(round(coupons * cost, 2), cost, holdout, 100_000)
    assert size - control_size(size, holdout) == coupons < size + 1 - control_size(size + 1, holdout)

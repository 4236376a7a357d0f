"""The uplift learner on trials whose true effects are known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ml.uplift.bins import AttributeBins
from ml.uplift.learner import HeldOut, fit_uplift
from ml.uplift.qini import gains, qini_curve
from ml.uplift.screening import late_columns
from ml.uplift.trial import Trial


def planted(size, seed, strength=1.0, holdout=0.5):
    """The keen ride anyway. A coupon persuades some who are young, and puts off some on the gold plan."""
    random = np.random.default_rng(seed)
    people = pd.DataFrame({"keen": random.random(size), "age": random.integers(18, 70, size).astype(float)})
    people["plan"] = random.choice(["basic", "gold"], size, p=[0.7, 0.3])
    effect = strength * np.where(people["plan"] == "gold", -0.15, 0.3 * (people["age"] < 40))
    treated = random.random(size) >= holdout
    outcome = (random.random(size) < 0.2 + 0.4 * people["keen"] + treated * effect).to_numpy(float)
    return Trial(people, treated, outcome, np.zeros(size, int), np.arange(size)), effect


@pytest.mark.slow
@pytest.mark.parametrize("holdout", [0.5, 0.2])
def test_it_finds_who_is_persuaded_and_who_is_put_off_and_by_how_much(holdout):
    trial, _ = planted(8000, 0, holdout=holdout)
    model, held_out = fit_uplift(trial, 0)
    strangers, effect = planted(3000, 1)
    scores = pd.DataFrame({"said": model.score(strangers.attributes), "true": effect})
    thirds = scores.groupby(pd.qcut(scores["said"], 3)).mean()
    assert thirds["said"].to_numpy() == pytest.approx(thirds["true"].to_numpy(), abs=0.06)
    assert thirds["true"].iloc[0] < -0.1 < 0.2 < thirds["true"].iloc[-1]
    assert all(gain.low > 0 for gain in gains(trial, held_out))
    assert set(model.most_used()[:2]) == {"age", "plan"}
    curve = qini_curve(trial, held_out).set_index("share")
    assert curve.loc[0.3, "uplift_low"] < 0.09 < curve.loc[0.3, "uplift_high"]
    assert curve.loc[1.0, ["uplift", "intent"]].tolist() == pytest.approx([curve.loc[1.0, "random"]] * 2)


@pytest.mark.slow
def test_a_coupon_that_does_nothing_is_rarely_said_to_gain():
    trials = [planted(600, seed, strength=0, holdout=0.15)[0] for seed in range(10)]
    assert sum(gains(trial, fit_uplift(trial, 0)[1])[0].low > 0 for trial in trials) <= 1


def test_a_busy_wave_with_a_small_holdout_is_no_effect():
    random, wave = np.random.default_rng(0), np.arange(3000) % 2
    treated, outcome = random.random(3000) < 0.5 + 0.4 * wave, random.random(3000) < 0.1 + 0.6 * wave
    trial = Trial(pd.DataFrame({"noise": random.random(3000)}), treated, outcome.astype(float), wave, np.arange(3000))
    assert abs(fit_uplift(trial, 0)[0].score(trial.attributes).mean()) < 0.05


def test_a_ranking_of_ties_gains_nothing():
    trial, _ = planted(500, 0)
    tied = HeldOut(trial.wave, trial.outcome - trial.outcome.mean(), np.zeros(500), np.zeros(500))
    curve = qini_curve(trial, tied)
    assert curve["uplift"].to_numpy() == pytest.approx(curve["random"].to_numpy())
    assert gains(trial, tied)[0].low == 0


def test_columns_from_after_the_offer_are_found_and_sound_ones_kept():
    trial, _ = planted(4000, 0, strength=0)
    random, did = np.random.default_rng(1), trial.outcome > 0
    late = {
        "opened": trial.treated & (random.random(4000) < 0.1),
        "tip": did * (random.random(4000) < 0.05) * random.random(4000),
        "last_seen": np.where(did ^ (random.random(4000) < 0.02), 1, 30) + random.random(4000),
    }
    attributes = trial.attributes.join(pd.DataFrame(late, dtype=float)).assign(code=np.where(trial.treated, "a", None))
    assert set(late_columns(replace(trial, attributes=attributes))) == {*late, "code"}


@pytest.mark.slow
@given(st.integers(0, 1000), st.sampled_from([1e-4, 1, 1e6]), st.integers(1, 2000))
def test_bins_keep_the_order_and_hold_nobodys_own_value(seed, scale, size):
    values = np.sort(np.random.default_rng(seed).normal(45, 1, size)) * scale
    people = pd.DataFrame({"x": values, "name": [f"n{i}" for i in range(size)]})
    bins = AttributeBins.fit(people, np.arange(size))
    assert bins.names == ["x"] * (size >= 40)
    assert not bins.table["value"].isin(values).any()
    if bins.names:
        assert (np.diff(bins.encode(people)[:, 0]) >= 0).all()

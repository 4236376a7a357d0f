"""OFAT, reasons and the call list, where the causes are known."""

import json

import numpy as np
import pandas as pd
import pytest

from ml.rating.explain.effect_curves import describe
from ridegraph import InputError, simulate_city
from ridegraph.simulate.ratings import NO_EFFECT
from tests.samples import QUICK, printed, quick_workspace, random_rides, save, write

SETTINGS = QUICK.replace("ofat_rides = 30", "ofat_rides = 400")


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """Lateness always hurts, and so do slow trips. Heat hurts only without air conditioning."""
    folder, rides, random = tmp_path_factory.mktemp("planted"), random_rides(2500), np.random.default_rng(1)
    rides["lateness"], rides["noise"], rides["heat"] = random.uniform(0, 20, (3, len(rides))).round(1)
    rides["cooling"] = random.choice(["on", "off"], len(rides), p=[0.6, 0.4])
    rides["passenger_id"] = rides["passenger_id"].replace("p1", "=p1")
    slow = rides["end_at"] - rides["start_at"] > pd.Timedelta(minutes=32)
    harm = rides["lateness"] / 9 + (rides["cooling"] == "off") * (rides["heat"] > 12) + 0.7 * slow
    rating = (5.5 - harm + random.normal(0, 0.3, len(rides))).round().clip(1, 5)
    rides["rating"] = rating.where(random.random(len(rides)) < 0.8)
    workspace = quick_workspace(folder / "workspace", SETTINGS)
    workspace.load(save(folder, rides))
    return workspace, workspace.train(), rides.set_index("ride_id")


@pytest.mark.slow
def test_a_planted_cause_is_learned_and_described(planted):
    workspace, result, _ = planted
    assert result.metrics["mse_ratio"] < 0.3
    assert result.metrics["unhappy_auc"] > 0.9
    factors = workspace.factors().set_index("factor")
    assert list(factors.iloc[0][["entity", "direction", "shape"]]) == ["ride", "down", "falls steadily"]
    # Two uniform draws from 0 to 20 minutes lie 20 / 3 apart on average, and a minute costs 1 / 9 of a star.
    assert factors["stars"].iloc[0] == pytest.approx(20 / 27, rel=0.25)
    assert factors.index[0] == "lateness"
    assert factors.loc["lateness", "stars_low"] > factors["stars_high"].iloc[1]
    assert factors.loc["cooling", "shape"] == "lowest for off, highest for on"
    assert factors.loc["noise", "sensitivity"] < 0.03
    assert set(factors.index[~factors["noise"]]) == {"lateness", "heat", "cooling", "duration_minutes"}
    assert factors.loc["noise", "shape"] == "cannot be told from noise"
    papers = workspace.factors(view="ofat")
    assert list(papers.loc[0, ["factor", "sensitivity", "direction"]]) == ["lateness", 1, "down"]
    assert {"start_lon", "passenger_unhappy_share"} <= set(papers["factor"]) - set(factors.index)

    curve = workspace.factors(view="curves").query("factor == 'lateness'")
    assert np.polyfit(curve["value"], curve["effect"], 1)[0] == pytest.approx(-1 / 9, rel=0.25)
    entities = workspace.factors(view="entities").set_index("entity")
    assert entities["stars"].to_dict() == pytest.approx(factors.groupby("entity")["stars"].sum().to_dict())
    assert entities["together"].idxmax() == "ride"
    assert set(workspace.factors(view="pairs").loc[0, ["factor", "other_factor"]]) == {"heat", "cooling"}


def test_the_settings_correct_a_factors_kind_with_no_new_training(planted):
    workspace = planted[0]
    write(workspace.path, SETTINGS + '[factors]\ncontext = ["lateness", "heat"]\n', "ridegraph.toml")
    factors = workspace.factors()
    write(workspace.path, SETTINGS, "ridegraph.toml")
    assert factors["kind"].is_monotonic_increasing  # changeable, context, history
    assert factors.query("kind == 'context'")["factor"].tolist()[:2] == ["lateness", "heat"]


def test_the_run_stores_a_reliability_curve_near_the_diagonal(planted):
    workspace, result, _ = planted
    curve = workspace.reliability()
    assert curve["rides"].sum() == result.metrics["test_rides"]
    assert np.average((curve["observed"] - curve["predicted"]).abs(), weights=curve["rides"]) < 0.05


@pytest.mark.slow
def test_on_a_simulated_city_the_true_causes_lead_and_noise_is_near_zero(tmp_path):
    files = simulate_city(tmp_path / "city", rides=20_000, seed=3)
    workspace = quick_workspace(tmp_path / "workspace", SETTINGS)
    for table in ("rides", "drivers", "passengers"):
        workspace.load(files[table], table=table)
    assert not workspace.train().warnings
    factors = workspace.factors().set_index("factor")
    causes = {
        "driver_mean_rating": "up",
        "passenger_mean_rating": "up",
        "duration_minutes": "down",
        "wait_minutes": "down",
    }
    assert causes.items() <= factors["direction"].to_dict().items()
    assert set(factors.index[:2]) == {"duration_minutes", "wait_minutes"}
    assert factors.loc[list(NO_EFFECT), "noise"].all()
    curve = workspace.factors(view="curves").query("factor == 'passenger_unhappy_share'")
    assert curve["effect"].iloc[0] > curve["effect"].iloc[-1]
    noise = workspace.factors(view="ofat").set_index("factor").loc[list(NO_EFFECT), "sensitivity"]
    assert noise.drop("age").max() < 0.05
    assert noise["age"] < 0.15  # it has one value for each of only 166 drivers, so it matches their manner by chance


@pytest.mark.parametrize(
    ("effects", "shape"),
    [
        ([0, 0.8, 0.9, 1, 1], "rises, then levels off"),
        ([0, 0, 0, -0.2, -1], "falls at high values"),
        ([0, 1, 0.5, 0.2, 0], "peaks near 06:00"),
        ([0, 0.05, 0, 0.05, 0], "flat"),
    ],
)
def test_a_curve_is_put_into_words(effects, shape):
    curve = pd.DataFrame({"value": np.arange(5) * 360.0, "label": None, "effect": effects})
    curve = curve.assign(effect_low=curve["effect"] - 0.1, effect_high=curve["effect"] + 0.1)
    assert describe("start_time", curve)["shape"] == shape


@pytest.mark.slow
def test_reasons_name_the_planted_causes_with_the_rides_own_values(planted):
    workspace, _, rides = planted
    scored = workspace.predict(reasons=True)
    pd.testing.assert_frame_equal(scored.drop(columns="reasons"), workspace.predict())
    scored = scored.join(rides.drop(columns=["passenger_id", "driver_id"]), on="ride_id")
    late = scored[scored["lateness"] > 17]
    assert all(f"lateness was {ride.lateness:g}, against a usual " in ride.reasons for ride in late.itertuples())
    assert not scored.loc[scored["lateness"] < 9, "reasons"].str.contains("lateness").any()
    slow = scored[scored["end_at"] - scored["start_at"] == pd.Timedelta(minutes=39)]
    assert slow["reasons"].str.contains(r"took 39 minutes, (?:1\.\d times|twice) the usual for this trip").mean() > 0.8
    assert scored["reasons"].str.count("; ").max() == 2
    assert not scored["reasons"].str.contains("ride with this driver|started at|day").any()
    assert scored["reasons"].str.contains("noise").mean() < 0.03


@pytest.mark.slow
def test_the_call_list_holds_each_passengers_worst_recent_unrated_ride(planted):
    workspace, _, rides = planted
    scored = workspace.predict().join(rides["start_at"], on="ride_id")
    recent = scored[scored["start_at"] >= rides["start_at"].max() - pd.Timedelta(days=3)]
    expected = recent.groupby("passenger_id")["unhappy_probability"].max().nlargest(20)
    listed = workspace.calls(top=20, days=3, only="unrated")
    assert list(listed["passenger_id"]) == list(expected.index)
    assert list(listed["unhappy_probability"]) == pytest.approx(list(expected), abs=1e-5)
    assert listed["reasons"].head(5).str.contains("lateness|heat|cooling|took").all()
    assert listed["reasons"][0] in printed("calls", "--days", 3, "--only", "unrated", "--workspace", workspace.path)


@pytest.mark.slow
def test_those_already_contacted_are_left_out_until_they_ride_again(planted, tmp_path):
    workspace, _, _ = planted
    everyone = ["calls", "--top", 999, "--days", 99, "--workspace", workspace.path]
    assert json.loads(printed(*everyone, "--out", tmp_path / "monday.csv", "--json"))["rows_written"] == 60
    assert "'=p1" in (tmp_path / "monday.csv").read_text()
    printed(*everyone, "--contacted", tmp_path / "monday.csv", "--out", tmp_path / "tuesday.csv")
    assert pd.read_csv(tmp_path / "tuesday.csv").empty

    log = write(tmp_path, "Customer ID;Called at\np2;2024-01-14\np3;\n", "log.csv")
    listed = workspace.calls(top=999, days=99, contacted=[log, tmp_path / "tuesday.csv"]).set_index("passenger_id")
    assert len(listed) == 59
    assert "p3" not in listed.index
    assert listed.loc["p2", "start_at"] > pd.Timestamp("2024-01-15")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name\nann\n", "no column of passengers"),
        ("passenger_id,contacted_at\np2,soon\n", "row 2, column 'contacted_at'"),
    ],
)
def test_a_bad_list_of_contacts_is_refused(planted, tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        planted[0].calls(contacted=write(tmp_path, text))

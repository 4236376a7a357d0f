"""Which factors are redrawn together, and what kind each is."""

import numpy as np
import pandas as pd
import pytest

from ml.factors.ride_factors import Factors
from ml.history.distance import trip_km
from ml.history.pace import Pace
from ml.rating.explain.factor_groups import GroupRedraws
from ml.rating.explain.factor_kinds import kind_of
from tests.samples import random_rides

FARE, ROWS = ("ride", "fare"), np.arange(2000)


@pytest.fixture(scope="module")
def rides():
    rows, random = random_rides(len(ROWS), passengers=900), np.random.default_rng(1)
    surge, driver = random.random(len(rows)), pd.factorize(rows["driver_id"])[0]
    columns = {
        "spot": rows[["start_lat", "start_lon", "end_lat", "end_lon"]],
        "ride": {
            "fare": (3 * trip_km(rows) + random.random(len(rows))).mask(ROWS < 10),
            "surge": surge,
            "busy": np.where(surge > 0.5, "yes", "no"),
            "payment": random.choice(["cash", "card"], len(rows)),
            "borough": np.where(rows["end_lon"] > 10.025, "east", "west"),
            "unrecorded": np.nan,
        },
        "driver": {"age": driver + 20.0, "height": 170.0 + driver // 2},  # alike, but twelve drivers cannot show it
        "passenger": {"passenger_prior_rides": ROWS * 1.0, "passenger_mean_rating": ROWS / 2},
    }
    values = pd.concat({entity: pd.DataFrame(own) for entity, own in columns.items()}, axis=1)
    return Factors(values, rows[["ride_id", "passenger_id", "driver_id"]], np.empty((len(rows), 0, 3)), Pace())


def test_groups_follow_the_data(rides):
    groups = {group.name: [name for _, name in group.members] for group in GroupRedraws(rides).groups}
    assert groups == {
        "passenger's history": ["passenger_mean_rating", "passenger_prior_rides"],
        "pickup": ["start_lat", "start_lon"],
        "drop-off": ["end_lat", "end_lon", "borough"],
        "surge and busy": ["surge", "busy"],
    } | {name: [name] for name in ("fare", "payment", "age", "height")}


def test_a_redrawn_ride_could_be_a_real_one(rides):
    redraws, random = GroupRedraws(rides), np.random.default_rng(0)
    for group in redraws.groups:
        values = rides.varied([redraws.redraw(group, ROWS, random)]).values
        assert (values[group.members[0]] != rides.values[group.members[0]])[10:].mean() > 0.4
        assert values["passenger", "passenger_prior_rides"].equals(2 * values["passenger", "passenger_mean_rating"])
        assert (values["ride", "busy"] == "yes").equals(values["ride", "surge"] > 0.5)
        assert values[FARE].corr(trip_km(values["spot"])) > 0.98
        assert values[FARE].isna().equals(rides.values[FARE].isna())


@pytest.mark.parametrize(
    ("kind", "factors"),
    [
        ("changeable", "ride/wait_minutes ride/surge ride/cost driver/car_class"),
        ("context", "ride/weekday ride/rain_mm spot/start_time driver/age driver/gender passenger/plan"),
        ("history", "ride/pair_prior_rides driver/driver_mean_rating"),
    ],
)
def test_kinds(kind, factors):
    assert {kind_of(tuple(factor.split("/"))) for factor in factors.split()} == {kind}

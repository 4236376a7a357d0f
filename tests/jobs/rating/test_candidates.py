"""`predict` with a frame and with several drivers for one request, and the stored rides beside their scores."""

import pandas as pd
import polars as pl
import pytest

from ridegraph import InputError
from ridegraph.jobs.rating.candidates import marked_ids, unmarked
from tests.samples import RIDES, stored, write

TRIP = ["ride_id", "passenger_id", "driver_id", "start_at", "end_at", "start_lat", "start_lon", "end_lat", "end_lon"]
SCORES = ["predicted_rating", "unhappy_probability", "prior_ratings"]
pytestmark = pytest.mark.filterwarnings("ignore::ridegraph.InputWarning")


def test_only_another_driver_makes_another_ride():
    rows = pd.DataFrame({"ride_id": list("aabaaa"), "driver_id": [None, "x", "y", "y", None, "x"]}, dtype="str")
    marked = marked_ids(rows)
    assert marked.factorize()[0].tolist() == [0, 0, 1, 2, 2, 0]
    assert unmarked(marked).equals(rows["ride_id"])


@pytest.mark.parametrize("ride_id", ["new", "stored", "none"])
def test_each_candidate_is_scored_as_if_it_were_alone(trained, ride_id):
    rides = trained.rides()
    request = rides.loc[rides["rating"].notna(), TRIP].tail(1)
    request = request.assign(**{name: request[name] + pd.Timedelta(days=3) for name in ("start_at", "end_at")})
    request = {"new": request.assign(ride_id="x"), "stored": request, "none": request.drop(columns="ride_id")}[ride_id]
    drivers = rides["driver_id"].unique()[:5].tolist()
    offers = pd.concat([request.assign(driver_id=driver) for driver in drivers])

    scored = trained.predict(pl.from_pandas(offers))
    assert scored["driver_id"].tolist() == drivers and scored["predicted_rating"].nunique() > 1
    alone = trained.predict(offers.tail(1))
    pd.testing.assert_frame_equal(scored[SCORES].tail(1).reset_index(drop=True), alone[SCORES], atol=1e-5)
    if ride_id != "none":
        assert set(scored["ride_id"]) == set(request["ride_id"])


def test_rides_carry_the_scores_that_predict_gives_and_can_be_narrowed(trained):
    rides, predicted = trained.rides(), trained.predict(include_rated=True)
    both = ["ride_id", "passenger_id", "driver_id", "predicted_rating", "unhappy_probability"]
    pd.testing.assert_frame_equal(rides[both], predicted[both])
    assert len(trained.predict().merge(stored(trained)[both[:3]])) == rides["rating"].isna().sum()

    ride = rides.iloc[len(rides) // 2]
    day, passenger, driver = f"{ride['start_at']:%Y-%m-%d}", ride["passenger_id"], ride["driver_id"]
    assert len(trained.rides(period=day)) == (rides["start_at"].dt.strftime("%Y-%m-%d") == day).sum()
    pair = rides.query("passenger_id == @passenger and driver_id == @driver")
    assert trained.rides(passenger=passenger, driver=driver)["ride_id"].tolist() == pair["ride_id"].tolist()

    called = trained.calls(top=2)
    assert set(trained.calls(top=2, contacted=called)["passenger_id"]).isdisjoint(called["passenger_id"])


def test_rides_need_no_model_and_keep_the_exports_own_columns(workspace, tmp_path, graphless):
    workspace.load(write(tmp_path, RIDES), timezone="America/Lima")
    rides = workspace.rides()
    assert rides["ride_id"].tolist() == ["r1", "r2", "r2", "r3"] and rides["predicted_rating"].isna().all()
    assert rides["driver_car"].tolist() == ["van", "van", "van", "cab"]
    assert rides["start_at"][0] == pd.Timestamp("2024-05-01 08:00", tz="America/Lima")
    assert workspace.rides(period="2024-05-03")["ride_id"].tolist() == ["r3"]  # it starts on the 4th in UTC
    assert workspace.rides(driver="nobody").empty
    with pytest.raises(InputError, match="not a period"):
        workspace.rides(period="May")

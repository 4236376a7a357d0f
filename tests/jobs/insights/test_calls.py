"""The call list. Its reasons are tested where their causes are planted, in tests/ml/rating/test_explanations.py."""

import pandas as pd
import pytest

from ridegraph import InputError
from ridegraph.jobs.insights.calls import unhappy_scores
from ridegraph.views.rides import shortlist
from ridegraph.views.snapshot import Snapshot
from tests.samples import save, stored

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::ridegraph.InputWarning")]


def test_low_ratings_come_first_with_the_rides_since(_trained):
    rides, listed = stored(_trained).query("status == 'completed'"), _trained.calls(top=999, days=2)
    recent = rides[rides["start_at"] >= rides["start_at"].max() - pd.Timedelta(days=2)]
    worst = recent[recent["rating"] <= 3].groupby("passenger_id")["rating"].min()
    assert 2 < len(worst) < len(listed)
    assert listed.head(len(worst)).set_index("passenger_id")["rating"].to_dict() == worst.to_dict()
    assert listed["rating"].dropna().is_monotonic_increasing
    assert listed["unhappy_probability"].is_monotonic_decreasing
    pairs = listed.merge(rides[["passenger_id", "start_at"]], on="passenger_id")
    since = (pairs["start_at_y"].dt.tz_localize(None) > pairs["start_at_x"]).groupby(pairs["passenger_id"]).sum()
    assert listed.set_index("passenger_id")["rides_since"].to_dict() == since.to_dict()
    assert len(listed.merge(_trained.retention()[["passenger_id", "leave_probability", "spend_at_risk"]])) == len(
        listed
    )
    assert len(_trained.calls(top=999, days=2, only="rated")) == len(worst)


def test_the_order_by_spend_weighs_the_chance_by_what_is_at_risk(_trained):
    everyone, first = _trained.calls(top=999), _trained.calls(top=10, order="spend")
    stake = (everyone["unhappy_probability"] * everyone["spend_at_risk"]).nlargest(10)
    assert first["passenger_id"].tolist() == everyone["passenger_id"][stake.index].tolist()
    assert stake.index.tolist() != list(range(10))


def test_the_page_and_the_cohort_have_the_same_list(_trained):
    snapshot, listed = Snapshot(_trained.path), _trained.calls(top=999, days=3)
    pd.testing.assert_frame_equal(shortlist(snapshot, 999, 3, "chance", None, None), listed)
    last = stored(_trained)["start_at"].max()
    scores = unhappy_scores(snapshot.record, snapshot.run, last + pd.Timedelta(seconds=1), 3, print)
    assert scores.to_dict() == listed.set_index("passenger_id")["unhappy_probability"].to_dict()

    ride = stored(_trained).query("rating <= 3").iloc[0]
    before, after = (ride["rated_at"] + pd.Timedelta(seconds=seconds) for seconds in (0, 1))
    assert unhappy_scores(snapshot.record, snapshot.run, before, 9, print)[ride["passenger_id"]] < 1
    assert unhappy_scores(snapshot.record, snapshot.run, after, 9, print)[ride["passenger_id"]] == 1


def test_an_impossible_ride_is_flagged_and_its_length_is_no_reason(trained, graphless, cli, tmp_path):
    ride = stored(trained).query("status == 'completed'").tail(1)
    ride = ride[["driver_id", "start_at", "start_lat", "start_lon", "end_lat", "end_lon"]]
    ride = ride.assign(ride_id="long", passenger_id="new", end_at=ride["start_at"] + pd.Timedelta(minutes=362))
    trained.load(save(tmp_path, ride))
    listed = trained.calls(top=999).set_index("ride_id")
    assert listed.index[listed["flag"] != ""].tolist() == ["long"]
    assert "took" not in listed.loc["long", "reasons"]
    assert "check first: recorded as 362 minutes" in cli("calls", "--top", 999, "--workspace", trained.path)


def test_a_saved_list_holds_some_out_and_can_be_measured(trained, city, tmp_path):
    trained.suppress([opted_out := trained.calls(top=1)["passenger_id"][0]])
    listed = trained.calls(top=60)
    assert opted_out not in set(listed["passenger_id"])
    to_call = trained.calls(top=60, save="monday", holdout=0.5)
    members = trained.cohort("monday").members
    held_out = set(members.query("arm == 'control'")["passenger_id"])
    assert len(held_out) > 20 and set(members["passenger_id"]) <= set(listed["passenger_id"])
    assert set(to_call["passenger_id"]) == set(trained.recipients("monday")["passenger_id"])
    assert not held_out & set(trained.calls(top=999)["passenger_id"])
    trained.calls(top=20, save="tuesday")
    assert not set(members["passenger_id"]) & set(trained.cohort("tuesday").members["passenger_id"])

    back = pd.read_csv(city["rides"]).query("status == 'completed'").head(len(to_call))
    start = stored(trained)["start_at"].max() + pd.to_timedelta(range(1, len(back) + 1), unit="D").to_series(back.index)
    start = start.clip(upper=start.iloc[0] + pd.Timedelta(days=25))
    back = back[["driver_id", "start_lat", "start_lon"]].assign(
        start_at=start, passenger_id=to_call["passenger_id"].array
    )
    late = back.tail(1).assign(passenger_id="late", start_at=start.iloc[0] + pd.Timedelta(days=31))
    trained.load(save(tmp_path, pd.concat([back, late]).assign(ride_id=lambda rows: "back" + rows["passenger_id"])))
    arms = trained.campaign_report(cohort="monday", outcome="rode").to_frame().set_index("arm")
    assert arms["rate"].to_dict() == {"control": 0, "treatment": 1}
    assert held_out & set(trained.calls(top=999, days=99)["passenger_id"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"holdout": 0.5}, "needs --save"),
        ({"save": "x", "holdout": 50}, "Write a share"),
        ({"order": "name"}, "chance, spend"),
        ({"only": "low"}, "rated, unrated"),
    ],
)
def test_wrong_options_are_refused(trained, options, message):
    with pytest.raises(InputError, match=message):
        trained.calls(top=3, **options)
    assert not trained.cohorts()

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ml.insights.unserved import is_unserved_attempt, unserved_rates
from ridegraph import InputError, InputWarning
from tests.samples import random_rides, save, write

pytestmark = pytest.mark.usefixtures("graphless")

# Ann's third try works. Bob gives up, and fails again next morning. Cy is refused after a ride has ended.
# Di books two rides at once, and one is cancelled. Ed's booking is still to come. The last two name no passenger.
REQUESTS = """\
ride_id,passenger_id,driver_id,requested_at,start_at,end_at,start_lat,start_lon,status,pickup_zone
a1,ann,,2024-05-01 08:00,,,45.001,10.001,no driver,
a2,ann,,2024-05-01 08:25,,,45.001,10.001,no driver,
a3,ann,dan,2024-05-01 08:50,2024-05-01 09:05,2024-05-01 09:20,45.001,10.001,done,Old Town
b1,bob,,2024-05-01 08:00,,,45.001,10.001,no driver,
b2,bob,dan,2024-05-01 08:10,,,45.001,10.001,cancelled,
b3,bob,,2024-05-02 08:00,,,45.001,10.001,no driver,
c1,cy,dan,2024-05-01 18:00,2024-05-01 18:05,2024-05-01 18:15,45.001,10.001,done,Old Town
c2,cy,,2024-05-01 18:20,,,45.051,10.051,no driver,Docks
d1,di,dan,2024-05-01 12:00,2024-05-02 06:00,2024-05-02 06:30,45.051,10.051,done,Docks
d2,di,,2024-05-01 12:02,2024-05-02 18:00,,45.051,10.051,cancelled,Docks
e1,ed,,2024-05-02 19:00,2024-05-09 08:00,,45.051,10.051,,Docks
x1,,dan,2024-05-02 18:00,,,45.051,10.051,cancelled,Docks
x2,,dan,2024-05-02 18:01,,,45.051,10.051,cancelled,Docks
"""
COUNTS = ["people", "attempts", "unserved", "unserved_people"]


@pytest.mark.slow
def test_retries_are_one_attempt_and_the_command_gives_the_same_rows(workspace, tmp_path, cli):
    workspace.load(write(tmp_path, REQUESTS))
    table = workspace.unserved()
    assert table[["area", *COUNTS]].values.tolist() == [["Docks", 4, 5, 4, 4], ["Old Town", 3, 4, 2, 1]]
    hours = workspace.unserved(by="hour", period="2024-05-01")
    assert hours[["hour", *COUNTS]].values.tolist() == [[8, 2, 2, 1, 1], [18, 1, 2, 1, 1]]
    printed = cli("unserved", "--workspace", workspace.path, "--json")
    pd.testing.assert_frame_equal(pd.DataFrame(printed["rows"], columns=printed["columns"]), table)
    assert "6 of 9 attempts to get a ride went unserved" in cli("unserved", "--workspace", workspace.path)


def with_a_bad_area(count):
    """Requests of which one in ten gets no driver, or four in ten in the area 45.02N 10.02E."""
    rides = random_rides(count, passengers=300)
    is_bad = ((rides[["start_lat", "start_lon"]] - [45.02, 10.02]).abs() < 0.01).all(axis=1)
    lost = np.random.default_rng(1).random(count) < np.where(is_bad, 0.4, 0.1)
    return rides.assign(driver_id=rides["driver_id"].mask(lost), end_at=rides["end_at"].mask(lost), rating=None)


@pytest.mark.slow
@pytest.mark.parametrize(("apart", "attempts"), [("2min", 1), ("2h", 30)])
def test_one_person_who_retries_30_times_does_not_move_the_top_area(workspace, tmp_path, apart, attempts):
    workspace.load(save(tmp_path, with_a_bad_area(500)))
    before = workspace.unserved()
    assert before["unserved"].max() < 45
    retries = pd.DataFrame({"start_at": pd.date_range("2024-01-01", periods=30, freq=apart), "passenger_id": "keen"})
    retries = retries.assign(ride_id="k" + retries.index.astype("str"), start_lat=45.04, start_lon=10.04)
    workspace.load(save(tmp_path, retries, "retries.csv"))
    after = workspace.unserved()
    for table in (before, after):
        assert table["area"][0] == "45.02N 10.02E"
        assert table.query("stands_out")["area"].tolist() == ["45.02N 10.02E"]
    added = after.set_index("area")[COUNTS] - before.set_index("area")[COUNTS]
    assert added.loc["45.04N 10.04E"].tolist() == [1, attempts, attempts, 1]


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 300), st.booleans()), unique_by=lambda row: row[:2]))
def test_an_unserved_attempt_has_no_ride_or_earlier_try_within_half_an_hour(rows):
    rows = pd.DataFrame(rows, columns=["passenger_id", "minute", "rode"]).astype({"minute": int, "rode": bool})
    at = pd.Timestamp("2024-01-01", tz="UTC") + pd.to_timedelta(rows["minute"], unit="min")
    rows["found"] = is_unserved_attempt(rows.assign(requested_at=at, start_at=at, end_at=at.shift(999)))
    rows = rows.sort_values(["passenger_id", "minute"])
    begins = ~(rows.groupby("passenger_id")["minute"].diff() <= 30)
    assert rows["found"].tolist() == (begins & ~rows["rode"].groupby(begins.cumsum()).transform("any")).tolist()


@pytest.mark.parametrize("people", [8, 60])
def test_intervals_cover_the_rate_though_a_few_people_make_most_attempts(people):
    random, areas = np.random.default_rng(0), 400
    tries = np.ceil(random.lognormal(1, 1.3, areas * people)).astype(int)
    person = np.repeat(np.arange(len(tries)), tries)
    lost = random.random(len(person)) < random.beta(1, 4, len(tries))[person]
    table = unserved_rates(pd.DataFrame({"person": person, "unserved": lost}), pd.Series(person // people))
    assert ((table["rate_low"] <= 0.2) & (table["rate_high"] >= 0.2)).mean() > 0.92
    assert (table["rate_high"] - table["rate_low"]).median() < 2 / np.sqrt(people)
    alone = unserved_rates(pd.DataFrame({"person": 0, "unserved": [True] * 27 + [False]}), pd.Series([0] * 28))
    assert alone["rate_low"][0] < 0.05


def test_what_cannot_be_counted_is_explained(workspace, tmp_path):
    workspace.load(save(tmp_path, random_rides(20).drop(columns=["driver_id", "rating"])))
    with pytest.warns(InputWarning, match="Every stored request became a ride"):
        assert workspace.unserved()[["attempts", "unserved"]].sum().tolist() == [20, 0]
    with pytest.raises(InputError, match="Choose --by from area, hour"):
        workspace.unserved(by="spot")
    with pytest.raises(InputError, match=r"Choose one within 2024-01-01\.\.2024-01-01"):
        workspace.unserved(period="2023-W14")

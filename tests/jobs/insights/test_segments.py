import numpy as np
import pandas as pd
import pytest

from ridegraph import InputError, InputWarning
from ridegraph.jobs.insights.segments import describe_passengers, segment_members
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.record import Record
from tests.samples import random_rides, save, write

pytestmark = pytest.mark.usefixtures("graphless")

PLACES = {"Hill": (45.0, 10.0), "Lake Side": (45.0, 10.08), "Centre": (45.03, 10.04), "Airport": (45.25, 10.04)}
# The segment, its people, the rides of each, their days of the week, their hours, and their route.
PLANTED = [
    ("commuters-hill", 30, 12, range(5), (7, 9), ("Hill", "Centre")),
    ("commuters-lake-side", 20, 12, range(5), (7, 9), ("Lake Side", "Centre")),
    ("night-riders", 40, 6, range(7), (23, 26), ("Centre", "Hill")),
    ("weekend-riders", 10, 6, (5, 6), (11, 15), ("Hill", "Centre")),
    ("long-distance-riders", 10, 3, range(7), (0, 24), ("Centre", "Airport")),
    ("one-time-riders", 10, 1, range(7), (0, 24), ("Hill", "Centre")),
    ("never-rode", 5, 2, range(7), (0, 24), ("Hill", "Centre")),
]


def planted_rides():
    random, groups = np.random.default_rng(0), []
    for name, people, each, weekdays, hours, (start, end) in PLANTED:
        count = people * each
        day = 7 * random.integers(6, size=count) + random.choice(weekdays, count)
        at = pd.Timestamp("2024-01-01") + pd.to_timedelta(24 * day + random.uniform(*hours, count), unit="h")
        ends = np.hstack([PLACES[start], PLACES[end]]) + random.normal(0, 0.002, (count, 4))
        groups.append(
            pd.DataFrame(ends, columns=["start_lat", "start_lon", "end_lat", "end_lon"]).assign(
                passenger_id=[f"{name} {number}" for number in np.arange(count) // each],
                start_at=at.floor("s"),
                status="cancelled" if name == "never-rode" else "completed",
                fare=30 if end == "Airport" else 10,
                from_zone=start,
                to_zone=end,
            )
        )
    rides = pd.concat(groups).sort_values("start_at", ignore_index=True)
    return rides.assign(ride_id="r" + rides.index.astype("str"))


@pytest.fixture
def planted(workspace, tmp_path):
    """A city with no drivers, no ratings and no model."""
    workspace.load(save(tmp_path, planted_rides()))
    return workspace


def opened(workspace):
    return (folder := Folder(workspace.path)), Record(folder, folder.manifest())


@pytest.mark.slow
def test_planted_habits_are_found_named_and_described(planted, cli, tmp_path):
    planted.load(write(tmp_path, "passenger_id,age\nno-requests 0,30\n", "people.csv"), table="passengers")
    table = planted.segments()
    assert len(table) == 126
    assert table["segment"].tolist() == table["passenger_id"].str.split().str[0].tolist()
    summary = planted.segments(summary=True).set_index("segment")
    assert summary[["passenger_share", "ride_share", "spend_share"]].sum().tolist() == pytest.approx([1, 1, 1])
    assert summary.loc["long-distance-riders", ["ride_share", "spend_share"]].tolist() == [30 / 940, 900 / 10_000]
    assert summary.loc["commuters-hill", ["when", "how_far", "where"]].tolist() == [
        "mostly on weekdays (100%), at 07:00-09:00 (100%)",
        "trips of about 4.6 km",
        "most often from Hill to Centre (100%)",
    ]
    assert summary["when"]["night-riders"] == "on any day, at 23:00-02:00 (100%)"
    assert summary["how_often"]["never-rode"] == "asked, but never rode"

    said = cli("segments", "--workspace", planted.path)
    assert "commuters-hill: 30 passengers (24%), with 38% of rides and 36% of spend" in said
    printed = cli("segments", "--workspace", planted.path, "--json")
    pd.testing.assert_frame_equal(pd.DataFrame(printed["rows"], columns=printed["columns"]), table)


@pytest.mark.slow
def test_a_segment_is_found_by_its_name_or_its_habit(planted):
    folder, record = opened(planted)
    assert len(segment_members(folder, record, "Commuters Lake Side")) == 20
    assert len(segment_members(folder, record, "commuters")) == 50
    early = segment_members(folder, record, "one-time-riders", pd.Timestamp("2024-01-04", tz="UTC"))
    assert early.str.startswith("commuters").any()
    with pytest.raises(InputError, match=r"no segment 'pilots'\. Choose from night-riders, commuters-hill, "):
        segment_members(folder, record, "pilots")


def test_one_heavy_rider_does_not_speak_for_a_group(planted):
    group = ["commuters-hill 0", *(f"weekend-riders {number}" for number in range(2)), "nobody"]
    assert describe_passengers(opened(planted)[1], group).startswith("Mostly at weekends (67%)")
    assert describe_passengers(opened(planted)[1], []) == "No rides."


@pytest.mark.slow
def test_more_rides_move_only_those_who_took_them(workspace, tmp_path):
    rides = random_rides(1500, passengers=120)
    workspace.load(save(tmp_path, rides[:1470]))
    before = workspace.segments()
    workspace.load(save(tmp_path, rides[1470:], "more.csv"))
    moved = before["passenger_id"][before["segment"] != workspace.segments()["segment"]]
    assert before["segment"].nunique() >= 4
    assert 0 < len(moved) < 12
    assert moved.isin(rides["passenger_id"][1470:]).all()


def test_a_city_that_sleeps_by_day_is_asked_about_its_clock(workspace, tmp_path):
    rides = random_rides(1000)
    workspace.load(save(tmp_path, rides[~rides["start_at"].dt.hour.between(7, 10)]))
    with pytest.warns(InputWarning, match="fewest at 07:00-11:00.*--source-timezone"):
        workspace.segments()


@pytest.mark.slow
def test_rides_without_drop_offs_or_without_passengers(workspace, tmp_path):
    rides = random_rides(60, passengers=5).drop(columns=["end_lat", "end_lon"])
    workspace.load(save(tmp_path, rides.drop(columns="passenger_id")))
    with pytest.raises(InputError, match="No request names a passenger"):
        workspace.segments()
    workspace.undo()
    workspace.load(save(tmp_path, rides))
    summary = workspace.segments(summary=True)
    assert summary["where"].str.startswith("most often from 45.0").all()
    assert (summary["how_far"] == "").all()

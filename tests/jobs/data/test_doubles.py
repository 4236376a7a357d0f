"""Each trip is stored once, however often and in whatever form its export is loaded."""

import tempfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from ridegraph import InputError, Workspace
from ridegraph.workspace.record import loads
from tests.samples import RIDES, printed, random_rides, save, stored, write

pytestmark = pytest.mark.usefixtures("graphless")
RIGHT = {"ride_id": "job_number", "driver_id": "runner_id"}
DROP_OFFS = ["end_at", "end_lat", "end_lon"]


def courier(count=12):
    """An export whose ride and driver ids are under headers that are not recognised."""
    return random_rides(count).rename(columns={"ride_id": "job_number", "driver_id": "runner_id"})


def two_ratings(count=20):
    """`rating` is the driver's of the passenger. The passenger's own is in `verdict`, and is often missing."""
    return random_rides(count).assign(rating=5, verdict=[None if i % 4 else 2 for i in range(count)])


def same(left, right):
    pd.testing.assert_frame_equal(left, right)


@pytest.mark.slow
def test_loading_a_file_again_with_its_ids_mapped_replaces_the_first_load(workspace, tmp_path):
    file = save(tmp_path, courier())
    first = workspace.load(file)
    wrong = stored(workspace)
    report = workspace.load(file, mapping=RIGHT)
    (fresh := Workspace(tmp_path / "fresh")).load(file, mapping=RIGHT)
    same(stored(workspace), stored(fresh))
    assert (report.replaced, report.added, report.updated) == ([first.load], 0, 12)
    assert workspace.loads()["undone"].tolist() == [True, False]

    undone = workspace.undo()
    assert (undone.removed, undone.restored) == (0, 12)
    same(stored(workspace), wrong)
    assert workspace.undo().removed == 12


@pytest.mark.slow
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({}, {"ignore": ["end_lat", "end_lon"]}),
        ({}, {"mapping": {"passenger_id": "driver_id", "driver_id": "passenger_id"}}),
        ({}, {"mapping": {"start_at": "end_at"}}),
        ({"date_order": "dmy"}, {"date_order": "mdy"}),
        ({"timezone": "Europe/Rome"}, {"timezone": "Europe/Rome", "source_timezone": "UTC"}),
    ],
)
def test_any_change_to_what_the_made_up_id_uses_replaces_the_first_load(workspace, tmp_path, first, second):
    rides = random_rides(8).drop(columns="ride_id")
    times = {name: rides[name].dt.strftime("02/03/2024 %H:%M") for name in ("start_at", "end_at")}
    file = save(tmp_path, rides.assign(**times))
    workspace.load(file, **{"date_order": "dmy"} | first)
    before = stored(workspace)
    workspace.load(file, **{"date_order": "dmy"} | second)
    (fresh := Workspace(tmp_path / "fresh")).load(file, **{"date_order": "dmy"} | second)
    same(stored(workspace).drop(columns="ride_id"), stored(fresh).drop(columns="ride_id"))
    assert workspace.undo().removed == 0
    same(stored(workspace), before)


@pytest.mark.slow
@pytest.mark.parametrize("is_past_undoing", [False, True])
def test_later_ratings_and_stops_follow_rides_whose_ids_change(workspace, tmp_path, monkeypatch, is_past_undoing):
    if is_past_undoing:
        monkeypatch.setattr(loads, "UNDOABLE", 1)
    file = save(tmp_path, courier().assign(rating=None))
    workspace.load(file)
    made_up = stored(workspace)["ride_id"]
    workspace.load(write(tmp_path, f"ride_id,rating\n{made_up[3]},2\n", "late.csv"))
    workspace.load(
        write(tmp_path, f"ride_id,at,lat,lon\n{made_up[4]},2024-01-01 00:45,45,10\n", "s.csv"), table="stops"
    )
    workspace.load(save(tmp_path, courier(13)[12:].assign(rating=None), "next.csv"), mapping={"rating": "rating"})
    before = stored(workspace)
    assert workspace.loads()["undoable"][0] != is_past_undoing

    workspace.load(file, mapping=RIGHT)
    rides = stored(workspace).set_index("ride_id")
    assert rides.index.tolist() == courier(13)["job_number"].tolist()
    assert rides["rating"].dropna().to_dict() == {"r00003": 2}
    assert stored(workspace, "stops")["ride_id"].tolist() == ["r00004"]
    workspace.undo()
    same(stored(workspace), before)
    assert stored(workspace, "stops")["ride_id"].tolist() == [made_up[4]]


@pytest.mark.slow
def test_rides_keep_their_made_up_ids_when_only_a_driver_is_mapped(workspace, tmp_path):
    workspace.load(file := save(tmp_path, courier()))
    ids = stored(workspace)["ride_id"].tolist()
    workspace.load(file, mapping={"driver_id": "runner_id"})
    assert (stored(workspace)["ride_id"].tolist(), workspace.status().rides) == (ids, 12)
    assert workspace.load(file).unchanged == 12


@pytest.mark.slow
@pytest.mark.parametrize("is_past_undoing", [False, True])
def test_correcting_the_rating_column_leaves_no_wrong_rating(workspace, tmp_path, monkeypatch, is_past_undoing):
    if is_past_undoing:
        monkeypatch.setattr(loads, "UNDOABLE", 1)
    workspace.load(file := save(tmp_path, two_ratings()))
    workspace.load(write(tmp_path, "ride_id,rating\nr00001,3\nr00004,1\n", "late.csv"))
    workspace.load(write(tmp_path, "ride_id,rating\nr00002,5\n", "later.csv"))
    workspace.load(file, mapping={"rating": "verdict"})
    assert stored(workspace)["rating"].dropna().to_dict() == {0: 2, 1: 3, 2: 5, 4: 1, 8: 2, 12: 2, 16: 2}


@pytest.mark.slow
def test_a_correction_on_another_file_reads_the_earlier_ones_again_or_names_them(workspace, tmp_path):
    rides = two_ratings()
    monday, tuesday = save(tmp_path, rides[:12], "monday.csv"), save(tmp_path, rides[8:], "tuesday.csv")
    first = workspace.load(monday)
    monday.rename(moved := tmp_path / "archived.csv")
    with pytest.raises(InputError, match=rf"read rating from 'rating': monday.csv \(load {first.load}\)"):
        workspace.load(tuesday, mapping={"rating": "verdict"})
    assert workspace.load(moved, tuesday, mapping={"rating": "verdict"}, dry_run=True).replaced == [first.load]

    moved.rename(monday)
    report = workspace.load(tuesday, mapping={"rating": "verdict"})
    assert (report.rows_read, report.added, report.replaced) == (12, 8, [first.load])
    assert stored(workspace)["rating"].dropna().tolist() == [2] * 5
    assert workspace.undo("monday.csv").removed == 8
    assert stored(workspace)["ride_id"].tolist() == rides["ride_id"][8:].tolist()


@pytest.mark.slow
def test_one_file_of_several_is_replaced_alone(workspace, tmp_path):
    rides = random_rides(8).assign(rating=4)
    files = save(tmp_path, rides[:4], "a.csv"), save(tmp_path, rides[4:], "b.csv")
    workspace.load(*files)
    workspace.load(files[0], ignore="rating")
    assert stored(workspace)["rating"].notna().tolist() == [False] * 4 + [True] * 4


@pytest.mark.slow
def test_a_forgotten_driver_is_not_left_in_the_rows_that_a_load_replaced(workspace, tmp_path):
    workspace.load(file := save(tmp_path, courier().assign(runner_id=["zelda"] + ["yan"] * 11)))
    workspace.load(file, mapping=RIGHT)
    workspace.forget("zelda")
    assert not any("zelda" in pd.read_parquet(part).to_csv() for part in (workspace.path / "record").iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("lacking", [DROP_OFFS, ["driver_id"], ["passenger_id"], []])
@pytest.mark.parametrize("has_ids", [False, True])
def test_overlapping_exports_with_different_columns_give_each_trip_once(tmp_path, lacking, has_ids):
    rides = random_rides(20)
    bare = save(tmp_path, rides[:14].drop(columns=["ride_id", *lacking]).round({"start_lat": 4}), "bare.csv")
    full = save(tmp_path, rides[6:] if has_ids else rides[6:].drop(columns="ride_id"), "full.csv")
    for number, commands in enumerate([[[bare], [full]], [[full], [bare]], [[bare, full]]]):
        workspace = Workspace(tmp_path / str(number))
        for files in commands:
            workspace.load(*files)
        held = stored(workspace)
        assert held["start_at"].dt.tz_localize(None).tolist() == rides["start_at"].tolist()
        assert held.loc[6:, lacking].notna().all(axis=None)
        assert held["ride_id"][6:].equals(rides["ride_id"][6:]) == has_ids


@pytest.mark.slow
def test_different_trips_that_look_alike_stay_apart(workspace, tmp_path):
    header = "passenger_id,driver_id,start_at,end_at,start_lat,start_lon,end_lat,end_lon,status,fare\n"
    trips = [
        "ann,dan,2024-05-01 08:00,2024-05-01 08:15,45.01,10.01,45.02,10.02,done,7\n",
        "bob,dan,2024-05-01 08:00,2024-05-01 08:15,45.01,10.01,45.02,10.02,done,7\n",  # shares the ride
        "ann,,2024-05-01 08:00,,45.01,10.01,45.02,10.02,cancelled,\n",  # her first try
        ",eve,2024-05-01 08:00,2024-05-01 08:00,45.01,10.01,45.01,10.01,done,3\n",  # rounded to the quarter hour
        ",eve,2024-05-01 08:00,2024-05-01 08:00,45.01,10.01,45.01,10.01,done,4\n",
        ",eve,2024-05-01 08:00,2024-05-01 08:15,45.01,10.01,45.03,10.03,done,9\n",
    ]
    for number, piece in enumerate([[0, 4], [1, 2, 3, 4], [5, 3], [4], range(6)]):
        workspace.load(write(tmp_path, header + "".join(trips[i] for i in piece), f"{number}.csv"))
    assert sorted(stored(workspace)["fare"].fillna(0)) == [0, 3, 4, 7, 7, 9]


@pytest.mark.slow
@pytest.mark.parametrize("last_local", [8, 14])
def test_exports_in_two_zones_need_the_workspace_to_have_one(workspace, tmp_path, last_local):
    rides = random_rides(20).drop(columns=["ride_id", "end_at"])
    local = rides.assign(start_at=rides["start_at"].dt.strftime("%Y-%m-%dT%H:%M:%S-05:00"))
    utc = rides.assign(start_at=(rides["start_at"] + pd.Timedelta(hours=5)).dt.strftime("%Y-%m-%dT%H:%M:%SZ"))
    files = save(tmp_path, local[:last_local], "local.csv"), save(tmp_path, utc[6:], "utc.csv")
    refusal = rf"utc.csv, row 2, column 'start_at'.* {last_local - 6} trips would be stored twice.*--timezone"
    with pytest.raises(InputError, match=refusal):
        workspace.load(*files)
    workspace.load(files[0])
    with pytest.raises(InputError, match=refusal):
        workspace.load(files[1])
    assert Workspace(tmp_path / "new").load(*files, timezone="America/Lima").added == 20


@pytest.mark.slow
def test_a_commuter_is_not_taken_for_a_shifted_export(workspace, tmp_path):
    trip = random_rides(1).drop(columns=["ride_id", "end_at"])
    for hours in ([0, 1, 2], [5, 6, 7], [24]):
        workspace.load(
            save(
                tmp_path,
                pd.concat(
                    trip.assign(start_at=f"{pd.Timestamp(2024, 1, 1) + pd.Timedelta(hours=hour)}") for hour in hours
                ),
            )
        )
    assert workspace.status().rides == 7


@pytest.mark.slow
def test_ratings_wait_for_their_rides_even_in_an_empty_workspace(workspace, tmp_path):
    early = write(tmp_path, "ride_id,rating,rated_at\nr00001,4,2024-01-02 09:00\nr00005,2,\n", "ratings.csv")
    assert "2 wait for their rides" in printed("load", early, "--workspace", workspace.path)
    report = workspace.load(early)
    assert (report.rows_read, report.unchanged, report.rejected, report.waiting) == (2, 2, 0, 2)
    rides = random_rides(6).drop(columns="rating")
    workspace.load(save(tmp_path, rides[:3], "monday.csv"), timezone="America/Lima")
    assert str(stored(workspace)["rated_at"][1]) == "2024-01-02 09:00:00-05:00"
    workspace.load(save(tmp_path, rides[3:], "tuesday.csv"))
    assert stored(workspace)["rating"].dropna().to_dict() == {1: 4, 5: 2}
    workspace.undo("ratings.csv")
    assert workspace.status().rated == 0


def test_a_newer_rating_wins_over_one_that_waited_and_a_shared_ride_asks_whose_it_is(workspace, tmp_path):
    workspace.load(write(tmp_path, "ride_id,rating\nr3,1\nr2,1\n", "early.csv"))
    report = workspace.load(write(tmp_path, RIDES), write(tmp_path, "ride_id,rating\nr3,4\n", "newer.csv"))
    assert stored(workspace)["rating"].dropna().tolist() == [5, 4, 2, 4]
    assert "1 early rating cannot land" in report.warnings[-1]


@pytest.mark.slow
def test_a_load_that_was_read_again_twice_can_still_be_undone(workspace, tmp_path):
    rides = courier().assign(rating=5, stars=2)
    workspace.load(save(tmp_path, rides[:4], "monday.csv"))
    workspace.load(save(tmp_path, rides[4:8], "tuesday.csv"), mapping=RIGHT)
    workspace.load(save(tmp_path, rides[8:], "wednesday.csv"), ignore="rating")
    assert stored(workspace)["rating"].tolist() == [2] * 12
    workspace.undo("monday.csv")
    assert stored(workspace)["ride_id"].tolist() == rides["job_number"][4:].tolist()
    workspace.undo()
    assert stored(workspace)["rating"].tolist() == [5] * 4


def test_a_profile_file_that_is_read_again_keeps_its_date(workspace, tmp_path):
    file = write(tmp_path, "driver_id,age,shoe\ndan,40,9\n")
    workspace.load(file, table="drivers", as_of="2024-01-01")
    workspace.load(file, table="drivers", ignore="shoe")
    assert stored(workspace, "drivers").astype(str).to_numpy().tolist() == [
        ["dan", "2024-01-01 00:00:00+00:00", "40.0"]
    ]


def test_rides_whose_columns_were_not_recognised_do_not_wait(workspace, tmp_path):
    rides = random_rides(3).set_axis(["ride_id", "passenger_id", "driver_id", *"abcdef", "rating"], axis=1)
    with pytest.raises(InputError, match="has no column for start_at"):
        workspace.load(save(tmp_path, rides))


def test_a_row_with_the_id_of_another_trip_is_rejected_and_not_merged(workspace, tmp_path):
    rides = random_rides(200)
    rides.loc[199, ["ride_id", "passenger_id"]] = ["r00000", "someone"]
    rides.loc[30, ["ride_id", "passenger_id"]] = rides.loc[10, ["ride_id", "passenger_id"]]
    report = workspace.load(save(tmp_path, rides))
    assert pd.read_csv(report.rejects_file)[["row", "reason"]].to_numpy().tolist() == [
        [row, "has the ride_id of another trip"] for row in (32, 201)
    ]
    assert stored(workspace)["ride_id"].is_unique


EXPORT = courier(10).assign(rating=5, verdict=[None, 2] * 5)
CORRECTIONS = [{"ride_id": "job_number"}, {"driver_id": "runner_id"}, {"rating": "verdict"}]
steps = st.tuples(st.integers(0, 3), st.sampled_from([{}, *CORRECTIONS]), st.booleans())


@pytest.mark.slow
@settings(max_examples=8, phases=[Phase.generate])
@given(st.lists(steps, min_size=2, max_size=5))
def test_overlapping_pieces_in_any_order_with_mappings_corrected_give_each_trip_once(steps):
    with tempfile.TemporaryDirectory() as scratch, pytest.MonkeyPatch.context() as patch:
        patch.setattr("ridegraph.jobs.data.load.publish", lambda *_: None)
        workspace, seen, mapped = Workspace(Path(scratch, "workspace")), set(), {}
        for piece, mapping, has_drop_offs in steps:
            rows = EXPORT[2 * piece : 2 * piece + 4].drop(columns=[] if has_drop_offs else DROP_OFFS)
            workspace.load(save(Path(scratch), rows, f"{piece}-{has_drop_offs}.csv"), mapping=mapping)
            seen, mapped = seen | set(rows.index), mapped | mapping
            held, expected = stored(workspace), EXPORT.loc[sorted(seen)]
            assert held["start_at"].dt.tz_localize(None).tolist() == expected["start_at"].tolist()
            for field, column in ({"rating": "rating"} | mapped).items():
                assert (
                    held[field].fillna(0 if field == "rating" else "").tolist() == expected[column].fillna(0).tolist()
                )

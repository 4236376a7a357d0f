"""Which requests are rides: by their status, by the user's word on it, and where they have no start."""

import pandas as pd
import pytest

from ridegraph import InputError
from ridegraph.ingest.schema.rules import ColumnRules, ReadingRules
from ridegraph.ingest.schema.tables import TABLES
from ridegraph.workspace.record.rides import is_ride
from tests.samples import random_rides, read, save, stored, write

pytestmark = pytest.mark.usefixtures("graphless")


@pytest.fixture
def with_status(tmp_path):
    def file(*statuses, name="rides.csv", header="status"):
        rides = random_rides(len(statuses), seed=sum(name.encode())).assign(**{header: statuses})
        return save(tmp_path, rides.assign(ride_id=name + rides["ride_id"]), name)

    return file


def rides_in(file, **options):
    return is_ride(read(file, **options).table).tolist()


@pytest.mark.slow
def test_a_load_stops_at_all_unknown_statuses_at_once_until_they_are_settled_for_good(workspace, with_status):
    files = with_status("completed", "annulé", "Terminé"), with_status("storniert", "已取消", name="more.csv")
    with pytest.raises(InputError, match=r"row 3, column 'status'.*'Terminé', 'annulé', 'storniert', '已取消'\. Give"):
        workspace.load(*files)
    assert not workspace.path.exists()
    with pytest.raises(InputError, match=r"status is 'Terminé'\. Give.*--completed"):
        workspace.load(*files, cancelled=["annulé", "storniert", "已取消"])
    workspace.load(*files, cancelled=["annulé", "storniert", "已取消"], completed=["terminé"])
    assert workspace.load(with_status("ANNULÉ", "terminé", name="next.csv")).warnings == []
    assert (workspace.status().rides, workspace.status().requests) == (3, 4)


@pytest.mark.parametrize(
    "status",
    [
        "incomplete",
        "not completed",
        "abandoned",
        "unsuccessful",
        "未完成",
        "payment_failed",
        "dropped",
        "accepted",
        "3",
    ],
)
def test_a_status_that_only_resembles_a_known_one_is_asked_about(with_status, status):
    with pytest.raises(InputError, match=f"status is '{status}'"):
        read(with_status("done", status))


def test_plain_statuses_need_no_flag_and_a_ride_under_way_is_a_ride(with_status):
    rides = ["COMPLETED", "drop off", "Completed (card declined)", "trip_finished", "已完成", "in_progress", None]
    others = ["rider_canceled", "No-show", "no drivers found", "cancelled: card declined", "Cancelado"]
    assert rides_in(with_status(*rides, *others)) == [True] * len(rides) + [False] * len(others)


@pytest.mark.slow
def test_the_users_latest_word_overrides_the_wording(workspace, with_status):
    file = with_status("fare_rejected", "closed")
    workspace.load(file, completed=["Fare_Rejected"], cancelled=["closed"])
    assert is_ride(stored(workspace)).tolist() == [True, False]
    workspace.load(file, cancelled=["fare_rejected"], completed=["closed"])
    assert is_ride(stored(workspace)).tolist() == [False, True]
    with pytest.raises(InputError, match="both --cancelled and --completed"):
        workspace.load(file, cancelled=["closed"], completed=["Closed"])


@pytest.mark.slow
def test_a_word_on_a_status_holds_for_the_rides_that_are_stored_already(workspace, with_status):
    workspace.load(with_status("done", "closed", name="earlier.csv"))
    workspace.load(with_status("done", "done"), cancelled=["closed"])
    assert (workspace.status().rides, workspace.status().requests) == (3, 1)


def test_one_answer_settles_a_yes_or_no_column_but_not_a_column_of_codes(with_status):
    mapping = {"status": "flag"}
    assert rides_in(with_status(0.0, 1.0, header="flag"), mapping=mapping, cancelled=["1"]) == [True, False]
    assert rides_in(with_status("No", "Yes", header="flag"), mapping=mapping, completed=["yes"]) == [False, True]
    with pytest.raises(InputError, match="status is '0', '2'"):
        read(with_status(0, 1, 2), cancelled=["1"])


def test_stored_statuses_can_be_brought_up_to_the_latest_word():
    from ridegraph.ingest.fields.statuses import marked_statuses, unknown_statuses

    old = pd.Series(["Storniert", "cancelled: fertig", "done", "offen", None], dtype="str")
    rules = ColumnRules(cancelled=["storniert"], completed=["fertig"])
    new = marked_statuses(old, rules)
    assert new.fillna("").tolist() == ["cancelled: Storniert", "fertig", "done", "offen", ""]
    assert marked_statuses(new, rules).equals(new)
    assert unknown_statuses(new, rules) == ["offen"]


def test_rides_that_are_only_scored_may_have_any_status(with_status):
    from ridegraph.ingest.check_and_merge import ReadOptions
    from ridegraph.ingest.readers.files import read_sheet
    from tests.samples import check_and_merge

    table, sheet = TABLES["rides"], read_sheet(with_status("scheduled", "cancelled"))
    loaded = check_and_merge([sheet], table, table.empty("UTC"), ReadingRules(), ReadOptions(needs_rating=False))
    assert is_ride(loaded.table).tolist() == [True, False]
    assert "'scheduled' were scored as if their rides take place" in loaded.accounts[0].warnings[0]


def test_a_request_with_no_pickup_starts_when_and_where_it_was_made(tmp_path):
    text = (
        "ride_id,passenger_id,driver_id,status,request_time,begin_trip_time,start_lat,start_lon,request_lat,request_lng\n"
        "r1,a,d,completed,2024-05-01 08:00,2024-05-01 08:06,45,10,45.1,10.1\n"
        "r2,a,,rider_canceled,2024-05-01 09:00,,45,10,45.1,10.1\n"
        "r3,a,d,driver_canceled,2024-05-01 10:00,1970-01-01 00:00,0,0,45.1,10.1\n"
        "r4,a,,,2024-05-01 11:00,,45,10,45.1,10.1\n"
        "r5,a,d,completed,2024-05-01 12:00,,45,10,45.1,10.1\n"
    )
    loaded = read(write(tmp_path, text), allow_rejects=True)
    assert loaded.table["start_at"].dt.strftime("%H:%M").tolist() == ["08:06", "09:00", "10:00", "11:00"]
    assert loaded.table["start_lat"].tolist() == [45, 45, 45.1, 45]
    assert is_ride(loaded.table).tolist() == [True, False, False, False]
    (warning,) = loaded.accounts[0].warnings
    assert "rejected 1 row. Row 6 has no start_at" in warning


@pytest.mark.parametrize(
    ("header", "starts"),
    [
        ("start_at", ["soon", "later", "", "-", "0", "1970-01-01 00:00"]),
        ("start_date,start_time", ["2024-05-01,soon", "x,08:06", "2024-05-01,", "2024-05-01,-", "1970-01-01,00:00"]),
        ("year,month,day,hour,minute", ["2024,5,1,soon,0", "2024,5,1,8,x", "2024,5,1,,", "1970,1,1,0,0"]),
    ],
)
def test_a_cancelled_request_with_an_unreadable_start_is_kept_and_counted(tmp_path, header, starts):
    served = {1: "2024-05-01 08:06", 2: "2024-05-01,08:06", 5: "2024,5,1,8,6"}[len(header.split(","))]
    rows = [f"r{i},p{i},cancelled,2024-05-01 08:00,45,10,{start}" for i, start in enumerate(starts)]
    rows += [f"s{i},q{i},completed,2024-05-01 08:00,45,10,{served}" for i in range(6)]
    file = write(tmp_path, "\n".join([f"ride_id,passenger_id,status,request_time,start_lat,start_lon,{header}", *rows]))
    loaded = read(file, mapping={"start_at": header.replace(",", "+")})
    assert loaded.table["start_at"].dt.minute.tolist() == [0] * len(starts) + [6] * 6
    (warning,) = loaded.accounts[0].warnings
    assert "left out 2 values and kept the rows" in warning and "soon" in warning


@pytest.mark.slow
def test_doctor_finds_a_status_that_an_earlier_release_took_for_a_ride(workspace, with_status, monkeypatch):
    file = with_status("done", "storniert")
    with monkeypatch.context() as as_an_earlier_release:
        as_an_earlier_release.setattr("ridegraph.ingest.fields.cells.check_statuses", lambda *_, **__: None)
        workspace.load(file)
    (finding,) = workspace.doctor().query("check == 'statuses'").itertuples()
    assert "'storniert'" in finding.finding and "--cancelled" in finding.remedy
    workspace.load(file, cancelled=["storniert"])
    assert "statuses" not in set(workspace.doctor()["check"])
    assert workspace.status().rides == 1

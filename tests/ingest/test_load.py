import gzip
import io
import re

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ridegraph import InputError, Workspace
from ridegraph.ingest.merge import merge_rows
from ridegraph.ingest.tables import TABLES
from tests.samples import RIDES, random_rides, save, snapshot, stored, write

HEADER = "ride_id,passenger_id,driver_id,start_at,start_lat,start_lon"


def counts(report):
    assert report.rows_read == report.added + report.updated + report.unchanged + report.rejected
    return report.added, report.updated, report.unchanged, report.rejected


def ride_properties(workspace):
    return set(workspace.query("MATCH (r:Ride) RETURN r LIMIT 1").rows[0][0])


def test_status_tells_rides_from_other_requests(workspace, tmp_path):
    assert counts(workspace.load(write(tmp_path, RIDES))) == (6, 0, 0, 0)
    held = workspace.status()
    assert (held.rides, held.requests, held.rated, held.drivers, held.passengers) == (3, 2, 2, 2, 3)


FORMS = {
    "semicolons": lambda: RIDES.replace(",", ";").replace(".", ",").encode(),
    "utf-16 tabs": lambda: RIDES.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "bom and blank rows": lambda: ("\n" + RIDES.replace("\n", "\n\n") + ",,,\n").encode("utf-8-sig"),
    "gzip": lambda: gzip.compress(RIDES.encode()),
    "parquet": lambda: pd.read_csv(io.StringIO(RIDES), parse_dates=["start_at", "end_at"]).to_parquet(),
    "other headers": lambda: (
        RIDES.replace("ride_id,passenger_id", "Trip ID,riderId").replace("start_", "Pickup ").encode()
    ),
    "nulls": lambda: re.sub(r",(?=,|\n)", ",NULL", RIDES).encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_same_rows_saved_another_way_change_nothing(workspace, tmp_path, form):
    workspace.load(write(tmp_path, RIDES))
    (tmp_path / "other").write_bytes(FORMS[form]())
    other = Workspace(tmp_path / "second")
    other.load(tmp_path / "other")
    pd.testing.assert_frame_equal(stored(other), stored(workspace))


def test_late_ratings_land_by_ride_id_unless_the_ride_was_shared(workspace, tmp_path):
    workspace.load(write(tmp_path, RIDES))
    before = stored(workspace)
    report = workspace.load(write(tmp_path, "ride_id,rating\nr3,2\nr1,\nr2,1\nr9,5\n"), allow_rejects=True)
    assert counts(report) == (0, 1, 1, 2)
    pd.testing.assert_frame_equal(stored(workspace), before.assign(rating=[5, 4, 2, 2, None, None]))
    rejects = pd.read_csv(report.rejects_file)
    assert list(rejects["row"]) == [4, 5]
    assert "its ride had several" in rejects["reason"][0]
    assert "updates no stored row" in rejects["reason"][1]


def test_a_passenger_who_arrives_later_fills_the_same_ride(workspace, tmp_path):
    workspace.load(write(tmp_path, f"{HEADER}\nr1,,dan,2024-05-01 08:00,45,10\n"))
    workspace.load(write(tmp_path, "ride_id,passenger_id\nr1,ann\n"))
    assert stored(workspace)[["passenger_id", "driver_id"]].to_numpy().tolist() == [["ann", "dan"]]


def test_rows_without_ids_are_recognised_when_they_come_again(workspace, tmp_path):
    rides = random_rides(30).drop(columns="ride_id")
    workspace.load(save(tmp_path, rides[:20]))
    report = workspace.load(save(tmp_path, pd.concat([rides[10:], rides[29:]])))
    assert counts(report) == (10, 0, 11, 0)
    assert "repeated" in report.warnings[0]


def test_ids_are_text(workspace, tmp_path):
    rows = "".join(f"r{i},{who},7,2024-05-01 08:00,45,10\n" for i, who in enumerate(["007", "7", "7.0", "1e5"]))
    workspace.load(write(tmp_path, f"{HEADER}\n{rows}"))
    assert list(stored(workspace)["passenger_id"]) == ["007", "7", "7", "1e5"]


def test_a_bad_optional_value_is_counted_and_its_row_kept(workspace, tmp_path):
    text = RIDES.replace("05-01 08:20", "05-01 07:00").replace("done,4,6", "done,0,free").replace("done,2", "done,9")
    report = workspace.load(write(tmp_path, text))
    assert counts(report) == (6, 0, 0, 0)
    told = "\n".join(report.warnings)
    for expected in ("in row 2, is before the ride's start", "'free' in row 3", "'9' in row 4", "1 rating of 0"):
        assert expected in told
    assert workspace.status().rated == 1


def test_a_few_unusable_rows_go_to_a_rejects_file(workspace, tmp_path):
    lines = random_rides(100).to_csv(index=False).splitlines()
    lines[3] += ",=extra"
    lines[50] = lines[50].replace("2024-01-01", "someday", 1)
    report = workspace.load(write(tmp_path, "\n".join(lines)))
    assert counts(report) == (98, 0, 0, 2)
    rejects = pd.read_csv(report.rejects_file)
    assert list(rejects["row"]) == [4, 51]
    assert "in column 'start_at'" in rejects["reason"][1]
    assert rejects["text"][0] == lines[3]


def test_flags_are_remembered(workspace, tmp_path):
    header = "ride_id,who,start_at,start_lat,start_lon,driver_score,rider_score,secret\n"
    workspace.load(
        write(tmp_path, header + "r1,ann,02/05/2024 18:00,45,10,4,5,x\n"),
        mapping={"passenger_id": "who", "rating": "driver_score"},
        ignore=["secret"],
        date_order="dmy",
        timezone="America/Lima",
        source_timezone="UTC",
    )
    workspace.load(write(tmp_path, header + "r2,bob,03/05/2024 18:00,45,10,3,5,y\n"))
    last = stored(workspace).iloc[-1]
    assert (last["passenger_id"], last["rating"], str(last["start_at"])) == ("bob", 3, "2024-05-03 13:00:00-05:00")
    assert "f_secret" not in last


def test_feedback_is_stored_but_held_back_until_named(workspace, tmp_path):
    file = save(tmp_path, random_rides(10).assign(tip=2.0, surge=1.5))
    assert "--factor tip" in workspace.load(file).warnings[0]
    assert "f_tip" in stored(workspace)
    assert {"f_tip", "f_surge"} & ride_properties(workspace) == {"f_surge"}
    workspace.load(file, factors=["tip"], ignore=["surge"])
    assert {"f_tip", "f_surge"} & ride_properties(workspace) == {"f_tip"}


def test_a_column_of_numbers_turns_to_text_without_loss(workspace, tmp_path):
    rides = random_rides(4).assign(zone=["1", "2", "north", "2"])
    workspace.load(save(tmp_path, rides[:2], "a.csv"), save(tmp_path, rides[2:], "b.csv"))
    assert list(stored(workspace)["f_zone"]) == ["1", "2", "north", "2"]


def test_one_odd_cell_in_a_small_file_does_not_turn_a_column_to_text(workspace, tmp_path):
    rides = random_rides(42).assign(surge=[1.5] * 41 + ["-"])
    workspace.load(save(tmp_path, rides[:40]))
    assert "'-' in row 3" in workspace.load(save(tmp_path, rides[40:])).warnings[0]
    assert stored(workspace)["f_surge"].sum() == 41 * 1.5


def test_a_factor_later_mapped_to_the_rating_stops_being_a_factor(workspace, tmp_path):
    file = save(tmp_path, random_rides(10).assign(rating=4).rename(columns={"rating": "nota"}))
    assert "--map rating=" in workspace.load(file).warnings[0]
    assert "f_nota" in ride_properties(workspace)
    workspace.load(file, mapping={"rating": "nota"})
    assert {"rating", "f_nota"} & ride_properties(workspace) == {"rating"}


def test_a_changed_mapping_warns_that_old_values_stay(workspace, tmp_path):
    file = save(tmp_path, random_rides(10).assign(nota=3))
    workspace.load(file)
    assert "no longer read from 'rating'" in workspace.load(file, mapping={"rating": "nota"}).warnings[0]


def test_camel_case_headers_are_words_too(workspace, tmp_path):
    report = workspace.load(save(tmp_path, random_rides(5).assign(tipAmount=1, DriverAge=40)))
    assert "--factor tip_amount" in report.warnings[0]
    assert workspace.query("MATCH (d:Driver) RETURN DISTINCT d.f_driver_age").rows == [[40]]


def test_a_completed_ride_whose_payment_failed_is_a_ride(workspace, tmp_path):
    workspace.load(save(tmp_path, random_rides(3).assign(status=["Completed (card declined)", "failure", "No-show"])))
    assert (workspace.status().rides, workspace.status().requests) == (1, 2)


def test_parquet_lists_floats_and_booleans_read_like_their_csv(workspace, tmp_path):
    rides = random_rides(2).assign(passenger_id=[12345678901, None], path=[[[10.0, 45.0], [10.1, 45.1]]] * 2, pool=True)
    rides.to_parquet(tmp_path / "rides.parquet")
    workspace.load(tmp_path / "rides.parquet")
    assert stored(workspace).loc[0, ["passenger_id", "path"]].tolist() == ["12345678901", "10.0 45.0 10.1 45.1"]
    assert counts(workspace.load(save(tmp_path, rides))) == (0, 0, 2, 0)


def test_a_file_in_the_other_date_order_is_called_out_and_not_remembered(workspace, tmp_path):
    def load(ride, day):
        return workspace.load(write(tmp_path, f"{HEADER}\n{ride},a,,{day} 08:00,45,10\n")).warnings

    assert load("r1", "13/01/2024") == []
    assert "can only be mdy" in load("r2", "01/14/2024")[0]
    assert load("r3", "02/04/2024") == []
    assert list(stored(workspace)["start_at"].dt.strftime("%m-%d")) == ["01-13", "01-14", "04-02"]


def test_clock_changes_and_offsets(workspace, tmp_path):
    file = write(tmp_path, f"{HEADER},end_at\nr1,a,,2024-11-03 01:50-04:00,45,10,2024-11-03 06:10Z\n")
    assert "different offsets" in workspace.load(file, dry_run=True).warnings[0]
    file = write(tmp_path, f"{HEADER},end_at\nr1,a,,2024-11-03 01:50,45,10,2024-11-03 01:10\n")
    workspace.load(file, timezone="America/New_York")
    ride = stored(workspace).iloc[0]
    assert ride["end_at"] - ride["start_at"] == pd.Timedelta(minutes=20)


def test_a_path_supplies_both_ends_and_the_stops_between(workspace, tmp_path):
    path = [[10 + i / 100, 45] for i in range(11)]
    workspace.load(write(tmp_path, f'ride_id,driver_id,start_at,path\nr1,dan,2024-05-01 08:00,"{path}"\n'))
    assert stored(workspace).loc[0, ["start_lon", "end_lon", "end_lat"]].tolist() == [10, 10.1, 45]
    assert workspace.query("MATCH ()-[s:STOPPED_AT]->() RETURN count(s)").rows == [[6]]


def test_an_undated_profile_takes_the_given_date_or_warns(workspace, tmp_path):
    file = write(tmp_path, "driver_id,age\ndan,40\n")
    assert workspace.load(file, table="drivers", as_of="2024-01-01").warnings == []
    assert "--as-of" in workspace.load(file, table="drivers").warnings[0]
    assert [time.year > 2024 for time in stored(workspace, "drivers")["as_of"]] == [False, True]


def test_a_dry_run_reports_and_writes_nothing(workspace, tmp_path):
    report = workspace.load(write(tmp_path, RIDES), dry_run=True)
    assert (report.added, report.columns["fare"]) == (6, "fare")
    assert not workspace.path.exists()


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (None, {}, "bad.csv does not exist"),
        ("", {}, "bad.csv is empty"),
        (HEADER + "\n", {}, "bad.csv is empty"),
        ("\0\1\2", {}, "not a text table"),
        (RIDES.replace("\nr", "\nx").replace("start_lat", "north"), {}, "no column for start_lat.*--map start_lat="),
        (RIDES.replace("rating", "driver_score").replace("fare", "rider_score"), {}, "'driver_score' or 'rider_score'"),
        (RIDES.replace("fare", "rating"), {}, "cannot tell whether 'rating' or 'rating'"),
        (RIDES, {"mapping": {"rating": "stars"}}, "no column 'stars'"),
        (RIDES, {"mapping": {"stars": "rating"}}, "no field of rides"),
        (RIDES, {"table": "trips"}, "no table 'trips'"),
        (RIDES, {"timezone": "Mars/Base"}, "not a time zone"),
        (RIDES.replace("done,5", "done,10").replace("done,4", "done,8"), {}, "row 2, column 'rating'.*scale of 1 to 5"),
        (f"{HEADER}\nx,a,d,01/02/2024 08:00,45,10\n", {}, "row 2, column 'start_at'.*--date-order"),
        (f"{HEADER}\nx,a,d,13/02/2024 08:00,45,10\ny,a,d,02/13/2024 08:00,45,10\n", {}, "mixes day-first"),
        (f"{HEADER}\nx,a,d,13/02/2024 08:00,45,10\n", {"date_order": "mdy"}, "Use --date-order dmy"),
        (f"{HEADER}\nx,1.23457E+15,d,2024-02-01 08:00,45,10\n", {}, "rounded like a number"),
        (f'{HEADER}\nx,"a,d,2024-02-01 08:00,45,10\ny,a,d,2024-02-01 08:00,45,10\n', {}, "row 2: a quote is never"),
        (RIDES + "x,a,d,2024-05-09 08:00,,95,10,,,,,,\n", {}, "row 8 has '95' in column 'start_lat'.*--allow-rejects"),
    ],
)
def test_bad_input_gets_a_clear_error_and_changes_nothing(_trained, tmp_path, text, options, message):
    bad = tmp_path / "bad.csv" if text is None else write(tmp_path, text, "bad.csv")
    before = snapshot(_trained.path)
    for workspace in (_trained, Workspace(tmp_path / "new" / "workspace")):
        with pytest.raises(InputError, match=message):
            workspace.load(bad, **options)
    assert snapshot(_trained.path) == before
    assert not (tmp_path / "new").exists()


def test_one_bad_file_stops_the_good_ones_too(workspace, tmp_path):
    with pytest.raises(InputError):
        workspace.load(write(tmp_path, RIDES), write(tmp_path, "ride_id,fare\nx,1\n", "bad.csv"))
    assert not workspace.path.exists()


readings = st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from([1.0, 2.0, None])), min_size=1, max_size=8)


@given(readings, readings)
def test_merging_agrees_with_applying_rows_one_by_one(first, second):
    weather, expected = TABLES["weather"], {}
    table = weather.empty("UTC")
    for batch in (first, second):
        outcomes = []
        for area, value in batch:
            same = value is None or value == expected.get(area)
            outcomes.append("added" if area not in expected else "unchanged" if same else "updated")
            expected[area] = value or expected.get(area, 0)
        rows = pd.DataFrame(batch, columns=["area", "temperature"]).assign(at=pd.Timestamp(0, tz="UTC"), condition=None)
        merged = merge_rows(table, rows.astype(table.dtypes), weather)
        table = merged.table
        assert list(merged.outcome) == outcomes
        assert table.set_index("area")["temperature"].fillna(0).to_dict() == expected

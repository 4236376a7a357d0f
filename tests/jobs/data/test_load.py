import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ridegraph import InputError, Workspace
from ridegraph.ingest.merge import merge_rows
from ridegraph.ingest.schema.tables import TABLES
from ridegraph.jobs.data.load import LoadRequest, load
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import network_input
from tests.samples import RIDES, printed, random_rides, read, save, snapshot, stored, write

HEADER = "ride_id,passenger_id,driver_id,start_at,start_lat,start_lon"
pytestmark = pytest.mark.usefixtures("graphless")


def counts(report):
    assert report.rows_read == report.added + report.updated + report.unchanged + report.rejected
    return report.added, report.updated, report.unchanged, report.rejected


def graphed(workspace):
    """What the graph is built from."""
    folder = Folder(workspace.path)
    return network_input(Record(folder, folder.manifest()))


def ride_properties(workspace):
    return set(graphed(workspace).rides)


def test_status_tells_rides_from_other_requests(workspace, tmp_path):
    assert counts(workspace.load(write(tmp_path, RIDES))) == (6, 0, 0, 0)
    held = workspace.status()
    assert (held.rides, held.requests, held.rated, held.drivers, held.passengers) == (3, 2, 2, 2, 3)


@pytest.mark.slow
def test_late_ratings_land_by_ride_id_unless_the_ride_was_shared(workspace, tmp_path):
    workspace.load(write(tmp_path, RIDES))
    before = stored(workspace)
    report = workspace.load(write(tmp_path, "ride_id,rating\nr3,2\nr1,\nr2,1\nr9,5\n"), allow_rejects=True)
    assert (counts(report), report.waiting) == ((0, 1, 2, 1), 1)
    pd.testing.assert_frame_equal(stored(workspace), before.assign(rating=[5, 4, 2, 2, None, None]))
    rejects = pd.read_csv(report.rejects_file)
    assert list(rejects["row"]) == [4]
    assert "its ride had several" in rejects["reason"][0]


def test_a_plain_date_beside_late_ratings_does_not_move_the_ride(workspace, tmp_path):
    workspace.load(write(tmp_path, RIDES))
    late = write(tmp_path, "ride_id,rating,timestamp\nr3,2,2024-05-09 10:00\n")
    with pytest.raises(InputError, match="--map rated_at=timestamp"):
        workspace.load(late)
    assert workspace.load(late, mapping={"rated_at": "timestamp"}, dry_run=True).updated == 1


def test_a_passenger_who_arrives_later_fills_the_same_ride(workspace, tmp_path):
    workspace.load(write(tmp_path, f"{HEADER}\nr1,,dan,2024-05-01 08:00,45,10\n"))
    workspace.load(write(tmp_path, "ride_id,passenger_id\nr1,ann\n"))
    assert stored(workspace)[["passenger_id", "driver_id"]].to_numpy().tolist() == [["ann", "dan"]]


@pytest.mark.slow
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


@pytest.mark.slow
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


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_factor_later_mapped_to_the_rating_stops_being_a_factor(workspace, tmp_path):
    file = save(tmp_path, random_rides(10).assign(rating=4).rename(columns={"rating": "verdict"}))
    assert "--map rating=" in workspace.load(file).warnings[0]
    assert "f_verdict" in ride_properties(workspace)
    workspace.load(file, mapping={"rating": "verdict"})
    assert {"rating", "f_verdict"} & ride_properties(workspace) == {"rating"}


def test_camel_case_headers_are_words_too(workspace, tmp_path):
    report = workspace.load(save(tmp_path, random_rides(5).assign(tipAmount=1, DriverAge=40)))
    assert "--factor tip_amount" in report.warnings[0]
    assert set(graphed(workspace).drivers["f_driver_age"]) == {40}


def test_a_completed_ride_whose_payment_failed_is_a_ride(workspace, tmp_path):
    workspace.load(save(tmp_path, random_rides(3).assign(status=["Completed (card declined)", "failure", "No-show"])))
    assert (workspace.status().rides, workspace.status().requests) == (1, 2)


@pytest.mark.slow
def test_parquet_lists_floats_and_booleans_read_like_their_csv(workspace, tmp_path):
    rides = random_rides(2).assign(passenger_id=[12345678901, None], path=[[[10.0, 45.0], [10.1, 45.1]]] * 2, pool=True)
    rides.to_parquet(tmp_path / "rides.parquet")
    workspace.load(tmp_path / "rides.parquet")
    assert stored(workspace).loc[0, ["passenger_id", "path"]].tolist() == ["12345678901", "10.0 45.0 10.1 45.1"]
    assert counts(workspace.load(save(tmp_path, rides))) == (0, 0, 2, 0)


def test_a_path_supplies_both_ends_and_the_stops_between(workspace, tmp_path):
    path = [[10 + i / 100, 45] for i in range(11)]
    workspace.load(write(tmp_path, f'ride_id,driver_id,start_at,path\nr1,dan,2024-05-01 08:00,"{path}"\n'))
    assert stored(workspace).loc[0, ["start_lon", "end_lon", "end_lat"]].tolist() == [10, 10.1, 45]
    assert len(graphed(workspace).waypoints) == 4


def test_an_undated_profile_takes_the_given_date_or_warns(workspace, tmp_path):
    file = write(tmp_path, "driver_id,age\ndan,40\n")
    assert workspace.load(file, table="drivers", as_of="2024-01-01").warnings == []
    assert "--as-of" in workspace.load(file, table="drivers").warnings[0]
    assert [time.year > 2024 for time in stored(workspace, "drivers")["as_of"]] == [False, True]


def test_a_dry_run_reports_and_writes_nothing(workspace, tmp_path):
    shown = printed("load", write(tmp_path, RIDES), "--dry-run", "--workspace", workspace.path)
    for expected in ("fare=fare", "Extra labels: driver_car", "6 added", "nothing was stored"):
        assert expected in shown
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
        (
            HEADER.replace("passenger", "user").replace("driver", "rider") + "\nr,a,d,,,\n",
            {},
            "passenger or the driver",
        ),
        (RIDES.partition("\n")[2], {}, "put a row of column names above"),
        ("passenger,driver_id\n" + "1,d\n" * 20, {}, "seems to count passengers"),
        (RIDES, {"rating_scale": "5-1"}, "not a scale"),
        (RIDES, {"decimal": "dot"}, "Use point or comma"),
        (RIDES, {"encoding": "rot13"}, "--encoding 'rot13' is not known"),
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
def test_bad_input_gets_a_clear_error_and_leaves_nothing(tmp_path, text, options, message):
    bad = tmp_path / "bad.csv" if text is None else write(tmp_path, text, "bad.csv")
    with pytest.raises(InputError, match=message):
        Workspace(tmp_path / "new" / "workspace").load(bad, **options)
    assert not (tmp_path / "new").exists()


def test_one_bad_file_stops_the_good_ones_too(workspace, tmp_path):
    workspace.load(write(tmp_path, RIDES))
    before = snapshot(workspace.path)
    with pytest.raises(InputError, match=r"bad\.csv has no column for"):
        workspace.load(save(tmp_path, random_rides(3)), write(tmp_path, "ride_id,fare\nx,1\n", "bad.csv"))
    assert snapshot(workspace.path) == before


def test_the_order_of_files_leaves_no_trace(tmp_path):
    rides = random_rides(12).assign(rating=None, zone=["1"] * 11 + ["north"])
    files = [
        save(tmp_path, rides[:8], "monday.csv"),
        save(tmp_path, rides[6:].assign(surge=1.5), "tuesday.csv"),
        write(tmp_path, "ride_id,rating\nr00001,4\nr00011,2\n", "ratings.csv"),
    ]
    tables = [read(*order).table for order in (files, files[::-1])]
    pd.testing.assert_frame_equal(*tables)
    assert (len(tables[0]), tables[0]["rating"].sum(), tables[0]["f_surge"].count()) == (12, 6, 6)


def test_a_reject_has_its_line_as_well_as_its_row(tmp_path):
    text = f'Rides\n\n{HEADER},note\nr1,a,d,2024-05-01 08:00,45,10,"two\nlines"\n\nr2,b,d,soon,45,10,x\n'
    (reject,) = read(write(tmp_path, text), allow_rejects=True).accounts[0].rejects.itertuples()
    assert (reject.row, reject.line, reject.passenger_id) == (6, 7, "b")


@pytest.mark.parametrize("columns", [(["0017", "0018"], ["17", "19"]), (["17", "19"], ["0017", "0018"])])
def test_ids_that_lost_their_zeros_are_refused(workspace, tmp_path, columns):
    workspace.load(save(tmp_path, random_rides(2).assign(passenger_id=columns[0])))
    with pytest.raises(InputError, match=r"row 2, column 'passenger_id'.*but for leading zeros.* as text"):
        workspace.load(save(tmp_path, random_rides(4)[2:].assign(passenger_id=columns[1])))


def test_an_id_that_names_nobody_is_called_out(workspace, tmp_path):
    told = " ".join(workspace.load(save(tmp_path, random_rides(2).assign(driver_id=["-", "d1"]))).warnings)
    assert "'-' in row 2, stands for an unknown id" in told
    assert workspace.status().requests == 1


def test_the_demo_city_takes_no_rides_of_other_people(workspace, tmp_path):
    load(
        Folder(workspace.path),
        LoadRequest([save(tmp_path, random_rides(60, passengers=5))], simulated=True),
        lambda *_: None,
    )
    with pytest.raises(InputError, match="simulated demo city"):
        workspace.load(write(tmp_path, RIDES))
    assert workspace.load(save(tmp_path, random_rides(61, passengers=5)[60:])).added == 1


@pytest.mark.slow
def test_row_numbers_are_not_taken_for_ride_ids(workspace, tmp_path):
    days = random_rides(1000, passengers=999).drop(columns="ride_id")
    workspace.load(save(tmp_path, days[:8].assign(id=range(8))))
    later = save(tmp_path, days[-8:].assign(id=range(8)))
    with pytest.raises(InputError, match=r"row 2, column 'id'.*--ignore id"):
        workspace.load(later)
    assert counts(workspace.load(later, ignore="id")) == (8, 0, 0, 0)


@pytest.mark.slow
def test_an_unknown_status_stops_the_load_until_it_is_declared_cancelled(workspace, tmp_path):
    file = save(tmp_path, random_rides(3).assign(status=["done", "Storniert", "done"], rating=5))
    with pytest.raises(InputError, match="'Storniert'"):
        workspace.load(file)
    assert workspace.load(file, cancelled="storniert").warnings == []
    assert counts(workspace.load(file)) == (0, 0, 3, 0)
    assert workspace.status().requests == 1


@pytest.mark.parametrize(
    ("ratings", "scale", "stars"),
    [
        (["10", "1", "5,5", "0", "7/10"], "1-10", [5, 1, 3, None, 3.666667]),
        (["100", "0", "50", "", "75"], "0-100", [5, 1, 3, None, 4]),
        (["0.5", "0.25", "1", "0", "0.75"], "0-1", [3, 2, 5, 1, 4]),
        (["4 stars", "★★★", "2/5", "not rated", "5.0"], None, [4, 3, 2, None, 5]),
    ],
)
def test_ratings_on_another_scale_need_it_once(workspace, tmp_path, ratings, scale, stars):
    file = save(tmp_path, random_rides(5).assign(rating=ratings))
    if scale:
        with pytest.raises(InputError, match="--rating-scale"):
            read(file)
    workspace.load(file, rating_scale=scale)
    pd.testing.assert_series_equal(stored(workspace)["rating"], pd.Series(stars, dtype=float, name="rating"))
    assert counts(workspace.load(file, dry_run=True)) == (0, 0, 5, 0)


@pytest.mark.parametrize(
    ("fares", "settled"),
    [(["950", "1.200"], {"comma": [950, 1200]}), (["1,5", "1.5", "1,234"], {"point": [1.5, 1.5, 1234]})],
)
def test_a_number_that_either_mark_explains_is_asked_about(tmp_path, fares, settled):
    file = save(tmp_path, random_rides(len(fares)).assign(fare=fares))
    with pytest.raises(InputError, match=rf"row {len(fares) + 1}, column 'fare'.*--decimal"):
        read(file)
    assert {mark: read(file, decimal=mark).table["fare"].tolist() for mark in settled} == settled


@pytest.mark.parametrize(
    "header",
    [
        "Order No,Customer ID,Captain ID,Begin Trip Time,Begin Trip Lat,Begin Trip Lng",
        "RIDE_ID,rider_id,driver_uuid,started_on,start_location_lat,start_location_long",
        "id_viaje,id_pasajero,id_conductor,Fecha Inicio,latitud_origen,Longitud Origen",
        "订单ID,乘客ID,司机ID,上车时间,上车纬度,上车经度",
        "booking_ref,userId,hack_license,Pickup Time (UTC),pick_lat (deg),src.lng",
    ],
)
def test_other_fleets_headers(tmp_path, header):
    (account,) = read(write(tmp_path, f"{header}\nr1,a,d,2024-05-01 08:00,45,10\n")).accounts
    assert account.columns == dict(zip(HEADER.split(","), header.split(","), strict=True))


readings = st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from([1.0, 2.0, None])), min_size=1, max_size=8)


@pytest.mark.slow
@settings(max_examples=20)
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

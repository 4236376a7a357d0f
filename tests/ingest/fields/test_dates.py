"""The order of day and month, clock changes, and times spread over two columns."""

import pytest

from ridegraph import InputError
from tests.samples import read, stored, write

pytestmark = pytest.mark.usefixtures("graphless")


@pytest.fixture
def dated(tmp_path):
    def file(*starts, name="rides.csv", header="start_at"):
        rows = "".join(f"a,{start},45,10\n" for start in starts)
        return write(tmp_path, f"passenger_id,{header},start_lat,start_lon\n{rows}", name)

    return file


def written(times):
    return times.dt.strftime("%Y-%m-%d %H:%M").fillna("").tolist()


@pytest.mark.slow
def test_a_file_in_the_other_order_is_called_out_and_not_remembered(workspace, dated):
    assert workspace.load(dated("13/01/2024 08:00")).warnings == []
    assert workspace.load(dated("02/03/2024 08:00")).warnings == []
    assert "can only be mdy" in workspace.load(dated("01/14/2024 08:00")).warnings[0]
    with pytest.raises(InputError, match=r"have come in both orders.*--date-order"):
        workspace.load(dated("02/04/2024 08:00"))
    workspace.load(dated("02/04/2024 08:00"), date_order="dmy")
    assert list(stored(workspace)["start_at"].dt.strftime("%m-%d")) == ["01-13", "01-14", "03-02", "04-02"]


@pytest.mark.slow
def test_each_kind_of_export_keeps_its_own_order(workspace, dated, tmp_path):
    workspace.load(dated("13/01/2024 08:00"))
    workspace.load(write(tmp_path, "at,temp\n01/02/2024,5\n"), table="weather", date_order="mdy")
    workspace.load(dated("01/02/2024 08:00"))
    workspace.load(write(tmp_path, "at,temp\n01/03/2024,5\n"), table="weather")
    assert written(stored(workspace)["start_at"]) == ["2024-01-13 08:00", "2024-02-01 08:00"]
    assert written(stored(workspace, "weather")["at"]) == ["2024-01-02 00:00", "2024-01-03 00:00"]
    with pytest.raises(InputError, match=r"both orders.*--date-order"):
        workspace.load(dated("01/02/2024 08:00", header="pickup_time"))


def test_files_loaded_together_vouch_for_each_other(dated):
    files = [dated("01/02/2024 08:00", name="a.csv"), dated("01/13/2024 08:00", name="b.csv")]
    assert written(read(*files).table["start_at"]) == ["2024-01-02 08:00", "2024-01-13 08:00"]
    with pytest.raises(InputError, match=r"a\.csv: row 2.*both orders"):
        read(*files, dated("14/01/2024 08:00", name="c.csv"))


@pytest.mark.slow
def test_a_remembered_order_that_scatters_the_rows_is_asked_about(workspace, dated):
    workspace.load(dated("13/01/2024 08:00"))
    file = dated("05/01/2024 08:00", "05/02/2024 08:00")
    with pytest.raises(InputError, match=r"one day of several months.*--date-order"):
        workspace.load(file)
    workspace.load(file, date_order="mdy")
    assert written(stored(workspace)["start_at"])[1:] == ["2024-05-01 08:00", "2024-05-02 08:00"]


@pytest.mark.slow
def test_an_order_is_borrowed_by_the_same_export_with_a_column_more_but_not_by_another(workspace, dated, tmp_path):
    workspace.load(dated("13/01/2024 08:00"))
    workspace.load(dated("01/02/2024 08:00,01/02/2024 08:30", header="start_at,end_at"))
    assert written(stored(workspace)["end_at"]) == ["", "2024-02-01 08:30"]
    with pytest.raises(InputError, match=r"those had other columns.*--date-order"):
        workspace.load(write(tmp_path, "at,temp\n01/02/2024,5\n"), table="weather")


@pytest.mark.parametrize("converted", [("2024-11-05 08:00", "2024-12-05 08:00"), ("45601.333", "45631.333")])
def test_dates_that_a_spreadsheet_half_converted_are_refused(dated, converted):
    with pytest.raises(InputError, match=r"row 2.*row 4.*swapped their day and month"):
        read(dated(*converted, "13/05/2024 08:00", "14/05/2024 08:00"), date_order="dmy")


def test_two_spellings_that_agree_are_read_and_called_out(dated):
    intake = read(dated("2024-05-11 08:00", "2024-05-12 08:00", "13/05/2024 08:00"))
    assert intake.table["start_at"].dt.day.tolist() == [11, 12, 13]
    assert "spelled in several ways" in intake.accounts[0].warnings[0]


@pytest.mark.parametrize("mark", "-/")
def test_a_short_year_at_either_end_is_asked_about(dated, mark):
    file = dated(*(f"24{mark}03{mark}0{day} 08:00" for day in (1, 2, 3)))
    with pytest.raises(InputError, match="either end may be the year"):
        read(file)
    assert written(read(file, date_order="ymd").table["start_at"])[2] == "2024-03-03 08:00"
    assert written(read(file, date_order="dmy").table["start_at"])[2] == "2003-03-24 08:00"


@pytest.mark.parametrize(
    ("header", "rows", "in_the_city"),
    [
        ("start_at", ["2024-01-03 08:00-05:00", "2024-01-04 13:00Z"], "America/Lima"),
        ("start_at", ["2024-01-03 08:00+01:00", "2024-01-04 07:00Z", "2024-01-05 08:00+01:00"], "Europe/Vienna"),
        ("start_time_local,end_time_utc", ["2024-01-03 08:00,2024-01-03 13:20"], "America/Lima"),
    ],
)
def test_times_by_different_clocks_need_the_time_zone(dated, header, rows, in_the_city):
    file = dated(*rows, header=header)
    with pytest.raises(InputError, match="--timezone"):
        read(file)
    assert set(read(file, timezone=in_the_city).table["start_at"].dt.hour) == {8}


def test_offsets_that_follow_daylight_saving_need_no_zone_and_rides_keep_their_length(dated):
    spans = ["2025-03-30 01:50+01:00,2025-03-30 03:10+02:00", "2025-10-26 02:50+02:00,2025-10-26 02:10+01:00"]
    table = read(dated(*spans, "2052-01-01 08:00+01:00,2052-01-01 08:20+01:00", header="start_at,end_at")).table
    assert written(table["start_at"]) == ["2025-03-30 01:50", "2025-10-26 02:50", "2052-01-01 08:00"]
    assert (table["end_at"] - table["start_at"]).dt.total_seconds().tolist() == [20 * 60] * 3


def test_clock_changes_and_placeholders(dated):
    file = dated("2024-03-10 02:30,1970-01-01 00:00", "2024-11-03 01:50,2024-11-03 01:10", header="start_at,end_at")
    intake = read(file, timezone="America/New_York")
    assert written(intake.table["start_at"].dt.tz_convert("UTC")) == ["2024-03-10 07:00", "2024-11-03 05:50"]
    assert written(intake.table["end_at"].dt.tz_convert("UTC")) == ["", "2024-11-03 06:10"]
    for expected in (
        "is a placeholder",
        "moved 1 time that daylight saving skips",
        "1 time that daylight saving repeats",
    ):
        assert expected in " ".join(intake.accounts[0].warnings)


def test_a_header_that_says_utc_is_believed(dated):
    table = read(dated("2024-05-31 18:05", header="pickup_time_utc"), timezone="America/Lima").table
    assert written(table["start_at"]) == ["2024-05-31 13:05"]


@pytest.mark.parametrize(("hours", "lost"), [(range(1, 13), "AM and PM"), ([0] * 12, "the time of day")])
def test_times_that_seem_cut_short_must_be_confirmed(dated, hours, lost):
    file = dated(*(f"2024-0{month}-{10 + i} {hour}:00" for month in (4, 5, 6) for i, hour in enumerate(hours)))
    with pytest.raises(InputError, match=f"{lost} may have been lost.*--map start_at=start_at"):
        read(file)
    assert len(read(file, mapping={"start_at": "start_at"}).table) == 36


@pytest.mark.slow
def test_a_date_and_a_clock_can_be_mapped_together(workspace, dated, tmp_path):
    file = dated("2024-05-31,00:05,23:50,0.0208333", header="Tag,Ab,Bestellt,An")
    mapping = {"start_at": "Tag+Ab", "requested_at": "Bestellt", "end_at": "Tag+An"}
    assert workspace.load(file, mapping=mapping).columns["requested_at"] == "Tag+Bestellt"
    times = stored(workspace).loc[0, ["requested_at", "start_at", "end_at"]]
    assert [f"{time:%d %H:%M}" for time in times] == ["30 23:50", "31 00:05", "31 00:30"]
    assert workspace.load(file, dry_run=True).unchanged == 1
    weather = read(write(tmp_path, "date,hour,temp\n2024-05-31,0,9\n2024-05-31,13,21\n"), table="weather").table
    assert written(weather["at"]) == ["2024-05-31 00:00", "2024-05-31 13:00"]

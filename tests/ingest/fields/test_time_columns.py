"""Times that are given twice or spread over several columns, and extra columns of times."""

import shlex

import pandas as pd
import pytest

from ridegraph import InputError
from ridegraph.ingest.check_and_merge import ReadOptions
from ridegraph.ingest.readers.files import read_sheet
from ridegraph.ingest.schema.rules import ReadingRules
from ridegraph.ingest.schema.tables import TABLES
from tests.samples import check_and_merge, printed, random_rides, read, save, stored, write

pytestmark = pytest.mark.usefixtures("graphless")
RIDES = random_rides(4).assign(start_at=lambda rides: rides["start_at"] + pd.Timedelta("12 days 23:35:00"))
RIDES = RIDES.assign(end_at=RIDES["start_at"] + pd.Timedelta(minutes=20))
ARRIVALS = RIDES["start_at"] + pd.to_timedelta([-3, 2.5, 12, 0], unit="min")


def load_with_the_flags_asked_for(workspace, file, *others):
    """Be refused once, and then paste all of the message from its first flag on."""
    with pytest.raises(InputError) as refusal:
        workspace.load(file)
    message = str(refusal.value)
    printed("load", file, *shlex.split(message[message.index(" --") :]), *others, "--workspace", workspace.path)
    return stored(workspace)


def assert_same_times(table):
    for name in ("start_at", "end_at"):
        assert table[name].dt.tz_localize(None).tolist() == RIDES[name].tolist()
    assert table.filter(regex="^f_").columns.empty


@pytest.mark.parametrize("zone", [[], ["--timezone", "America/Lima"]])
def test_one_message_settles_times_given_both_local_and_in_utc(workspace, tmp_path, zone):
    times = {"request": RIDES["start_at"], "begintrip": RIDES["start_at"], "dropoff": RIDES["end_at"]}
    twice = {
        f"{event}_timestamp_{clock}": (time + pd.Timedelta(hours=ahead)).dt.strftime("%Y-%m-%dT%H:%M:%S.000Z")
        for event, time in times.items()
        for clock, ahead in (("utc", 5), ("local", 0))
    }
    file = save(tmp_path, RIDES.drop(columns=["start_at", "end_at"]).assign(**twice))
    assert_same_times(load_with_the_flags_asked_for(workspace, file, *zone))


@pytest.mark.slow
def test_one_message_joins_times_in_five_columns_and_is_remembered(workspace, tmp_path):
    units = {
        prefix + unit.upper(): getattr(RIDES[name].dt, unit)
        for prefix, name in (("", "start_at"), ("dropoff_", "end_at"))
        for unit in ("day", "month", "year", "hour", "minute")
    }
    file = save(tmp_path, RIDES.drop(columns=["start_at", "end_at"]).assign(**units))
    assert_same_times(load_with_the_flags_asked_for(workspace, file))
    again = workspace.load(file, dry_run=True)
    assert (again.unchanged, again.columns["start_at"]) == (4, "YEAR+MONTH+DAY+HOUR+MINUTE")


@pytest.mark.parametrize(
    ("spellings", "mapping"),
    [
        ({"date": "%d/%m/%Y", "hour": "%H", "minute": "%M"}, {}),
        ({"year": "%Y", "month": "%b", "day": "%d", "time": "%H:%M"}, {}),
        ({"on": "%Y-%m-%d", "clock": "%I:%M", "half": "%p"}, {"start_at": "on+clock+half"}),
    ],
)
def test_other_ways_to_spread_a_time(tmp_path, spellings, mapping):
    columns = {header: RIDES["start_at"].dt.strftime(spelling) for header, spelling in spellings.items()}
    rides = RIDES.drop(columns="start_at").assign(**columns, end_at=RIDES["end_at"].dt.strftime("%H:%M"))
    assert_same_times(read(save(tmp_path, rides), mapping=mapping).table)


@pytest.mark.parametrize(
    "written",
    [
        ARRIVALS,
        ARRIVALS.dt.strftime("%m/%d/%Y %I:%M:%S %p"),
        ARRIVALS.dt.strftime("%H:%M:%S"),
        (ARRIVALS - pd.Timestamp(0)).dt.total_seconds(),
    ],
)
def test_an_extra_time_becomes_minutes_from_the_start(tmp_path, written):
    intake = read(save(tmp_path, RIDES.assign(arrived_at=written, wait_time="00:05:30", total_time=45000.5)))
    assert intake.table["f_arrived_at"].tolist() == [-3, 2.5, 12, 0]
    assert intake.table.loc[0, ["f_wait_time", "f_total_time"]].tolist() == ["00:05:30", 45000.5]
    assert "'arrived_at' holds times, which became minutes" in " ".join(intake.accounts[0].warnings)


def test_an_extra_time_that_comes_later_counts_from_the_stored_start(workspace, tmp_path):
    workspace.load(write(tmp_path, "ride_id,driver_id,start_at,start_lat,start_lon\nr1,d,2024-05-01 08:00,45,10\n"))
    workspace.load(write(tmp_path, "ride_id,arrived_at\nr1,05/01/2024 07:56\n", "late.csv"))
    assert stored(workspace)["f_arrived_at"].tolist() == [-4]


def test_minutes_are_kept_apart_from_times_that_were_stored_as_labels(tmp_path):
    earlier = read(save(tmp_path, RIDES[:2], "earlier.csv")).table.assign(f_arrived_at=ARRIVALS[:2].astype("str"))
    sheet = read_sheet(save(tmp_path, RIDES.assign(arrived_at=ARRIVALS)[2:]))
    table = check_and_merge([sheet], TABLES["rides"], earlier, ReadingRules(), ReadOptions()).table
    assert table["f_arrived_at"].dropna().equals(earlier["f_arrived_at"])
    assert table["f_arrived_at_minutes"].dropna().tolist() == [12, 0]


def test_a_profile_has_no_start_so_its_times_stay_as_written(tmp_path):
    file = write(tmp_path, "driver_id,as_of,joined_at\nd,2024-01-01,2021-03-04 10:00\n")
    assert read(file, table="drivers").table["f_joined_at"].tolist() == ["2021-03-04 10:00"]

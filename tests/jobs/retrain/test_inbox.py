"""Which files a night loads, leaves and sets aside. There are too few rides here for any model."""

import gzip
import json
import os
import subprocess
import sys
import threading
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest
from typer.testing import CliRunner

from ridegraph import InputError, RideGraphError
from ridegraph.cli.main import app
from ridegraph.ingest.readers.files import read_sheets
from ridegraph.ingest.schema.rules import ReadingRules
from ridegraph.jobs.retrain import sorting
from ridegraph.jobs.retrain.sorting import sort_file
from ridegraph.workspace.commit import begin_transaction
from ridegraph.workspace.folder import Folder
from tests.samples import RIDES, printed, quick_workspace, random_rides, save, snapshot, stored, write

pytestmark = pytest.mark.slow

HEADER = RIDES.partition("\n")[0]
LATER = f"{HEADER}\nr9,zoe,dan,2024-05-09 08:00,2024-05-09 08:20,45.0005,10.0005,45.0105,10.0105,done,,10,van\n"


@pytest.fixture
def workspace(tmp_path):
    return quick_workspace(tmp_path / "workspace", "[retrain]\nsettle_seconds = 0\n")


@pytest.fixture
def inbox(tmp_path):
    (tmp_path / "inbox").mkdir()
    return tmp_path / "inbox"


def test_every_table_is_known_by_its_columns_alone(city, inbox):
    for number, (table, file) in enumerate(city.items()):
        pd.read_csv(file, nrows=30, dtype="str").to_csv(inbox / f"{number}.csv", index=False)
        assert sort_file(inbox, f"{number}.csv", ReadingRules()).table == table


@pytest.mark.parametrize(
    ("name", "text", "table"),
    [
        ("Queries_2024-05-01.csv", "passenger_id,at,category\nann,2024-05-01,gym", "queries"),
        ("visits/may.csv", "passenger_id,at,category\nann,2024-05-01,gym", "visits"),
        ("rides-of-drivers.csv", RIDES, "rides"),
        ("late.csv", "ride_id,passenger_id,rating\nr3,ann,4", "rides"),
        ("no-places.csv", "passenger_id,start_at,fare\nann,2024-05-01 08:00,3", "rides"),
        ("no-times.csv", "passenger_id,driver_id,note\nann,dan,x", "rides"),
    ],
)
def test_a_name_decides_first_and_broken_rides_never_pass_for_profiles(inbox, name, text, table):
    (inbox / name).parent.mkdir(exist_ok=True)
    write(inbox, text, name)
    assert sort_file(inbox, name, ReadingRules()).table == table


def test_files_load_once_in_an_order_that_works_and_bad_ones_are_set_aside(workspace, inbox):
    write(inbox, "ride_id,rating\nr3,1\n", "a-late.csv")
    write(inbox, RIDES, "day-2.csv")
    write(inbox, RIDES.replace("done,5,10", "done,5,11"), "day-10.csv")
    (inbox / "day-11.csv.gz").write_bytes(gzip.compress(RIDES.encode()))  # day 2 again
    write(inbox, f"{HEADER}\n", "holiday.csv")
    write(inbox, "passenger_id,at,category\nann,2024-05-01,gym\n", "either.csv")
    (inbox / "cut.csv.gz").write_bytes(gzip.compress(LATER.encode())[:-9])
    night = workspace.retrain(inbox)
    assert [entry["file"] for entry in night.loaded] == ["day-2.csv", "day-10.csv", "a-late.csv"]
    assert stored(workspace).set_index("ride_id").loc[["r1", "r3"], ["fare", "rating"]].to_numpy().tolist() == [
        [11, 5],
        [12, 1],
    ]
    assert workspace.query("MATCH (r:Ride) RETURN count(r.rating)").rows == [[3]]
    assert [entry["file"] for entry in night.set_aside] == ["cut.csv.gz", "either.csv"]
    assert "queries or visits" in (inbox / "set-aside" / "either.csv.reason.txt").read_text()
    assert all(Path(entry["moved_to"]).exists() and not (inbox / entry["file"]).exists() for entry in night.set_aside)
    assert (night.rating["outcome"], night.intent["outcome"], len(night.attention)) == ("wait", "wait", 2)
    assert workspace.retrain_reports() == [night]

    before = snapshot(workspace.path)
    assert not workspace.retrain(inbox).changed
    assert snapshot(workspace.path) == before

    workspace.undo(night.loaded[2]["load"])
    os.utime(inbox / "a-late.csv", (0, 0))
    write(inbox, "something else\n1\n", "either.csv")
    again = workspace.retrain(inbox)
    assert (again.loaded, workspace.status().rated) == ([], 2)
    assert again.set_aside[0]["moved_to"] == str(inbox / "set-aside" / "2-either.csv")


def test_a_file_that_is_still_being_written_is_left(workspace, inbox):
    write(workspace.path, "[retrain]\nsettle_seconds = 0.5\nintent = false\n", "ridegraph.toml")
    growing, stop = write(inbox, RIDES, "growing.csv"), threading.Event()

    def grow():
        while not stop.wait(0.01):
            os.utime(growing)

    write(inbox, "", "just-made.csv")
    write(inbox, LATER, "upload.part.csv")
    (writer := threading.Thread(target=grow)).start()
    try:
        with write(inbox, LATER, "stalled.csv").open("a"):
            night = workspace.retrain(inbox)
    finally:
        stop.set()
        writer.join()
    assert night.waiting == ["growing.csv", "just-made.csv", "stalled.csv", "upload.part.csv"]
    assert not night.changed and not (workspace.path / "manifest.json").exists()
    assert [entry["file"] for entry in workspace.retrain(inbox).loaded] == ["growing.csv", "stalled.csv"]


def test_odd_files_hold_up_nothing_and_are_not_passed_over_in_silence(workspace, inbox, monkeypatch):
    for name in (os.fsdecode(b"a\xf1o.csv"), "rides.dat"):
        write(inbox, LATER, name)
    write(inbox, LATER, "trips.csv")
    write(inbox, "at,temp\n2024-05-01,20\n", "weather_temp.csv")
    os.utime(write(inbox, "", "failed.csv"), (0, 0))
    (inbox / "loop.csv").symlink_to("loop.csv")
    monkeypatch.setattr(sorting, "read_sheets", lambda p, **how: 1 / 0 if p.stem == "trips" else read_sheets(p, **how))
    night = workspace.retrain(inbox)
    assert [entry["file"] for entry in night.loaded] == ["weather_temp.csv"]
    for words in ("not UTF-8", "failed.csv has been empty", "loop.csv cannot be opened", "ZeroDivisionError"):
        assert any(words in line for line in night.attention), words
    assert "Skipped rides.dat" in night.warnings[0]


def test_late_ratings_wait_for_their_rides_and_a_mistyped_year_dates_no_cohort(workspace, inbox):
    rides = random_rides(300).assign(rating=None)
    workspace.load(save(inbox, rides[:100]))
    workspace.create_cohort("daily", random=True, size=5, every=1)
    rides.loc[299, ["start_at", "end_at"]] = pd.Timestamp("2042-01-01")
    late = save(inbox, rides[100:], "next.csv.part")
    write(inbox, "ride_id,rating\nr00001,4\nr00200,2\n", "ratings.csv")
    assert workspace.retrain(inbox).waiting == ["next.csv.part"]
    late.rename(inbox / "next.csv")
    night = workspace.retrain(inbox)
    assert (workspace.status().rated, night.attention) == (2, [])
    assert night.cohorts[0]["at"].startswith("2024-01-03")


def test_ratings_that_come_a_night_before_their_rides_land_with_them(workspace, inbox):
    write(inbox, "ride_id,rating\nr3,1\nr9,4\n", "ratings.csv")
    night = workspace.retrain(inbox)
    assert (night.set_aside, night.attention, night.loaded[0]["waiting"]) == ([], [], 2)
    write(inbox, RIDES)
    workspace.retrain(inbox)
    write(inbox, LATER, "later.csv")
    workspace.retrain(inbox)
    ratings = "MATCH (r:Ride) WHERE r.id IN ['r3', 'r9'] RETURN r.rating ORDER BY r.id"
    assert workspace.query(ratings).rows == [[1], [4]]


def test_the_command(workspace, inbox):
    write(inbox, RIDES)
    write(inbox, "which,rating\nr77,4\n", "ratings.csv")
    where = ["--workspace", str(workspace.path)]
    result = CliRunner().invoke(app, ["retrain", "--inbox", str(inbox), "--strict", *where])
    assert result.exit_code == 1
    assert "Loaded rides.csv into rides: 6 added" in result.stdout and "ratings.csv was set aside" in result.stderr
    assert "Ratings: no model yet. Too few ratings" in printed("runs", "report", *where)
    assert json.loads(printed("runs", "list", "--json", *where)) == {"runs": []}

    write(workspace.path, '[retrain]\ninbox = "../inbox"\n', "ridegraph.toml")
    quiet = "import sys, ridegraph; assert not ridegraph.Workspace(sys.argv[1]).retrain().changed; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", quiet, workspace.path], capture_output=True, text=True, check=True)
    assert "torch" not in modules.stdout.split()
    opening = "import sys, ridegraph; ridegraph.Workspace(sys.argv[1]).status(); print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", opening, workspace.path], capture_output=True, text=True, check=True
    )
    assert not {"torch", "lightgbm", "sklearn"} & set(modules.stdout.split())


def test_mistakes_are_refused_before_anything_is_loaded(workspace, inbox):
    write(inbox, RIDES)
    for options, message in (({"model": "bets"}, "no model 'bets'"), ({"window": 0}, "--window")):
        with pytest.raises(InputError, match=message):
            workspace.retrain(inbox, **options)
    with pytest.raises(InputError, match="is not a folder"):
        workspace.retrain(inbox / "unmounted")
    with begin_transaction(Folder(workspace.path), "load", create=True), pytest.raises(RideGraphError, match="`load`"):
        workspace.retrain(inbox, wait=0.001)
    assert not (workspace.path / "manifest.json").exists()


def test_a_night_that_failed_is_finished_by_the_next(workspace, inbox):
    write(inbox, RIDES)
    with pytest.raises(InputError, match="GPU"):
        workspace.retrain(inbox, device="cuda:99")
    assert [night.finished for night in workspace.retrain_reports()] == [False]
    night = workspace.retrain(inbox)
    assert [entry["file"] for entry in night.loaded] == ["rides.csv"] and night.rating
    assert workspace.retrain_reports() == [night] and len(workspace.loads()) == 1


def test_a_failure_of_intent_comes_after_the_rest_is_done_and_is_tried_again(workspace, inbox):
    write(inbox, RIDES)
    with patch("ridegraph.jobs.retrain.models.IntentRetrainer", side_effect=MemoryError), pytest.raises(MemoryError):
        workspace.retrain(inbox)
    (night,) = workspace.retrain_reports()
    assert night.finished and night.rating and "intent model failed" in night.attention[0]
    assert workspace.retrain(inbox).intent

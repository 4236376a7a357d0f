import pandas as pd
import pytest

from ridegraph import InputError, Workspace
from ridegraph.workspace.record.rides import is_ride
from tests.samples import read, stored, write

RATING = {"mapping": {"rating": "driver_score"}}


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("exports/porto", (200, 0, 0, 0)),
        ("exports/yourcabs", (0, 1998, 1636, 2)),
        ("exports/chicago-taxi", (30, 0, 0, 1)),
        ("lima/requests", (0, 16_777, 1091, 0)),
    ],
)
def test_real_exports_load_without_flags(real_data, workspace, file, expected):
    rejected = workspace.load(real_data / f"{file}.csv").rejected
    held = workspace.status()
    assert (held.rides, held.requests, held.passengers, rejected) == expected


def test_zones_are_refused_with_what_is_missing(real_data):
    with pytest.raises(InputError, match=r"no column for passenger_id or driver_id, start_lat, start_lon.*zones"):
        read(real_data / "exports" / "nyc-zones.csv")


def test_lima_is_the_same_in_either_order_twice_or_day_by_day(graphless, real_data, tmp_path):
    rides, requests = real_data / "lima" / "rides.csv", real_data / "lima" / "requests.csv"
    first, second, daily = (Workspace(tmp_path / name) for name in ("first", "second", "daily"))
    first.load(rides, **RATING)
    first.load(requests)
    table = stored(first)
    assert (is_ride(table).sum(), (~is_ride(table)).sum()) == (12_039, 4738)
    assert first.load(rides, requests).unchanged == 12_039 + 16_777

    second.load(requests)
    second.load(rides, **RATING)
    pd.testing.assert_frame_equal(stored(second), table)

    # A file for each day of January, whose first twelve are ambiguous; benchmarks/load_speed.py takes the whole year.
    header, *lines = requests.read_text().splitlines(keepends=True)
    days = pd.Series(lines).groupby(lambda i: day if "/01/" in (day := lines[i].split(";")[2][:10]) else "rest").sum()
    files = [write(tmp_path, header + text, f"{day[:2]}.csv") for day, text in days.items()]
    with pytest.raises(InputError, match="--date-order"):
        daily.load(files[3])
    for part in (files[12:], files[3:4], files[:12]):
        assert len(daily.load(*part).warnings) < 20
    daily.load(rides, **RATING)
    pd.testing.assert_frame_equal(stored(daily), table)

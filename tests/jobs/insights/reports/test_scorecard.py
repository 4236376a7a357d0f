"""`drivers`: who is ranked, on which rides, and the same rows everywhere."""

import numpy as np
import pandas as pd
import pytest

from ridegraph import InputError
from tests.jobs.insights.reports.planted import loaded
from tests.samples import RIDES, random_rides, write


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """In January to March, d0 is two stars worse than most. Three others are one worse, as are `gone` and `new`."""
    rows, random = random_rides(1500, drivers=20).drop(columns="end_at"), np.random.default_rng(0)
    rows["start_at"] = pd.date_range("2024-01-01", "2024-03-31 23:00", len(rows)).floor("s")
    rows.loc[:200:10, "driver_id"], rows.loc[1499, "driver_id"] = "gone", "new"
    rows["rating"] = random.integers(3, 6, len(rows)) - rows["driver_id"].isin(["d0", "d1", "d2", "d3", "gone", "new"])
    rows["rating"] -= rows["driver_id"] == "d0"
    return loaded(tmp_path_factory.mktemp("fleet"), rows), rows


def test_those_who_left_or_have_few_ratings_come_after_the_ranked(fleet):
    table = fleet[0].drivers()
    standing = table.set_index("driver_id")["standing"].iloc[[0, -2, -1]].to_dict()
    assert standing == {"d0": "below average", "new": "too few ratings", "gone": "no longer drives"}
    assert table["adjusted"][:-2].is_monotonic_increasing
    assert table.attrs["check"]["gap_low"] > 0
    assert "the ranking predicts later ratings" in table.attrs["summary"][1]


@pytest.mark.slow
def test_a_period_counts_only_its_own_rides_and_is_checked_on_those_after_it(fleet, cli, tmp_path):
    workspace, rows = fleet
    table, where = workspace.drivers("2024-02"), ["--period", "2024-02", "--workspace", workspace.path]
    february = rows[rows["start_at"].dt.month == 2].groupby("driver_id")
    expected = february.agg(rides=("rating", "size"), mean=("rating", "mean"), last_ride=("start_at", "max"))
    assert table.set_index("driver_id")[list(expected)].sort_index().to_dict() == expected.to_dict()
    assert table.attrs["check"]["later_from"] == "2024-03-01"

    printed = cli("drivers", *where, "--json")
    assert (printed["columns"], printed["check"]) == (list(table), table.attrs["check"])
    assert [row[0] for row in printed["rows"]] == table["driver_id"].tolist()
    cli("drivers", *where, "--out", tmp_path / "drivers.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "drivers.parquet"), table)
    assert "below average" in cli("drivers", *where)


def test_a_few_rides_give_counts_and_no_claims(workspace, tmp_path, graphless):
    workspace.load(write(tmp_path, RIDES))
    table = workspace.drivers()
    assert table[["driver_id", "rides", "ratings"]].to_numpy().tolist() == [["dan", 2, 3], ["eve", 1, 0]]
    assert table.attrs["check"] is None
    assert "None of their rides was rated" in workspace.drivers("2024-05-03").attrs["summary"][0]
    with pytest.raises(InputError, match="No ride on 5 May 2024 names a driver"):
        workspace.drivers("2024-05-05")

"""A ride with a mistyped year moves "now" nowhere."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ml.history.strays import without_strays
from ridegraph.views import overview
from ridegraph.views.snapshot import Snapshot
from tests.samples import save, stored

YEAR = 365 * 86_400


@pytest.mark.filterwarnings("ignore:This model is")
def test_a_ride_dated_2052_changes_no_call_list_cohort_or_page(upgraded, tmp_path):
    def answers():
        cohort = upgraded.create_cohort("anyone", random=True, size=5, dry_run=True)
        snapshot = Snapshot(upgraded.path)
        period, trend = overview.rating_trend(snapshot)
        calls = upgraded.calls(top=20)["ride_id"].tolist()
        return calls, cohort.at, overview.freshness(snapshot).last, period, len(trend)

    before = answers()
    stray = stored(upgraded)[["passenger_id", "driver_id", "start_lat", "start_lon"]].dropna()[:1]
    upgraded.load(save(tmp_path, stray.assign(ride_id="stray", start_at=pd.Timestamp("2052-03-01 08:00"))))
    assert len(before[0]) == 20
    assert answers() == before


@given(st.lists(st.integers(0, 10 * 86_400), min_size=8, max_size=200), st.sampled_from([-30, -3, 3, 30]))
def test_one_time_years_from_the_rest_is_a_stray_even_among_few(seconds, years):
    assert without_strays(np.array([*seconds, years * YEAR])).tolist() == sorted(seconds)


def test_a_fleet_that_resumes_after_a_long_pause_has_no_strays():
    seconds = np.concatenate([np.arange(100), 3 * YEAR + np.arange(60)])
    assert len(without_strays(seconds)) == 160

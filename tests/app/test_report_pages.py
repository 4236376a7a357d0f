"""The Report and Drivers pages give what the methods give."""

import pandas as pd
import pytest

from ridegraph.views.insights.reports import wording
from ridegraph.views.snapshot import Snapshot
from tests.app.test_pages import ids_of, labelled, opened, words
from tests.jobs.insights.reports.planted import loaded, planted_city
from tests.samples import random_rides

pytestmark = pytest.mark.slow


def test_the_pages_show_the_rows_of_the_methods(tmp_path):
    workspace = loaded(tmp_path, planted_city("ten busiest drivers", 6000, seed=2)[0])
    page, report = opened("report", Snapshot(workspace.path)), workspace.report()
    assert report.summary[0] in words(page)
    assert page.dataframe[0].value.equals(wording.figures_table(report))
    movers = ids_of(page.dataframe[1])
    assert movers["driver_id"].fillna(movers["area_or_hour"]).tolist() == [mover["id"] for mover in report.movers]
    labelled(page.selectbox, "Period").set_value("2025-03").run()
    assert "Choose a later Period, or give Against" in words(page)

    page = opened("drivers", Snapshot(workspace.path))
    labelled(page.selectbox, "Period").set_value("2025-W11").run()
    table = workspace.drivers("2025-W11")
    assert table.attrs["summary"][0] in words(page)
    pd.testing.assert_frame_equal(ids_of(page.dataframe[0]), table)


def test_requests_alone_get_their_counts(tmp_path):
    snapshot = Snapshot(loaded(tmp_path, random_rides(300).drop(columns=["driver_id", "rating"])).path)
    assert "Ratings cannot be compared" in words(opened("report", snapshot))
    assert "names a driver" in words(opened("drivers", snapshot))

"""The Retention page, and the call list on the Rides page."""

import time

import pandas as pd
import pytest

from ridegraph.views.background.jobs import Jobs
from ridegraph.views.snapshot import Snapshot
from tests.app.test_pages import ids_of, labelled, opened, words
from tests.jobs.insights.test_retention import half_a_year
from tests.samples import random_rides, save

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::ridegraph.InputWarning")]
_SHOWN_DIGITS = {"unhappy_probability": 2, "leave_probability": 3}


def test_the_retention_page_needs_no_model(workspace, graphless, tmp_path):
    workspace.load(save(tmp_path, random_rides(50)))
    assert "under 7 days" in words(opened("retention", Snapshot(workspace.path)))
    workspace.load(save(tmp_path, half_a_year().assign(ride_id=lambda rides: "long" + rides["ride_id"])))
    page = opened("retention", Snapshot(workspace.path))
    assert all(text in words(page) for text in ("will take no ride", "no proof of cause", "from your own past"))
    assert len(page.get("plotly_chart")) == 2
    labelled(page.radio, "Passengers").set_value("Slowing").run()
    expected = workspace.retention().query("trend == 'slowing'")
    assert ids_of(page.dataframe[0])["passenger_id"].tolist() == expected["passenger_id"].tolist() != []


def test_the_rides_page_lists_the_rows_of_calls(_trained):
    page = opened("rides", Snapshot(_trained.path))
    assert "of these days got 3 stars or fewer" in words(page)
    pd.testing.assert_frame_equal(
        ids_of(page.dataframe[0]), _trained.calls().round(_SHOWN_DIGITS), check_like=True, check_dtype=False
    )
    labelled(page.selectbox, "Rides").set_value("Unrated")
    labelled(page.selectbox, "Order").set_value("Most spend at stake").run()
    expected = _trained.calls(only="unrated", order="spend")
    pd.testing.assert_frame_equal(
        ids_of(page.dataframe[0]), expected.round(_SHOWN_DIGITS), check_like=True, check_dtype=False
    )


def test_the_rides_page_saves_its_list_with_some_held_out(trained):
    page, listed, jobs = opened("rides", Snapshot(trained.path)), trained.calls(), Jobs(trained.path)
    labelled(page.text_input, "Cohort name").set_value("monday")
    labelled(page.button, "Save the call list").click().run()
    while jobs.running():
        time.sleep(0.1)
    assert "get a call and" in jobs.latest().message
    cohort = trained.cohort("monday")
    assert cohort.control and set(cohort.members["passenger_id"]) <= set(listed["passenger_id"])

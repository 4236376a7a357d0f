"""The Embeddings page's descriptions and segments, and the Network page's unmet demand."""

import shutil

import pandas as pd
import pytest

from ridegraph import Workspace
from ridegraph.views import embeddings
from ridegraph.views.snapshot import Snapshot
from tests.app.test_pages import labelled, opened, words
from tests.samples import quick_workspace, random_rides, save, write


def test_unmet_demand_has_the_rows_of_the_api(town):
    page = opened("network", Snapshot(town.path))
    page.button_group[0].set_value("unserved").run()
    assert "attempts to get a ride went unserved" in words(page)
    pd.testing.assert_frame_equal(page.dataframe[0].value, town.unserved().round(3))
    day = town.query("MATCH (r:Ride) RETURN min(r.start_at)").rows[0][0][:10]
    labelled(page.text_input, "Period").set_value(day).run()
    for shown, by in zip(page.dataframe, ("area", "hour"), strict=False):
        pd.testing.assert_frame_equal(shown.value, town.unserved(by=by, period=day).round(3), check_dtype=False)
    assert "is not a period" in words(labelled(page.text_input, "Period").set_value("soon").run())
    assert "nobody asked for a ride" in words(labelled(page.text_input, "Period").set_value("1999-01").run())


def test_a_segment_is_saved_as_a_cohort(town, tmp_path, monkeypatch):
    workspace = Workspace(shutil.copytree(town.path, tmp_path / "workspace"))
    monkeypatch.setattr("app.job_panel.start", lambda _, title, steps: workspace.create_cohort(**steps[0][1]))
    page = opened("embeddings", Snapshot(workspace.path))
    pd.testing.assert_frame_equal(page.dataframe[-1].value, workspace.segments(summary=True).round(3))
    labelled(page.selectbox, "Save a segment as a cohort").set_value("commuters").run()
    labelled(page.text_input, "Cohort name").set_value("early birds")
    labelled(page.button, "Save as a cohort").click().run()
    cohort, commuters = workspace.cohort("early birds"), workspace.segments().query("segment == 'commuters'")
    assert cohort.members["passenger_id"].isin(commuters["passenger_id"]).all()
    assert cohort.size + sum(cohort.left_out.values()) == len(commuters)


@pytest.mark.parametrize("entity", ["passenger", "driver", "spot"])
def test_clusters_are_described_by_how_they_travel(town, entity):
    snapshot = Snapshot(town.path)
    page = opened("embeddings", snapshot)
    page.button_group[0].set_value(entity).run()
    labelled(page.selectbox, "Colour by").set_value("usual_area").run()
    assert "trips of about" in words(page)
    clusters = page.dataframe[0].value
    assert clusters[["ride_share", "spend_share"]].sum().tolist() == pytest.approx([1, 1], abs=0.0005 * len(clusters))
    assert clusters["where"].str.startswith("most often").all()
    assert clusters["size"].sum() == len(embeddings.layout(snapshot, entity)[0])


@pytest.mark.slow
def test_with_no_drivers_segments_need_no_model_and_the_picture_leaves_out_who_has_no_edges(tmp_path):
    workspace = quick_workspace(tmp_path / "workspace")
    rides = random_rides(200, passengers=30).drop(columns=["driver_id", "rating"])
    workspace.load(save(tmp_path, rides))
    workspace.load(write(tmp_path, "passenger_id,age\nquiet,30\nshy,40\n", "people.csv"), table="passengers")
    page = opened("embeddings", Snapshot(workspace.path))
    assert "Train one on the Runs page" in words(page)
    assert page.dataframe[0].value["passengers"].sum() == 32

    workspace.train()
    workspace.load(save(tmp_path, rides[:3].assign(ride_id=list("abc"), passenger_id="newcomer"), "later.csv"))
    page = opened("embeddings", Snapshot(workspace.path))
    assert "30 passengers fall into" in words(page)
    assert "for the model to go by: 2 passengers" in words(page)
    labelled(page.selectbox, "Find").set_value("newcomer")
    assert "Nearest neighbours" in [title.value for title in page.run().subheader], words(page)

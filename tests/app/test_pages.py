"""Pages in the states that the browser tests do not reach, through Streamlit's own test runner."""

import io
import json
import shutil
import zipfile
from urllib.parse import unquote

import pandas as pd
import pytest
from streamlit.testing.v1 import AppTest

from ridegraph import Workspace
from ridegraph.views.snapshot import Snapshot
from tests.app.browser import PAGES
from tests.jobs.intent.record import without_graph
from tests.samples import quick_workspace, random_rides, save, write
from tests.workspace.stored.make import STORED

pytestmark = pytest.mark.slow


def script(name, snapshot):
    from app.frame import SCREENS
    from app.text import explained

    with explained():
        SCREENS[name or "overview"](snapshot)


def opened(name, snapshot, **address):
    page = AppTest.from_function(script, args=(name, snapshot), default_timeout=120)
    page.query_params.update(address)
    return page.run()


def words(page):
    assert not page.exception, page.exception[0].stack_trace
    return " ".join(element.proto.body for element in page.get("html"))


def ids_of(table):
    """A table of a page, with each link as the id that it leads to."""
    rows = table.value
    links = [name for name, column in json.loads(table.proto.columns).items() if "display_text" in str(column)]
    ids = {name: rows[name].str.extract(r"\?id=([^#]*)")[0].map(unquote, na_action="ignore") for name in links}
    return rows.assign(**{name: column.astype("str") for name, column in ids.items()})


def labelled(widgets, label):
    return next(widget for widget in widgets if widget.label == label)


def all_pages(workspace):
    snapshot = Snapshot(workspace.path)
    return {name: words(opened(name, snapshot)) for name in PAGES}


def test_requests_alone(workspace, tmp_path):
    workspace.load(save(tmp_path, random_rides(40).drop(columns=["driver_id", "rating"])))
    said = all_pages(workspace)
    assert "none names a driver" in said[""]
    assert "40 passenger pickups" in said["network"]
    assert all("Train one on the Runs page" in said[name] for name in ("embeddings", "factors", "rides"))


def test_no_ratings_and_no_passengers(tmp_path):
    workspace = quick_workspace(tmp_path / "workspace")
    workspace.load(
        save(tmp_path, random_rides(40, drivers=3).drop(columns=["passenger_id", "rating", "end_lat", "end_lon"]))
    )
    workspace.train()
    said = all_pages(workspace)
    assert "embeddings only" in said[""]
    assert "3 drivers fall into 1 cluster" in said["embeddings"]
    assert "Load rated rides" in said["factors"]
    assert "40 passenger pickups" in said["network"]
    assert "Driver d0 has" in words(opened("driver", Snapshot(workspace.path), id="d0"))


def test_a_run_of_format_1_shows_what_it_has(tmp_path):
    with zipfile.ZipFile(STORED / "format-1.zip") as archive:
        archive.extractall(tmp_path)
    said = all_pages(Workspace(next(tmp_path.rglob("manifest.json")).parent))
    assert "“Train the rating model” on the Runs page" in said["embeddings"]
    assert "depends most on" in said["factors"]
    assert "call these passengers first" in said["rides"]


def test_the_page_shows_the_cohort_that_its_options_would_save_and_changes_no_option_unasked(town):
    page = opened("cohorts", Snapshot(town.path))
    page.number_input(key="chance").set_value(15.0).run()
    assert page.metric[0].value == str(town.create_cohort("x", threshold=0.15, dry_run=True).size)
    page.button_group(key="sized").set_value("Budget").run().number_input(key="budget").set_value(30).run()
    saved = town.create_cohort("x", budget=30, cost=1, dry_run=True)
    shown = [str(saved.size), str(saved.control), "30", f"{saved.members['score'].sum():.0f}"]
    assert [metric.value for metric in page.metric[:4]] == shown
    page.number_input(key="cost").set_value(0.01).run().number_input(key="cap").set_value(1).run()
    assert page.number_input(key="budget").value == 30
    page.multiselect(key="exclude").set_value(list(Snapshot(town.path).cohorts)).run()
    assert "60 in an excluded cohort" in words(page)
    page.session_state["who"] = True
    assert "Against the other passengers" in words(page.run())
    assert "of those with the coupon rode" in words(page.button_group(key="show").set_value("Saved cohorts").run())


@pytest.fixture
def busy(town, tmp_path):
    """The town with an open wave of 80 passengers."""
    workspace = Workspace(shutil.copytree(town.path, tmp_path / "workspace"))
    with without_graph():
        workspace.create_cohort("open", size=80, holdout=0.5)
    return workspace


def test_the_audience_leaves_out_an_open_wave_and_counts_overlap_among_its_members(busy):
    page = opened("cohorts", Snapshot(busy.path))
    assert "members are also in" not in words(page)
    assert "80 in an open wave" in words(page)
    labelled(page.checkbox, "Allow overlap").check().run()
    page.number_input(key="chance").set_value(float(int(100 * busy.cohort("open").members["score"].median()) + 1)).run()
    assert int(page.metric[0].value) < 80
    assert f">{page.metric[0].value} members are also in" in words(page)


def test_the_main_download_is_the_treatment_arm_and_other_lists_of_passengers_have_arms(town, monkeypatch):
    offered = {}
    monkeypatch.setattr("streamlit.download_button", lambda label, rows, file, *_, **__: offered.update({file: rows()}))
    words(opened("cohorts", Snapshot(town.path)).button_group(key="show").set_value("Saved cohorts").run())
    tables = [pd.read_csv(io.BytesIO(content)) for content in offered.values()]
    lists = [(list(rows), len(rows)) for rows in tables if "passenger_id" in rows]
    assert lists == [(["passenger_id", "coupon"], 30), (["passenger_id", "arm", "coupon", "score"], 60)]


def test_a_result_that_was_cut_short_cannot_be_saved_as_a_cohort(town, tmp_path):
    workspace = Workspace(shutil.copytree(town.path, tmp_path / "workspace"))
    write(workspace.path, "[query]\nlimit = 5\n", "ridegraph.toml")
    page = opened("cypher", Snapshot(workspace.path))
    page.button_group[0].set_value("Your own").run()
    for limit, is_whole in ((5, True), (6, False)):
        page.text_area[0].set_value(f"MATCH (p:Passenger) RETURN p.id AS passenger LIMIT {limit}")
        labelled(page.button, "Run").click().run()
        assert any(button.label == "Save as a cohort" for button in page.button) == is_whole
        assert ("cannot be saved as a cohort" in words(page)) != is_whole


def test_what_if_follows_a_longer_wait(town):
    page = opened("factors", Snapshot(town.path))
    page.multiselect[0].set_value([("ride", "wait_minutes"), ("ride", "weekday")]).run()
    assert [metric.delta for metric in page.metric] == ["", ""]
    wait_box = page.number_input[0]
    stars = [float(page.number_input[0].set_value(wait).run().metric[0].value) for wait in (wait_box.min, wait_box.max)]
    assert stars[0] > stars[1]
    assert 0 <= wait_box.min < wait_box.max < 180
    labelled(page.selectbox, "The effect of").select_index(len(town.factors()) - 1).run()
    assert "The predicted rating" in words(page)


def test_other_methods_and_comparisons_appear_once_run(town, tmp_path):
    workspace = Workspace(shutil.copytree(town.path, tmp_path / "workspace"))
    workspace.train(model="neighbor", serve=False)
    workspace.compare(models=["bias", "mean"])
    assert workspace.status().run == town.status().run
    snapshot = Snapshot(workspace.path)
    assert "held-out ratings" in words(opened("runs", snapshot))
    page = opened("embeddings", snapshot)
    assert [title.value for title in page.markdown] == ["**PHINE**", "**NEIGHBOR**"]
    assert page.button[-1].label == "Train PATH to compare"
    page.button_group[0].set_value("driver").run()
    labelled(page.selectbox, "Colour by").set_value("mean_rating")
    driver = labelled(page.selectbox, "Find").select_index(0).value
    assert "drivers fall into" in words(page.run())
    assert ids_of(page.dataframe[0])["driver_id"].tolist() == workspace.neighbours("driver", driver)["id"].tolist()

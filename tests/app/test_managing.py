"""Keeping work, undoing mistakes and stopping jobs, in Chromium. The tests share one app and one tab."""

import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

from ridegraph import Workspace
from ridegraph.views.background.jobs import Jobs
from tests.app.browser import choose, drawn, running_app
from tests.app.test_browser import browser, downloaded, press, tab  # noqa: F401
from tests.jobs.data.forget.search import holding
from tests.samples import random_rides, save, write
from tests.views.test_jobs import DEAF

SECRET = "rider-4711"
RIDES = random_rides(400).replace({"passenger_id": {"p7": SECRET}})
QUERY = f"MATCH (p:Passenger) WHERE p.id STARTS WITH 'p1' OR p.id = '{SECRET}' RETURN p.id AS passenger"


@pytest.fixture(scope="module")
def app(browser, _server, tmp_path_factory):  # noqa: F811
    """A workspace's folder, and a tab on the app that serves it. Its trainings ignore a request to stop."""
    folder = tmp_path_factory.mktemp("managed")
    with pytest.MonkeyPatch.context() as environment:
        environment.setenv("RIDEGRAPH_NEO4J_PASSWORD", _server.password)
        environment.setenv("PYTHONPATH", str(write(folder, DEAF, "sitecustomize.py").parent), prepend=":")
        with running_app(folder / "workspace") as (url, _), tab(browser, url) as page:
            yield Workspace(folder / "workspace"), drawn(page)


@pytest.fixture
def start(app, tmp_path):
    """`start(address)` fills the app's workspace anew with two loads, and returns it with the tab at that address."""
    workspace, page = app

    def fill(address, neo4j=None):
        fresh = Workspace(tmp_path / "fresh")
        fresh.load(save(tmp_path, RIDES[:300], "january.csv"))
        fresh.load(save(tmp_path, RIDES[300:], "february.csv"))
        if workspace.path.exists():
            shutil.move(workspace.path, tmp_path / "used")
        shutil.move(fresh.path, workspace.path)
        if neo4j:
            workspace.rebuild(neo4j=neo4j.uri)
        return workspace, go(page, address)

    return fill


def go(page, address):
    """Go to an address as a link does, which spares loading the app again."""
    page.evaluate("address => window.followLink(address)", address)
    page.get_by_role("heading", name=address.partition("?")[0].title(), level=1).wait_for()
    return drawn(page)


def sees(page, words):
    expect(page.get_by_text(words).first).to_be_visible()
    drawn(page)
    assert not page.get_by_test_id("stException").count()
    notes = " ".join(page.locator(".note, .aside, .lead").all_inner_texts())
    assert not re.search(r"--[a-z]|`ridegraph| /\w+/", notes), notes


def view(page, name):
    drawn(page).get_by_role("radio", name=name, exact=True).click()


def fill(page, label, text):
    box = drawn(page).get_by_role("textbox", name=label, exact=True)
    box.fill(text)
    box.blur()


def upload(page, file):
    drawn(page).locator("input[type=file]").set_input_files(file)


@pytest.mark.parametrize("on_store", ["embedded", "neo4j"])
def test_a_query_is_kept_with_its_cohort_and_undo_and_forget_reach_the_graph(start, on_store, request):
    workspace, page = start("cypher?tab=Your own", request.getfixturevalue("neo4j") if on_store == "neo4j" else None)
    fill(page, "Cypher", QUERY)
    press(page, re.compile("^Run$"))
    sees(page, "12 rows")
    fill(page, "Query name", "ones")
    press(page, "Save the query")
    sees(page, "Saved the query 'ones'")
    assert len(workspace.query(name="ones").rows) == 12
    view(page, "History")
    sees(page, "UTC, 12 rows")
    view(page, "Saved")
    sees(page, "can be chosen")
    fill(page, "Cohort name", "from ones")
    press(page, "Save as a cohort")
    sees(page, "Open the cohort")  # and the page has then run its query again
    page.get_by_role("link", name="Open the cohort").click()
    sees(page, "Chosen by: Column 'passenger' of the saved query 'ones'")
    page.get_by_text("The query that it came from").click()
    sees(page, "Open it on the Cypher page")
    page.get_by_role("link", name="Open it on the Cypher page").press("Enter")  # a click can miss while it slides out
    expect(page.get_by_role("textbox", name="Cypher")).to_have_value(QUERY)

    press(go(page, "data?view=Loads"), "Undo this load")
    sees(page, "This would take back february.csv, with 100 rows of rides removed")
    assert workspace.status().rides == 400
    press(page, "Yes, undo this load")
    sees(page, "Undid february.csv: 100 rows of rides removed")

    view(page, "Forget a person")
    fill(page, "Their ids, one on each line", SECRET)
    press(page, "Forget them")
    theirs = (RIDES["passenger_id"][:300] == SECRET).sum()
    sees(page, f"Forgetting 1 passenger ({SECRET}) erases {theirs} rows of rides")
    assert "queries/queries.json" in holding(workspace, SECRET)
    press(page, "Yes, forget them")
    sees(page, "Forgot 1 passenger")
    assert SECRET not in page.url
    assert holding(workspace, SECRET) == []
    assert workspace.query("MATCH (r:Ride) RETURN count(r)").rows == [[300 - theirs]]


def test_the_form_names_its_own_controls_offers_no_load_that_must_fail_and_shows_rejected_rows(start, tmp_path):
    workspace, page = start("data")
    offer = page.get_by_role("button", name=re.compile(r"^Load \d"))
    upload(page, next(Path(__file__).parents[2].glob("docs/**/*.png")))
    sees(page, "is not a text table")

    rides = random_rides(10, seed=1).rename(columns={"rating": "score"}).astype({"start_at": "str"})
    rides = rides.assign(ride_id="new " + rides["ride_id"], start_at=rides["start_at"].mask(rides.index == 3, "soon"))
    upload(page, save(tmp_path, rides, "march.csv"))
    sees(page, "Name the column, with “Rating” set to score")
    assert not offer.count()
    choose(page, "Rating$", "score")
    sees(page, "or tick “Load the usable rows anyway”")
    assert not offer.count()
    page.get_by_text("Load the usable rows anyway", exact=True).click()
    press(page, "Load 9 rows")
    sees(page, "See the rejected rows")
    page.get_by_role("link", name="See the rejected rows").click()
    sees(page, "Correct these in your file")
    (rejected,) = downloaded(page, "Download CSV").to_dict("records")
    assert (rejected["file"], rejected["row"]) == ("march.csv", "5")
    assert rejected["reason"].startswith("has 'soon' in column 'start_at'")
    assert workspace.status().rides == 409


def test_a_campaign_takes_its_time_and_outcomes_obeys_opt_outs_and_can_be_deleted(start, tmp_path):
    workspace, page = start("data?view=Opt-outs")
    workspace.create_cohort("older", random=True, size=4, horizon=1, at="2024-01-01 12:00")
    members = workspace.create_cohort("newer", random=True, size=30, holdout=0.5, horizon=5, at="2024-01-02").members
    treated = members.loc[members["arm"] == "treatment", "passenger_id"].tolist()
    sees(go(page, "cohorts?show=Saved cohorts"), "Rides count from 02 January 2024, 00:00 to 02 January 2024, 05:00")
    page.get_by_test_id("stDateTimeInput").get_by_role("spinbutton", name=re.compile("^hour")).click()
    page.keyboard.type("09")
    page.get_by_role("heading", name="Change this cohort").click()
    press(page, "Set the sending time")
    sees(page, "Rides count from 02 January 2024, 09:00 to 02 January 2024, 14:00")

    page.get_by_text("Measure other hours, or a file of outcomes").click()
    clicks = pd.DataFrame(
        {"passenger_id": members["passenger_id"], "clicked": members["passenger_id"].isin(treated[:12])}
    )
    upload(page, save(tmp_path, clicks, "clicks.csv"))
    sees(page, "80.0% of those with the coupon had “clicked”, against 0.0%")

    fill(go(page, "data?view=Opt-outs"), "Passenger ids, one on each line", treated[0])
    press(page, "Add to the opt-outs")
    sees(page, "1 passenger has opted out")
    sees(go(page, "cohorts?show=Saved cohorts"), "15 get the coupon")
    assert downloaded(page, "Export the list to send")["passenger_id"].tolist() == treated[1:]

    for answer, left in (("Cancel", ["older", "newer"]), ("Yes, delete this cohort", ["older"])):
        press(page, re.compile("^Delete this cohort"))
        sees(page, "Cohort newer will go, with its 1 wave and 30 members")
        press(page, answer)
        expect(page.get_by_role("dialog")).to_be_hidden()
        sees(page, "15 get the coupon" if answer == "Cancel" else "Deleted the cohort")
        assert workspace.status().cohorts == left


def test_one_click_on_stop_ends_a_job_that_ignores_it_and_the_notice_does_not_follow_the_reader(start):
    workspace, page = start("runs")
    press(page, "Train the rating model")
    expect(page.get_by_text(re.compile(r"Training: \d+"))).to_be_visible()
    job = Jobs(workspace.path).latest()
    page.get_by_role("button", name="Stop", exact=True).last.click()
    sees(page, "Training was stopped. Nothing was changed.")
    assert job.worker() is None
    sees(go(page, "data"), "Add a file of rides")
    assert not page.get_by_text("was stopped").count()

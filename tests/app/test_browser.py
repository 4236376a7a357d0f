"""The app as an analyst uses it, in headless Chromium with no internet."""

import io
import os
import shutil
from contextlib import contextmanager
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pandas as pd
import psutil
import pytest
from PIL import Image
from playwright.sync_api import expect

from ridegraph import Workspace
from ridegraph.views.snapshot import Snapshot
from tests.app.browser import PAGES, STILL, arrived, choose, chromium, drawn, follow, lasso, running_app, visit
from tests.app.samples import FORMULA, MARKUP
from tests.samples import RIDES, quick_workspace, random_rides, save, write

expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the app's tests need `chromium` on the PATH")
    with chromium() as opened:
        yield opened


@contextmanager
def tab(browser, url, **options):
    with browser.new_context(viewport={"width": 1300, "height": 900}, **options) as context:
        context.set_default_timeout(120_000)
        context.add_init_script(STILL)
        page = context.new_page()
        page.goto(url)
        yield page


@pytest.fixture(scope="module")
def served(town, tmp_path_factory):
    workspace = Workspace(shutil.copytree(town.path, tmp_path_factory.mktemp("served") / "workspace"))
    write(workspace.path.parent, "raise SystemExit('the wrong module')", "app.py")
    with running_app(workspace.path) as (url, pid):
        yield workspace, url, pid


@pytest.fixture(scope="module")
def page(browser, served):
    """One tab on `served`, since a new one takes seconds to compile the app's scripts. Its tests come last."""
    with tab(browser, served[1], color_scheme="dark") as opened:
        yield opened


def press(page, name):
    drawn(page).get_by_role("button", name=name).first.click()


def log_in(page, password):
    page.get_by_role("textbox", name="Password").fill(password)
    page.get_by_role("button", name="Log in").click()


def click_on(page, element, x=None, y=None):
    """Click a picture at a point of an element, by default its middle. A picture must first see the pointer arrive."""
    element.scroll_into_view_if_needed()
    box = element.bounding_box()
    x, y = box["x"] + (box["width"] / 2 if x is None else x), box["y"] + (box["height"] / 2 if y is None else y)
    page.mouse.move(x + 1, y)
    page.wait_for_timeout(300)
    page.mouse.click(x, y, delay=50)


def address(page):
    parts = urlsplit(page.url)
    return parts.path, parse_qs(parts.query)


def downloaded(page, name):
    with page.expect_download() as download:
        press(page, name)
    return pd.read_csv(download.value.path(), dtype="str")


def test_upload_and_train(browser, tmp_path):
    workspace = quick_workspace(tmp_path / "workspace")
    file = save(tmp_path, random_rides(400).rename(columns={"rating": "driver_score"}))
    with running_app(workspace.path) as (url, _), tab(browser, f"{url}/rides") as page:
        expect(page.get_by_text("There are no rides here yet")).to_be_visible()
        visit(page, "")
        page.locator("input[type=file]").set_input_files(file)
        expect(page.get_by_text("No column is taken as the rating")).to_be_visible()
        drawn(page).get_by_role("combobox", name="Rating").click()
        page.keyboard.type("driver_score")
        page.get_by_role("option", name="driver_score").click()
        expect(page.get_by_text("No column is taken as the rating")).to_be_hidden()
        press(page, "Load 400 rows")
        expect(page.get_by_text("Read 400 rows: 400 added")).to_be_visible()
        assert not list(workspace.path.rglob("*.csv"))

        press(page, "Train the model")
        expect(page.get_by_text("It goes on if you leave")).to_be_visible()
        page.reload()
        expect(page.get_by_text("Trained run")).to_be_visible()
        expect(page.locator("p.warning").get_by_text("no better than guessing the mean rating").last).to_be_visible()

        visit(page, "runs")
        workspace.train(model="mean")  # from outside, with the page open
        expect(page.get_by_text("the model 'mean' of")).to_be_visible()


def test_log_in_run_a_query_on_neo4j_and_have_a_write_refused(browser, neo4j, workspace, tmp_path, monkeypatch):
    workspace.load(write(tmp_path, RIDES), neo4j=neo4j.uri)
    monkeypatch.setenv("RIDEGRAPH_APP_PASSWORD", "twelve letters")
    with running_app(workspace.path) as (url, _), tab(browser, f"{url}/cypher") as page:
        for password, words in (("a guess", "That is not the password"), ("twelve letters", "3 rows")):
            assert not page.locator(".lead").count()
            log_in(page, password)
            expect(page.get_by_text(words)).to_be_visible()

        def run(cypher):
            page.get_by_role("textbox", name="Cypher").fill(cypher)
            drawn(page).get_by_test_id("stFormSubmitButton").get_by_text("Run", exact=True).click()

        drawn(page).get_by_role("radio", name="Your own").click()
        run("MATCH (p:Passenger)-[:RODE_WITH]->(d:Driver {id: 'dan'}) RETURN p.id AS passenger, d ORDER BY passenger")
        expect(page.get_by_text("2 rows")).to_be_visible()
        assert downloaded(page, "Download CSV")["passenger"].tolist() == ["ann", "bob"]
        page.get_by_text("Graph", exact=True).click()
        expect(page.locator(".annotation-text")).to_have_count(3)
        assert sorted(page.locator(".annotation-text").all_text_contents()) == ["ann", "bob", "dan"]
        run("MATCH (n) DETACH DELETE n")
        expect(page.locator(".note.error")).to_contain_text("read-only")

        other = page.context.new_page()  # the login holds for a new tab and a reload, and ends in all tabs at once
        other.goto(f"{url}/driver?id=dan")
        expect(other.get_by_text("Driver dan has 2 rides")).to_be_visible()
        other.reload()
        press(other, "Log out")
        for each in (other, page):
            expect(each.get_by_role("textbox", name="Password")).to_be_visible()
    assert neo4j.run("MATCH (r:Ride) RETURN count(r)") == [[3]]


def test_every_page_leads_with_its_answer_and_shows_users_text_as_text(page, served):
    answers = ["rides were rated", "mean rating", "pickups at", "passengers fall into", "depends most on"]
    answers += ["stars or fewer", "will take no ride", "drivers drove"]
    answers += ["of the riders expected", "Ask the network", "is serving"]
    for name, words in zip(PAGES, answers, strict=True):
        visit(drawn(page), name)
        assert page.url.rstrip("/") == f"{served[1]}/{name}".rstrip("/")
        assert words in page.locator(".lead").first.inner_text()
        notes = page.locator(".note.warning, .note.error").all_inner_texts()
        assert [note for note in notes if note != Snapshot(served[0].path).doubt] == []  # of a model this small
        assert not page.locator("#x, a[*|href='/x']").count()
        if name == "network":
            assert any(len(coloured_pixels(page.get_by_test_id("stDeckGlJsonChart"))) > 500 for _ in range(20))
        if name == "rides":
            assert page.get_by_label("Download as CSV").first.bounding_box() is None  # it defuses no formulas
            listed = downloaded(page, "Download CSV")
            assert listed["reasons"].fillna("").tolist() == served[0].calls()["reasons"].tolist()
            assert listed["passenger_id"].is_unique


def coloured_pixels(element):
    """The x and y of each."""
    pixels = np.asarray(Image.open(io.BytesIO(element.screenshot())).convert("RGB"))
    return np.argwhere(np.ptp(pixels, axis=2).T > 80)


def test_a_table_a_node_a_spot_and_a_point_each_lead_to_a_page_and_back_returns(page, served):
    visit(drawn(page), "network")
    click_on(page, page.get_by_test_id("stDataFrame").last, 30, 52)  # the busiest passenger
    expect(arrived(page, "Passenger").get_by_text(f"Passenger {MARKUP} has")).to_be_visible()
    assert address(page) == ("/passenger", {"id": [MARKUP]})

    dots, names = page.locator(".scatterlayer .point"), page.locator(".annotation")
    before = dots.count()
    click_on(page, dots.first)  # a driver
    expect(page.get_by_text("Collapse all")).to_be_visible()
    expect(drawn(page).locator(".scatterlayer .point").nth(before)).to_be_attached()
    expanded, (driver,) = page.url, address(page)[1]["open"]
    names.filter(has_text=driver.removeprefix("driver:")).click()
    assert address(arrived(page, "Driver")) == ("/driver", {"id": [driver.removeprefix("driver:")]})
    names.filter(has_text=f"{MARKUP[:6]}…{MARKUP[-6:]}").click()
    assert address(arrived(page, "Passenger")) == ("/passenger", {"id": [MARKUP]})
    assert not page.locator("#x, a[*|href='/x']").count()
    page.go_back()
    arrived(page, "Driver").go_back()
    assert arrived(page, "Passenger").url == expanded
    assert dots.count() > before

    click_on(page, page.get_by_test_id("stDataFrame").last, 160, 52)  # the latest ride
    expect(arrived(page, "Ride").locator(".lead").first).to_contain_text(f"passenger {MARKUP}")
    places = page.get_by_test_id("stDeckGlJsonChart")
    pixels = next(found for _ in range(20) if len(found := coloured_pixels(places)))
    click_on(page, places, *(pixels[0] + [5, 0]).tolist())
    expect(arrived(page, "Spot").get_by_text("Regular passengers")).to_be_visible()

    follow(page, "embeddings?show=Drivers")
    click_on(page, dots.first)
    assert address(arrived(page, "Driver"))[1]["id"][0] in served[0].drivers()["driver_id"].tolist()
    page.get_by_role("textbox", name="Find an id").fill(MARKUP)
    page.keyboard.press("Enter")
    assert address(arrived(page, "Passenger")) == ("/passenger", {"id": [MARKUP]})


def test_back_and_a_reload_give_the_same_view(page, served):
    page.goto(f"{served[1]}/overview")
    arrived(page, "Overview").get_by_role("link", name="See the map").click()
    expect(arrived(page, "Network").locator(".lead")).to_contain_text("attempts to get a ride went unserved")
    page.get_by_role("slider").first.press("ArrowRight")
    expect(page.locator(".lead")).to_contain_text("From 01:00 to 24:00")
    link, answer = drawn(page).url, page.locator(".lead").inner_text()
    assert set(address(page)[1]) == {"colour", "period", "hours"}
    page.get_by_text("Streets", exact=True).click()
    page.wait_for_function("document.cookie.includes('streets=False')")
    visit(page, "drivers")  # which has a Period of its own
    assert address(page) == ("/drivers", {})
    for come_again in (page.go_back, page.reload):
        come_again()
        expect(arrived(page, "Network").locator(".lead")).to_have_text(answer)
        assert page.url == link
        expect(page.get_by_label("Streets", exact=True)).not_to_be_checked()
    follow(page, "drivers?period=2025-03")  # a link keeps a parameter that the page it leaves has too
    expect(page.get_by_role("combobox", name="Period")).to_have_value("2025-03")


def test_a_rides_link_to_what_if_shows_that_section(page, served):
    page.goto(f"{served[1]}/ride?id={served[0].rides()['ride_id'].iloc[-1]}")
    arrived(page, "Ride").get_by_role("link", name="Change its factors").click()
    expect(arrived(page, "Factors").get_by_role("heading", name="What if")).to_be_in_viewport()


def test_lasso_passengers_and_export_the_cohort(page, served):
    workspace = served[0]
    visit(drawn(page), "embeddings")
    count = lasso(drawn(page))
    assert 0 < count < workspace.status().passengers
    choose(page, "Colour by", "segment")
    expect(page.locator(".legendtext").get_by_text("commuters")).to_be_visible()
    assert set(address(page)[1]) == {"lasso", "colour"}
    expect(drawn(page).get_by_text(f"{count} passengers selected")).to_be_visible()
    drawn(page).get_by_label("Cohort name").fill("left half")
    press(page, "Save as a cohort")
    expect(page.get_by_text("Saved cohort left half")).to_be_visible()
    exported = downloaded(page, "Both arms, for analysis")
    cohort = workspace.cohort("left half")
    assert cohort.size + sum(cohort.left_out.values()) == count
    assert cohort.definition["origin"].startswith("A selection on the Embeddings page")
    assert exported["passenger_id"].str.removeprefix("'").tolist() == cohort.members["passenger_id"].tolist()
    assert set(exported["arm"]) == {"treatment", "control"}
    assert exported["passenger_id"].str.startswith(f"'{FORMULA}").any()
    assert not exported["passenger_id"].str.startswith("=").any()
    across = pd.read_parquet(next(workspace.path.glob("runs/*/layout-passenger.parquet"))).set_index("id")["x"]
    assert (across.drop(cohort.members["passenger_id"]) < across[cohort.members["passenger_id"]].max()).sum() < 10

    treated = cohort.members.query("arm == 'treatment'")["passenger_id"].tolist()
    workspace.suppress(treated[:1])  # after the page was drawn
    sent = downloaded(page, "Export the list to send")
    assert list(sent) == ["passenger_id", "coupon"]
    assert sent["passenger_id"].str.removeprefix("'").tolist() == treated[1:]


def test_it_listens_on_loopback_and_answers_to_no_other_name(browser, served):
    _, url, pid = served
    assert {link.laddr.ip for link in psutil.Process(pid).net_connections() if link.status == "LISTEN"} == {"127.0.0.1"}
    assert "--browser.gatherUsageStats=false" in psutil.Process(pid).cmdline()
    connects = """host => new Promise(done => {
        const socket = new WebSocket(`ws://${host}/_stcore/stream`);
        socket.onopen = () => done(true); socket.onerror = () => done(false) })"""
    for name, allowed in (("127.0.0.1", True), ("elsewhere.test", False)):
        with tab(browser, f"{url.replace('127.0.0.1', name)}/_stcore/health") as page:
            assert page.evaluate(connects, page.evaluate("location.host")) is allowed

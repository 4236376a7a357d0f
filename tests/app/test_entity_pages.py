"""The pages of one driver, passenger, spot or ride, and the Overview's items, agree with the pages that list them."""

import re
import shutil
from html import unescape
from urllib.parse import parse_qsl, unquote

import pytest

from ridegraph.views import embeddings, network
from ridegraph.views.entities.neighbourhood import edges_around
from ridegraph.views.snapshot import Snapshot
from tests.app.samples import MARKUP
from tests.app.test_pages import ids_of, opened, words
from tests.samples import RIDES, write

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::ridegraph.InputWarning")]


@pytest.fixture(scope="module")
def snapshot(town, tmp_path_factory):
    """The town without its graph, which no page here may build again."""
    path = shutil.copytree(town.path, tmp_path_factory.mktemp("entities") / "workspace")
    shutil.rmtree(path / "graph", ignore_errors=True)
    yield Snapshot(path)
    assert not list(path.glob("graph/*"))


def scores(page):
    return {metric.label: metric.value for metric in page.metric}


def test_a_driver_has_their_row_of_the_scorecard_and_their_neighbours(town, snapshot):
    row = town.drivers().iloc[0]
    page = opened("driver", snapshot, id=row["driver_id"])
    assert f"has {row['rides']} rides" in words(page)
    expected = {"Ratings": str(row["ratings"]), "Mean rating": f"{row['mean']:.2f}"}
    assert scores(page).items() >= (expected | {"Adjusted rating": f"{row['adjusted']:.2f}"}).items()
    assert ids_of(page.dataframe[0])["driver_id"].tolist() == town.neighbours("driver", row["driver_id"])["id"].tolist()


def test_a_passenger_and_their_ride_have_the_figures_of_retention_and_of_the_call_list(town, snapshot):
    call = town.calls(only="unrated").iloc[0]
    page = opened("passenger", snapshot, id=call["passenger_id"])
    assert f"has {len(town.rides(passenger=call['passenger_id']))} ride" in words(page)
    assert scores(page)["Chance of no ride in 30 days"].replace("Under 1%", "0%") == f"{call['leave_probability']:.0%}"
    page = opened("ride", snapshot, id=call["ride_id"])
    assert call["reasons"] in unescape(words(page))
    assert f"{call['unhappy_probability']:.1%}" in [metric.value for metric in page.metric]


def test_a_spot_has_its_row_of_the_map_and_its_regulars(snapshot):
    spots = network.spots(snapshot, 0, 24)
    row = spots.loc[spots["pickups"].idxmax()]
    page = opened("spot", snapshot, id=row["spot"])
    assert re.search(r'"lead">[^<]+, (\d\d:\d\d-\d\d:\d\d|all day)\. This spot', words(page))
    assert (scores(page)["Pickups"], scores(page)["Drop-offs"]) == (str(row["pickups"]), str(row["drop_offs"]))
    assert row["pickups"] <= page.dataframe[1].value["rides"].sum() <= row["visits"]
    assert f"pickups at {(spots['pickups'] > 0).sum():,} spots" in words(opened("network", snapshot))


def test_embeddings_are_coloured_by_the_ratings_that_were_given(town, snapshot):
    shown = embeddings.trait(snapshot, "passenger", "mean_rating")
    given = town.rides().groupby("passenger_id")["rating"].mean().reindex(shown.index)
    assert given.isna().any()
    assert shown.tolist() == pytest.approx(given.tolist(), nan_ok=True)
    assert [name for name in embeddings.trait_names(snapshot, "passenger") if "mean_rat" in name] == ["mean_rating"]


def test_each_item_that_needs_attention_leads_to_a_page_with_the_same_figures(snapshot):
    found = re.findall(r'class="attention" href="(\w+)\??([^"]*)"><span>(.*?)</span>', words(opened("", snapshot)))
    assert {"rides", "network"} <= {name for name, _, _ in found}
    for name, query, finding in found:
        if name in ("rides", "network"):
            assert finding in words(opened(name, snapshot, **dict(parse_qsl(unescape(query)))))


@pytest.mark.parametrize("lasso", ["passenger_older-run_0_0_9_0_9_9", "passenger_{run}_0_0_9", "passenger_{run}_x_y"])
def test_a_lasso_from_another_picture_or_a_damaged_link_selects_nobody(snapshot, lasso):
    said = words(opened("embeddings", snapshot, lasso=lasso.format(run=snapshot.manifest.rating_run)))
    assert "Draw it again" in said
    assert "selected" not in said


def test_a_lasso_is_read_from_the_address(snapshot):
    right = (embeddings.layout(snapshot, "driver")[0]["x"] > 0).sum()
    lasso = f"driver_{snapshot.manifest.rating_run}_0_-1e6_1e6_-1e6_1e6_1e6_0_1e6"
    assert f"{right} drivers selected" in words(opened("embeddings", snapshot, show="Drivers", lasso=lasso))


def test_ids_that_are_unknown_shared_or_without_a_ride(workspace, tmp_path):
    workspace.load(write(tmp_path, RIDES.replace("bob", "dan")))
    snapshot = Snapshot(workspace.path)
    assert "A driver has this id too" in words(opened("passenger", snapshot, id="dan"))
    assert "0 rides and 2 requests that became no ride" in words(opened("passenger", snapshot, id="cy", open="x:y"))
    assert "and got none (cancelled)" in words(opened("ride", snapshot, id="r4"))
    assert "Find an id" in words(opened("ride", snapshot))
    for entity in ("driver", "passenger", "spot", "ride"):
        assert f"No stored request has the {entity} {MARKUP}" in unescape(words(opened(entity, snapshot, id=MARKUP)))
    assert words(opened("ride", snapshot, id="r2", open="driver:nobody")).count(" rode with ") == 2

    edges = edges_around(snapshot, ("ride", "r3"), [("passenger", "ann")]).set_index(["source", "target"])["weight"]
    assert edges[[("eve", "r3"), ("ann", "r3"), ("dan", "ann"), ("eve", "ann")]].tolist() == [1, 1, 2, 1]


def test_long_ids_that_begin_alike_can_be_told_apart(workspace, tmp_path):
    long = {name: f"0123456789abcdef0123-{name}" for name in ("ann", "bob")}
    workspace.load(write(tmp_path, RIDES.replace("ann", long["ann"]).replace("bob", long["bob"])))
    links = opened("driver", Snapshot(workspace.path), id="dan").dataframe[0].value["passenger_id"]
    assert {unquote(link) for link in links} >= {f"passenger?id={long[name]}#012345…23-{name}" for name in long}

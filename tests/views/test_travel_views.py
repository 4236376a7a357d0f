"""The data behind the Network and Embeddings pages."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import ConvexHull, Delaunay

from ridegraph.views import network
from ridegraph.views.contrast import contrast, in_words
from ridegraph.views.embeddings import enclosed
from ridegraph.views.entities.neighbourhood import edges_around
from ridegraph.views.snapshot import Snapshot
from tests.samples import RIDES, write


@given(st.integers(0, 1000))
def test_a_selection_holds_exactly_the_points_inside_it(seed):
    random = np.random.default_rng(seed)
    corners, points = random.normal(size=(8, 2)), pd.DataFrame(random.normal(size=(200, 2)), columns=["x", "y"])
    inside = enclosed(points, *corners[ConvexHull(corners).vertices].T)
    assert inside.tolist() == (Delaunay(corners).find_simplex(points) >= 0).tolist()


def test_a_contrast_names_what_differs_and_not_what_does_not():
    inside = pd.Series(np.arange(400) < 100)
    traits = pd.DataFrame({"mean_fare": 10 + 5 * inside, "age": np.arange(400) % 2})
    traits["share_of_trips_at_night"] = np.where(np.arange(400) < 80, 0.6, 0.1)
    traits["plan"] = np.where(np.arange(400) < 40, "plus", "basic")
    assert in_words(contrast(traits, inside), most=5).split("; ") == [
        "mean fare (15.0 against 10.0)",
        "share of trips at night (50% against 10%)",
        "plan is basic (60% against 100%)",
    ]


@pytest.mark.slow
def test_spots_areas_and_neighbourhoods_count_the_rides(workspace, tmp_path):
    workspace.load(write(tmp_path, RIDES))
    snapshot = Snapshot(workspace.path)
    for first, visits, unserved in ((0, [4, 4], 2), (9, [1, 0], 2), (10, [1, 0], 0)):
        assert network.spots(snapshot, first, 24)[["pickups", "drop_offs"]].sum().tolist() == visits
        assert network.unserved(snapshot, "area", "", first, 24)["unserved"].sum() == unserved
    assert network.busiest_area(snapshot, 0, 24) == ("45.00N 10.00E", 3)
    edges = edges_around(snapshot, ("driver", "dan"))
    met = edges[(edges["source"] == "dan") & (edges["target_type"] == "passenger")]
    assert dict(zip(met["target"], met["weight"], strict=True)) == {"ann": 2, "bob": 1}

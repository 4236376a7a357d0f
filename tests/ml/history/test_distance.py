"""Distances between places, against scikit-learn's and at the edges of the map."""

import numpy as np
import pytest
from sklearn.metrics.pairwise import haversine_distances

from ml.history.distance import flat_km, great_circle_km


def test_great_circles_agree_with_scikit_learn_all_over_the_globe():
    places = np.random.default_rng(0).uniform([-90, -180], [90, 180], (50, 2))
    lat, lon = places.T
    expected = 6371 * haversine_distances(np.radians(places))
    assert great_circle_km(lat[:, None], lon[:, None], lat, lon) == pytest.approx(expected)


@pytest.mark.parametrize("distance", [great_circle_km, flat_km])
def test_a_trip_across_longitude_180_is_short_either_way(distance):
    lat, lon = np.array([60.0, 60.0]), np.array([179.99, -179.99])
    assert distance(lat, lon, lat, -lon) == pytest.approx([1.112, 1.112], abs=0.001)


@pytest.mark.parametrize("distance", [great_circle_km, flat_km])
def test_a_missing_coordinate_gives_no_distance(distance):
    assert np.isnan(distance(0, 0, 0, np.nan))

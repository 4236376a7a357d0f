"""Trained embeddings reflect who rides with whom, with ratings or without."""

import numpy as np
import pytest
from sklearn.neighbors import NearestNeighbors

from tests.samples import quick_workspace, random_rides, save

COMMUNITIES = 4


def purity(embeddings):
    """The share of each node's five nearest neighbours that are of its own community."""
    community = embeddings["id"].str[1:].astype(int).to_numpy() % COMMUNITIES
    nearest = NearestNeighbors(n_neighbors=5, metric="cosine").fit(embeddings.drop(columns="id")).kneighbors()[1]
    return (community[nearest] == community[:, None]).mean()


@pytest.mark.slow
@pytest.mark.parametrize(("shuffled", "rated"), [(False, True), (False, False), (True, False)])
def test_embeddings_recover_communities_that_exist_only_in_the_edges(tmp_path, shuffled, rated):
    workspace = quick_workspace(
        tmp_path / "workspace", "[phine]\nmembers = 1\nofat_rides = 30\nmax_epochs = 3\nlayout_landmarks = 24"
    )
    random = np.random.default_rng(0)
    rides = random_rides(3000, passengers=200)
    community = rides["passenger_id"].str[1:].astype(int) % COMMUNITIES
    drivers = "d" + (community + COMMUNITIES * random.integers(15, size=len(rides))).astype(str)
    rides["driver_id"] = random.permutation(drivers) if shuffled else drivers
    workspace.load(save(tmp_path, rides if rated else rides.drop(columns="rating")))
    result = workspace.train()
    assert bool(result.metrics) == rated
    assert any("patterns alone" in warning for warning in result.warnings) != rated
    for entity in ("passenger", "driver"):
        lift = purity(workspace.embeddings(entity)) * COMMUNITIES
        assert lift < 1.3 if shuffled else lift >= 2

"""A map of the embeddings: a place on a plane, and a cluster, for each driver, passenger or spot."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.linalg import orthogonal_procrustes
from sklearn.cluster import KMeans
from sklearn.manifold import TSNE
from sklearn.metrics import silhouette_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import normalize

_NEAREST = 5
_CLUSTERS = range(4, 9)
_LEAST_IN_A_CLUSTER = 8  # on average
_CLEAR_SILHOUETTE = 0.3  # below it, one number of clusters beats another only by chance
_SPREAD = 10  # of a first picture, about as t-SNE would leave it
_Vectors = NDArray[np.float32]


def lay_out(embeddings: pd.DataFrame, landmarks: int, earlier: pd.DataFrame | None = None) -> pd.DataFrame:
    """Place each embedding on a plane and in a cluster, so that those with a high cosine lie together.

    t-SNE arranges a sample, the landmarks. The others are placed among their nearest landmarks, so that the time grows
    only linearly. The sample goes by the ids and the start by the vectors' cosines, not by a seed, so two runs that
    learned much the same draw much the same picture.

    Args:
        embeddings: A table of `id` and the embedding's columns.
        landmarks: The most points to give t-SNE and k-means.
        earlier: An earlier result. The places then start from its places, and the clusters start from its clusters and
            keep their numbers.

    Returns:
        `id`, `x`, `y` and `cluster`. Clusters that are made afresh are numbered from 1, left to right. A node with
        no edges, whose vector is all zeros, has no place and no cluster.
    """
    vectors = embeddings.drop(columns="id").to_numpy(np.float32)
    has_edges = vectors.any(axis=1)
    ids = embeddings["id"][has_edges]
    found = pd.DataFrame(index=ids.index, columns=["x", "y", "cluster"])
    if len(ids):
        before = (found.assign(id=ids) if earlier is None else earlier).set_index("id").reindex(ids)
        order = np.argsort(pd.util.hash_array(ids.to_numpy(object), categorize=False))
        found = _arrange(normalize(vectors[has_edges], copy=False), order, landmarks, before).set_axis(ids.index)
    return embeddings[["id"]].join(found.astype({"x": "float32", "y": "float32", "cluster": "Int64"}))


def _arrange(vectors: _Vectors, order: NDArray[np.int64], landmarks: int, before: pd.DataFrame) -> pd.DataFrame:
    """Return `x`, `y` and `cluster` for unit vectors. The first in `order` are the landmarks."""
    distinct = order[np.sort(np.unique(vectors[order[:landmarks]], axis=0, return_index=True)[1])]
    vectors = _main_directions(vectors, vectors[distinct])
    chosen, known = vectors[distinct], order[before["x"].notna().to_numpy()[order]][:landmarks]
    if len(known) > _NEAREST:
        start = _interpolate(vectors[known], before[["x", "y"]].to_numpy()[known], chosen)
        numbers = before["cluster"].iloc[known].to_numpy(np.int64)
    else:
        start, numbers = chosen[:, :2] * (_SPREAD / (chosen[:, 0].std() or 1)), np.empty(0, np.int64)
    x, y = _interpolate(chosen, _tsne(chosen, start), vectors).T
    if _CLUSTERS[0] <= len(np.unique(numbers)) <= len(chosen) // _LEAST_IN_A_CLUSTER:
        centres = pd.DataFrame(vectors[known]).groupby(numbers).mean()
        cluster = centres.index[KMeans(len(centres), init=centres.to_numpy(), n_init=1).fit(chosen).predict(vectors)]
    else:
        cluster = _best_kmeans(chosen, vectors)
        cluster = pd.Series(x).groupby(cluster).mean().rank(method="first")[cluster].to_numpy(np.int64)
    return pd.DataFrame({"x": x, "y": y, "cluster": cluster})


def _main_directions(vectors: _Vectors, sample: _Vectors) -> _Vectors:
    """Return the vectors along the sample's principal axes, each stretched by its own spread.

    The weak directions are those in which runs differ, so they should count for less. Each axis points towards its
    longer tail, so that the result does not depend on how training happened to turn the vectors.
    """
    centre = sample.mean(axis=0)
    scores, spreads, axes = np.linalg.svd(sample - centre, full_matrices=False)
    stretch = np.copysign(spreads / (spreads[0] or 1), (scores**3).sum(axis=0))
    turn = axes.T * stretch
    return vectors @ turn - centre @ turn


def _interpolate(landmarks: _Vectors, places: NDArray[np.floating], vectors: _Vectors) -> NDArray[np.floating]:
    """Place each vector at a weighted mean of the `places` of its nearest landmarks."""
    regressor = KNeighborsRegressor(min(_NEAREST, len(landmarks)), weights=_closeness, algorithm="brute")
    return regressor.fit(landmarks, places).predict(vectors)


def _tsne(points: _Vectors, start: NDArray[np.floating]) -> NDArray[np.floating]:
    """Return the points' places, [points, 2], near those of `start`. A handful are put on a circle."""
    if len(points) <= _NEAREST or start.shape[1] < 2 or not start.std(axis=0).all():
        angle = np.linspace(0, 2 * np.pi, len(points), endpoint=False)
        return np.column_stack([np.cos(angle), np.sin(angle)])
    centre = start.mean(axis=0)
    start = (start - centre).astype(np.float32)
    # The usual exaggeration and steps would melt the start, and what formed again would be a matter of chance.
    gentle = {"early_exaggeration": 4, "learning_rate": len(points) / 24, "init": start / start.std()}
    places = TSNE(perplexity=min(50, len(points) / 4), max_iter=400, angle=0.7, **gentle).fit_transform(points)
    places = places - places.mean(axis=0)
    places *= start.std() / places.std()  # t-SNE keeps spreading for as long as it runs
    return places @ orthogonal_procrustes(places, start)[0] + centre


def _closeness(distances: NDArray[np.floating]) -> NDArray[np.floating]:
    """Weigh neighbours steeply, so that a point between two distant groups of landmarks joins one of them."""
    return ((distances[:, :1] + 1e-6) / (distances + 1e-6)) ** 6


def _best_kmeans(landmarks: _Vectors, vectors: _Vectors) -> NDArray[np.int64]:
    """Return each vector's cluster, under the number of clusters with the best clear silhouette, or else the fewest."""
    most = len(landmarks) // _LEAST_IN_A_CLUSTER
    if most < 2:
        return np.zeros(len(vectors), np.int64)
    counts = sorted({min(count, most) for count in _CLUSTERS})
    tried = [KMeans(count, n_init=20, random_state=0).fit(landmarks) for count in counts]
    best = max(tried, key=lambda kmeans: max(silhouette_score(landmarks, kmeans.labels_), _CLEAR_SILHOUETTE))
    return best.predict(vectors)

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
_Vectors = NDArray[np.float32]


def lay_out(embeddings: pd.DataFrame, landmarks: int, seed: int, earlier: pd.DataFrame | None = None) -> pd.DataFrame:
    """Place each embedding on a plane and in a cluster. Closeness is the cosine, as it is for nearest neighbours.

    t-SNE arranges a random sample, the landmarks. The others are placed among their nearest landmarks, so that the time
    grows only linearly.

    Args:
        embeddings: A table of `id` and the embedding's columns.
        landmarks: The most points to give t-SNE and k-means.
        seed: The seed of the sample, t-SNE and k-means.
        earlier: An earlier result. The places then start from its places, and the clusters start from its clusters and
            keep their numbers.

    Returns:
        `id`, `x`, `y` and `cluster`. Clusters that are made afresh are numbered from 1, the largest first.
    """
    if embeddings.empty:
        return embeddings[["id"]].assign(x=np.float32(0), y=np.float32(0), cluster=1)
    vectors = normalize(embeddings.drop(columns="id").to_numpy(np.float32))
    order = np.random.default_rng(seed).permutation(len(vectors))
    chosen = np.unique(vectors[order[:landmarks]], axis=0)
    before = (embeddings[["id"]].assign(x=np.nan) if earlier is None else earlier).set_index("id")
    before = before.reindex(embeddings["id"])
    known = order[before["x"].notna().to_numpy()[order]][:landmarks]
    if len(known) > _NEAREST:
        start = _interpolate(vectors[known], before[["x", "y"]].to_numpy()[known], chosen)
        arranged, numbers = _tsne(chosen, seed, start), before["cluster"].to_numpy()[known].astype(np.int64)
    else:
        arranged, numbers = _tsne(chosen, seed, None), np.empty(0, np.int64)
    if _CLUSTERS[0] <= len(np.unique(numbers)) <= len(chosen) // _LEAST_IN_A_CLUSTER:
        centres = pd.DataFrame(vectors[known]).groupby(numbers).mean()
        cluster = centres.index[KMeans(len(centres), init=centres.to_numpy(), n_init=1).fit(chosen).predict(vectors)]
    else:
        cluster = _best_kmeans(chosen, vectors, seed)
        cluster = 1 + np.argsort(-np.bincount(cluster), kind="stable").argsort()[cluster]  # numbered by size
    x, y = _interpolate(chosen, arranged, vectors).astype(np.float32).T
    return embeddings[["id"]].assign(x=x, y=y, cluster=cluster)


def _interpolate(landmarks: _Vectors, places: NDArray[np.floating], vectors: _Vectors) -> NDArray[np.floating]:
    """Place each vector at a weighted mean of the `places` of its nearest landmarks."""
    regressor = KNeighborsRegressor(min(_NEAREST, len(landmarks)), weights=_closeness, algorithm="brute")
    return regressor.fit(landmarks, places).predict(vectors)


def _tsne(points: _Vectors, seed: int, start: NDArray[np.floating] | None) -> NDArray[np.floating]:
    """Return the points' places, [points, 2], near those of `start` if it is given. A handful are put on a circle."""
    if len(points) <= _NEAREST or points.shape[1] < 2:
        angle = np.linspace(0, 2 * np.pi, len(points), endpoint=False)
        return np.column_stack([np.cos(angle), np.sin(angle)])
    tsne = TSNE(perplexity=min(30, len(points) / 4), max_iter=400, angle=0.7, random_state=seed)
    if start is None or not start.std(axis=0).all():
        return tsne.fit_transform(points)
    # Exaggeration would melt the start, and so would the usual steps where the points are few.
    tsne.set_params(init=start.astype(np.float32), early_exaggeration=1, learning_rate=len(points) / 48)
    places = tsne.fit_transform(points)
    places, centre = places - places.mean(axis=0), start.mean(axis=0)
    places *= (start - centre).std() / places.std()  # t-SNE keeps spreading for as long as it runs
    return places @ orthogonal_procrustes(places, start - centre)[0] + centre


def _closeness(distances: NDArray[np.floating]) -> NDArray[np.floating]:
    """Weigh neighbours steeply, so that a point between two distant groups of landmarks joins one of them."""
    return ((distances[:, :1] + 1e-6) / (distances + 1e-6)) ** 6


def _best_kmeans(landmarks: _Vectors, vectors: _Vectors, seed: int) -> NDArray[np.int64]:
    """Return each vector's cluster, under the number of clusters that gives the landmarks the best silhouette."""
    most = len(landmarks) // _LEAST_IN_A_CLUSTER
    if most < 2:
        return np.zeros(len(vectors), np.int64)
    counts = sorted({min(count, most) for count in _CLUSTERS})
    tried = [KMeans(count, n_init=4, random_state=seed).fit(landmarks) for count in counts]
    return max(tried, key=lambda kmeans: silhouette_score(landmarks, kmeans.labels_)).predict(vectors)

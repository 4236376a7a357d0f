"""A picture of an embedding: a place on a plane, and a cluster, for everyone."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.manifold import TSNE
from sklearn.metrics import silhouette_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import normalize

_NEAREST = 5
_CLUSTERS = range(4, 9)
_LEAST_IN_A_CLUSTER = 8  # on average


def lay_out(embeddings: pd.DataFrame, landmarks: int, seed: int) -> pd.DataFrame:
    """`id`, `x`, `y` and `cluster`, numbered from 1 by size. Closeness is the cosine, as for nearest neighbours.

    t-SNE arranges some landmarks, and the others are placed among their nearest, so that time grows only linearly.
    """
    vectors = embeddings.drop(columns="id").to_numpy(np.float32)
    places, cluster = np.zeros((len(vectors), 2)), np.zeros(len(vectors), np.int64)
    if len(vectors):
        vectors = normalize(vectors)
        chosen = np.unique(vectors[np.random.default_rng(seed).permutation(len(vectors))[:landmarks]], axis=0)
        among = KNeighborsRegressor(min(_NEAREST, len(chosen)), weights=_closeness, algorithm="brute")
        places, cluster = among.fit(chosen, _arranged(chosen, seed)).predict(vectors), _clusters(chosen, vectors, seed)
    by_size = np.argsort(-np.bincount(cluster), kind="stable").argsort()
    x, y = places.astype(np.float32).T
    return embeddings[["id"]].assign(x=x, y=y, cluster=by_size[cluster] + 1)


def _arranged(points: NDArray[np.float32], seed: int) -> NDArray[np.floating]:
    if len(points) <= _NEAREST or points.shape[1] < 2:
        angle = np.linspace(0, 2 * np.pi, len(points), endpoint=False)
        return np.column_stack([np.cos(angle), np.sin(angle)])
    return TSNE(perplexity=min(30, len(points) / 4), max_iter=400, angle=0.7, random_state=seed).fit_transform(points)


def _closeness(distances: NDArray[np.floating]) -> NDArray[np.floating]:
    """Steep, so that a point between two distant groups of landmarks joins one of them."""
    return ((distances[:, :1] + 1e-6) / (distances + 1e-6)) ** 6


def _clusters(landmarks: NDArray[np.float32], vectors: NDArray[np.float32], seed: int) -> NDArray[np.int64]:
    most = len(landmarks) // _LEAST_IN_A_CLUSTER
    if most < 2:
        return np.zeros(len(vectors), np.int64)
    counts = sorted({min(count, most) for count in _CLUSTERS})
    tried = [KMeans(count, n_init=4, random_state=seed).fit(landmarks) for count in counts]
    return max(tried, key=lambda means: silhouette_score(landmarks, means.labels_)).predict(vectors)

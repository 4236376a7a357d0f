"""A picture of an embedding: a place on a plane, and a cluster, for everyone."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.manifold import TSNE
from sklearn.metrics import silhouette_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import normalize

from ml.embeddings.alignment import rotation

_NEAREST = 5
_CLUSTERS = range(4, 9)
_LEAST_IN_A_CLUSTER = 8  # on average
_Vectors = NDArray[np.float32]


def lay_out(embeddings: pd.DataFrame, landmarks: int, seed: int, earlier: pd.DataFrame | None = None) -> pd.DataFrame:
    """`id`, `x`, `y` and `cluster`, numbered from 1 by size. Closeness is the cosine, as for nearest neighbours.

    t-SNE arranges some landmarks, and the others are placed among their nearest, so that time grows only linearly.
    Given an `earlier` layout, it goes on from those places, and the clusters from those clusters, under their numbers.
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
        start = _placed(vectors[known], before[["x", "y"]].to_numpy()[known], chosen)
        arranged, numbers = _arranged(chosen, seed, start), before["cluster"].to_numpy()[known].astype(np.int64)
    else:
        arranged, numbers = _arranged(chosen, seed, None), np.empty(0, np.int64)
    if _CLUSTERS[0] <= len(np.unique(numbers)) <= len(chosen) // _LEAST_IN_A_CLUSTER:
        centres = pd.DataFrame(vectors[known]).groupby(numbers).mean()
        cluster = centres.index[KMeans(len(centres), init=centres.to_numpy(), n_init=1).fit(chosen).predict(vectors)]
    else:
        cluster = _clusters(chosen, vectors, seed)
        cluster = 1 + np.argsort(-np.bincount(cluster), kind="stable").argsort()[cluster]
    x, y = _placed(chosen, arranged, vectors).astype(np.float32).T
    return embeddings[["id"]].assign(x=x, y=y, cluster=cluster)


def _placed(landmarks: _Vectors, places: NDArray[np.floating], vectors: _Vectors) -> NDArray[np.floating]:
    among = KNeighborsRegressor(min(_NEAREST, len(landmarks)), weights=_closeness, algorithm="brute")
    return among.fit(landmarks, places).predict(vectors)


def _arranged(points: _Vectors, seed: int, start: NDArray[np.floating] | None) -> NDArray[np.floating]:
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
    return places @ rotation(places.T @ (start - centre)) + centre


def _closeness(distances: NDArray[np.floating]) -> NDArray[np.floating]:
    """Steep, so that a point between two distant groups of landmarks joins one of them."""
    return ((distances[:, :1] + 1e-6) / (distances + 1e-6)) ** 6


def _clusters(landmarks: _Vectors, vectors: _Vectors, seed: int) -> NDArray[np.int64]:
    most = len(landmarks) // _LEAST_IN_A_CLUSTER
    if most < 2:
        return np.zeros(len(vectors), np.int64)
    counts = sorted({min(count, most) for count in _CLUSTERS})
    tried = [KMeans(count, n_init=4, random_state=seed).fit(landmarks) for count in counts]
    return max(tried, key=lambda means: silhouette_score(landmarks, means.labels_)).predict(vectors)

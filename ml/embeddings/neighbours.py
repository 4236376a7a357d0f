"""Closeness in embedding space, as the cosine of the angle between two vectors."""

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors

_SEEDS_COMPARED = 5


def unit_vectors(embeddings: pd.DataFrame) -> pd.DataFrame:
    """Scale a table of `id` and embeddings to vectors of length 1, indexed by id. A zero vector is left out."""
    vectors = embeddings.set_index("id").astype(np.float32)
    lengths = np.linalg.norm(vectors.to_numpy(), axis=1)
    return vectors[lengths > 0].div(lengths[lengths > 0], axis=0)


def similarity_to_seeds(unit: pd.DataFrame, seeds: pd.Index) -> pd.Series:
    """Return everyone else's mean cosine with their five nearest seeds, by id and highest first.

    The seeds' centre would not do: where they are of two kinds, it lies between them and resembles neither.

    Args:
        unit: Everyone's vector, from `unit_vectors`.
        seeds: The ids to find look-alikes of. At least one must be in `unit`.
    """
    is_seed = unit.index.isin(seeds)
    if is_seed.all():
        return pd.Series(index=unit.index[:0], dtype="float64")
    search = NearestNeighbors(n_neighbors=min(_SEEDS_COMPARED, is_seed.sum()), algorithm="brute")
    distances, _ = search.fit(unit[is_seed].to_numpy()).kneighbors(unit[~is_seed].to_numpy())
    cosines = (1 - distances.astype(np.float64) ** 2 / 2).clip(-1, 1)
    return pd.Series(cosines.mean(axis=1), unit.index[~is_seed]).sort_values(ascending=False, kind="stable")

"""Closeness in embedding space, as the cosine of the angle between two vectors."""

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors

_SEEDS_COMPARED = 5


def directions(embeddings: pd.DataFrame) -> pd.DataFrame:
    """Vectors of length 1, indexed by id. A zero vector has no direction, and is left out."""
    vectors = embeddings.set_index("id").astype(np.float32)
    lengths = np.linalg.norm(vectors.to_numpy(), axis=1)
    return vectors[lengths > 0].div(lengths[lengths > 0], axis=0)


def resemblance(unit: pd.DataFrame, seeds: pd.Index) -> pd.Series:
    """Everyone else's mean similarity to their few nearest seeds, highest first. `unit` comes from `directions`.

    The seeds' centre would not do: where they are of two kinds, it lies between them and resembles neither.
    """
    is_seed = unit.index.isin(seeds)
    if is_seed.all():
        return pd.Series(index=unit.index[:0], dtype="float64")
    search = NearestNeighbors(n_neighbors=min(_SEEDS_COMPARED, is_seed.sum()), algorithm="brute")
    distances, _ = search.fit(unit[is_seed].to_numpy()).kneighbors(unit[~is_seed].to_numpy())
    cosines = (1 - distances.astype(np.float64) ** 2 / 2).clip(-1, 1)
    return pd.Series(cosines.mean(axis=1), unit.index[~is_seed]).sort_values(ascending=False, kind="stable")

"""Alignment, which keeps embeddings comparable between runs. Training fixes their distances, not their orientation."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.linalg import polar


def rotation_towards(
    tables: Mapping[str, pd.DataFrame], earlier: Mapping[str, pd.DataFrame]
) -> NDArray[np.float32] | None:
    """Return the rotation [size, size] that brings a run's embeddings nearest to an earlier run's.

    One rotation serves every entity, so no cosine changes. If the runs' embeddings differ in size, there is none.

    Args:
        tables: For each entity, a table of `id` and then the embedding's columns.
        earlier: The same from the earlier run. Only the ids that are in both runs decide the rotation.
    """
    if any(tables[entity].shape[1] != earlier[entity].shape[1] for entity in tables):
        return None
    product = 0
    for entity, table in tables.items():
        found = pd.Index(earlier[entity]["id"]).get_indexer(table["id"])
        before = earlier[entity].iloc[found[found >= 0], 1:].to_numpy(np.float32)
        now = table.iloc[found >= 0, 1:].to_numpy(np.float32)
        product = product + now.T @ before / max(len(before), 1)  # entities count alike
    # Orthogonal Procrustes: the rotation that brings A nearest to B is the orthogonal polar factor of A.T @ B.
    return polar(np.asarray(product, np.float64))[0].astype(np.float32)


def rotated(table: pd.DataFrame, rotation: NDArray[np.float32]) -> pd.DataFrame:
    """Return a table with the vectors in its columns e0, e1... rotated."""
    vectors = table.loc[:, "e0":]
    turned = pd.DataFrame(vectors.to_numpy(np.float32) @ rotation, table.index, vectors.columns)
    return table.drop(columns=vectors.columns).join(turned)

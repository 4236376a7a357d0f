"""Alignment, which keeps embeddings comparable between runs. Training fixes their distances, not their orientation."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.linalg import polar


def align_embeddings(
    tables: Mapping[str, pd.DataFrame], earlier: Mapping[str, pd.DataFrame]
) -> dict[str, pd.DataFrame]:
    """Rotate a run's embeddings to lie as near as they can to an earlier run's.

    One rotation serves every entity, so no cosine changes. If the runs' embeddings differ in size, nothing is rotated.

    Args:
        tables: For each entity, a table of `id` and then the embedding's columns.
        earlier: The same from the earlier run. Only the ids that are in both runs decide the rotation.
    """
    if any(tables[entity].shape[1] != earlier[entity].shape[1] for entity in tables):
        return dict(tables)
    vectors = {entity: table.iloc[:, 1:].to_numpy(np.float32) for entity, table in tables.items()}
    product = 0
    for entity, table in tables.items():
        found = pd.Index(earlier[entity]["id"]).get_indexer(table["id"])
        before = earlier[entity].iloc[found[found >= 0], 1:].to_numpy(np.float32)
        product = product + vectors[entity][found >= 0].T @ before / max(len(before), 1)  # entities count alike
    # Orthogonal Procrustes: the rotation that brings A nearest to B is the orthogonal polar factor of A.T @ B.
    rotation = polar(np.asarray(product, np.float64))[0].astype(np.float32)
    return {
        entity: table[["id"]].join(pd.DataFrame(vectors[entity] @ rotation, table.index, table.columns[1:]))
        for entity, table in tables.items()
    }

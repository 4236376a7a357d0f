"""Keeping embeddings comparable from run to run. Training fixes their distances, but not which way they face."""

from collections.abc import Mapping

import numpy as np
import pandas as pd


def aligned(tables: Mapping[str, pd.DataFrame], earlier: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """Each entity's `id, e0...`, turned to lie nearest the earlier ones. One rotation for all changes no cosine."""
    if any(tables[entity].shape[1] != earlier[entity].shape[1] for entity in tables):
        return dict(tables)
    vectors = {entity: table.iloc[:, 1:].to_numpy(np.float32) for entity, table in tables.items()}
    product = 0
    for entity, table in tables.items():
        found = pd.Index(earlier[entity]["id"]).get_indexer(table["id"])
        before = earlier[entity].iloc[found[found >= 0], 1:].to_numpy(np.float32)
        product = product + vectors[entity][found >= 0].T @ before / max(len(before), 1)  # entities count alike
    turn = rotation(np.asarray(product)).astype(np.float32)
    return {
        entity: table[["id"]].join(pd.DataFrame(vectors[entity] @ turn, table.index, table.columns[1:]))
        for entity, table in tables.items()
    }


def rotation(product: np.ndarray) -> np.ndarray:
    """Orthogonal Procrustes: the R that brings A @ R nearest to B, from A.T @ B."""
    left, _, right = np.linalg.svd(product.astype(np.float64))
    return left @ right

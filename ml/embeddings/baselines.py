"""Vectors that need no training, to measure the learned ones against. Each takes visit counts [nodes, items]."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

Matrix: TypeAlias = NDArray[np.float32] | sparse.csr_array
_SVD_SIZE = 64
_FASTRP_SIZE = 256


def profiles(counts: sparse.csr_array) -> sparse.csr_array:
    """Return the logarithms of the counts, with each row scaled to length 1."""
    return normalize(counts.log1p())


def svd(counts: sparse.csr_array) -> NDArray[np.float32]:
    """Return the profiles projected on their 64 leading singular vectors."""
    rows = profiles(counts)
    return rows @ randomized_svd(rows, _SVD_SIZE, random_state=0)[2].T


def fastrp(counts: sparse.csr_array) -> NDArray[np.float32]:
    """Return FastRP vectors (Chen et al., 2019) on the graph of nodes and items, weighted as Neo4j GDS does by default.

    Everything gets a sparse random vector, and then repeatedly takes the mean of its neighbours'. The result is the sum
    of the second and the third round.
    """
    from_items, from_nodes = normalize(counts, "l1"), normalize(counts.T, "l1")
    random, faces = np.random.default_rng(0), np.array([-1, 0, 0, 0, 0, 1], np.float32)
    of_nodes, of_items = (faces[random.integers(6, size=(rows, _FASTRP_SIZE), dtype=np.int8)] for rows in counts.shape)
    second = from_items @ (from_nodes @ of_nodes)
    third = from_items @ (from_nodes @ (from_items @ of_items))
    return normalize(second, copy=False) + normalize(third, copy=False)


BASELINES: dict[str, Callable[[sparse.csr_array], Matrix]] = {"counts": profiles, "svd": svd, "fastrp": fastrp}

"""Looking up rows of a table, where PyTorch's own allocation and gradients are several times slower on a CPU."""

from functools import reduce
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn import functional

_CACHED = 100_000  # look-ups whose gradients stay within a core's own cache


def large_zeros(shape: tuple[int, ...], dtype: str, device: torch.device | str = "cpu") -> Tensor:
    """For a table that is read at random. NumPy asks the system for huge pages, which are far quicker to find."""
    if torch.device(device).type == "cpu":
        return torch.from_numpy(np.zeros(shape, dtype))
    return torch.zeros(shape, dtype=getattr(torch, dtype), device=device)


def summed_rows(table: Tensor, index: Tensor) -> Tensor:
    """[bags, size]: the sum of the rows of `table` that each row of `index` names."""
    return _SummedRows.apply(table.float(), index)


def row_products(vectors: Tensor, table: Tensor, index: Tensor) -> Tensor:
    """[vectors, count]: each vector's dot product with the rows of `table` that its row of `index` names."""
    return _RowProducts.apply(vectors.float(), table.float(), index)


class _SummedRows(torch.autograd.Function):
    @staticmethod
    def forward(saved: Any, table: Tensor, index: Tensor) -> Tensor:
        saved.index, saved.rows = index, len(table)
        return functional.embedding_bag(index, table.detach(), mode="sum")  # detached, it keeps nothing for autograd

    @staticmethod
    def backward(saved: Any, slope: Tensor) -> tuple[Tensor, None]:
        count = 1 + saved.index.numel() // _CACHED if slope.is_cpu else 1
        parts = zip(slope.contiguous().chunk(count), saved.index.chunk(count), strict=True)
        return reduce(torch.add, (_spread(*part, saved.rows) for part in parts)), None


class _RowProducts(torch.autograd.Function):
    @staticmethod
    def forward(saved: Any, vectors: Tensor, table: Tensor, index: Tensor) -> Tensor:
        saved.save_for_backward(vectors, table, index)
        return torch.stack([table.index_select(0, column).mul_(vectors).sum(dim=1) for column in index.T], dim=1)

    @staticmethod
    def backward(saved: Any, slope: Tensor) -> tuple[Tensor, Tensor, None]:
        vectors, table, index = saved.saved_tensors
        to_vectors = functional.embedding_bag(index, table.detach(), mode="sum", per_sample_weights=slope)
        return to_vectors, _spread(vectors.detach(), index, len(table), slope), None


def _spread(vectors: Tensor, index: Tensor, rows: int, weights: Tensor | None = None) -> Tensor:
    """[rows, size]: for each row, the sum of the vectors whose row of `index` names it."""
    named_by, firsts, weights = (_counted if index.is_cpu else _sorted)(index, rows, weights)
    return functional.embedding_bag(named_by, vectors, firsts, mode="sum", per_sample_weights=weights)


def _sorted(index: Tensor, rows: int, weights: Tensor | None) -> tuple[Tensor, Tensor, Tensor | None]:
    """`index` turned round: who names each row, end to end; where each row's list begins; and their weights."""
    named, order = index.flatten().sort(stable=True)
    firsts = torch.searchsorted(named, torch.arange(rows, dtype=named.dtype, device=named.device))
    return order // index.shape[1], firsts, None if weights is None else weights.flatten()[order]


def _counted(index: Tensor, rows: int, weights: Tensor | None) -> tuple[Tensor, Tensor, Tensor | None]:
    """The same by SciPy's counting sort, for which PyTorch has no match on a CPU."""
    values = np.ones(index.numel(), np.int8) if weights is None else weights.flatten().numpy()
    starts = np.arange(0, index.numel() + 1, index.shape[1], dtype=np.int32)
    turned = csr_array((values, index.int().flatten().numpy(), starts), (len(index), rows)).tocsc()
    named_by, firsts, ordered = map(torch.from_numpy, (turned.indices, turned.indptr[:-1], turned.data))
    return named_by, firsts, None if weights is None else ordered

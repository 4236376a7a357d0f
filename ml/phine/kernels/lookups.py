"""Looking up rows of a table, with gradients that are faster on a CPU than those of PyTorch's own look-ups.

The figures here are for whole steps with batches of 10,000, on one CPU thread.
"""

from functools import reduce
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn import functional

_CACHED = 100_000  # look-ups whose gradients stay within a core's own cache


def large_zeros(shape: tuple[int, ...], dtype: str, device: torch.device | str = "cpu") -> Tensor:
    """Return zeros for a table that is read at random.

    On a CPU NumPy allocates them, because it asks the system for huge pages, which are far quicker to find.
    """
    if torch.device(device).type == "cpu":
        return torch.from_numpy(np.zeros(shape, dtype))
    return torch.zeros(shape, dtype=getattr(torch, dtype), device=device)


def summed_rows(table: Tensor, index: Tensor) -> Tensor:
    """Return, for each row of `index` [bags, count], the sum of the rows of `table` that it names, [bags, size].

    With `embedding_bag`'s own gradient, a rating step takes 1.43 times as long, and a pattern step 1.17 times. On small
    data, with batches of 100 rides or 2,000 pairs, it takes about a tenth less.
    """
    return _SummedRows.apply(table.float(), index)


def row_products(vectors: Tensor, table: Tensor, index: Tensor) -> Tensor:
    """Return each vector's dot products with the rows of `table` that its row of `index` names, [vectors, count].

    With plain indexing and autograd, a pattern step takes 1.34 times as long.
    """
    return _RowProducts.apply(vectors.float(), table.float(), index)


class _SummedRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, index: Tensor) -> Tensor:
        ctx.index, ctx.rows = index, len(table)
        return functional.embedding_bag(index, table.detach(), mode="sum")  # detached, it keeps nothing for autograd

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        count = 1 + ctx.index.numel() // _CACHED if gradient.is_cpu else 1
        parts = zip(gradient.contiguous().chunk(count), ctx.index.chunk(count), strict=True)
        return reduce(torch.add, (_spread(*part, ctx.rows) for part in parts)), None


class _RowProducts(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, vectors: Tensor, table: Tensor, index: Tensor) -> Tensor:
        ctx.save_for_backward(vectors, table, index)
        return torch.stack([table.index_select(0, column).mul_(vectors).sum(dim=1) for column in index.T], dim=1)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        vectors, table, index = ctx.saved_tensors
        to_vectors = functional.embedding_bag(index, table.detach(), mode="sum", per_sample_weights=gradient)
        return to_vectors, _spread(vectors.detach(), index, len(table), gradient), None


def _spread(vectors: Tensor, index: Tensor, rows: int, weights: Tensor | None = None) -> Tensor:
    """Return [rows, size]: for each row of a table, the weighted sum of the vectors whose row of `index` names it."""
    named_by, firsts, weights = (_invert_by_counting if index.is_cpu else _invert_by_sorting)(index, rows, weights)
    return functional.embedding_bag(named_by, vectors, firsts, mode="sum", per_sample_weights=weights)


def _invert_by_sorting(index: Tensor, rows: int, weights: Tensor | None) -> tuple[Tensor, Tensor, Tensor | None]:
    """Turn `index` round, into the arguments of `embedding_bag`.

    Returns:
        The vectors that name each row of the table, end to end; where each row's list begins; and their weights.
    """
    named, order = index.flatten().sort(stable=True)
    firsts = torch.searchsorted(named, torch.arange(rows, dtype=named.dtype, device=named.device))
    return order // index.shape[1], firsts, None if weights is None else weights.flatten()[order]


def _invert_by_counting(index: Tensor, rows: int, weights: Tensor | None) -> tuple[Tensor, Tensor, Tensor | None]:
    """Do what `_invert_by_sorting` does by SciPy's counting sort, for which PyTorch has no match on a CPU."""
    values = np.ones(index.numel(), np.int8) if weights is None else weights.flatten().numpy()
    starts = np.arange(0, index.numel() + 1, index.shape[1], dtype=np.int32)
    inverted = csr_array((values, index.int().flatten().numpy(), starts), (len(index), rows)).tocsc()
    named_by, firsts, ordered = map(torch.from_numpy, (inverted.indices, inverted.indptr[:-1], inverted.data))
    return named_by, firsts, None if weights is None else ordered

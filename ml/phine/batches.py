"""The batches that the two kinds of gradient step read (lines 5 and 10 of PHINE's Algorithm 2).

Sizes that depend on the data are fetched for many steps at once, so that no step waits for the GPU.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from ml.factors.featuriser import RideTensors

if TYPE_CHECKING:  # PyG takes seconds to import, and predicting does not need it
    from ml.phine.context_pairs import ContextSampler

_STEPS_AHEAD = 32
_POOL = 2048  # nodes of each type, from which one step's negatives come


@dataclass(frozen=True)
class RideBatch:
    """The rides of one rating step.

    Attributes:
        rows: [rides], rows of a `RideTensors`.
        party_counts: How many of the rows have a first passenger, a second, and so on.
        route_counts: How many of the rows have a first spot, a second, and so on.
    """

    rows: Tensor
    party_counts: list[int]
    route_counts: list[int]


def ride_batches(rides: RideTensors, parts: Sequence[Tensor]) -> list[RideBatch]:
    """Return a batch for each tensor of row numbers in `parts`."""
    present, seats = torch.cat([rides.party, rides.route], dim=1) >= 0, rides.party.shape[1]
    counts = torch.stack([present[rows].sum(dim=0) for rows in parts]).tolist()
    return [RideBatch(rows, count[:seats], count[seats:]) for rows, count in zip(parts, counts, strict=True)]


@dataclass(frozen=True)
class PatternBatch:
    """The (centre, context) pairs of one pattern step, with their negatives.

    A node appears at most once in `nodes` and once in `contexts`, however many pairs it is in.

    Attributes:
        nodes: The nodes to embed, by type, and numbered within their type.
        ends: [pairs, 1], each centre's place in `nodes` laid end to end. For NEIGHBOR, whose pairs are single edges, a
            second column has the context's place.
        contexts: The rows of the context table that the step uses.
        candidates: [pairs, 1 + negatives], places in `contexts`, with the true context first.
        weight: [pairs], 0 for a node that is paired with itself and 1 otherwise.
    """

    nodes: dict[str, Tensor]
    ends: Tensor
    contexts: Tensor
    candidates: Tensor
    weight: Tensor


def pattern_batches(contexts: "ContextSampler", pairs: int, negatives: int) -> Iterator[PatternBatch]:
    """Yield batches of at least `pairs` pairs, each pair with `negatives` false contexts, without end.

    A negative is a uniform draw among the nodes of the true context's type, by way of a pool that is new at each step.
    The pool bounds how many rows of the context table a step moves. A type with few enough nodes is in it whole.
    """
    sampler = contexts.sampler
    bounds, steps = sampler.type_bounds, min(_STEPS_AHEAD, 2**31 // (sampler.num_nodes + 1))
    pairs = math.ceil(pairs / contexts.pairs_per_instance) * contexts.pairs_per_instance
    pooled = bounds.diff().clamp(max=_POOL)
    pool_firsts, pool_type = pooled.cumsum(0) - pooled, torch.repeat_interleave(pooled)
    place = torch.arange(len(pool_type), device=bounds.device) - pool_firsts[pool_type]
    stride = (bounds.diff() / pooled.double())[pool_type]
    while True:
        centre, context = (ends.view(steps, pairs) for ends in contexts.pairs(steps * pairs))
        jitter = torch.rand(steps, len(pool_type), device=pool_type.device).double()
        pool = bounds[pool_type] + ((place + jitter) * stride).long()  # one from each equal stretch of its type
        context_type = sampler.type_of(context)[:, :, None]
        uniform = torch.rand(steps, pairs, negatives, device=context_type.device)
        chosen = (uniform * pooled[context_type]).long() + pool_firsts[context_type]
        is_chosen = torch.zeros_like(pool, dtype=torch.bool).scatter_(1, chosen.flatten(1), True)
        pool = pool.where(is_chosen, context[:, :1])  # Adam would move a row that is listed, even if unused

        ends = torch.stack([centre, context] if contexts.first_order else [centre], dim=2)
        nodes, ends_at, node_bounds = _distinct_nodes(ends.flatten(1), bounds)
        rows, rows_at, row_bounds = _distinct_nodes(torch.cat([pool, context], dim=1), bounds)
        negative_at = rows_at.gather(1, chosen.flatten(1)).view_as(chosen)
        candidates = torch.cat([rows_at[:, len(pool_type) :, None], negative_at], dim=2)
        weight = (centre != context).float()
        node_cuts, row_cuts = torch.stack([node_bounds, row_bounds]).tolist()  # one read from the device for all steps
        for step in range(steps):
            at, used_rows = node_cuts[step], rows[row_cuts[step][0] : row_cuts[step][-1]]
            by_type = {name: nodes[at[i] : at[i + 1]] - base for i, (name, base) in enumerate(sampler.offsets.items())}
            yield PatternBatch(by_type, ends_at[step].view(pairs, -1), used_rows, candidates[step], weight[step])


def _distinct_nodes(numbers: Tensor, type_bounds: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Find the distinct nodes of each step, among `numbers` [steps, count].

    Returns:
        Each step's distinct nodes, end to end; [steps, count], each number's place among those of its step; and [steps,
            types + 1], where each type's nodes begin in the first tensor.
    """
    offset = torch.arange(len(numbers), device=numbers.device)[:, None] * type_bounds[-1]
    distinct, place = (numbers + offset).int().unique(return_inverse=True)
    bounds = torch.searchsorted(distinct, (offset + type_bounds).int())
    return distinct.long() % type_bounds[-1], place - bounds[:, :1], bounds

"""What a step reads. Sizes that depend on the data are fetched for many steps at once, so no step waits for the GPU."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from ml.factors.featuriser import RideTensors

if TYPE_CHECKING:  # PyG takes seconds to import, and predicting does not need it
    from ml.phine.context_pairs import Contexts

_STEPS_AHEAD = 32
_POOL = 2048  # nodes of each type, from which one step's negatives come


@dataclass(frozen=True)
class RideBatch:
    rows: Tensor
    party_counts: list[int]  # how many of the rows have a first passenger, a second, and so on
    route_counts: list[int]


def ride_batches(rides: RideTensors, parts: Sequence[Tensor]) -> list[RideBatch]:
    present, seats = torch.cat([rides.party, rides.route], dim=1) >= 0, rides.party.shape[1]
    counts = torch.stack([present[rows].sum(dim=0) for rows in parts]).tolist()
    return [RideBatch(rows, count[:seats], count[seats:]) for rows, count in zip(parts, counts, strict=True)]


@dataclass(frozen=True)
class PatternBatch:
    """Each node appears once in `nodes` and once in `contexts`, however many pairs it is in."""

    nodes: dict[str, Tensor]  # to embed, by type, numbered within it
    ends: Tensor  # [pairs, 1 or 2]: the centre's place in `nodes`, end to end; and for single edges, the context's
    contexts: Tensor  # rows of the context table
    candidates: Tensor  # [pairs, 1 + negatives]: places in `contexts`, the true one first
    weight: Tensor  # [pairs]: 0 for a node paired with itself


def pattern_batches(contexts: "Contexts", pairs: int, negatives: int) -> Iterator[PatternBatch]:
    """Endless. A negative is a uniform draw of the true context's type, by way of a pool that is new at each step.

    The pool bounds how many rows of the context table a step moves. A type with fewer nodes is in it whole.
    """
    sampler = contexts.sampler
    bounds, steps = sampler.type_bounds, min(_STEPS_AHEAD, 2**31 // (sampler.num_nodes + 1))
    pairs = math.ceil(pairs / contexts.pairs_each) * contexts.pairs_each
    pooled = bounds.diff().clamp(max=_POOL)
    pool_firsts, kind = pooled.cumsum(0) - pooled, torch.repeat_interleave(pooled)
    place, stride = torch.arange(len(kind), device=kind.device) - pool_firsts[kind], (bounds.diff() / pooled.double())
    while True:
        centre, context = (ends.view(steps, pairs) for ends in contexts.pairs(steps * pairs))
        within = torch.rand(steps, len(kind), device=kind.device).double()
        pool = bounds[kind] + ((place + within) * stride[kind]).long()  # one from each equal stretch of its type
        own = sampler.type_of(context)[:, :, None]
        chosen = (torch.rand(steps, pairs, negatives, device=own.device) * pooled[own]).long() + pool_firsts[own]
        is_chosen = torch.zeros_like(pool, dtype=torch.bool).scatter_(1, chosen.flatten(1), True)
        pool = pool.where(is_chosen, context[:, :1])  # Adam would move a row that is listed, even if unused

        ends = torch.stack([centre, context] if contexts.first_order else [centre], dim=2)
        nodes, ends_at, node_bounds = _distinct(ends.flatten(1), bounds)
        rows, rows_at, row_bounds = _distinct(torch.cat([pool, context], dim=1), bounds)
        wrong = rows_at.gather(1, chosen.flatten(1)).view_as(chosen)
        candidates, weight = torch.cat([rows_at[:, len(kind) :, None], wrong], dim=2), (centre != context).float()
        for step, (at, (first, *_, end)) in enumerate(
            zip(*torch.stack([node_bounds, row_bounds]).tolist(), strict=True)
        ):
            by_type = {
                name: nodes[at[i] : at[i + 1]] - sampler.offsets[name] for i, name in enumerate(sampler.node_types)
            }
            yield PatternBatch(by_type, ends_at[step].view(pairs, -1), rows[first:end], candidates[step], weight[step])


def _distinct(numbers: Tensor, type_bounds: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For [steps, count]: each step's distinct nodes, end to end; each number's place among its step's; and
    [steps, types + 1], where each type's begin."""
    offset = torch.arange(len(numbers), device=numbers.device)[:, None] * type_bounds[-1]
    distinct, place = (numbers + offset).int().unique(return_inverse=True)
    bounds = torch.searchsorted(distinct, (offset + type_bounds).int())
    return distinct.long() % type_bounds[-1], place - bounds[:, :1], bounds

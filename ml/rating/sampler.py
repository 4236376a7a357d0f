"""Pattern sampling (PHINE's Algorithm 1), for a whole batch at once, on the device that holds the graph."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.sampler import BaseSampler, HeteroSamplerOutput, NodeSamplerInput

from ml.errors import CannotTrainError


@dataclass(frozen=True)
class PatternInstances:
    """Trees of nodes, numbered across all node types. A node may appear in a tree more than once."""

    pattern: Tensor  # [instances]: a position in the sampler's `patterns`
    nodes: Tensor  # [instances, size]
    parent: Tensor  # [instances, size - 1]: the column of `nodes` that column i + 1 grew from


class PatternSampler(BaseSampler):
    """Grows weighted pattern instances over `HeteroData` whose edge types are (source, pattern, target).

    Every edge must be present in both directions, and `data.pattern_starts` names each pattern's start types.
    """

    def __init__(
        self,
        data: HeteroData,
        size: int,
        device: torch.device,
        mix: Mapping[str, float] | None = None,
        *,
        walks: bool = False,
    ) -> None:
        """With `walks`, an instance always grows from its newest member."""
        mix = mix or {}
        if unknown := sorted(set(mix) - set(data.pattern_starts)):
            raise CannotTrainError(
                f"pattern_mix names {unknown[0]!r}, which is no pattern. Choose from {', '.join(data.pattern_starts)}."
            )
        self.size = size
        self.device = device
        self._walks = walks
        self.node_types: list[str] = data.node_types
        self.edge_types: list[tuple[str, str, str]] = data.edge_types
        counts = torch.tensor([0, *(data[node_type].num_nodes for node_type in self.node_types)])
        self.type_bounds = counts.cumsum(0).to(device)  # type i has the numbers from bound i up to bound i + 1
        self.offsets = dict(zip(self.node_types, self.type_bounds.tolist(), strict=False))
        self.num_nodes = int(counts.sum())
        with_edges = {name for _, name, _ in self.edge_types}
        self.patterns = [name for name in data.pattern_starts if name in with_edges and mix.get(name, 1) > 0]
        if not self.patterns:
            raise CannotTrainError("The network has no edges to learn from. Load more rides, or check pattern_mix.")
        self._mix = torch.tensor([float(mix.get(name, 1)) for name in self.patterns], device=device)
        self._index_edges(data)
        self._index_starts(data)

    def sample(self, count: int) -> PatternInstances:
        return self._grow(*self.starts(count))

    def starts(self, count: int) -> tuple[Tensor, Tensor]:
        """Choose patterns by the mix, and for each a start node uniformly among those that it can grow from."""
        pattern = torch.multinomial(self._mix, count, replacement=True)
        first, end = self._start_bounds[pattern], self._start_bounds[pattern + 1]
        return pattern, self._starts[first + self._below(end - first)]

    def sample_from_nodes(self, index: NodeSamplerInput, **kwargs: Any) -> HeteroSamplerOutput:
        """One instance from each given node that can start one. `batch` holds that node's position in `index`."""
        seeds = index.node.to(self.device) + self.offsets[index.input_type]
        chances = self._can_start[:, seeds].T * self._mix
        batch = chances.sum(dim=1).nonzero().flatten()
        instances = self._grow(torch.multinomial(chances[batch], 1).flatten(), seeds[batch])

        kind = self.type_of(instances.nodes)
        output = HeteroSamplerOutput(node={}, row={}, col={}, edge={}, batch={}, metadata=(index.input_id, index.time))
        local = torch.empty_like(instances.nodes)
        for i, node_type in enumerate(self.node_types):
            own = kind == i
            output.node[node_type] = instances.nodes[own] - self.offsets[node_type]
            output.batch[node_type] = batch[:, None].expand_as(own)[own]
            local[own] = torch.arange(len(output.node[node_type]), device=self.device)
        for source, name, target in self.edge_types:
            if name in self.patterns:
                own = (
                    (instances.pattern[:, None] == self.patterns.index(name))
                    & (kind.gather(1, instances.parent) == self.node_types.index(source))
                    & (kind[:, 1:] == self.node_types.index(target))
                )
                output.row[source, name, target] = local.gather(1, instances.parent)[own]
                output.col[source, name, target] = local[:, 1:][own]
                output.edge[source, name, target] = None
        return output

    def sample_from_edges(self, index: Any, neg_sampling: Any = None) -> HeteroSamplerOutput:
        raise NotImplementedError("Pattern instances grow from nodes, not from edges.")

    def type_of(self, nodes: Tensor) -> Tensor:
        return torch.bucketize(nodes.contiguous(), self.type_bounds[1:], right=True)

    def random_peers(self, nodes: Tensor, count: int) -> Tensor:
        """[nodes, count]: uniform draws of each node's own type."""
        kind = self.type_of(nodes)[:, None].expand(-1, count)
        return self.type_bounds[kind] + self._below(self.type_bounds[kind + 1] - self.type_bounds[kind])

    def _grow(self, pattern: Tensor, start: Tensor) -> PatternInstances:
        nodes = start[:, None].repeat(1, self.size)
        members = torch.arange(1, self.size, device=self.device).expand(len(start), -1)
        parent = members - 1 if self._walks else self._below(members)
        for step in range(1, self.size):
            row = pattern * self.num_nodes + nodes.gather(1, parent[:, step - 1 : step]).flatten()
            edge = torch.searchsorted(self._thresholds, row + self._uniform(row), right=True)
            # Rounding may land a draw just outside its row.
            nodes[:, step] = self._targets[edge.clamp(self._row_bounds[row], self._row_bounds[row + 1] - 1)]
        return PatternInstances(pattern, nodes, parent)

    def _index_edges(self, data: HeteroData) -> None:
        """One adjacency list for each (pattern, node) row. Row r's cumulative weights run from r to r + 1."""
        rows, targets, weights = [], [], []
        for (source, name, target), edges in data.edge_items():
            if name in self.patterns:
                rows.append(self.patterns.index(name) * self.num_nodes + self.offsets[source] + edges.edge_index[0])
                targets.append(self.offsets[target] + edges.edge_index[1])
                weights.append(edges.edge_weight.double())
        row, order = torch.cat(rows).sort(stable=True)
        weight = torch.cat(weights)[order]
        row_count = len(self.patterns) * self.num_nodes
        bounds = torch.searchsorted(row, torch.arange(row_count + 1))
        running = torch.cat([weight.new_zeros(1), weight.cumsum(0)])
        before, after = running[bounds[row]], running[bounds[row + 1]]
        self._thresholds = (row + (running[1:] - before) / (after - before)).to(self.device)
        self._targets = torch.cat(targets)[order].to(self.device)
        self._row_bounds = bounds.to(self.device)

    def _index_starts(self, data: HeteroData) -> None:
        allowed = [[kind in data.pattern_starts[name] for kind in self.node_types] for name in self.patterns]
        kinds = self.type_of(torch.arange(self.num_nodes, device=self.device))
        has_edges = (self._row_bounds.diff() > 0).view(len(self.patterns), self.num_nodes)
        self._can_start = has_edges & torch.tensor(allowed, device=self.device)[:, kinds]
        self._starts = self._can_start.nonzero()[:, 1]
        self._start_bounds = torch.nn.functional.pad(self._can_start.sum(dim=1).cumsum(0), (1, 0))

    def _uniform(self, like: Tensor) -> Tensor:
        return torch.rand(like.shape, dtype=torch.float64, device=self.device)

    def _below(self, limit: Tensor) -> Tensor:
        return (self._uniform(limit) * limit).long()

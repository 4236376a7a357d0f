"""Pattern sampling (PHINE's Algorithm 1), for a whole batch at once, on the device that holds the graph."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.sampler import BaseSampler, HeteroSamplerOutput, NodeSamplerInput

from ml.errors import CannotTrainError
from ml.phine.alias_table import alias_table, draw
from ml.phine.kernels.lookups import large_zeros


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
        first, choices = self._start_bounds.gather(0, pattern), self._start_bounds.diff().gather(0, pattern)
        return pattern, self._starts.gather(0, first + self._uniform(first).mul_(choices).long())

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

    def _grow(self, pattern: Tensor, start: Tensor) -> PatternInstances:
        nodes, parent = start.new_empty(self.size, len(start)), start.new_zeros(self.size - 1, len(start))
        nodes[0], first_row = start, pattern * self.num_nodes
        for step in range(1, self.size):
            uniform = self._uniform(start)
            if self._walks or step == 1:
                parent[step - 1], member = step - 1, nodes[step - 1]
            else:  # the leading bits of one random number choose the member, and the rest its neighbour
                parent[step - 1] = uniform.mul_(step)
                member, uniform = nodes.gather(0, parent[step - 1 : step])[0], uniform.frac_()
            row = first_row + member
            first = self._row_bounds.gather(0, row)
            nodes[step] = draw(self._slots, first, self._row_bounds[1:].gather(0, row) - first, uniform)
        return PatternInstances(pattern, nodes.T, parent.T)

    def _index_edges(self, data: HeteroData) -> None:
        """One list of neighbours for each (pattern, node) row, built a pattern and a source type at a time."""
        count = sum(edges.num_edges for (_, name, _), edges in data.edge_items() if name in self.patterns)
        self._slots, lengths, filled = large_zeros((count, 3), "int32", self.device), [], 0
        for name, source in product(self.patterns, self.node_types):
            parts = {key[2]: edges for key, edges in data.edge_items() if key[:2] == (source, name)}
            if not parts:
                lengths.append(torch.zeros(data[source].num_nodes, dtype=torch.int64))
                continue
            row, order = torch.cat([edges.edge_index[0].int() for edges in parts.values()]).sort(stable=True)
            targets = torch.cat([edges.edge_index[1].int() + self.offsets[kind] for kind, edges in parts.items()])
            weights = torch.cat([edges.edge_weight for edges in parts.values()])
            lengths.append(row.bincount(minlength=data[source].num_nodes))
            self._slots[filled : filled + len(row)] = alias_table(lengths[-1], targets[order], weights[order])
            filled += len(row)
        self._row_bounds = large_zeros((len(self.patterns) * self.num_nodes + 1,), "int64", self.device)
        self._row_bounds[1:] = torch.cat(lengths).cumsum(0)

    def _index_starts(self, data: HeteroData) -> None:
        allowed = [[kind in data.pattern_starts[name] for kind in self.node_types] for name in self.patterns]
        kinds = self.type_of(torch.arange(self.num_nodes, device=self.device))
        has_edges = (self._row_bounds.diff() > 0).view(len(self.patterns), self.num_nodes)
        self._can_start = has_edges & torch.tensor(allowed, device=self.device)[:, kinds]
        if stuck := [name for name, can in zip(self.patterns, self._can_start.any(dim=1), strict=True) if not can]:
            raise CannotTrainError(
                f"Pattern {stuck[0]!r} has no edge at any {' or '.join(data.pattern_starts[stuck[0]])}, where it "
                "starts. Correct its `// start:` line, or give it a weight of 0 in pattern_mix."
            )
        self._starts = self._can_start.nonzero()[:, 1].contiguous()
        self._start_bounds = torch.nn.functional.pad(self._can_start.sum(dim=1).cumsum(0), (1, 0))

    def _uniform(self, like: Tensor) -> Tensor:
        return torch.rand(like.shape, dtype=torch.float64, device=self.device)

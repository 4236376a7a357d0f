"""Pattern sampling (PHINE's Algorithm 1), for a whole batch at once, on the device that holds the graph.

A semantic pattern is a set of edges that stands for one kind of closeness, such as a passenger and the spots on their
rides. An instance of one is drawn in three stages:

1. Choose a pattern by the mix (line 7).
2. Choose a start node uniformly among those of the pattern's start types that have an edge in it (lines 8 to 10).
3. Until there are `size` nodes, pick a member uniformly and add a neighbour of it, by edge weight (lines 12 to 15).
"""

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
    """Trees of nodes, numbered across all node types. A node may appear in a tree more than once.

    Attributes:
        pattern: [instances], a position in the sampler's `patterns`.
        nodes: [instances, size], with the start node first.
        parent: [instances, size - 1], the column of `nodes` that column i + 1 grew from.
    """

    pattern: Tensor
    nodes: Tensor
    parent: Tensor


class PatternSampler(BaseSampler):
    """Grows weighted pattern instances over `HeteroData` whose edge types are (source, pattern, target).

    Args:
        data: The graph. Every edge must be present in both directions, and `data.pattern_starts` names each pattern's
            start types.
        size: The number of nodes in an instance, the paper's L.
        device: Where the edges are kept and instances are drawn.
        mix: Each pattern's weight, the paper's mu. One that is not named has weight 1.
        walks: Always grow an instance from its newest member, which makes it a random walk.

    Attributes:
        patterns: The names of the patterns that have edges and a weight above 0.
        type_bounds: [types + 1]. Nodes of type i have the numbers from bound i up to bound i + 1.
        offsets: The number of each type's first node, in the order of `node_types`.

    Raises:
        CannotTrainError: `mix` names an unknown pattern, there are no edges, or a pattern has nowhere to start.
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
        self.type_bounds = counts.cumsum(0).to(device)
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
        """Draw `count` instances. This is the whole of Algorithm 1, with T = `count`."""
        return self._grow(*self.starts(count))

    def starts(self, count: int) -> tuple[Tensor, Tensor]:
        """Choose `count` patterns by the mix, and a start node for each. Return both, as [count] each."""
        pattern = torch.multinomial(self._mix, count, replacement=True)
        first, choices = self._start_bounds.gather(0, pattern), self._start_bounds.diff().gather(0, pattern)
        return pattern, self._starts.gather(0, first + self._uniform(first).mul_(choices).long())

    def sample_from_nodes(self, index: NodeSamplerInput, **kwargs: Any) -> HeteroSamplerOutput:
        """Grow one instance from each given node that can start one, for PyG's loaders.

        In the result, `batch` holds the position in `index` of the node that each member grew from.
        """
        seeds = index.node.to(self.device) + self.offsets[index.input_type]
        chances = self._can_start[:, seeds].T * self._mix
        batch = chances.sum(dim=1).nonzero().flatten()
        instances = self._grow(torch.multinomial(chances[batch], 1).flatten(), seeds[batch])

        kind = self.type_of(instances.nodes)
        output = HeteroSamplerOutput(node={}, row={}, col={}, edge={}, batch={}, metadata=(index.input_id, index.time))
        local = torch.empty_like(instances.nodes)
        for i, node_type in enumerate(self.node_types):
            mask = kind == i
            output.node[node_type] = instances.nodes[mask] - self.offsets[node_type]
            output.batch[node_type] = batch[:, None].expand_as(mask)[mask]
            local[mask] = torch.arange(len(output.node[node_type]), device=self.device)
        for source, name, target in self.edge_types:
            if name in self.patterns:
                mask = (
                    (instances.pattern[:, None] == self.patterns.index(name))
                    & (kind.gather(1, instances.parent) == self.node_types.index(source))
                    & (kind[:, 1:] == self.node_types.index(target))
                )
                output.row[source, name, target] = local.gather(1, instances.parent)[mask]
                output.col[source, name, target] = local[:, 1:][mask]
                output.edge[source, name, target] = None
        return output

    def sample_from_edges(self, index: Any, neg_sampling: Any = None) -> HeteroSamplerOutput:
        """Raise `NotImplementedError`. PyG's interface has this method, but instances grow only from nodes."""
        raise NotImplementedError("Pattern instances grow from nodes, not from edges.")

    def type_of(self, nodes: Tensor) -> Tensor:
        """Return each node's type, as a position in `node_types`."""
        return torch.bucketize(nodes.contiguous(), self.type_bounds[1:], right=True)

    def _grow(self, pattern: Tensor, start: Tensor) -> PatternInstances:
        """Grow an instance of each pattern from its start node (lines 12 to 15), adding to all of them at once."""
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
        """Build an alias table of neighbours for each (pattern, node), one pattern and source type at a time."""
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
        """List, for each pattern, the nodes that it can start from."""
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

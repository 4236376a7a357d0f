"""Pairs of nodes for the skip-gram loss: the one thing in which PHINE, PATH and NEIGHBOR differ."""

import math
import os
from collections.abc import Callable
from typing import Any, Self

import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.utils import coalesce

from ml.errors import CannotTrainError
from ml.phine.config import PhineConfig
from ml.phine.pattern_sampler import PatternSampler


class Contexts:
    """`kind` is phine for pattern instances, path for random walks, or neighbor for single edges."""

    def __init__(
        self, kind: str, graph: HeteroData, config: PhineConfig, device: torch.device, *, sendable: bool = False
    ) -> None:
        """The graph is kept only if it must be `sendable` to other processes."""
        self.first_order = kind == "neighbor"  # as in LINE, the two ends of an edge are also drawn together
        size, self.pairs_each = (2, 1) if self.first_order else (config.pattern_size, config.pairs_per_pattern)
        self.kind, self._graph = kind, graph if sendable else None
        if kind == "phine":
            self.sampler = PatternSampler(graph, size, device, config.pattern_mix)
        else:
            graph = without_patterns(graph)
            self.sampler = PatternSampler(graph, size, device, walks=True)
        self._walks = _dgl_walks(graph, self.sampler) if kind == "path" and config.walks == "dgl" else None

    def plain_graph(self) -> dict[str, Any]:
        """All that sampling needs, as tensors and plain values that can be sent to another process."""
        assert self._graph is not None
        return {
            "starts": dict(self._graph.pattern_starts),
            "nodes": {kind: int(self._graph[kind].num_nodes) for kind in self._graph.node_types},
            "edges": [(tuple(map(str, key)), own.edge_index, own.edge_weight) for key, own in self._graph.edge_items()],
        }

    @classmethod
    def from_plain_graph(cls, kind: str, plain: dict[str, Any], config: PhineConfig, device: torch.device) -> Self:
        graph = HeteroData()
        graph.pattern_starts = plain["starts"]
        for node_type, count in plain["nodes"].items():
            graph[node_type].num_nodes = count
        for edge_type, index, weight in plain["edges"]:
            graph[edge_type].edge_index, graph[edge_type].edge_weight = index, weight
        return cls(kind, graph, config, device)

    def pairs(self, count: int) -> tuple[Tensor, Tensor]:
        """About `count` centres and their contexts, each pair from two places in one instance."""
        nodes, size = self._instances(math.ceil(count / self.pairs_each)), self.sampler.size
        shape = (len(nodes), self.pairs_each)
        first = torch.randint(size * (size - 1), shape, device=nodes.device, dtype=torch.int32)
        first, second = (first % size).long(), ((first + 1 + first // size) % size).long()
        return nodes.gather(1, first).flatten(), nodes.gather(1, second).flatten()

    def _instances(self, count: int) -> Tensor:
        return self._walks(count) if self._walks else self.sampler.sample(count).nodes


def without_patterns(graph: HeteroData) -> HeteroData:
    """The same nodes and edges, with no trace of which pattern an edge came from."""
    whole = HeteroData()
    whole.pattern_starts = {"any": graph.node_types}
    for node_type in graph.node_types:
        whole[node_type].num_nodes = graph[node_type].num_nodes
    for source, target in dict.fromkeys((source, target) for source, _, target in graph.edge_types):
        parts = [edges for (a, _, b), edges in graph.edge_items() if (a, b) == (source, target)]
        index, weight = torch.cat([part.edge_index for part in parts], 1), torch.cat([p.edge_weight for p in parts])
        edges = whole[source, "any", target]
        edges.edge_index, edges.edge_weight = coalesce(index, weight, reduce="max")
    return whole


def _dgl_walks(graph: HeteroData, sampler: PatternSampler) -> Callable[[int], Tensor]:
    os.environ.setdefault("DGLBACKEND", "pytorch")
    try:
        import dgl
    except ImportError as error:
        raise CannotTrainError(
            'walks = "dgl" needs DGL. Install it with `pip install ".[dgl]"` in the clone, or remove the setting.'
        ) from error
    flat = graph.to_homogeneous(edge_attrs=["edge_weight"])  # numbers the nodes as the sampler does
    network = dgl.graph(tuple(flat.edge_index), num_nodes=sampler.num_nodes)
    network.edata["weight"] = flat.edge_weight
    dgl.seed(int(torch.randint(2**31 - 1, ())))

    def walks(count: int) -> Tensor:
        starts = sampler.starts(count)[1].cpu()
        return dgl.sampling.random_walk(network, starts, length=sampler.size - 1, prob="weight")[0].to(sampler.device)

    return walks

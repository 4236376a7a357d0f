"""The (centre, context) pairs for the skip-gram loss: the one thing in which PHINE, PATH and NEIGHBOR differ."""

import math
import os
from collections.abc import Callable, Collection
from typing import Any, Self

import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.utils import coalesce

from ml.errors import CannotTrainError
from ml.phine.config import PhineConfig
from ml.phine.pattern_sampler import PatternSampler


class ContextSampler:
    """Draws pairs of nodes that should get close embeddings, the (v_i, v_c) of equation 2.

    Args:
        kind: "phine" pairs the nodes of a pattern instance, "path" those of a random walk, and "neighbor" the two ends
            of an edge.
        graph: The network, with edge types (source, pattern, target).
        config: Gives the size of an instance, the pairs to take from each, and the mix of patterns.
        device: Where the pairs are drawn.
        sendable: Keep the graph, so that `plain_graph` can send it to other processes.

    Attributes:
        sampler: Grows the instances, and numbers the nodes across all types.
        pairs_per_instance: How many pairs are taken from each instance.
        first_order: Whether the embeddings of an edge's two ends are also drawn towards each other, as in LINE.
    """

    def __init__(
        self, kind: str, graph: HeteroData, config: PhineConfig, device: torch.device, *, sendable: bool = False
    ) -> None:
        self.first_order = kind == "neighbor"
        size, self.pairs_per_instance = (2, 1) if self.first_order else (config.pattern_size, config.pairs_per_pattern)
        self.kind, self._graph = kind, graph if sendable else None
        left_out = set() if config.requests else {"request"} & set(graph.pattern_starts)
        if kind == "phine":
            self.sampler = PatternSampler(graph, size, device, config.pattern_mix | dict.fromkeys(left_out, 0.0))
        else:
            graph = without_patterns(graph, left_out)
            self.sampler = PatternSampler(graph, size, device, walks=True)
        self._walks = _dgl_walks(graph, self.sampler) if kind == "path" and config.walks == "dgl" else None

    def plain_graph(self) -> dict[str, Any]:
        """Return all that sampling needs, as tensors and plain values that can be sent to another process."""
        assert self._graph is not None
        return {
            "starts": dict(self._graph.pattern_starts),
            "nodes": {kind: int(self._graph[kind].num_nodes) for kind in self._graph.node_types},
            "edges": [(tuple(map(str, key)), e.edge_index, e.edge_weight) for key, e in self._graph.edge_items()],
        }

    @classmethod
    def from_plain_graph(cls, kind: str, plain: dict[str, Any], config: PhineConfig, device: torch.device) -> Self:
        """Build a sampler from what `plain_graph` returned in another process."""
        graph = HeteroData()
        graph.pattern_starts = plain["starts"]
        for node_type, count in plain["nodes"].items():
            graph[node_type].num_nodes = count
        for edge_type, index, weight in plain["edges"]:
            graph[edge_type].edge_index, graph[edge_type].edge_weight = index, weight
        return cls(kind, graph, config, device)

    def pairs(self, count: int) -> tuple[Tensor, Tensor]:
        """Return centres [pairs] and their contexts [pairs], each pair from two different places in one instance.

        The number of pairs is `count`, rounded up to whole instances.
        """
        nodes, size = self._instances(math.ceil(count / self.pairs_per_instance)), self.sampler.size
        shape = (len(nodes), self.pairs_per_instance)
        pair = torch.randint(size * (size - 1), shape, device=nodes.device, dtype=torch.int32)
        first, second = (pair % size).long(), ((pair + 1 + pair // size) % size).long()
        return nodes.gather(1, first).flatten(), nodes.gather(1, second).flatten()

    def _instances(self, count: int) -> Tensor:
        return self._walks(count) if self._walks else self.sampler.sample(count).nodes


def without_patterns(graph: HeteroData, left_out: Collection[str] = ()) -> HeteroData:
    """Return the nodes, and the edges of all patterns but those `left_out`, as one pattern, "any".

    An edge of several patterns keeps its largest weight.
    """
    kept = {key: edges for key, edges in graph.edge_items() if key[1] not in left_out}
    merged = HeteroData()
    merged.pattern_starts = {"any": graph.node_types}
    for node_type in graph.node_types:
        merged[node_type].num_nodes = graph[node_type].num_nodes
    for source, target in dict.fromkeys((source, target) for source, _, target in kept):
        parts = [edges for (a, _, b), edges in kept.items() if (a, b) == (source, target)]
        index, weight = torch.cat([part.edge_index for part in parts], 1), torch.cat([p.edge_weight for p in parts])
        edges = merged[source, "any", target]
        edges.edge_index, edges.edge_weight = coalesce(index.long(), weight, reduce="max")
    return merged


def _dgl_walks(graph: HeteroData, sampler: PatternSampler) -> Callable[[int], Tensor]:
    """Return a function that takes a number of weighted random walks with DGL, as nodes [walks, size]."""
    os.environ.setdefault("DGLBACKEND", "pytorch")
    try:
        import dgl
    except ImportError as error:
        raise CannotTrainError(
            'walks = "dgl" needs DGL. Install it with `pip install ".[dgl]"` in the clone, or remove the setting.'
        ) from error
    flat = graph.to_homogeneous(edge_attrs=["edge_weight"])  # numbers the nodes as the sampler does
    network = dgl.graph(tuple(flat.edge_index.long()), num_nodes=sampler.num_nodes)
    network.edata["weight"] = flat.edge_weight
    dgl.seed(int(torch.randint(2**31 - 1, ())))

    def walks(count: int) -> Tensor:
        starts = sampler.starts(count)[1].cpu()
        return dgl.sampling.random_walk(network, starts, length=sampler.size - 1, prob="weight")[0].to(sampler.device)

    return walks

"""Neighbours drawn a second by the pattern sampler, against DGL's weighted `random_walk` on the same graph.

DGL walks each pattern's own edges, as the sampler does. Its build from PyPI runs on the CPU alone, whatever the device.
"""

import os
from collections.abc import Callable

import torch

from benchmarks.speed.bench import Bench
from benchmarks.speed.prepared import prepared, wait_for_device
from benchmarks.speed.timing import Timing, measure
from ml.phine.config import PhineConfig
from ml.phine.pattern_sampler import PatternSampler

_INSTANCES = 32_000  # that training draws at once
_CALLS = 20


def run(bench: Bench) -> None:
    os.environ.setdefault("DGLBACKEND", "pytorch")
    import dgl

    graph, size = prepared(bench.city, bench.device).graph, PhineConfig().pattern_size
    sampler = PatternSampler(graph, size, torch.device(bench.device))
    print(f"  {graph.num_nodes:,} nodes and {graph.num_edges:,} directed edges")

    def graph_of(pattern: str) -> dgl.DGLGraph:
        types, first = [key for key in graph.edge_types if key[1] == pattern], sampler.offsets
        ends = torch.cat([graph[key].edge_index + torch.tensor([[first[key[0]]], [first[key[2]]]]) for key in types], 1)
        walked = dgl.graph(tuple(ends), num_nodes=sampler.num_nodes).formats("csr")
        walked.edata["weight"] = torch.cat([graph[key].edge_weight for key in types])
        return walked

    graphs = [graph_of(pattern) for pattern in sampler.patterns]
    chosen = [sampler.starts(_INSTANCES) for _ in range(_CALLS)]  # only ours pays for choosing them
    walks = [(walked, nodes[pattern == i].cpu()) for pattern, nodes in chosen for i, walked in enumerate(graphs)]

    def ours() -> None:
        for _ in range(_CALLS):
            sampler.sample(_INSTANCES)
        wait_for_device(bench.device)

    def dgls() -> None:
        for walked, nodes in walks:
            dgl.sampling.random_walk(walked, nodes, length=size - 1, prob="weight")

    def timed(draw: Callable[[], None]) -> Timing:
        return measure(draw, units=_INSTANCES * _CALLS * (size - 1))

    for warming_up in (ours, dgls):
        warming_up()
    quick, baseline = bench.trials({"pattern sampler": lambda: timed(ours), "DGL random_walk": lambda: timed(dgls)})
    bench.speed_up("pattern sampling", quick, baseline, at_least=4)

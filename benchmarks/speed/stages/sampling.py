"""Neighbours drawn a second by the pattern sampler, against DGL's weighted `random_walk` on the same graph."""

import os
from collections.abc import Callable

import torch

from benchmarks.speed.bench import Bench
from benchmarks.speed.prepared import finished, prepared
from benchmarks.speed.timing import Timing, measure
from ml.rating.config import PhineConfig
from ml.rating.sampler import PatternSampler

_INSTANCES = 32_000  # that training draws at once
_CALLS = 20


def run(bench: Bench) -> None:
    os.environ.setdefault("DGLBACKEND", "pytorch")
    import dgl

    graph, size = prepared(bench.city, bench.device).graph, PhineConfig().pattern_size
    sampler = PatternSampler(graph, size, torch.device(bench.device))
    print(f"  {graph.num_nodes:,} nodes and {graph.num_edges:,} directed edges")
    offsets, types = sampler.offsets, graph.edge_types
    ends = torch.cat([graph[key].edge_index + torch.tensor([[offsets[key[0]]], [offsets[key[2]]]]) for key in types], 1)
    walked = dgl.graph(tuple(ends), num_nodes=sampler.num_nodes).formats("csr").to(bench.device)
    walked.edata["weight"] = torch.cat([graph[key].edge_weight for key in types]).to(bench.device)
    starts = sampler.starts(_INSTANCES * _CALLS)[1].split(_INSTANCES)  # only ours pays for choosing them

    def ours() -> None:
        for _ in starts:
            sampler.sample(_INSTANCES)
        finished(bench.device)

    def dgls() -> None:
        for nodes in starts:
            dgl.sampling.random_walk(walked, nodes, length=size - 1, prob="weight")
        finished(bench.device)

    def timed(draw: Callable[[], None]) -> Timing:
        return measure(draw, units=_INSTANCES * _CALLS * (size - 1))

    for warming_up in (ours, dgls):
        warming_up()
    quick, baseline = bench.trials({"pattern sampler": lambda: timed(ours), "DGL random_walk": lambda: timed(dgls)})
    bench.speed_up("pattern sampling", quick, baseline, at_least=4)

from unittest.mock import patch

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.data import HeteroData
from torch_geometric.sampler import NodeSamplerInput

from ml.errors import CannotTrainError
from ml.phine.alias_table import UNIT, alias_table
from ml.phine.config import PhineConfig
from ml.phine.context_pairs import ContextSampler
from ml.phine.pattern_sampler import PatternSampler
from tests.samples import needs_dgl

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))]
# Nodes are numbered drivers 0-1, passengers 2-4, spots 5-8. Passenger 4 and spot 8 have no edges.
EDGES = {
    ("passenger", "trajectory", "spot"): [(0, 0, 6), (0, 1, 3), (0, 2, 1), (1, 2, 1)],
    ("spot", "preference", "driver"): [(0, 0, 1), (1, 1, 1)],
    ("passenger", "compatibility", "driver"): [(0, 0, 1), (1, 1, 1)],
    ("spot", "spatial", "spot"): [(0, 1, 1), (1, 2, 1)],
}
STARTS = {
    "trajectory": ["passenger"],
    "preference": ["spot"],
    "compatibility": ["driver", "passenger"],
    "spatial": ["spot"],
}


@pytest.fixture
def graph():
    torch.manual_seed(0)
    data = HeteroData()
    data.pattern_starts = STARTS
    for node_type, count in (("driver", 2), ("passenger", 3), ("spot", 4)):
        data[node_type].num_nodes = count
    both_ways = {}
    for (source, name, target), edges in EDGES.items():
        both_ways.setdefault((source, name, target), []).extend(edges)
        both_ways.setdefault((target, name, source), []).extend((b, a, weight) for a, b, weight in edges)
    for edge_type, edges in both_ways.items():
        table = torch.tensor(edges).T
        data[edge_type].edge_index, data[edge_type].edge_weight = table[:2], table[2].float()
    return data


@pytest.mark.parametrize("device", DEVICES)
def test_neighbours_follow_the_edge_weights_at_every_step(graph, device):
    sampler = PatternSampler(graph, 8, torch.device(device))
    instances = sampler.sample(60_000)
    assert instances.nodes.device.type == device
    own = instances.pattern == sampler.patterns.index("trajectory")
    parents, children = instances.nodes.gather(1, instances.parent)[own], instances.nodes[own, 1:]
    for step in (0, 6):
        drawn = children[:, step][parents[:, step] == 2]
        assert (drawn.bincount(minlength=9)[5:] / len(drawn)).tolist() == pytest.approx([0.6, 0.3, 0.1, 0], abs=0.025)


@pytest.mark.parametrize("device", DEVICES)
def test_each_pattern_holds_only_its_own_nodes_and_edges(graph, device):
    sampler = PatternSampler(graph, 8, torch.device(device))
    instances = sampler.sample(4000)
    starts = {"trajectory": {2, 3}, "preference": {5, 6}, "compatibility": {0, 1, 2, 3}, "spatial": {5, 6, 7}}
    for (source, name, target), edges in EDGES.items():
        own = instances.pattern == sampler.patterns.index(name)
        parents, children = instances.nodes.gather(1, instances.parent)[own], instances.nodes[own, 1:]
        walked = set(map(frozenset, zip(parents.flatten().tolist(), children.flatten().tolist(), strict=True)))
        assert walked == {frozenset((a + sampler.offsets[source], b + sampler.offsets[target])) for a, b, _ in edges}
        assert set(instances.nodes[own, 0].tolist()) == starts[name]


def test_an_instance_grows_from_any_member_so_it_is_a_tree(graph):
    last_parent = PatternSampler(graph, 5, torch.device("cpu")).sample(20_000).parent[:, -1]
    assert (last_parent.bincount() / 20_000).tolist() == pytest.approx([0.25] * 4, abs=0.02)


def test_the_mix_sets_how_often_each_pattern_is_drawn(graph):
    sampler = PatternSampler(graph, 4, torch.device("cpu"), {"trajectory": 2, "spatial": 0})
    shares = dict(zip(sampler.patterns, (sampler.sample(20_000).pattern.bincount() / 20_000).tolist(), strict=True))
    assert shares == pytest.approx({"trajectory": 0.5, "preference": 0.25, "compatibility": 0.25}, abs=0.02)
    with pytest.raises(CannotTrainError, match="'spacial', which is no pattern"):
        PatternSampler(graph, 4, torch.device("cpu"), {"spacial": 1})


def test_a_pattern_with_nowhere_to_start_is_refused(graph):
    graph.pattern_starts = STARTS | {"spatial": ["driver"]}
    with pytest.raises(CannotTrainError, match="'spatial' has no edge at any driver"):
        PatternSampler(graph, 4, torch.device("cpu"))
    assert "spatial" not in PatternSampler(graph, 4, torch.device("cpu"), {"spatial": 0}).patterns


@pytest.mark.parametrize("at_once", [3, 1000])
@given(lists=st.lists(st.lists(st.sampled_from([1e-6, 0.5, 1, 1, 2, 3, 1000]), max_size=7), min_size=1, max_size=6))
def test_alias_tables_give_each_value_exactly_its_weight(at_once, lists):
    lengths, weights = torch.tensor([len(own) for own in lists]), torch.tensor([w for own in lists for w in own])
    with patch("ml.phine.alias_table._SLOTS_AT_ONCE", at_once):
        share, own, other = alias_table(lengths, torch.arange(len(weights)), weights).T
    assert ((share >= 0) & (share <= UNIT)).all()
    held = torch.zeros_like(share).index_add(0, own, share).index_add(0, other, UNIT - share)
    assert (held / UNIT).tolist() == pytest.approx([w / sum(own) * len(own) for own in lists for w in own], abs=1e-5)


def test_the_pyg_interface_returns_real_edges(graph):
    seeds = NodeSamplerInput(None, torch.tensor([0, 2, 1] * 20), input_type="passenger")
    output = PatternSampler(graph, 6, torch.device("cpu")).sample_from_nodes(seeds)
    assert set(torch.cat(list(output.batch.values())).tolist()) == {i for i in range(60) if i % 3 != 1}
    assert sum(map(len, output.row.values())) == 40 * 5
    for edge_type in output.row:
        sampled = torch.stack([output.global_row[edge_type], output.global_col[edge_type]]).T.tolist()
        assert all(edge in graph[edge_type].edge_index.T.tolist() for edge in sampled)


ADJACENT = {(2, 5), (2, 6), (2, 7), (3, 7), (0, 5), (1, 6), (0, 2), (1, 3), (5, 6), (6, 7)}


def undirected(first, second):
    return {tuple(sorted(pair)) for pair in zip(first.flatten().tolist(), second.flatten().tolist(), strict=True)}


@pytest.mark.parametrize("walks", ["torch", pytest.param("dgl", marks=needs_dgl)])
def test_path_walks_every_edge_by_its_weight_whatever_its_pattern(graph, walks):
    contexts = ContextSampler("path", graph, PhineConfig(walks=walks), torch.device("cpu"))
    nodes = contexts._instances(20_000)
    assert nodes.shape == (20_000, 8)
    assert undirected(nodes[:, :-1], nodes[:, 1:]) == ADJACENT
    following = nodes[:, 1:][nodes[:, :-1] == 2]
    shares = following.bincount()[[0, 5, 6, 7]] / len(following)
    assert shares.tolist() == pytest.approx([1 / 11, 6 / 11, 3 / 11, 1 / 11], abs=0.015)


def test_neighbor_pairs_are_single_edges(graph):
    assert undirected(*ContextSampler("neighbor", graph, PhineConfig(), torch.device("cpu")).pairs(2000)) == ADJACENT

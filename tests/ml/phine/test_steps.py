"""The quick gradient steps give what the literal formulas do, on any device, and never wait for it."""

import copy
from dataclasses import fields, replace

import pytest
import torch
from torch_geometric.data import HeteroData

from ml.factors.bins import Bins, FactorVocabulary
from ml.factors.featuriser import RideTensors
from ml.phine import gradient_steps
from ml.phine.batches import pattern_batches, ride_batches
from ml.phine.config import PhineConfig
from ml.phine.context_pairs import ContextSampler
from ml.phine.distributed import shard
from ml.phine.gradient_steps import GradientSteps
from ml.phine.joint_training import LabelledRides, predict
from ml.phine.kernels import lookups
from ml.phine.kernels.row_adagrad import RowAdagrad
from ml.phine.network import OneHotLayer, Phine, _level_and_steps
from ml.phine.sequence_lstm import PackedOrder
from tests.ml.phine.literal_phine import PAPER, LiteralPhine, LiteralTrainer

NODES = {"driver": 5, "passenger": 30, "spot": 12}
VOCABULARY = FactorVocabulary(factors=[Bins(name="number", edges=[1, 2]), Bins(name="label", labels=["a", "b", "c"])])
SMALL = {"embedding_size": 8, "layers": (8, 4)}
ROWS = 40
CPU = torch.device("cpu")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def codes(*shape):
    return ((torch.randint(3, (*shape, 2)) + torch.tensor([1, 4])) * (torch.rand(*shape, 2) > 0.2)).int()


def ragged(high, steps):
    return torch.randint(high, (ROWS, steps)).where(torch.arange(steps) <= torch.randint(steps, (ROWS, 1)), -1)


def some_rides():
    people = [
        part for entity in ("driver", "passenger") for part in (codes(ROWS), torch.randint(NODES[entity], (ROWS,)))
    ]
    party = ragged(ROWS, 3)
    party[:, 0] = torch.arange(ROWS)
    return RideTensors(*people, codes(ROWS), party, ragged(12, 5), codes(ROWS, 5), torch.randn(ROWS, 2))


def some_graph():
    graph = HeteroData()
    graph.pattern_starts = {"any": list(NODES)}
    for entity, count in NODES.items():
        graph[entity].num_nodes = count
    for other in ("driver", "spot"):
        index = torch.stack([torch.randint(NODES[entity], (60,)) for entity in ("passenger", other)])
        for edge_type, ends in ((("passenger", "any", other), index), ((other, "any", "passenger"), index.flip(0))):
            graph[edge_type].edge_index, graph[edge_type].edge_weight = ends, torch.rand(60)
    return graph


def network_of(config):
    network = Phine(dict.fromkeys([*NODES, "ride"], VOCABULARY), NODES, config.model_copy(update=SMALL))
    torch.nn.init.normal_(network.output.weight)
    return network, {entity: codes(count) for entity, count in NODES.items()}


def as_literal(weights):
    """Our weights by the literal network's names."""
    named = {}
    for name, value in weights.items():
        if name.endswith("one_hot.weight"):  # ours are halved before use, and a missing value's row is unused
            named[name.replace("one_hot.", "")] = torch.cat([0 * value[:1], value[1:] / 2])
        elif name.startswith("head."):
            named[f"head.{int(name[5]) - 1}{name[6:]}"] = value
        elif not name.endswith("own.weight"):
            named[name.replace("layers.1", "second")] = value[:1] if name.startswith("output") else value
    return named


def twins(**options):
    network, node_codes = network_of(PAPER)
    literal = LiteralPhine(dict.fromkeys(network.encoders, VOCABULARY.size), node_codes, network.config, **options)
    literal.load_state_dict(as_literal(network.state_dict()))
    return network, literal


def assert_same_gradients(network, literal):
    ours = as_literal({name: weight.grad for name, weight in network.named_parameters() if weight.grad is not None})
    theirs = {name: weight.grad for name, weight in literal.named_parameters() if weight.grad is not None}
    theirs.pop("context.weight", None)
    ours = {name: 4 * value if name.count(".") == 2 and "encoders" in name else value for name, value in ours.items()}
    assert any(value.any() for value in theirs.values())
    torch.testing.assert_close(ours, theirs)


@pytest.fixture(params=["_invert_by_counting", "_invert_by_sorting"])
def _either_sort(request, monkeypatch):
    """A GPU turns look-ups round in its own way, which can be run here too."""
    monkeypatch.setattr(lookups, "_invert_by_counting", getattr(lookups, request.param))


def test_ordered_bins_are_a_linear_layer_over_levels_and_steps():
    numbers = [Bins(name=name, edges=edges) for name, edges in (("few", [1]), ("many", [1, 2, 3]))]
    layer = OneHotLayer(FactorVocabulary(factors=[*numbers, VOCABULARY.factors[1]]), PhineConfig())
    given = torch.tensor([[1, 3, 7], [2, 6, 0], [0, 4, 9]])
    basis = torch.block_diag(torch.zeros(1, 1), _level_and_steps(2), _level_and_steps(4), torch.eye(3) / 2)
    torch.testing.assert_close(layer(given), torch.eye(10)[given].sum(dim=1) @ basis @ layer.weight)


@pytest.mark.usefixtures("_either_sort")
def test_ratings_and_their_gradients_are_the_literal_networks(monkeypatch):
    monkeypatch.setattr(lookups, "_CACHED", 30)  # so that these few look-ups are summed in parts
    (network, literal), rides, rows = twins(), some_rides(), torch.randperm(ROWS)[:30]
    ours, theirs = network(rides, *ride_batches(rides, [rows]))[0], literal.rating(rides, rows)
    torch.testing.assert_close(ours, theirs)
    slope = torch.randn(30)
    torch.autograd.backward([ours, theirs], [slope, slope])
    assert_same_gradients(network, literal)


@pytest.mark.usefixtures("_either_sort")
def test_pattern_steps_have_the_literal_loss_and_gradients_and_move_rows_as_sparse_adam_does():
    network, literal = twins(sparse=True)
    contexts = ContextSampler("phine", some_graph(), PAPER, CPU)
    ours, theirs, batches = (
        GradientSteps(network, literal.node_codes),
        LiteralTrainer(literal),
        pattern_batches(contexts, 20, 2),
    )
    for _ in range(4):
        batch = next(batches)
        centres = torch.cat([own + contexts.sampler.offsets[entity] for entity, own in batch.nodes.items()])
        literal.load_state_dict(as_literal(network.state_dict()))
        loss = theirs.pattern_step((centres[batch.ends[:, 0]], batch.contexts[batch.candidates]))
        assert 0 < batch.weight.mean() < 1
        torch.testing.assert_close(ours.pattern(batch), loss)
        assert_same_gradients(network, literal)
        torch.testing.assert_close(network.context.weight, literal.context.weight)


def test_a_pattern_step_moves_the_id_vectors_of_its_centres_downhill():
    network, node_codes = network_of(PhineConfig(learning_rate=1e-9, table_learning_rate=1e-3))
    batch = next(pattern_batches(ContextSampler("phine", some_graph(), PAPER, CPU), 20, 2))
    before = copy.deepcopy(network)
    GradientSteps(network, node_codes).pattern(batch)
    before.requires_grad_()
    embedded = torch.cat([before.encoders[e](node_codes[e][own], own) for e, own in batch.nodes.items()])
    scores = torch.einsum("ps,pcs->pc", embedded[batch.ends[:, 0]], before.context(batch.contexts[batch.candidates]))
    (-(scores * torch.tensor([1, -1, -1])).sigmoid().log().sum(dim=1) @ batch.weight).backward()
    for entity in NODES:
        assert torch.equal(network.encoders[entity].own.weight.sign(), -before.encoders[entity].own.weight.grad.sign())


@pytest.mark.parametrize("how", ["max", "sum"])
def test_members_are_combined_without_their_padding(how):
    members, vectors = ragged(9, 4), torch.randn(ROWS, 4, 3)
    packing = PackedOrder.of(members, [*(members >= 0).sum(dim=0).tolist(), 0])
    expected = [
        getattr(own[real >= 0], how.replace("max", "amax"))(0) for own, real in zip(vectors, members, strict=True)
    ]
    torch.testing.assert_close(packing.combine(packing.pack(vectors), how), torch.stack(expected))


def test_dropout_drops_its_share_of_every_column_and_keeps_the_mean():
    dropout = network_of(PhineConfig(dropout=0.2))[0].head[0]
    left = dropout(torch.ones(20_000, 8))
    assert left.unique().tolist() == [0, 1.25]
    assert left.mean(dim=0).tolist() == pytest.approx([1] * 8, abs=0.015)
    assert dropout.eval()(left) is left


@pytest.mark.parametrize("pool", [10, 2048])
def test_negatives_are_uniform_over_the_type_of_the_true_context(monkeypatch, pool):
    monkeypatch.setattr("ml.phine.batches._POOL", pool)
    contexts = ContextSampler("phine", some_graph(), PAPER, CPU)
    batches = pattern_batches(contexts, 100, 5)
    drawn = torch.cat([batch.contexts[batch.candidates] for _, batch in zip(range(600), batches, strict=False)])
    kind = contexts.sampler.type_of(drawn)
    assert (kind == kind[:, :1]).all()
    for counts in drawn[:, 1:].flatten().bincount(minlength=47).split(list(NODES.values())):
        assert (counts / counts.float().mean()).tolist() == pytest.approx([1] * len(counts), abs=0.25)


def test_shards_hold_each_rated_row_once_with_all_that_its_prediction_needs():
    network, rows = network_of(PhineConfig())[0], torch.arange(5, 16)
    whole = LabelledRides(some_rides(), rows, torch.rand(len(rows)))
    for rank in range(3):
        rides, own, rating = shard(whole, rank, 3)
        assert len(rides["start"]) < ROWS / 2 and torch.equal(rating, whole.rating[rank::3])
        torch.testing.assert_close(
            predict(network, RideTensors(**rides), own), predict(network, whole.rides, rows[rank::3])
        )


def moved(batch, device):
    def to(value):
        return {name: to(value[name]) for name in value} if isinstance(value, dict) else value.to(device)

    return replace(
        batch, **{f.name: to(value) for f in fields(batch) if not isinstance(value := getattr(batch, f.name), list)}
    )


def both_steps(device, kind="phine", **settings):
    """A function that takes a step of each kind on the device, with the same weights and batches on any."""
    torch.manual_seed(0)
    (network, node_codes), rides = network_of(PhineConfig(**settings)), some_rides()
    pairs = moved(next(pattern_batches(ContextSampler(kind, some_graph(), PAPER, CPU), 50, 5)), device)
    batch, rating = moved(*ride_batches(rides, [torch.arange(ROWS)]), device), torch.rand(ROWS).to(device) * 4 + 1
    node_codes, rides = {entity: node_codes[entity].to(device) for entity in NODES}, rides.to(device)
    own = GradientSteps(network.to(device), node_codes, propagated=network.config.propagates(kind))
    return lambda: torch.stack([own.rating(rides, batch, rating, 0.1), own.pattern(pairs)])


@pytest.mark.parametrize("kind", ["phine", "neighbor"])
def test_a_step_reads_nothing_back_from_its_device(monkeypatch, kind):
    """A tensor on the meta device has no values, so any look at one fails, as does a shape that depends on them."""
    monkeypatch.setattr(torch.optim.Adam, "step", lambda _: None)  # PyTorch's fused Adam has no meta form
    assert both_steps(torch.device("meta"), kind)().is_meta


def assert_close_to_the_cpus(steps_taken):
    plain = both_steps(CPU, dropout=0, id_dropout=0)
    for losses in steps_taken:
        torch.testing.assert_close(losses.cpu(), plain(), rtol=0.02, atol=0)


def test_mixed_precision_stays_close_to_full(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(gradient_steps, "mixed_precision", lambda _: torch.autocast("cpu", torch.bfloat16))
        mixed = both_steps(CPU, dropout=0, id_dropout=0)
    assert_close_to_the_cpus([mixed() for _ in range(3)])


@needs_gpu
def test_steps_on_a_gpu_never_wait_for_it_and_agree_with_the_cpu():
    step = both_steps(torch.device("cuda"), dropout=0, id_dropout=0)
    losses = [step()]  # the first sets up the optimisers
    torch.cuda.set_sync_debug_mode("error")
    try:
        losses += [step(), step()]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert_close_to_the_cpus(losses)


def test_the_light_optimiser_is_adagrad_with_one_sum_for_each_row():
    table, rows = torch.randn(6, 4), torch.tensor([4, 1])
    literal = table[rows].clone().requires_grad_()
    ours, theirs, untouched = RowAdagrad(table, 0.1), torch.optim.Adagrad([literal], 0.1), table[[0, 2, 3, 5]]
    for _ in range(3):
        literal.grad = torch.rand(2, 1) * torch.randn(2, 4).sign()  # of one size within a row, where the two agree
        ours.step(rows, literal.grad.clone())
        theirs.step()
    torch.testing.assert_close(ours.rows(rows), literal.detach())
    assert torch.equal(table[[0, 2, 3, 5]], untouched)

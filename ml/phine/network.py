"""The PHINE network (the paper's Figure 4)."""

from collections.abc import Mapping
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from ml.factors.bins import FactorVocabulary
from ml.factors.featuriser import RideTensors
from ml.history.data import ENTITIES
from ml.phine.batches import RideBatch
from ml.phine.config import PhineConfig
from ml.phine.kernels.lookups import large_zeros, row_products, summed_rows
from ml.phine.sequence_lstm import Packing

_JOINED = (*ENTITIES, "ride")


class OneHotLayer(nn.Module):
    """A linear layer over one-hot factors, as a sum of looked-up rows. A missing value adds nothing."""

    basis: Tensor  # [numbers, most bins, most bins]
    padded: Tensor  # [numbers * most bins]: the row of `weight` at each place of `basis`
    real: Tensor  # the places that are no padding

    def __init__(self, vocabulary: FactorVocabulary, config: PhineConfig) -> None:
        super().__init__()
        ordered = [factor.size for factor in vocabulary.factors if factor.labels is None and config.ordered_bins]
        blocks, most = [torch.zeros(1, 1), *map(_steps, ordered)], max(ordered, default=1)
        is_real = (torch.arange(most) < torch.tensor([1, *ordered])[:, None]).flatten()
        basis = torch.stack([functional.pad(block, (0, most - len(block)) * 2) for block in blocks])
        for name, value in (("basis", basis), ("padded", is_real.cumsum(0) - 1), ("real", is_real.nonzero().flatten())):
            self.register_buffer(name, value, persistent=False)
        self.weight = nn.Parameter(0.05 * torch.randn(vocabulary.size, config.embedding_size))

    def forward(self, codes: Tensor) -> Tensor:
        ordered = self.basis @ self.weight.index_select(0, self.padded).unflatten(0, self.basis.shape[:2])
        rows = [ordered.flatten(end_dim=1).index_select(0, self.real), 0.5 * self.weight[len(self.real) :]]
        return summed_rows(torch.cat(rows), codes.int())


def _steps(bins: int) -> Tensor:
    """Write a number's bins as a level plus a step at each edge.

    Any rows can still be reached, but a gradient on one bin now moves its neighbours too, so a trend is learned from
    far fewer ratings.
    """
    above = torch.ones(bins, bins).tril()
    basis = 2 * (above - above.mean(dim=0)) / bins**0.5
    basis[:, 0] = 0.3
    return basis


class Encoder(nn.Module):
    """One entity type's embedding: a feed-forward network over its one-hot factors, plus a vector of its own."""

    def __init__(self, vocabulary: FactorVocabulary, nodes: int, config: PhineConfig) -> None:
        super().__init__()
        size = config.embedding_size
        self.one_hot = OneHotLayer(vocabulary, config)
        self.layers = nn.Sequential(nn.ReLU(inplace=True), nn.Linear(size, size))
        # Row 0 stays zero and serves newcomers, so a node is known by its factors alone until it has edges.
        self.own = _table(1 + (nodes if config.id_vectors else 0), size)

    def from_factors(self, codes: Tensor) -> Tensor:
        return self.layers(self.one_hot(codes))

    def forward(self, codes: Tensor, node: Tensor) -> Tensor:
        """codes [rows, factors] and node [rows] give [rows, size]."""
        return (
            self.own(node + 1).add_(self.from_factors(codes)) if len(self.own.weight) > 1 else self.from_factors(codes)
        )


def _table(rows: int, size: int) -> nn.Embedding:
    """A row for each node. Only pattern steps move them, and without autograd, whose gradient would fill the table."""
    return nn.Embedding.from_pretrained(large_zeros((rows, size), "float32"), freeze=True)


class _Dropout(nn.Dropout):
    """Four choices from each random number, since drawing them is most of dropout's cost."""

    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and self.p):
            return values
        bits = torch.empty(values.numel() // 4, dtype=torch.int64, device=values.device).random_(-(2**63), None)
        kept = bits.view(torch.int16).view_as(values).float().ge_(self.p * 2**16 - 2**15)
        return values * kept.div_(1 - self.p)


class Phine(nn.Module):
    def __init__(
        self, vocabularies: Mapping[str, FactorVocabulary], nodes: Mapping[str, int], config: PhineConfig
    ) -> None:
        super().__init__()
        size = config.embedding_size
        self.config, self.vocabularies, self.nodes = config, dict(vocabularies), dict(nodes)
        self.encoders = nn.ModuleDict(
            {name: Encoder(vocabularies[name], nodes.get(name, 0), config) for name in vocabularies}
        )
        self.party, self.route = (  # equations 4 and 5
            nn.LSTM(size, size, batch_first=True) if config.combine == "lstm" else None for _ in range(2)
        )
        widths = [4 * size, *config.layers]
        hidden = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU(True))]  # equation 6
        self.head = nn.Sequential(_Dropout(config.dropout), *hidden)
        self.output = nn.Linear(widths[-1], 2)
        nn.init.zeros_(self.output.weight)  # training starts from `RideTensors.start`
        nn.init.zeros_(self.output.bias)
        self.context = _table(sum(nodes[entity] for entity in ENTITIES), size)  # W in equation 2
        nn.init.normal_(self.context.weight, std=0.05)

    def forward(self, rides: RideTensors, batch: RideBatch) -> tuple[Tensor, Tensor]:
        """The rating, and the log-odds that it is an unhappy one, for each of the batch's rows."""
        return self.judge({entity: self.vector(entity, rides, batch) for entity in _JOINED}, rides.start[batch.rows])

    def vector(self, entity: str, rides: RideTensors, batch: RideBatch) -> Tensor:
        """[rows, size] for the driver, all the passengers, all the spots, or the ride itself."""
        rows = batch.rows
        if entity == "driver":
            return self._embed(entity, rides.driver_codes.index_select(0, rows), rides.driver_node[rows])
        if entity == "passenger":
            party = Packing.of(seats := rides.party.index_select(0, rows), batch.party_counts)
            seats = party.pack(seats)
            members = self._embed(entity, rides.passenger_codes.index_select(0, seats), rides.passenger_node[seats])
            return party.combine(members, self.party or self.config.combine)
        if entity == "spot":
            route = Packing.of(spots := rides.route.index_select(0, rows), batch.route_counts)
            members = self._embed(entity, route.pack(rides.route_codes.index_select(0, rows)), route.pack(spots))
            return route.combine(members, self.route or self.config.combine)
        return self.encoders[entity](rides.ride_codes.index_select(0, rows), torch.full_like(rows, -1))

    def judge(self, vectors: Mapping[str, Tensor], start: Tensor) -> tuple[Tensor, Tensor]:
        joined = torch.cat([vectors[entity] for entity in _JOINED], dim=1)
        rating, unhappy = self.output(self.head(joined)).float().unbind(dim=1)
        start_rating, start_unhappy = start.unbind(dim=1)
        rating = start_rating + rating if self.config.output == "residual" else 5 * rating.sigmoid()
        return rating, start_unhappy + unhappy

    def redraw_head(self) -> None:
        """New random weights for all that the patterns do not train."""
        for module in (self.party, self.route, *self.head):
            if isinstance(module, nn.LSTM | nn.Linear):
                module.reset_parameters()

    def _embed(self, entity: str, codes: Tensor, node: Tensor) -> Tensor:
        if self.training:  # pose as a newcomer now and then, so that real ones are scored well
            node = node.masked_fill(torch.rand(node.shape, device=node.device) < self.config.id_dropout, -1)
        return self.encoders[entity](codes, node)


def skip_gram_loss(centres: Tensor, contexts: Tensor, candidates: Tensor, weight: Tensor) -> Tensor:
    """Equation 3. centres [pairs, size]; candidates [pairs, 1 + negatives]: rows of `contexts`, the true one first."""
    scores = row_products(centres, contexts, candidates)
    losses = functional.softplus(scores).sum(dim=1) - scores[:, 0]  # -log sigmoid(x) is softplus(x) - x
    return (losses * weight).sum() / weight.sum().clamp(min=1)

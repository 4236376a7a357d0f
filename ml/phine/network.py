"""The PHINE network (the paper's Figure 4 and equation 6), which predicts a ride's rating from embeddings."""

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
from ml.phine.kernels.lookups import large_zeros, summed_rows
from ml.phine.sequence_lstm import PackedOrder

_JOINED = (*ENTITIES, "ride")


class OneHotLayer(nn.Module):
    """A linear layer over one-hot factors, computed as a sum of looked-up rows. A missing value adds nothing.

    With `ordered_bins`, the rows for a number's bins are its weights times the basis of `_level_and_steps`.
    """

    basis: Tensor  # [numbers, most bins, most bins]
    padded: Tensor  # [numbers * most bins]: the row of `weight` at each place of `basis`
    real: Tensor  # the places that are no padding

    def __init__(self, vocabulary: FactorVocabulary, config: PhineConfig) -> None:
        super().__init__()
        ordered = [factor.size for factor in vocabulary.factors if factor.labels is None and config.ordered_bins]
        blocks, most = [torch.zeros(1, 1), *map(_level_and_steps, ordered)], max(ordered, default=1)
        is_real = (torch.arange(most) < torch.tensor([1, *ordered])[:, None]).flatten()
        basis = torch.stack([functional.pad(block, (0, most - len(block)) * 2) for block in blocks])
        for name, value in (("basis", basis), ("padded", is_real.cumsum(0) - 1), ("real", is_real.nonzero().flatten())):
            self.register_buffer(name, value, persistent=False)
        self.weight = nn.Parameter(0.05 * torch.randn(vocabulary.size, config.embedding_size))

    def forward(self, codes: Tensor) -> Tensor:
        """Map codes [rows, factors], which are positions in the vocabulary, to [rows, size]."""
        ordered = self.basis @ self.weight.index_select(0, self.padded).unflatten(0, self.basis.shape[:2])
        rows = [ordered.flatten(end_dim=1).index_select(0, self.real), 0.5 * self.weight[len(self.real) :]]
        return summed_rows(torch.cat(rows), codes.int())


def _level_and_steps(bins: int) -> Tensor:
    """Return a basis [bins, bins] that writes a number's bins as a level plus a step at each edge.

    Any rows can still be reached, but a gradient on one bin now moves its neighbours too, so a trend is learned from
    far fewer ratings.
    """
    above = torch.ones(bins, bins).tril()
    basis = 2 * (above - above.mean(dim=0)) / bins**0.5
    basis[:, 0] = 0.3
    return basis


class Encoder(nn.Module):
    """One entity type's embedding x(v): a feed-forward network over its one-hot factors, plus a vector for each id.

    Args:
        vocabulary: The bins of the entity's factors.
        nodes: The number of its nodes in the training graph.
        config: Gives the size of an embedding, and says whether there are id vectors, which the paper lacks.
    """

    def __init__(self, vocabulary: FactorVocabulary, nodes: int, config: PhineConfig) -> None:
        super().__init__()
        size = config.embedding_size
        self.one_hot = OneHotLayer(vocabulary, config)
        self.layers = nn.Sequential(nn.ReLU(inplace=True), nn.Linear(size, size))
        # Row 0 stays zero and serves newcomers, so a node is known by its factors alone until it has edges.
        self.own = _node_table(1 + (nodes if config.id_vectors else 0), size)

    def from_factors(self, codes: Tensor) -> Tensor:
        """Embed codes [rows, factors] as [rows, size], without the id vectors."""
        return self.layers(self.one_hot(codes))

    def forward(self, codes: Tensor, node: Tensor) -> Tensor:
        """Embed codes [rows, factors] and `node` [rows], which is -1 for a newcomer, as [rows, size]."""
        if len(self.own.weight) == 1:
            return self.from_factors(codes)
        return self.own(node + 1).add_(self.from_factors(codes))


def _node_table(rows: int, size: int) -> nn.Embedding:
    """Return a table of zeros with a row for each node.

    Only pattern steps move the rows, and without autograd, whose gradient would fill the table.
    """
    return nn.Embedding.from_pretrained(large_zeros((rows, size), "float32"), freeze=True)


class Phine(nn.Module):
    """Predicts a rating from the embeddings of a ride's driver, passengers and spots (Figure 4).

    An `Encoder` embeds each entity, and the passengers and the spots are each read into one vector g (equations 4 and
    5). The vectors are joined as x(r) = [x(driver), g(passengers), g(spots), x(ride)], and `head` applies the layers
    h_q = ReLU(W_q h_(q-1) + b_q) of equation 6. The ride's own factors x(ride), and a second output for the log-odds
    that the rating is an unhappy one, are additions to the paper.

    Args:
        vocabularies: The bins of the factors of "driver", "passenger", "spot" and "ride".
        nodes: The number of drivers, passengers and spots in the training graph.
        config: The sizes and options of the network.

    Attributes:
        party: The LSTM over a ride's passengers (equation 4), or None if they are pooled.
        route: The LSTM over a ride's spots (equation 5), or None if they are pooled.
        context: [all nodes, size], the context vectors W of equations 2 and 3. No prediction reads them.
    """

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
        self.head = nn.Sequential(nn.Dropout(config.dropout), *hidden)
        self.output = nn.Linear(widths[-1], 2)
        nn.init.zeros_(self.output.weight)  # training starts from `RideTensors.start`
        nn.init.zeros_(self.output.bias)
        self.context = _node_table(sum(nodes[entity] for entity in ENTITIES), size)  # W in equation 2
        nn.init.normal_(self.context.weight, std=0.05)

    def forward(self, rides: RideTensors, batch: RideBatch) -> tuple[Tensor, Tensor]:
        """Return the rating [rows] and the unhappy log-odds [rows] for the batch's rows."""
        embeddings = {entity: self.embed(entity, rides, batch) for entity in _JOINED}
        return self.predict_from_embeddings(embeddings, rides.start[batch.rows])

    def embed(self, entity: str, rides: RideTensors, batch: RideBatch) -> Tensor:
        """Return one part of x(r), [rows, size]: the driver, all the passengers, all the spots, or the ride itself."""
        rows = batch.rows
        if entity == "driver":
            return self._encode(entity, rides.driver_codes.index_select(0, rows), rides.driver_node[rows])
        if entity == "passenger":
            seats = rides.party.index_select(0, rows)
            party = PackedOrder.of(seats, batch.party_counts)
            seats = party.pack(seats)
            members = self._encode(entity, rides.passenger_codes.index_select(0, seats), rides.passenger_node[seats])
            return party.combine(members, self.party or self.config.combine)
        if entity == "spot":
            spots = rides.route.index_select(0, rows)
            route = PackedOrder.of(spots, batch.route_counts)
            members = self._encode(entity, route.pack(rides.route_codes.index_select(0, rows)), route.pack(spots))
            return route.combine(members, self.route or self.config.combine)
        return self.encoders[entity](rides.ride_codes.index_select(0, rows), torch.full_like(rows, -1))

    def predict_from_embeddings(self, embeddings: Mapping[str, Tensor], start: Tensor) -> tuple[Tensor, Tensor]:
        """Return the rating [rows] and the unhappy log-odds [rows] from the four parts of x(r), by equation 6.

        Both are added to the first estimate `start` [rows, 2]. With `output = "sigmoid"`, the rating is instead the
        paper's 5 x sigmoid.
        """
        joined = torch.cat([embeddings[entity] for entity in _JOINED], dim=1)
        rating, unhappy = self.output(self.head(joined)).float().unbind(dim=1)
        start_rating, start_unhappy = start.unbind(dim=1)
        rating = start_rating + rating if self.config.output == "residual" else 5 * rating.sigmoid()
        return rating, start_unhappy + unhappy

    def redraw_head(self) -> None:
        """Draw new random weights for the LSTMs and the hidden layers, which the patterns do not train."""
        for module in (self.party, self.route, *self.head):
            if isinstance(module, nn.LSTM | nn.Linear):
                module.reset_parameters()

    def _encode(self, entity: str, codes: Tensor, node: Tensor) -> Tensor:
        """Embed nodes. In training, some pose as newcomers, so that real newcomers are scored well."""
        if self.training:
            node = node.masked_fill(torch.rand(node.shape, device=node.device) < self.config.id_dropout, -1)
        return self.encoders[entity](codes, node)

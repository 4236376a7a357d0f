"""The PHINE network (the paper's Figure 4)."""

from collections.abc import Mapping
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from ml.history.data import ENTITIES
from ml.rating.bins import Vocabulary
from ml.rating.config import PhineConfig
from ml.rating.features import RideTensors


class OneHotLayer(nn.Module):
    """A linear layer over one-hot factors, as a sum of looked-up rows. A missing value adds nothing."""

    basis: Tensor

    def __init__(self, vocabulary: Vocabulary, config: PhineConfig) -> None:
        super().__init__()
        ordered = [factor.size for factor in vocabulary.factors if factor.labels is None and config.ordered_bins]
        self.register_buffer("basis", torch.block_diag(torch.zeros(1, 1), *map(_steps, ordered)), persistent=False)
        self.weight = nn.Parameter(0.05 * torch.randn(vocabulary.size, config.embedding_size))

    def forward(self, codes: Tensor) -> Tensor:
        ordered, plain = self.weight.tensor_split([len(self.basis)])
        return functional.embedding_bag(codes, torch.cat([self.basis @ ordered, 0.5 * plain]), mode="sum")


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

    def __init__(self, vocabulary: Vocabulary, nodes: int, config: PhineConfig) -> None:
        super().__init__()
        size = config.embedding_size
        self.one_hot = OneHotLayer(vocabulary, config)
        self.layers = nn.Sequential(nn.ReLU(), nn.Linear(size, size))
        # Row 0 stays zero and serves newcomers, so a node is known by its factors alone until it has edges.
        self.own = nn.Embedding(1 + (nodes if config.id_vectors else 0), size, padding_idx=0, sparse=True)
        nn.init.zeros_(self.own.weight)

    def forward(self, codes: Tensor, node: Tensor) -> Tensor:
        """codes [..., factors] and node [...] give [..., size]."""
        from_factors = self.layers(self.one_hot(codes.flatten(end_dim=-2))).unflatten(0, node.shape)
        return from_factors + self.own((node + 1).clamp(max=self.own.num_embeddings - 1))


class Phine(nn.Module):
    def __init__(self, vocabularies: Mapping[str, Vocabulary], nodes: Mapping[str, int], config: PhineConfig) -> None:
        super().__init__()
        size = config.embedding_size
        self.config = config
        self.encoders = nn.ModuleDict(
            {name: Encoder(vocabularies[name], nodes.get(name, 0), config) for name in vocabularies}
        )
        self.party, self.route = (  # equations 4 and 5
            nn.LSTM(size, size, batch_first=True) if config.combine == "lstm" else None for _ in range(2)
        )
        widths = [4 * size, *config.layers]
        hidden = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]  # equation 6
        self.head = nn.Sequential(nn.Dropout(config.dropout), *hidden)
        self.output = nn.Linear(widths[-1], 2)
        nn.init.zeros_(self.output.weight)  # training starts from `RideTensors.start`
        nn.init.zeros_(self.output.bias)
        self.context = nn.Embedding(sum(nodes[entity] for entity in ENTITIES), size, sparse=True)  # W in equation 2
        nn.init.normal_(self.context.weight, std=0.05)

    def forward(self, rides: RideTensors, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The rating, and the log-odds that it is an unhappy one, for each of `rows`."""
        party, route = rides.party[rows], rides.route[rows]
        seats, spots = party.clamp(min=0), route.clamp(min=0)
        driver = self._embed("driver", rides.driver_codes[rows], rides.driver_node[rows])
        passengers = self._embed("passenger", rides.passenger_codes[seats], rides.passenger_node[seats])
        stops = self._embed("spot", rides.route_codes[rows], spots)
        ride = self.encoders["ride"](rides.ride_codes[rows], torch.full_like(rows, -1))
        joined = [driver, self._combine(self.party, passengers, party), self._combine(self.route, stops, route), ride]
        rating, unhappy = self.output(self.head(torch.cat(joined, dim=1))).unbind(dim=1)
        start_rating, start_unhappy = rides.start[rows].unbind(dim=1)
        rating = start_rating + rating if self.config.output == "residual" else 5 * rating.sigmoid()
        return rating, start_unhappy + unhappy

    def redraw_head(self) -> None:
        """New random weights for all that the patterns do not train."""
        for module in (self.party, self.route, *self.head):
            if isinstance(module, nn.LSTM | nn.Linear):
                module.reset_parameters()

    def tables(self) -> list[Tensor]:
        """The parameters with a row for each node, whose gradients are sparse."""
        return [module.weight for module in self.modules() if isinstance(module, nn.Embedding)]

    def _embed(self, entity: str, codes: Tensor, node: Tensor) -> Tensor:
        if self.training:  # pose as a newcomer now and then, so that real ones are scored well
            node = node.masked_fill(torch.rand(node.shape, device=node.device) < self.config.id_dropout, -1)
        return self.encoders[entity](codes, node)

    def _combine(self, lstm: nn.LSTM | None, sequence: Tensor, members: Tensor) -> Tensor:
        if lstm is not None:
            return _last_state(lstm, sequence, members)
        padding = (members < 0)[:, :, None]
        if self.config.combine == "max":
            return sequence.masked_fill(padding, -torch.inf).amax(dim=1)
        return sequence.masked_fill(padding, 0).sum(dim=1)


def skip_gram_loss(centre: Tensor, contexts: Tensor, weight: Tensor) -> Tensor:
    """Equation 3. centre [pairs, size]; contexts [pairs, 1 + negatives, size], the true one first; weight [pairs]."""
    scores = (contexts * centre[:, None]).sum(dim=2)
    losses = -functional.logsigmoid(scores[:, 0]) - functional.logsigmoid(-scores[:, 1:]).sum(dim=1)
    return (losses * weight).sum() / weight.sum().clamp(min=1)


def _last_state(lstm: nn.LSTM, sequence: Tensor, members: Tensor) -> Tensor:
    """[rows, steps, size] to [rows, size]: the state after each row's last real member."""
    last = (members >= 0).sum(dim=1) - 1
    return lstm(sequence)[0].gather(1, last[:, None, None].expand(-1, 1, lstm.hidden_size)).squeeze(1)

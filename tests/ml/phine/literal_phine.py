"""PHINE as its paper reads, in PyTorch's stock parts: dense one-hot input, `nn.LSTM`, and dense Adam on every weight.

It is the baseline of the speed targets, and the tests hold RideGraph's network equal to it. It wastes nothing that a
careful programmer would notice: inputs are binned once, no padding is embedded or stepped through, and a rating step
leaves the context table alone. `sparse` is the first tuning that anyone would try: `EmbeddingBag` and sparse Adam.
"""

import copy
import math
from collections.abc import Iterator, Mapping
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence

from ml.factors.featuriser import RideTensors
from ml.history.data import ENTITIES
from ml.phine.config import PRESETS, PhineConfig
from ml.phine.context_pairs import ContextSampler
from ml.phine.joint_training import LabelledRides

PAPER = PhineConfig(**PRESETS["paper"])
Pairs = tuple[Tensor, Tensor]  # centres [pairs], and contexts [pairs, 1 + negatives] with the true one first


class OneHotEncoder(nn.Module):
    """An entity's embedding: two linear layers over its one-hot factors, with a ReLU between them."""

    def __init__(self, width: int, size: int, *, sparse: bool) -> None:
        super().__init__()
        self.weight, self.second = nn.Parameter(0.025 * torch.randn(width, size)), nn.Linear(size, size)
        self._sparse = sparse

    def forward(self, codes: Tensor) -> Tensor:
        """Embed codes [rows, factors] as [rows, size]. Code 0 is a missing value, and adds nothing."""
        if self._sparse:
            return self.second(functional.embedding_bag(codes.int(), self.weight, mode="sum", padding_idx=0).relu())
        one_hot = self.weight.new_zeros(len(codes), len(self.weight)).scatter_(1, codes.long(), 1)
        one_hot[:, 0] = 0
        return self.second((one_hot @ self.weight).relu())


class LiteralPhine(nn.Module):
    """The network of the paper's Figure 4. `widths` has the width of each entity's one-hot input."""

    def __init__(
        self, widths: Mapping[str, int], node_codes: Mapping[str, Tensor], config: PhineConfig, *, sparse: bool = False
    ) -> None:
        super().__init__()
        size, self.config, self.node_codes = config.embedding_size, config, node_codes
        self.encoders = nn.ModuleDict({name: OneHotEncoder(widths[name], size, sparse=sparse) for name in widths})
        self.party, self.route = (nn.LSTM(size, size, batch_first=True) for _ in range(2))
        layers = [4 * size, *config.layers]
        self.head = nn.Sequential(*(layer for pair in pairwise(layers) for layer in (nn.Linear(*pair), nn.ReLU())))
        self.output = nn.Linear(layers[-1], 1)
        self.context = nn.Embedding(sum(map(len, node_codes.values())), size, sparse=sparse)
        nn.init.normal_(self.context.weight, std=0.05)

    def rating(self, rides: RideTensors, rows: Tensor) -> Tensor:
        """Return the predicted rating [rows] for these rows of `rides`, by equations 4 to 6."""
        party, route = rides.party[rows], rides.route[rows]
        joined = [
            self.encoders["driver"](rides.driver_codes[rows]),
            self._read(self.party, "passenger", rides.passenger_codes[party], party >= 0),
            self._read(self.route, "spot", rides.route_codes[rows], route >= 0),
            self.encoders["ride"](rides.ride_codes[rows]),
        ]
        return 5 * self.output(self.head(torch.cat(joined, dim=1)))[:, 0].sigmoid()

    def pattern_loss(self, centres: Tensor, contexts: Tensor) -> Tensor:
        """Return equation 3, without self pairs. Drivers are numbered first, then passengers, then spots."""
        embedded, first = self.output.weight.new_empty(len(centres), self.config.embedding_size), 0
        for entity in ENTITIES:
            codes = self.node_codes[entity]
            own = (centres >= first) & (centres < first + len(codes))
            embedded[own] = self.encoders[entity](codes[centres[own] - first])
            first += len(codes)
        scores = (self.context(contexts) * embedded[:, None]).sum(dim=2)
        losses = -functional.logsigmoid(scores[:, 0]) - functional.logsigmoid(-scores[:, 1:]).sum(dim=1)
        return losses[centres != contexts[:, 0]].mean()

    def _read(self, lstm: nn.LSTM, entity: str, codes: Tensor, present: Tensor) -> Tensor:
        packed = pack_padded_sequence(codes, present.sum(dim=1).cpu(), batch_first=True, enforce_sorted=False)
        return lstm(packed._replace(data=self.encoders[entity](packed.data)))[1][0][0]


class LiteralTrainer:
    """Algorithm 2. `fused` is PyTorch's quicker dense Adam, which is not its default."""

    def __init__(self, network: LiteralPhine, *, fused: bool = False) -> None:
        self.network, rate, table = network, network.config.learning_rate, network.context
        dense = [weight for weight in network.parameters() if weight is not table.weight or not table.sparse]
        self._adam = torch.optim.Adam(dense, rate, fused=fused or None)
        self._sparse_adam = torch.optim.SparseAdam([table.weight], rate) if table.sparse else None

    def rating_step(self, rides: RideTensors, rows: Tensor, rating: Tensor) -> Tensor:
        """Take a step on equation 7, and return its value."""
        return self._descend(functional.mse_loss(self.network.rating(rides, rows), rating))  # equation 7

    def pattern_step(self, pairs: Pairs) -> Tensor:
        """Take a step on equation 3, and return its value."""
        loss = self._descend(self.network.pattern_loss(*pairs))
        if self._sparse_adam:
            self._sparse_adam.step()
        return loss

    def fit(self, train: LabelledRides, validation: LabelledRides, pairs: Iterator[Pairs]) -> int:
        """Train with RideGraph's epochs and early stopping, and return the number of epochs that it ran."""
        config, owed = self.network.config, 0.0
        assert config.batch_size
        steps, least, best_epoch, best = math.ceil(len(train.rows) / config.batch_size), math.inf, 0, {}
        for epoch in range(1, config.max_epochs + 1):
            for _ in range(math.ceil(10 / steps)):
                for part in torch.randperm(len(train.rows), device=train.rows.device).tensor_split(steps):
                    self.rating_step(train.rides, train.rows[part], train.rating[part])
                    owed += config.pattern_weight
                    while owed > 0.999:
                        self.pattern_step(next(pairs))
                        owed -= 1
            if (error := self.error(validation)) < least:
                least, best_epoch, best = error, epoch, copy.deepcopy(self.network.state_dict())
            if epoch - best_epoch >= config.patience:
                break
        self.network.load_state_dict(best)
        return epoch

    @torch.no_grad()
    def error(self, rated: LabelledRides) -> float:
        """Return the mean squared error on these rides."""
        predicted = torch.cat([self.network.rating(rated.rides, rows) for rows in rated.rows.split(10_000)])
        return functional.mse_loss(predicted.clamp(1, 5), rated.rating).item()

    def _descend(self, loss: Tensor) -> Tensor:
        self.network.zero_grad()
        loss.backward()
        self._adam.step()
        return loss.detach()


def draw_pairs(contexts: ContextSampler, count: int, negatives: int) -> Pairs:
    """Draw about `count` pairs. Each negative is drawn on its own, from the type of the true context."""
    centres, true = contexts.pairs(count)
    bounds, kind = contexts.sampler.type_bounds, contexts.sampler.type_of(true)[:, None]
    uniform = torch.rand(len(true), negatives, dtype=torch.float64, device=true.device)
    return centres, torch.cat([true[:, None], bounds[kind] + (uniform * bounds.diff()[kind]).long()], dim=1)

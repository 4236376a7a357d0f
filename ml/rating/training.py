"""Joint training (PHINE's Algorithm 2): rating steps and pattern steps in turn, with early stopping."""

import copy
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn import functional

from ml.errors import CannotTrainError
from ml.rating.features import RideTensors
from ml.rating.phine import Phine
from ml.rating.sampler import PatternSampler

Progress = Callable[[int, int], None]
_MAX_BATCH = 10_000
_MIN_EPOCH_STEPS = 10


@dataclass(frozen=True)
class Labelled:
    rides: RideTensors
    rows: Tensor  # the rated rows of `rides`
    rating: Tensor  # [len(rows)]


@dataclass
class LossCurves:
    """A value for each epoch. `epochs` is the number that the kept weights were trained for."""

    epochs: int = 0
    rating: list[float] = field(default_factory=list)
    pattern: list[float | None] = field(default_factory=list)
    validation: list[float] = field(default_factory=list)


class Trainer:
    def __init__(self, network: Phine, sampler: PatternSampler, node_codes: Mapping[str, Tensor]) -> None:
        self._network = network
        self._config = config = network.config
        self._sampler = sampler
        self._node_codes = node_codes
        self._pairs = config.batch_size or min(max(sampler.num_nodes, 1024), _MAX_BATCH)
        tables = network.tables()
        dense = [parameter for parameter in network.parameters() if all(parameter is not table for table in tables)]
        self._rating_optimisers: list[torch.optim.Optimizer] = [torch.optim.Adam(dense, config.learning_rate)]
        self._pattern_optimisers = [
            torch.optim.Adam(dense, config.learning_rate),
            torch.optim.SparseAdam(tables, config.table_learning_rate),
        ]

    def warm_up(self, progress: Progress, *, alone: bool = False) -> None:
        """Pattern steps alone. Joint training stops too early for the patterns to have shaped the embeddings."""
        scaled = min(max(math.ceil(30 * self._sampler.num_nodes / self._pairs), 300), 3000)
        steps = self._config.warm_up_steps
        if alone:
            steps = steps or scaled
        elif steps is None:
            steps = scaled if self._config.pattern_weight else 0
        self._network.train()
        for step in range(steps):
            self._pattern_step()
            progress(step + 1, steps)

    def fit(self, train: Labelled, stop: Labelled | int, progress: Progress) -> LossCurves:
        """Train for `stop` epochs, or until the error on `stop` no longer falls, keeping the best weights."""
        config, curves = self._config, LossCurves()
        batch = config.batch_size or min(max(len(train.rows) // 32, 64), _MAX_BATCH)
        most = stop if isinstance(stop, int) else config.max_epochs
        best, owed = None, 0.0
        for epoch in range(1, most + 1):
            self._network.train()
            rating_losses, pattern_losses = [], []
            for chosen in _batches(len(train.rows), batch, train.rows.device):
                rating_losses.append(self._rating_step(train.rides, train.rows[chosen], train.rating[chosen]))
                owed += config.pattern_weight
                while owed > 0.999:
                    pattern_losses.append(self._pattern_step())
                    owed -= 1
            curves.rating.append(torch.stack(rating_losses).mean().item())
            if not math.isfinite(curves.rating[-1]):
                raise CannotTrainError("Training diverged. Lower learning_rate under [phine] in ridegraph.toml.")
            curves.pattern.append(torch.stack(pattern_losses).mean().item() if pattern_losses else None)
            if isinstance(stop, int):
                curves.epochs = epoch
                progress(epoch, most)
                continue
            error = functional.mse_loss(predict(self._network, stop.rides, stop.rows)[0], stop.rating).item()
            if error < min(curves.validation, default=math.inf):
                curves.epochs, best = epoch, copy.deepcopy(self._network.state_dict())
            curves.validation.append(error)
            progress(epoch, min(curves.epochs + config.patience, most))
            if epoch - curves.epochs >= config.patience:
                break
        if best:
            self._network.load_state_dict(best)
        return curves

    def _rating_step(self, rides: RideTensors, rows: Tensor, rating: Tensor) -> Tensor:
        predicted, unhappy = self._network(rides, rows)
        error = functional.mse_loss(predicted, rating)  # equation 7
        label = (rating <= self._config.unhappy_stars).float()
        self._descend(error + functional.binary_cross_entropy_with_logits(unhappy, label), self._rating_optimisers)
        return error.detach()

    def _pattern_step(self) -> Tensor:
        config, sampler = self._config, self._sampler
        nodes = sampler.sample(math.ceil(self._pairs / config.pairs_per_pattern)).nodes
        shape = (len(nodes), config.pairs_per_pattern)
        first = torch.randint(sampler.size, shape, device=nodes.device)
        second = (first + torch.randint(1, sampler.size, shape, device=nodes.device)) % sampler.size
        centre, order = nodes.gather(1, first).flatten().sort(stable=True)  # sorted, so each type is one slice
        context = nodes.gather(1, second).flatten()[order]

        embedded = []
        slices = centre.tensor_split(torch.searchsorted(centre, sampler.type_bounds[1:-1]).tolist())
        for entity, numbers in zip(sampler.node_types, slices, strict=True):
            node = numbers - sampler.offsets[entity]
            embedded.append(self._network.encoders[entity](self._node_codes[entity][node], node))
        contexts = torch.cat([context[:, None], sampler.random_peers(context, config.negatives)], dim=1)
        loss = self._network.pattern_loss(torch.cat(embedded), contexts, (centre != context).float())
        self._descend(loss, self._pattern_optimisers)
        return loss.detach()

    def _descend(self, loss: Tensor, optimisers: list[torch.optim.Optimizer]) -> None:
        self._network.zero_grad()
        loss.backward()
        for optimiser in optimisers:
            optimiser.step()


@torch.no_grad()
def predict(network: Phine, rides: RideTensors, rows: Tensor) -> tuple[Tensor, Tensor]:
    """Ratings within 1 to 5, and the probability that each is an unhappy one."""
    network.eval()
    rating, unhappy = zip(*(network(rides, part) for part in rows.split(_MAX_BATCH)), strict=True)
    return torch.cat(rating).clamp(1, 5), torch.cat(unhappy).sigmoid()


def _batches(rows: int, batch: int, device: torch.device) -> list[Tensor]:
    """One epoch: a shuffled pass in even batches, or several passes where one is too short to be worth validating."""
    steps = math.ceil(rows / batch)
    passes = math.ceil(_MIN_EPOCH_STEPS / steps)
    return [part for _ in range(passes) for part in torch.randperm(rows, device=device).tensor_split(steps)]

"""Joint training (PHINE's Algorithm 2): rating steps and pattern steps in turn, with early stopping."""

import copy
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn import functional

from ml.errors import CannotTrainError
from ml.rating.features import RideTensors
from ml.rating.phine import Phine, skip_gram_loss

if TYPE_CHECKING:  # PyG takes seconds to import, and predicting does not need it
    from ml.rating.contexts import Contexts
    from ml.rating.sampler import PatternSampler

Progress = Callable[[int, int], None]
_MAX_BATCH = 10_000
_MIN_EPOCH_STEPS = 10
_RESTRAINT = 8000  # as if there were this many more ratings, all in agreement with the linear model
_ODDS_SCALE = 0.03  # half the variance of a rare label, which puts log-odds on the scale of its loss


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
    def __init__(self, network: Phine, contexts: "Contexts | None", node_codes: Mapping[str, Tensor]) -> None:
        """Without `contexts`, the graph plays no part."""
        self._network = network
        self._config = config = network.config
        self._contexts = contexts
        self._node_codes = node_codes
        self._nodes = network.context.num_embeddings
        self._pairs = config.batch_size or min(max(self._nodes, 1024), _MAX_BATCH)
        self._pattern_weight = config.pattern_weight if contexts else 0
        tables = network.tables()
        dense = [parameter for parameter in network.parameters() if all(parameter is not table for table in tables)]
        self._rating_optimisers: list[torch.optim.Optimizer] = [
            torch.optim.Adam(dense, config.learning_rate, fused=True)
        ]
        self._pattern_optimisers = [
            torch.optim.Adam(dense, config.learning_rate, fused=True),
            torch.optim.SparseAdam(tables, config.table_learning_rate),
        ]

    def warm_up(self, progress: Progress, *, alone: bool = False, share: float = 1.0) -> None:
        """Pattern steps alone. Joint training stops too early for the patterns to have shaped the embeddings."""
        scaled = min(max(math.ceil(30 * self._nodes / self._pairs), 300), 3000)
        steps = self._config.warm_up_steps if self._contexts else 0
        if alone:
            steps = steps or scaled
        elif steps is None:
            steps = scaled if self._pattern_weight else 0
        steps = math.ceil(share * steps)
        self._network.train()
        for step in range(steps):
            self._pattern_step()
            progress(step + 1, steps)

    def fit(self, train: Labelled, stop: Labelled | int, progress: Progress) -> LossCurves:
        """Train for `stop` epochs, or until the error on `stop` no longer falls, keeping the best weights."""
        config, curves = self._config, LossCurves()
        batch = config.batch_size or min(max(len(train.rows) // 32, 64), _MAX_BATCH)
        restraint = _RESTRAINT / len(train.rows) if config.restraint is None else config.restraint
        most = stop if isinstance(stop, int) else config.max_epochs
        best, owed = None, 0.0
        for epoch in range(1, most + 1):
            self._network.train()
            rating_losses, pattern_losses = [], []
            for chosen in _batches(len(train.rows), batch, train.rows.device):
                rating_losses.append(
                    self._rating_step(train.rides, train.rows[chosen], train.rating[chosen], restraint)
                )
                owed += self._pattern_weight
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
            error = functional.mse_loss(
                predict(self._network, stop.rides, stop.rows)[:, 0].clamp(1, 5), stop.rating
            ).item()
            if error < min(curves.validation, default=math.inf):
                curves.epochs, best = epoch, copy.deepcopy(self._network.state_dict())
            curves.validation.append(error)
            progress(epoch, min(curves.epochs + config.patience, most))
            if epoch - curves.epochs >= config.patience:
                break
        if best:
            self._network.load_state_dict(best)
        return curves

    def _rating_step(self, rides: RideTensors, rows: Tensor, rating: Tensor, restraint: float) -> Tensor:
        predicted, unhappy = self._network(rides, rows)
        error = functional.mse_loss(predicted, rating)  # equation 7
        label = (rating <= self._config.unhappy_stars).float()
        loss = error + functional.binary_cross_entropy_with_logits(unhappy, label)
        if self._config.output == "residual":  # without this, the id vectors are used to memorise single ratings
            start_rating, start_unhappy = rides.start[rows].unbind(dim=1)
            moved = functional.mse_loss(predicted, start_rating) + _ODDS_SCALE * functional.mse_loss(
                unhappy, start_unhappy
            )
            loss = loss + restraint * moved
        self._descend(loss, self._rating_optimisers)
        return error.detach()

    def _pattern_step(self) -> Tensor:
        assert self._contexts
        sampler, negatives = self._contexts.sampler, self._config.negatives
        centre, context = self._contexts.pairs(self._pairs)
        embedded, weight = self._embed(centre, sampler), (centre != context).float()
        candidates = torch.cat([context[:, None], sampler.random_peers(context, negatives)], dim=1)
        distinct, position = candidates.unique(return_inverse=True)  # far fewer rows for the sparse optimiser to merge
        rows = self._network.context(distinct).index_select(0, position.flatten()).unflatten(0, position.shape)
        loss = skip_gram_loss(embedded, rows, weight)
        if self._contexts.first_order:  # the other pairs' contexts serve as negatives, being embedded already
            others = self._embed(context, sampler)
            loss = loss + skip_gram_loss(
                embedded, torch.stack([others.roll(i, 0) for i in range(1 + negatives)], 1), weight
            )
        self._descend(loss, self._pattern_optimisers)
        return loss.detach()

    def _embed(self, numbers: Tensor, sampler: "PatternSampler") -> Tensor:
        distinct, position = numbers.unique(return_inverse=True)  # sorted, so each type is one slice
        slices = distinct.tensor_split(torch.searchsorted(distinct, sampler.type_bounds[1:-1]).tolist())
        embedded = []
        for entity, own in zip(sampler.node_types, slices, strict=True):
            node = own - sampler.offsets[entity]
            embedded.append(self._network.encoders[entity](self._node_codes[entity][node], node))
        return torch.cat(embedded).index_select(0, position)

    def _descend(self, loss: Tensor, optimisers: list[torch.optim.Optimizer]) -> None:
        self._network.zero_grad()
        loss.backward()
        for optimiser in optimisers:
            optimiser.step()


@torch.no_grad()
def predict(network: Phine, rides: RideTensors, rows: Tensor) -> Tensor:
    """[rows, 2]: the rating, and the log-odds that it is an unhappy one."""
    network.eval()
    return torch.cat([torch.stack(network(rides, part), dim=1) for part in rows.split(_MAX_BATCH)])


def _batches(rows: int, batch: int, device: torch.device) -> list[Tensor]:
    """One epoch: a shuffled pass in even batches, or several passes where one is too short to be worth validating."""
    steps = math.ceil(rows / batch)
    passes = math.ceil(_MIN_EPOCH_STEPS / steps)
    return [part for _ in range(passes) for part in torch.randperm(rows, device=device).tensor_split(steps)]

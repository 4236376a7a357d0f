"""Joint training (PHINE's Algorithm 2): rating steps and pattern steps in turn, with early stopping."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from ml.errors import CannotTrainError
from ml.factors.featuriser import RideTensors
from ml.phine.batches import RideBatch, pattern_batches, ride_batches
from ml.phine.gradient_steps import Steps
from ml.phine.network import Phine
from ml.phine.process_group import ALONE, ProcessGroup

if TYPE_CHECKING:  # PyG takes seconds to import, and predicting does not need it
    from ml.phine.context_pairs import Contexts

Progress = Callable[[int, int], None]
_MAX_BATCH = 10_000
_SCORED_AT_ONCE = 4096
_MIN_EPOCH_STEPS = 10
_RESTRAINT = 8000  # as if there were this many more ratings, all in agreement with the linear model


@dataclass(frozen=True)
class LabelledRides:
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
    def __init__(
        self, network: Phine, contexts: "Contexts | None", node_codes: Mapping[str, Tensor], team: ProcessGroup = ALONE
    ) -> None:
        """Without `contexts`, the graph plays no part. Each member of a team draws its share of a step's pairs."""
        self._network, self._contexts, self._node_codes, self._team = network, contexts, node_codes, team
        self._config = config = network.config
        self._steps = Steps(network, node_codes, team)
        self._nodes = network.context.num_embeddings
        self._pairs = config.batch_size or min(max(self._nodes, 1024), _MAX_BATCH)
        self._pattern_weight = config.pattern_weight if contexts else 0
        if contexts:
            self._pattern_batches = pattern_batches(contexts, math.ceil(self._pairs / team.size), config.negatives)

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

    def fit(self, train: LabelledRides, stop: LabelledRides | int, progress: Progress) -> LossCurves:
        """Train for `stop` epochs, or until the error on `stop` no longer falls, keeping the best weights.

        Each member of a team is given its own shard of both.
        """
        config, curves, size = self._config, LossCurves(), self._team.size
        rated = int(self._team.total(train.rows.new_full((), len(train.rows))))
        batch = config.batch_size or min(max(rated // 32, 64), _MAX_BATCH)
        steps = min(math.ceil(rated / batch), rated // size)
        restraint = _RESTRAINT / rated if config.restraint is None else config.restraint
        most = stop if isinstance(stop, int) else config.max_epochs
        best: dict[str, Tensor] = {}
        owed = 0.0
        for epoch in range(1, most + 1):
            self._network.train()
            rating_losses, pattern_losses, parts = [], [], _epoch(len(train.rows), steps, train.rows.device)
            for part, rides in zip(parts, ride_batches(train.rides, [train.rows[part] for part in parts]), strict=True):
                rating_losses.append(self._rating_step(train.rides, rides, train.rating[part], restraint))
                owed += self._pattern_weight
                while owed > 0.999:
                    pattern_losses.append(self._pattern_step())
                    owed -= 1
            curves.rating.append(self._mean(torch.stack(rating_losses)))
            if not math.isfinite(curves.rating[-1]):
                raise CannotTrainError("Training diverged. Lower learning_rate under [phine] in ridegraph.toml.")
            curves.pattern.append(self._mean(torch.stack(pattern_losses)) if pattern_losses else None)
            if isinstance(stop, int):
                curves.epochs = epoch
                progress(epoch, most)
                continue
            error = self._mean((predict(self._network, stop.rides, stop.rows)[:, 0].clamp(1, 5) - stop.rating) ** 2)
            if error < min(curves.validation, default=math.inf):
                curves.epochs = epoch
                for name, value in self._network.state_dict().items():
                    if name != "context.weight":  # half of all the weights, and no prediction reads it
                        best[name] = best[name].copy_(value) if name in best else value.clone()
            curves.validation.append(error)
            progress(epoch, min(curves.epochs + config.patience, most))
            if epoch - curves.epochs >= config.patience:
                break
        if best:
            self._network.load_state_dict(best, strict=False)
        return curves

    def _rating_step(self, rides: RideTensors, batch: RideBatch, rating: Tensor, restraint: float) -> Tensor:
        return self._steps.rating(rides, batch, rating, restraint)

    def _pattern_step(self) -> Tensor:
        return self._steps.pattern(next(self._pattern_batches))

    def _mean(self, own: Tensor) -> float:
        """Over the whole team, so that all its members stop together."""
        total, count = self._team.total(torch.stack([own.sum(), own.new_full((), len(own))])).tolist()
        return total / count


@torch.no_grad()
def predict(network: Phine, rides: RideTensors, rows: Tensor) -> Tensor:
    """[rows, 2]: the rating, and the log-odds that it is an unhappy one."""
    network.eval()
    batches = ride_batches(rides, rows.split(_SCORED_AT_ONCE))
    return torch.cat([torch.stack(network(rides, batch), dim=1) for batch in batches])


def _epoch(rows: int, steps: int, device: torch.device) -> list[Tensor]:
    """A shuffled pass in even batches, or several passes where one is too short to be worth validating."""
    passes = math.ceil(_MIN_EPOCH_STEPS / steps)
    return [part for _ in range(passes) for part in torch.randperm(rows, device=device).tensor_split(steps)]

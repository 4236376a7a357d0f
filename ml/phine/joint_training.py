"""Joint training (PHINE's Algorithm 2), which minimises equation 1, J = J1 + lambda J2.

J1 is the error on the ratings (equation 7), and J2 the skip-gram loss on the graph (equation 3). As in the paper, the
two are never added up. Rating steps and pattern steps take turns, and lambda (`pattern_weight`) is the number of
pattern steps for each rating step. Unlike in the paper, a warm-up of pattern steps comes first, and training stops when
the error on validation rides no longer falls.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from ml.errors import CannotTrainError
from ml.factors.featuriser import RideTensors
from ml.phine.batches import pattern_batches, ride_batches
from ml.phine.gradient_steps import GradientSteps
from ml.phine.network import Phine
from ml.phine.process_group import ALONE, ProcessGroup

if TYPE_CHECKING:  # PyG takes seconds to import, and predicting does not need it
    from ml.phine.context_pairs import ContextSampler

Progress = Callable[[int, int], None]
_MAX_BATCH = 10_000
_SCORED_AT_ONCE = 4096
_MIN_EPOCH_STEPS = 10
RESTRAINT = 8000  # as if there were this many more ratings, all in agreement with the linear model


@dataclass(frozen=True)
class LabelledRides:
    """Rides to train or validate on.

    Attributes:
        rides: The rated rows, and those of the passengers who shared their rides.
        rows: [rated], the rated rows of `rides`.
        rating: [rated], their ratings.
    """

    rides: RideTensors
    rows: Tensor
    rating: Tensor


@dataclass
class LossCurves:
    """The losses of a training, with a value for each epoch.

    Attributes:
        epochs: The number of epochs that the kept weights were trained for.
        rating: The mean squared error on the training rides.
        pattern: The skip-gram loss, or None for an epoch without pattern steps.
        validation: The mean squared error on the validation rides, if there were any.
    """

    epochs: int = 0
    rating: list[float] = field(default_factory=list)
    pattern: list[float | None] = field(default_factory=list)
    validation: list[float] = field(default_factory=list)


class Trainer:
    """Runs Algorithm 2 on one network, in place.

    Args:
        network: The network to train.
        contexts: The source of pairs for pattern steps. Without it, the graph plays no part.
        node_codes: [nodes, factors] by entity, the binned factors of the graph's nodes.
        group: The processes that train together. Each draws its share of a step's pairs.
    """

    def __init__(
        self,
        network: Phine,
        contexts: "ContextSampler | None",
        node_codes: Mapping[str, Tensor],
        group: ProcessGroup = ALONE,
    ) -> None:
        self._network, self._contexts, self._group = network, contexts, group
        self._config = config = network.config
        self._propagated = config.propagates(contexts.kind if contexts else None)
        self._steps = GradientSteps(network, node_codes, group, propagated=self._propagated)
        # Node tables are nearly all of the weights. No prediction reads the contexts, and tuning hardly moves the rest.
        self._not_restored = ("context.weight", "own.weight") if self._propagated else ("context.weight",)
        self._nodes = network.context.num_embeddings
        self._pairs = config.batch_size or min(max(self._nodes, 1024), _MAX_BATCH)
        self._pattern_weight = config.pattern_weight if contexts else 0
        if contexts:
            self._pattern_batches = pattern_batches(contexts, math.ceil(self._pairs / group.size), config.negatives)

    def warm_up(self, progress: Progress, *, patterns_only: bool = False, share: float = 1.0) -> None:
        """Take pattern steps alone, since joint training stops too early for the patterns to shape the embeddings.

        Args:
            progress: Called with the steps done and their total.
            patterns_only: No rating steps will follow, so take the default number of steps even if the settings ask for
                none.
            share: The share of the steps to take.
        """
        default_steps = min(max(math.ceil(30 * self._nodes / self._pairs), 300), 3000)
        if self._propagated:  # the vectors are good already, and only the encoders and contexts have to catch up
            default_steps //= 5
        steps = self._config.warm_up_steps if self._contexts else 0
        if patterns_only:
            steps = steps or default_steps
        elif steps is None:
            steps = default_steps if self._pattern_weight else 0
        steps = math.ceil(share * steps)
        self._network.train()
        for step in range(steps):
            self._pattern_step()
            progress(step + 1, steps)

    def fit(
        self, train: LabelledRides, stop: LabelledRides | int, progress: Progress, restraint_share: float = 1.0
    ) -> LossCurves:
        """Take rating steps and pattern steps in turn (lines 3 to 14 of Algorithm 2), and return the losses.

        Args:
            train: The rides to learn from. In a group, each process is given its own shard of these and of `stop`.
            stop: A number of epochs, or validation rides. With rides, training ends when their error has not fallen for
                `patience` epochs, and the weights of the best epoch are kept.
            progress: Called with the epochs done and the number now expected.
            restraint_share: The share of the default penalty on residuals to apply.

        Raises:
            CannotTrainError: The loss is no longer finite.
        """
        config, curves, size = self._config, LossCurves(), self._group.size
        rated = int(self._group.total(train.rows.new_full((), len(train.rows))))
        batch = config.batch_size or min(max(rated // 32, 64), _MAX_BATCH)
        steps = min(math.ceil(rated / batch), rated // size)
        restraint = restraint_share * RESTRAINT / rated if config.restraint is None else config.restraint
        max_epochs = stop if isinstance(stop, int) else config.max_epochs
        best_weights: dict[str, Tensor] = {}
        pattern_steps_due = 0.0
        for epoch in range(1, max_epochs + 1):
            self._network.train()
            rating_losses, pattern_losses = [], []
            parts = _epoch_batches(len(train.rows), steps, train.rows.device)
            for part, rides in zip(parts, ride_batches(train.rides, [train.rows[part] for part in parts]), strict=True):
                rating_losses.append(self._steps.rating(train.rides, rides, train.rating[part], restraint))
                pattern_steps_due += self._pattern_weight
                while pattern_steps_due > 0.999:
                    pattern_losses.append(self._pattern_step())
                    pattern_steps_due -= 1
            curves.rating.append(self._mean(torch.stack(rating_losses)))
            if not math.isfinite(curves.rating[-1]):
                raise CannotTrainError("Training diverged. Lower learning_rate under [phine] in ridegraph.toml.")
            curves.pattern.append(self._mean(torch.stack(pattern_losses)) if pattern_losses else None)
            if isinstance(stop, int):
                curves.epochs = epoch
                progress(epoch, max_epochs)
                continue
            error = self._mean((predict(self._network, stop.rides, stop.rows)[:, 0].clamp(1, 5) - stop.rating) ** 2)
            if error < min(curves.validation, default=math.inf):
                curves.epochs = epoch
                for name, value in self._network.state_dict().items():
                    if not name.endswith(self._not_restored):
                        best_weights[name] = best_weights[name].copy_(value) if name in best_weights else value.clone()
            curves.validation.append(error)
            progress(epoch, min(curves.epochs + config.patience, max_epochs))
            if epoch - curves.epochs >= config.patience:
                break
        if best_weights:
            self._network.load_state_dict(best_weights, strict=False)
        return curves

    def _pattern_step(self) -> Tensor:
        return self._steps.pattern(next(self._pattern_batches))

    def _mean(self, values: Tensor) -> float:
        """Return the mean over all processes, so that they all stop together."""
        total, count = self._group.total(torch.stack([values.sum(), values.new_full((), len(values))])).tolist()
        return total / count


@torch.no_grad()
def predict(network: Phine, rides: RideTensors, rows: Tensor) -> Tensor:
    """Return the rating and the unhappy log-odds, [rows, 2], for these rows of `rides`."""
    network.eval()
    batches = ride_batches(rides, rows.split(_SCORED_AT_ONCE))
    return torch.cat([torch.stack(network(rides, batch), dim=1) for batch in batches])


def _epoch_batches(rows: int, steps: int, device: torch.device) -> list[Tensor]:
    """Return a shuffled pass in `steps` even batches, or several passes if one is too short to be worth validating."""
    passes = math.ceil(_MIN_EPOCH_STEPS / steps)
    return [part for _ in range(passes) for part in torch.randperm(rows, device=device).tensor_split(steps)]

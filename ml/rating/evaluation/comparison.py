"""Comparing several rating models on the same splits and seeds (the PHINE paper's Table III), with paired tests."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from torch_geometric.data import HeteroData

from ml.phine.config import MODELS, PhineConfig
from ml.promotion.gate import paired_test
from ml.rating.evaluation.held_out import Evaluation, evaluate, held_out_metrics
from ml.rating.fitting import Progress, RatingFitOptions
from ml.rating.split import RideSplit

SHARED_FIGURES = (  # figures of the test rides, whatever the model
    "test_rides",
    "unhappy_rides",
    "new_driver_rides",
    "never_rated_rides",
    "mse_of_mean",
    "mse_of_bias",
    "unhappy_brier_of_mean",
)


@dataclass(frozen=True)
class ModelTrial:
    """One model's results in a comparison.

    Attributes:
        scored: For each seed, the rated test rides of every split, with the split's number as `cut`.
        validation_mse: The mean over all its fits.
        seconds: The mean time of one fit and its test.
    """

    scored: list[pd.DataFrame]
    validation_mse: float
    seconds: float


@dataclass(frozen=True)
class ModelComparer:
    """Fits and tests models on the same splits and seeds.

    Attributes:
        splits: Each split, with the graph of its training rides.
        options: The options that all the models share, with the first seed.
        seeds: How many consecutive seeds to try.
        progress: Called with a trial's title, the fits done and their total.
    """

    splits: Sequence[tuple[RideSplit, HeteroData]]
    options: RatingFitOptions
    seeds: int
    progress: Progress

    def trial(self, title: str, model: str, **settings: Any) -> ModelTrial:
        """Fit and test `model` on every split and seed, with `settings` in place of those under `[phine]`."""
        options = replace(self.options, model=model, config=PhineConfig(**self.options.config.model_dump() | settings))
        seeds = self.seeds if MODELS[model].network or MODELS[model].trees else 1  # the others draw nothing
        started, scored = time.perf_counter(), []
        errors: list[float] = []
        for seed in range(options.seed, options.seed + seeds):
            parts = []
            for cut, (split, graph) in enumerate(self.splits):
                self.progress(title, len(errors), seeds * len(self.splits))
                result = _evaluate_quietly(split, graph, replace(options, seed=seed))
                parts.append(result.scored.assign(cut=cut))
                errors.append(result.model.choices.validation_mse)
            scored.append(pd.concat(parts, ignore_index=True))
        return ModelTrial(scored, float(np.mean(errors)), (time.perf_counter() - started) / len(errors))

    def figures(self, trial: ModelTrial, against: ModelTrial) -> dict[str, Any]:
        """Return a trial's row of the table: its metrics, and a paired test of its error `against` another trial's.

        Each metric is pooled over the splits, and then averaged over the seeds.
        """
        by_seed = pd.DataFrame([held_out_metrics(scored, self.options.config.unhappy_stars) for scored in trial.scored])
        figures = by_seed.astype(float).mean().to_dict() | {
            "mse_sd": by_seed["mse"].std() if len(by_seed) > 1 or self.seeds == 1 else 0.0,
            **paired_test(_errors(trial) - _errors(against), trial.scored[0]["passenger_id"]),
            "validation_mse": trial.validation_mse,
            "seconds": round(trial.seconds, 1),
        }
        return {name: _plain(name, value) for name, value in figures.items()}


def mse_by_cut(trial: ModelTrial) -> list[float]:
    """Return the trial's mean squared error on each split's test rides."""
    return _errors(trial).groupby(trial.scored[0]["cut"]).mean().tolist()


def _evaluate_quietly(split: RideSplit, graph: HeteroData, options: RatingFitOptions) -> Evaluation:
    return evaluate(split, lambda: graph, options, lambda stage, done, total: None)


def _errors(trial: ModelTrial) -> pd.Series:
    """Return each test ride's squared error, averaged over the seeds."""
    return sum((scored["predicted_rating"] - scored["rating"]) ** 2 for scored in trial.scored) / len(trial.scored)


def _plain(name: str, value: float) -> float | None:
    """Return a figure as JSON should hold it: None if it is missing, and a count of rides as a whole number."""
    if np.isnan(value):
        return None
    return int(value) if name.endswith("_rides") else float(value)

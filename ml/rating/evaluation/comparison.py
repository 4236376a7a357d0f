"""Several models on the same splits and seeds (the paper's Table III), with paired tests."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from torch_geometric.data import HeteroData

from ml.phine.config import MODELS, PhineConfig
from ml.promotion.gate import paired_test
from ml.rating.evaluation.held_out import evaluate, measure
from ml.rating.fitting import Progress, RatingFitOptions
from ml.rating.split import RideSplit

SHARED = (  # figures of the test rides, whatever the model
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
    scored: list[pd.DataFrame]  # for each seed, the rated test rides of every split, with their `cut`
    validation_mse: float
    seconds: float  # for one fit and its test


@dataclass(frozen=True)
class ModelComparer:
    """What the models of one comparison share."""

    splits: Sequence[tuple[RideSplit, HeteroData]]
    recipe: RatingFitOptions  # with the first seed
    seeds: int
    progress: Progress

    def trial(self, title: str, model: str, **settings: Any) -> ModelTrial:
        recipe = replace(self.recipe, model=model, config=PhineConfig(**self.recipe.config.model_dump() | settings))
        seeds = self.seeds if MODELS[model].network or MODELS[model].trees else 1  # the others draw nothing
        started, scored = time.perf_counter(), []
        errors: list[float] = []
        for seed in range(recipe.seed, recipe.seed + seeds):
            parts = []
            for cut, (split, graph) in enumerate(self.splits):
                self.progress(title, len(errors), seeds * len(self.splits))
                result = evaluate(split, [graph].pop, replace(recipe, seed=seed), lambda stage, done, total: None)
                parts.append(result.scored.assign(cut=cut))
                errors.append(result.choices.validation_mse)
            scored.append(pd.concat(parts, ignore_index=True))
        return ModelTrial(scored, float(np.mean(errors)), (time.perf_counter() - started) / len(errors))

    def figures(self, trial: ModelTrial, against: ModelTrial) -> dict[str, Any]:
        """Each figure is pooled over the splits, and then averaged over the seeds."""
        by_seed = pd.DataFrame([measure(scored, self.recipe.config.unhappy_stars) for scored in trial.scored])
        figures = by_seed.astype(float).mean().to_dict() | {
            "mse_sd": by_seed["mse"].std() if len(by_seed) > 1 or self.seeds == 1 else 0.0,
            **paired_test(_errors(trial) - _errors(against), trial.scored[0]["passenger_id"]),
            "validation_mse": trial.validation_mse,
            "seconds": round(trial.seconds, 1),
        }
        return {name: _plain(name, value) for name, value in figures.items()}


def mse_by_cut(trial: ModelTrial) -> list[float]:
    return _errors(trial).groupby(trial.scored[0]["cut"]).mean().tolist()


def _errors(trial: ModelTrial) -> pd.Series:
    return sum((scored["predicted_rating"] - scored["rating"]) ** 2 for scored in trial.scored) / len(trial.scored)


def _plain(name: str, value: float) -> float | None:
    return None if np.isnan(value) else int(value) if name.endswith("_rides") else float(value)

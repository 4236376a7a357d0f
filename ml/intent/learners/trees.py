"""Gradient-boosted trees (section 4.3)."""

from dataclasses import dataclass
from typing import Any, Self

import lightgbm
import numpy as np

from ml.intent.features.config import IntentConfig
from ml.intent.features.events import Array

_PATIENCE = 40


@dataclass(frozen=True)
class IntentTrees:
    booster: lightgbm.Booster

    @classmethod
    def fit(cls, training: tuple[Array, Array], stopping: tuple[Array, Array], config: IntentConfig, seed: int) -> Self:
        """Each pair is a table and its labels."""
        settings: dict[str, Any] = {
            "objective": "binary",
            "learning_rate": config.tree_learning_rate,
            "max_depth": config.tree_depth,
            "num_leaves": 2**config.tree_depth,
            "seed": seed % 2**31,
            "deterministic": True,
            "force_col_wise": True,
            "verbosity": -1,
        }
        if config.regularise_trees:
            # One passenger's samples are much alike, so a small leaf would learn that passenger by heart.
            settings |= {
                "min_data_in_leaf": int(np.clip(len(training[1]) // 200, 20, 300)),
                "lambda_l2": 20,
                "feature_fraction": 0.4,
                "bagging_fraction": 0.6,
                "bagging_freq": 1,
                "max_bin": 63,
                "early_stopping_round": _PATIENCE,
            }
        rows = lightgbm.Dataset(*training)
        return cls(lightgbm.train(settings, rows, config.trees, valid_sets=[rows.create_valid(*stopping)]))

    def logit(self, table: Array) -> Array:
        # Waking threads for one row costs more than the row does.
        return np.asarray(self.booster.predict(table, raw_score=True, num_threads=int(len(table) == 1)))

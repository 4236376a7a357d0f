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
    """LightGBM's trees for intent. Fed the LSTM's embedding, they are p'_u = GBDT(E_sq, F_non-sq) (equation 14)."""

    booster: lightgbm.Booster

    @classmethod
    def fit(cls, training: tuple[Array, Array], stopping: tuple[Array, Array], config: IntentConfig, seed: int) -> Self:
        """Boost the trees.

        Args:
            training: A table of [samples, columns], and its labels.
            stopping: The same for the samples whose loss stops the boosting early, if `config.regularise_trees` is set.
            config: The settings, of which those for trees are read.
            seed: The seed for sampling rows and columns.
        """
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
        """Return the log-odds of each row of a table of [samples, columns]."""
        # Waking threads for one row costs more than the row does. To LightGBM, 0 means its default number.
        return np.asarray(self.booster.predict(table, raw_score=True, num_threads=1 if len(table) == 1 else 0))

"""CausalML's and EconML's learners on some splits. `uplift.py` runs this in an environment that has them.

Each argument is the file of a split, which is replaced by the scores.
The meta-learners get small, slow trees, which do better on such weak signals than LightGBM's defaults.
"""

import sys
import warnings
from typing import Any

import numpy as np
from causalml.inference.meta import BaseRRegressor, BaseSClassifier, BaseTClassifier, BaseXClassifier
from econml.dr import DRLearner
from econml.grf import CausalForest
from joblib import parallel_config
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.dummy import DummyClassifier

_TREES: dict[str, Any] = {"num_leaves": 8, "learning_rate": 0.05, "min_child_samples": 100, "verbose": -1, "n_jobs": 1}


def main() -> None:
    warnings.simplefilter("ignore")
    with parallel_config(backend="sequential"):
        for file in sys.argv[1:]:
            np.savez(file, **_scores(dict(np.load(file))))


def _scores(split: dict[str, np.ndarray]) -> dict[str, Any]:
    x, w, y, test = (split[name] for name in ("x", "w", "y", "test"))
    chance, test_chance = np.full(len(x), w.mean()), np.full(len(test), w.mean())
    classifier, regressor = LGBMClassifier(**_TREES), LGBMRegressor(**_TREES)
    learners = {
        "CausalML S-learner": BaseSClassifier(classifier),
        "CausalML T-learner": BaseTClassifier(classifier),
        "CausalML X-learner": BaseXClassifier(outcome_learner=classifier, effect_learner=regressor),
        "CausalML R-learner": BaseRRegressor(regressor, random_state=0),
    }
    scores: dict[str, Any] = {}
    for name, learner in learners.items():
        learner.fit(X=x, treatment=w, y=y, p=chance)
        scores[name] = learner.predict(test, p=test_chance).ravel()
    doubly_robust = DRLearner(
        model_propensity=DummyClassifier(), model_regression=regressor, model_final=regressor, random_state=0
    )
    scores["EconML DR-learner"] = doubly_robust.fit(y, w, X=x).effect(test)
    forest = CausalForest(100, min_samples_leaf=50, max_features=0.5, random_state=0, n_jobs=1)
    scores["EconML causal forest"] = forest.fit(x, w, y).predict(test).ravel()
    return scores


if __name__ == "__main__":
    main()

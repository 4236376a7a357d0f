"""The uplift model: a cross-fitted R-learner on LightGBM.

A first model predicts the outcome m(x) without seeing the arms. What it leaves unexplained is then regressed on the
treatment w, whose chance p is known, by choosing the effect tau to minimise

    sum of ((y - m(x)) - (w - p) * tau(x))^2.

So the second model spends its splits on the effect alone, and a small holdout does not bias it. People are dealt into
five folds, and both m and tau of each person come from models that were fitted on the other folds.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import lightgbm
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel

from ml.errors import CannotTrainError
from ml.uplift.bins import AttributeBins
from ml.uplift.trial import Floats, Trial

_FOLDS = 5
_SLOPES = (0.05, 2.0)  # above 0, so that a model that found nothing still ranks, with scores close to the mean effect
_TREES: dict[str, Any] = {
    "bagging_fraction": 0.7,
    "bagging_freq": 1,
    "feature_fraction": 0.6,
    "feature_pre_filter": False,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}


@dataclass(frozen=True)
class HeldOut:
    """What models that never saw a member say of them. Each array has an entry for each row of the trial.

    Attributes:
        fold: The member's fold. Scores of different folds come from different models, and are not ranked together.
        residual: Their outcome less m(x), centred within their wave.
        uplift: Their predicted effect, before calibration.
        intent: The trial's own intent, or else their predicted outcome with no coupon.
    """

    fold: NDArray[np.intp]
    residual: Floats
    uplift: Floats
    intent: Floats


class EffectScale(BaseModel):
    """The line that turns the trees' output into extra outcomes, fitted on held-out people."""

    intercept: float
    slope: float
    is_binary: bool


@dataclass(frozen=True)
class UpliftModel:
    """Predicts what a coupon adds to a person's outcome, as the calibrated mean of the folds' models."""

    bins: AttributeBins
    boosters: list[lightgbm.Booster]
    scale: EffectScale

    def score(self, attributes: pd.DataFrame) -> Floats:
        """Return each row's uplift. `attributes` needs the columns in `bins.names`."""
        if not len(attributes):
            return np.empty(0)
        codes = self.bins.encode(attributes, self.boosters[0].num_feature())
        uplift = self.scale.intercept + self.scale.slope * np.mean([_predict(b, codes) for b in self.boosters], axis=0)
        return uplift.clip(-1, 1) if self.scale.is_binary else uplift

    def most_used(self) -> list[str]:
        """Return the attributes that the trees split on, by how much they reduced the loss."""
        gains = np.sum([booster.feature_importance("gain") for booster in self.boosters], axis=0)
        columns = self.bins.table.drop_duplicates("column")
        totals = pd.Series(gains[columns["column"]], columns["factor"]).groupby(level=0).sum()
        return list(totals[totals > 0].sort_values(ascending=False, kind="stable").index)

    def save(self, folder: Path) -> None:
        """Write the model's files into an existing folder."""
        self.bins.table.to_parquet(folder / "bins.parquet", index=False)
        (folder / "scale.json").write_text(self.scale.model_dump_json(), encoding="utf-8")
        for fold, booster in enumerate(self.boosters):
            (folder / f"effect-{fold}.txt").write_text(booster.model_to_string(), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read the model that `save` wrote into a folder."""
        texts = ((folder / f"effect-{fold}.txt").read_text(encoding="utf-8") for fold in range(_FOLDS))
        return cls(
            AttributeBins(pd.read_parquet(folder / "bins.parquet")),
            [lightgbm.Booster(model_str=text) for text in texts],
            EffectScale.model_validate_json((folder / "scale.json").read_bytes()),
        )


def fit_uplift(trial: Trial, seed: int) -> tuple[UpliftModel, HeldOut]:
    """Fit the model, and return it with the held-out predictions by which it can be judged.

    Raises:
        CannotTrainError: The outcome or the attributes do not vary.
    """
    if np.ptp(trial.outcome) == 0:
        raise CannotTrainError(f"Everyone in the trial has the outcome {trial.outcome[0]:g}. Check --outcome.")
    bins = AttributeBins.fit(trial.attributes, trial.person)
    if not bins.names:
        raise CannotTrainError(
            "Nothing that is known of the trial's people divides them into groups of 20 or more, so it cannot tell "
            "them apart. Add attributes or people; until then, choose passengers by intent."
        )
    codes, everyone = bins.encode(trial.attributes), np.ones(len(trial), bool)
    fold = (np.random.default_rng(seed).permutation(trial.person.max() + 1) % _FOLDS)[trial.person]
    settings = _TREES | {"seed": seed % 2**31}
    residual = trial.outcome - _expected_outcomes(trial, codes, fold, everyone, settings)
    residual -= trial.wave_mean(residual)
    intent = _expected_outcomes(trial, codes, fold, ~trial.treated, settings) if trial.intent is None else trial.intent

    surplus = trial.treated - trial.chance
    target, weight = residual / surplus, surplus**2
    growth = float(np.clip(np.sqrt(len(trial) / 20_000), 1, 4))  # a larger trial can support a finer model
    settings |= {"learning_rate": 0.03, "num_leaves": round(8 * growth)}
    settings |= {"min_data_in_leaf": int(np.clip(len(trial) // 50, 40, 1000))}
    boosters, uplift, centred = [], np.empty(len(trial)), np.empty(len(trial))
    for own in (fold == number for number in range(_FOLDS)):
        rows = lightgbm.Dataset(codes[~own], target[~own], weight=weight[~own])
        boosters.append(lightgbm.train(settings, rows, round(100 * growth)))
        uplift[own] = _predict(boosters[-1], codes[own])
        centred[own] = uplift[own] - np.average(uplift[own], weights=weight[own])
    slope = float(np.clip((weight * centred) @ target / (weight @ centred**2 + 1e-300), *_SLOPES))
    intercept = float(np.average(target - slope * uplift, weights=weight))
    scale = EffectScale(intercept=intercept, slope=slope, is_binary=trial.is_binary)
    return UpliftModel(bins, boosters, scale), HeldOut(fold, residual, uplift, intent)


def _expected_outcomes(
    trial: Trial, codes: np.ndarray, fold: NDArray[np.intp], teachers: NDArray[np.bool_], settings: dict[str, Any]
) -> Floats:
    """Predict each member's outcome, from those of the `teachers` who are in other folds."""
    settings = settings | {"objective": "binary" if trial.is_binary else "l2", "learning_rate": 0.08, "num_leaves": 12}
    settings |= {"min_data_in_leaf": int(np.clip(teachers.sum() // 200, 20, 500)), "lambda_l2": 10}
    expected = np.full(len(trial), trial.outcome[teachers].mean())
    for own in (fold == number for number in range(_FOLDS)):
        if (rows := teachers & ~own).sum() >= 2 * settings["min_data_in_leaf"]:
            booster = lightgbm.train(settings, lightgbm.Dataset(codes[rows], trial.outcome[rows]), 80)
            expected[own] = _predict(booster, codes[own])
    return expected


def _predict(booster: lightgbm.Booster, codes: np.ndarray) -> Floats:
    return np.asarray(booster.predict(codes))

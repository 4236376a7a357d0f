"""LightGBM for the rating and for the unhappy label. `--model lightgbm` and the trees of `best` share all of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any, Self

import lightgbm
import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import BaseModel

from ml.factors.featuriser import Targets

_OBJECTIVES = ("l2", "binary")
_MAX_ROUNDS = 500
_PATIENCE = 30
_TUNING_ROWS = 50_000  # the latest, on which a shape is chosen. Its rounds are then found on all
_SHAPES: list[dict[str, Any]] = [
    {"num_leaves": 4, "min_data_in_leaf": 40},
    {"num_leaves": 8, "min_data_in_leaf": 40, "extra_trees": True},
    {"num_leaves": 31, "min_data_in_leaf": 20},
]


class TreeChoice(BaseModel):
    """What tuning settles for one of the two outputs: LightGBM's settings for a tree's `shape`, and the `rounds`."""

    shape: dict[str, Any]
    residual: bool  # boosted from `TreeRows.start`, rather than from the overall mean
    rounds: int


@dataclass(frozen=True)
class TreeRows:
    """The rides as the trees read them.

    Attributes:
        table: [rows, columns], from `RatingFeaturiser.table`, and then any sketches of the embeddings.
        start: [rows, 2], the first estimate of the rating and of the unhappy log-odds.
        is_label: Which of the featuriser's columns hold categories rather than numbers.
    """

    table: NDArray[np.float32]
    start: NDArray[np.float32]  # [rows, 2]: from the linear model, or else the shrunk means
    is_label: list[bool]

    def dataset(self, targets: Targets, output: int, *, residual: bool, **options: Any) -> lightgbm.Dataset:
        """Return LightGBM's data set for one `output`: 0 for the rating, and 1 for the unhappy label.

        With `residual`, boosting begins from `start`. `options` go to `lightgbm.Dataset`.
        """
        labels = np.flatnonzero(self.is_label).tolist()
        start = self.start[:, output] if residual else None
        return lightgbm.Dataset(self.table, targets[:, output], init_score=start, categorical_feature=labels, **options)


def tune(
    train: tuple[TreeRows, Targets],
    validation: tuple[TreeRows, Targets],
    seed: int,
    progress: Callable[[int, int], None],
) -> list[TreeChoice]:
    """Return, for each output, the settings and the number of rounds with the least loss on the validation rides.

    Each shape of tree is tried both from the first estimate and from the overall mean.
    """
    rows, targets = train
    few = replace(rows, table=rows.table[-_TUNING_ROWS:], start=rows.start[-_TUNING_ROWS:]), targets[-_TUNING_ROWS:]
    candidates = list(product(range(len(_OBJECTIVES)), _SHAPES, (False, True)))
    found: list[list[tuple[float, TreeChoice]]] = [[] for _ in _OBJECTIVES]
    for done, (output, shape, residual) in enumerate(candidates, 1):
        found[output].append(_trial(few, validation, output, shape, seed, residual=residual))
        progress(done, len(candidates))
    chosen = [min(tried, key=lambda trial: trial[0])[1] for tried in found]
    if len(targets) <= _TUNING_ROWS:
        return chosen
    return [_trial(train, validation, i, own.shape, seed, residual=own.residual)[1] for i, own in enumerate(chosen)]


def _trial(
    train: tuple[TreeRows, Targets],
    validation: tuple[TreeRows, Targets],
    output: int,
    shape: dict[str, Any],
    seed: int,
    *,
    residual: bool,
) -> tuple[float, TreeChoice]:
    """Boost one candidate until it stops improving, and return its validation loss and its settings."""
    fitted = train[0].dataset(train[1], output, residual=residual)
    booster = lightgbm.train(
        _settings(output, shape, len(train[1]), seed),
        fitted,
        _MAX_ROUNDS,
        [validation[0].dataset(validation[1], output, residual=residual, reference=fitted)],
        callbacks=[lightgbm.early_stopping(_PATIENCE, verbose=False)],
    )
    (loss,) = booster.best_score["valid_0"].values()
    return loss, TreeChoice(shape=shape, residual=residual, rounds=max(booster.best_iteration, 1))


@dataclass(frozen=True)
class BoostedTrees:
    """A seed ensemble of LightGBM models, each member with a booster for the rating and one for the unhappy label."""

    choices: list[TreeChoice]
    members: list[list[lightgbm.Booster]]  # by seed, then by output

    @classmethod
    def fit(cls, rows: TreeRows, targets: Targets, choices: list[TreeChoice], seeds: list[int]) -> Self:
        """Fit a member for each seed, with the `choices` that `tune` made."""

        def booster(output: int, choice: TreeChoice, seed: int) -> lightgbm.Booster:
            fitted = rows.dataset(targets, output, residual=choice.residual)
            return lightgbm.train(_settings(output, choice.shape, len(targets), seed), fitted, choice.rounds)

        return cls(choices, [[booster(*choice, seed) for choice in enumerate(choices)] for seed in seeds])

    def outputs(self, rows: TreeRows, only: Sequence[int] = (0, 1)) -> NDArray[np.float32]:
        """Return ratings and unhappy log-odds, [members, rows, 2], or `only` one of them (0 or 1) in the last axis."""
        options: dict[str, Any] = {"raw_score": True, "num_threads": torch.get_num_threads()}
        table = np.ascontiguousarray(rows.table)
        raw = np.array([[member[output].predict(table, **options) for output in only] for member in self.members])
        start = rows.start * [choice.residual for choice in self.choices]
        return (raw.transpose(0, 2, 1) + start[:, list(only)]).astype(np.float32)

    def save(self, folder: Path) -> None:
        """Write each booster into `folder`, in LightGBM's text format."""
        for i, member in enumerate(self.members):
            for output, booster in enumerate(member):
                _file(folder, i, output).write_text(booster.model_to_string(), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path, choices: list[TreeChoice], members: int) -> Self:
        """Read the boosters of so many `members` that `save` wrote."""

        def booster(member: int, output: int) -> lightgbm.Booster:
            return lightgbm.Booster(model_str=_file(folder, member, output).read_text(encoding="utf-8"))

        return cls(choices, [[booster(i, output) for output in range(len(choices))] for i in range(members)])


def _settings(output: int, shape: dict[str, Any], rows: int, seed: int) -> dict[str, Any]:
    return shape | {
        "objective": _OBJECTIVES[output],
        "learning_rate": 0.05 if rows < 50_000 else 0.1,
        "feature_fraction": 0.5,
        "bagging_fraction": 0.7,
        "bagging_freq": 1,
        "lambda_l2": 10,
        "cat_smooth": 30,
        "max_bin": 63,
        "bin_construct_sample_cnt": 25_000,
        "seed": seed % 2**31,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": torch.get_num_threads(),
        "verbosity": -1,
    }


def _file(folder: Path, member: int, output: int) -> Path:
    return folder / f"trees-{member}-{('rating', 'unhappy')[output]}.txt"

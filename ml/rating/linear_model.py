"""A penalised linear model over all factors. It is `--model linear`, and what the networks learn the residual of."""

import warnings
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from scipy.special import logit
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import ElasticNetCV, LogisticRegressionCV
from sklearn.model_selection import BaseCrossValidator, KFold, StratifiedKFold

from ml.factors.featuriser import Targets

Floats = NDArray[np.float64]
MAX_ROWS = 50_000  # to fit on; more would not move a few hundred coefficients
_MAX_LABELS = 30
_KNOTS = np.linspace(0.01, 0.99, 21)
_FOLDS = 4
_STRENGTHS = np.logspace(-3.5, -0.5, 7)  # the logistic regression's C: larger is a weaker penalty


class LinearTerm(BaseModel):
    """One column's part in the rating and in the unhappy log-odds: straight between knots, and level outside them."""

    column: int
    knots: list[float]
    heights: list[list[float]]  # at each knot, and last for a missing value

    def read(self, values: NDArray[np.float32]) -> Floats:
        """Return the term's part in both outputs, [rows, 2], for its column's `values` [rows]."""
        return _read(values, np.array(self.knots), np.array(self.heights))


class LinearModel(BaseModel):
    """Predicts the rating and the unhappy log-odds, each as an intercept plus one term for each column."""

    intercept: tuple[float, float]
    terms: list[LinearTerm] = []

    @classmethod
    def constant(cls, targets: Targets) -> Self:
        """Return the model that predicts the mean rating and the overall share of unhappy rides."""
        rating, unhappy = targets.mean(axis=0)
        return cls(intercept=(rating, logit(np.clip(unhappy, 1e-4, 1 - 1e-4))))

    @classmethod
    def fit(cls, table: NDArray[np.float32], is_label: list[bool], targets: Targets) -> Self:
        """Fit an elastic net to the rating and a logistic regression to the unhappy label.

        Both choose their penalty by cross-validation. An output that varies too little to be fitted stays constant.

        Args:
            table: [rows, columns], from `RatingFeaturiser.table`.
            is_label: Which columns hold categories rather than numbers.
            targets: [rows, 2], the rating and whether it is an unhappy one.
        """
        table = np.asfortranarray(table)
        varied = [i for i, values in enumerate(table.T) if len(np.unique(values)) > 1]
        if not varied:
            return cls.constant(targets)
        bases = [_label_basis(table[:, i]) if is_label[i] else _number_basis(table[:, i]) for i in varied]
        design = np.hstack([_read(table[:, i], *basis) for i, basis in zip(varied, bases, strict=True)])
        weights = np.zeros((design.shape[1], 2))
        intercept = list(cls.constant(targets).intercept)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            if targets[:, 0].std() > 0:
                folds = _folds(KFold(_FOLDS), targets[:, 0])
                net = ElasticNetCV(l1_ratio=0.2, alphas=12, eps=0.005, cv=folds, tol=1e-3).fit(design, targets[:, 0])
                weights[:, 0], intercept[0] = net.coef_, net.intercept_
            if np.bincount(targets[:, 1].astype(int), minlength=2).min() >= 2 * _FOLDS:
                folds = _folds(StratifiedKFold(_FOLDS), targets[:, 1])
                logistic = LogisticRegressionCV(
                    Cs=_STRENGTHS, l1_ratios=[0], cv=folds, scoring="neg_log_loss", use_legacy_attributes=False
                ).fit(design, targets[:, 1])
                weights[:, 1], intercept[1] = logistic.coef_[0], logistic.intercept_[0]
        parts = np.split(weights, np.cumsum([basis.shape[1] for _, basis in bases])[:-1])
        terms = [
            LinearTerm(column=i, knots=knots.tolist(), heights=(basis @ part).tolist())
            for i, (knots, basis), part in zip(varied, bases, parts, strict=True)
        ]
        return cls(intercept=(intercept[0], intercept[1]), terms=terms)

    def outputs(self, table: NDArray[np.float32]) -> NDArray[np.float32]:
        """Return the rating and the unhappy log-odds, [rows, 2]."""
        total = np.tile(self.intercept, (len(table), 1))
        for term in filter(lambda term: np.any(term.heights), self.terms):
            total += term.read(table[:, term.column])
        return total.astype(np.float32)

    def moved(
        self, outputs: NDArray[np.float32], old: NDArray[np.float32], new: NDArray[np.float32]
    ) -> NDArray[np.float32]:
        """Return the outputs for the table `new`, given those for `old`, which differs from it in few columns."""
        differs = (old.view(np.int32) != new.view(np.int32)).any(axis=0)  # by their bits, so that NaN equals NaN
        terms = (term for term in self.terms if differs[term.column])
        return (outputs + sum(t.read(new[:, t.column]) - t.read(old[:, t.column]) for t in terms)).astype(np.float32)


def _folds(splitter: BaseCrossValidator, target: Floats) -> list[tuple[NDArray[np.int64], NDArray[np.int64]]]:
    """Return the rows to fit and to judge a penalty on, for each fold. With `MAX_ROWS`, the latest fold is enough."""
    folds = list(splitter.split(target, target))
    return folds if len(target) < MAX_ROWS else folds[-1:]


def _read(values: NDArray[np.float32], knots: Floats, heights: Floats) -> Floats:
    """[values, columns of heights]: `np.interp` for every column with one search, which counts the knots passed."""
    values = np.ascontiguousarray(values)
    missing, passed = np.isnan(values), np.zeros(len(values), np.uint8)
    for knot in knots[1:].astype(np.float32):  # the knots are values of the table, so nothing is rounded
        passed += values >= knot
    slopes = np.zeros_like(heights)
    slopes[:-2] = np.diff(heights[:-1], axis=0) / np.diff(knots)[:, None]
    beyond = np.where(missing, 0, (values - knots[passed]).clip(0, knots[-1] - knots[0]))
    passed[missing] = len(knots)
    return heights.take(passed, axis=0) + slopes.take(passed, axis=0) * beyond[:, None]


def _number_basis(values: NDArray[np.float32]) -> tuple[Floats, Floats]:
    """Return a number's knots, and three features at each: the value, its rank, and whether it is missing.

    Ranks suit counts, where 0 to 3 matters more than 50 to 90.
    """
    known = np.sort(values[~np.isnan(values)]).astype(np.float64)
    knots = np.unique(np.quantile(known, _KNOTS, method="nearest"))
    if len(knots) == 1:  # a rare flag
        knots = np.unique([known.min(), known.max()])
    ranks = (np.searchsorted(known, knots) + np.searchsorted(known, knots, side="right") + 1) / 2
    basis = np.zeros((len(knots) + 1, 3))
    for i, view in enumerate((knots, ranks)):
        seen = np.interp(known, knots, view)
        basis[:-1, i] = (view - seen.mean()) / (seen.std() or 1)
    basis[-1, 2] = 1
    return knots, basis


def _label_basis(positions: NDArray[np.float32]) -> tuple[Floats, Floats]:
    """Return knots and one-hot features for the commonest labels. The others, and a missing one, add nothing."""
    count = min(int(np.nanmax(positions)) + 1, _MAX_LABELS)
    return np.arange(count + 1.0), np.eye(count + 2, count)

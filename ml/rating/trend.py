"""A penalised linear model over all factors. It is `--model linear`, and what the networks learn the residual of."""

import warnings
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from scipy.special import logit
from scipy.stats import rankdata
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import ElasticNetCV, LogisticRegression
from sklearn.model_selection import GridSearchCV

from ml.rating.features import Targets

Floats = NDArray[np.float64]
_MAX_ROWS = 50_000  # the latest; more would not move a few hundred coefficients
_MAX_LABELS = 30
_KNOTS = np.linspace(0.01, 0.99, 21)
_FOLDS = 4


class Term(BaseModel):
    """One column's part in the rating and in the log-odds of an unhappy one: straight between knots, level outside."""

    column: int
    knots: list[float]
    heights: list[list[float]]  # at each knot, and last for a missing value


class Trend(BaseModel):
    intercept: tuple[float, float]
    terms: list[Term] = []

    @classmethod
    def constant(cls, targets: Targets) -> Self:
        rating, unhappy = targets.mean(axis=0)
        return cls(intercept=(rating, logit(np.clip(unhappy, 1e-4, 1 - 1e-4))))

    @classmethod
    def fit(cls, table: NDArray[np.float32], is_label: list[bool], targets: Targets) -> Self:
        table, targets = table[-_MAX_ROWS:], targets[-_MAX_ROWS:]
        varied = [i for i, values in enumerate(table.T) if len(np.unique(values)) > 1]
        if not varied:
            return cls.constant(targets)
        bases = [_label_basis(table[:, i]) if is_label[i] else _number_basis(table[:, i]) for i in varied]
        design = np.hstack([_read(table[:, i], *basis) for i, basis in zip(varied, bases, strict=True)])
        weights = np.zeros((design.shape[1], 2))
        intercept = list(cls.constant(targets).intercept)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            if targets[:, 0].std() > 0:
                net = ElasticNetCV(l1_ratio=0.2, alphas=12, eps=0.005, cv=_FOLDS, tol=1e-3).fit(design, targets[:, 0])
                weights[:, 0], intercept[0] = net.coef_, net.intercept_
            if np.bincount(targets[:, 1].astype(int), minlength=2).min() >= 2 * _FOLDS:
                strengths = {"C": np.logspace(-3.5, -0.5, 7)}
                search = GridSearchCV(LogisticRegression(), strengths, scoring="neg_log_loss", cv=_FOLDS)
                odds = search.fit(design, targets[:, 1]).best_estimator_
                weights[:, 1], intercept[1] = odds.coef_[0], odds.intercept_[0]
        parts = np.split(weights, np.cumsum([basis.shape[1] for _, basis in bases])[:-1])
        terms = [
            Term(column=i, knots=knots.tolist(), heights=(basis @ part).tolist())
            for i, (knots, basis), part in zip(varied, bases, parts, strict=True)
        ]
        return cls(intercept=(intercept[0], intercept[1]), terms=terms)

    def outputs(self, table: NDArray[np.float32]) -> NDArray[np.float32]:
        """[rows, 2]: the rating, and the log-odds that it is an unhappy one."""
        total = np.tile(self.intercept, (len(table), 1))
        for term in self.terms:
            total += _read(table[:, term.column], np.array(term.knots), np.array(term.heights))
        return total.astype(np.float32)


def _read(values: NDArray[np.float32], knots: Floats, heights: Floats) -> Floats:
    known = np.column_stack([np.interp(values, knots, column) for column in heights[:-1].T])
    return np.where(np.isnan(values)[:, None], heights[-1], known)


def _number_basis(values: NDArray[np.float32]) -> tuple[Floats, Floats]:
    """The value, its rank, and whether it is missing. Ranks suit counts, where 0 to 3 matters more than 50 to 90."""
    known = values[~np.isnan(values)].astype(np.float64)
    knots = np.unique(np.quantile(known, _KNOTS, method="nearest"))
    if len(knots) == 1:  # a rare flag
        knots = np.unique([known.min(), known.max()])
    ranks = np.interp(knots, np.sort(known), rankdata(np.sort(known)))
    basis = np.zeros((len(knots) + 1, 3))
    for i, view in enumerate((knots, ranks)):
        seen = np.interp(known, knots, view)
        basis[:-1, i] = (view - seen.mean()) / (seen.std() or 1)
    basis[-1, 2] = 1
    return knots, basis


def _label_basis(positions: NDArray[np.float32]) -> tuple[Floats, Floats]:
    """One-hot for the commonest labels, which come first. The others, and a missing one, add nothing."""
    count = min(int(np.nanmax(positions)) + 1, _MAX_LABELS)
    return np.arange(count + 1.0), np.eye(count + 2, count)

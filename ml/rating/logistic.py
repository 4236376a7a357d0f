"""Logistic regression with its penalty chosen by cross-validation, every fold and penalty in one descent.

It solves what scikit-learn's `GridSearchCV(LogisticRegression())` does, whose many separate fits would take a third of
a small training.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.model_selection import StratifiedKFold

Floats = NDArray[np.float64]


def tuned_logistic(design: Floats, label: Floats, strengths: Floats, folds: int) -> tuple[Floats, float]:
    """The weights and the intercept. `strengths` are the values of C to try: larger is a weaker penalty."""
    centre = design.mean(axis=0)
    centred = design - centre
    axes = np.linalg.eigh(centred.T @ centred).eigenvectors  # a rotation leaves the penalty as it is
    columns = np.column_stack([centred @ axes, np.ones(len(design))])
    held_out = np.zeros((len(design), folds), bool)
    for fold, (_, rows) in enumerate(StratifiedKFold(folds).split(design, label)):
        held_out[rows, fold] = True
    held_out = held_out.repeat(len(strengths), axis=1)
    tried = _fit(columns, label, ~held_out, np.tile(strengths, folds))
    losses = (_log_loss(columns @ tried, label) * held_out).sum(axis=0) / held_out.sum(axis=0)
    best = strengths[[losses.reshape(folds, -1).mean(axis=0).argmin()]]
    chosen = _fit(columns, label, np.ones((len(design), 1), bool), best)[:, 0]
    weights = axes @ chosen[:-1]
    return weights, float(chosen[-1] - centre @ weights)


def _fit(columns: Floats, label: Floats, used: NDArray[np.bool_], strengths: Floats) -> Floats:
    """[columns, fits]. `used` is [rows, fits], and the last column is the intercept's."""
    share = label.mean()
    penalty = np.outer(np.arange(columns.shape[1]) < columns.shape[1] - 1, 1 / strengths)
    # In these units every fit starts as a round bowl, so that all of them end within a few steps.
    unit = (np.outer((columns**2).mean(axis=0), share * (1 - share) * used.sum(axis=0)) + penalty) ** -0.5

    def objective(scaled: Floats) -> tuple[float, Floats]:
        weights = scaled.reshape(unit.shape) * unit
        odds = columns @ weights
        loss = (_log_loss(odds, label) * used).sum() + (penalty * weights**2).sum() / 2
        slope = columns.T @ ((expit(odds) - label[:, None]) * used) + penalty * weights
        return loss, (slope * unit).ravel()

    start = np.zeros_like(unit)
    start[-1] = logit(share) / unit[-1]
    found = minimize(objective, start.ravel(), jac=True, method="L-BFGS-B", options={"gtol": 0.003, "ftol": 0})
    return found.x.reshape(unit.shape) * unit


def _log_loss(odds: Floats, label: Floats) -> Floats:
    return np.log1p(np.exp(-np.abs(odds))) + np.maximum(odds, 0) - label[:, None] * odds

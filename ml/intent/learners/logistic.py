"""Logistic regression: for calibration (Platt scaling), the filter, and the baselines of one input."""

from typing import Self

import numpy as np
from pydantic import BaseModel
from sklearn.linear_model import LogisticRegression

from ml.intent.features.events import Array


class Logistic(BaseModel):
    """The coefficients of a scikit-learn logistic regression, kept as plain numbers so that they are stored as JSON."""

    weights: list[float]
    intercept: float

    @classmethod
    def fit(cls, table: Array, label: Array, weight: Array) -> Self:
        """Fit on a table of [samples, columns], with a boolean label and a weight for each sample.

        Half a sample of each label is added at the centre, so that a fit exists whatever the labels are.
        """
        centre = np.tile(table.sum(axis=0, dtype=np.float64) / max(len(table), 1), (2, 1))
        fitted = LogisticRegression(solver="newton-cholesky", tol=1e-8).fit(
            np.vstack([table, centre]), np.append(label, [False, True]), np.append(weight, [0.5, 0.5])
        )
        return cls(weights=fitted.coef_[0].tolist(), intercept=fitted.intercept_[0])

    def logit(self, table: Array) -> Array:
        """Return the log-odds of each row: table @ weights + intercept."""
        return table @ np.array(self.weights) + self.intercept

"""A rating as the sum of who gave it, who drove, the kind of ride and the period, fitted by ridge regression.

Shrinking each person's effect would leave part of a newcomer's strictness to be blamed on the period. So each
passenger's and each driver's share of ratings in the later period is a term too (Mundlak's device). The period's effect
then rests on the people who are in both periods.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from ml.history.asof import Floats, Ints
from ml.insights.differences import passenger_numbers

CAUSES = ("raters", "drivers", "rides", "other")
# Each effect is fitted as if it also had so many ratings that showed nothing.
_PASSENGER_STRENGTH, _DRIVER_STRENGTH, _KIND_STRENGTH, _SHARE_STRENGTH = 2.0, 15.0, 30.0, 0.5


@dataclass(frozen=True)
class AdditiveModel:
    """The terms of the regression, which can be fitted with any weights on the ratings.

    Attributes:
        terms: [ratings, terms].
        strength: [terms], the ridge penalty.
        cause: [terms], each one's position in `CAUSES`.
        passenger: [ratings], who gave each, or -1 if that is not known.
    """

    terms: sparse.csr_array
    strength: Floats
    cause: Ints
    passenger: Ints

    @classmethod
    def of(cls, rated: pd.DataFrame, kinds: pd.DataFrame) -> Self:
        """Set up the terms for these rated rides, given their `ride_kinds`."""
        is_after, is_named = rated["is_after"].to_numpy(float), rated["passenger_id"].notna().to_numpy()
        passenger, driver = passenger_numbers(rated["passenger_id"]), pd.factorize(rated["driver_id"])[0]

        def later_share(owner: Ints) -> Floats:
            return (np.bincount(owner, is_after) / np.bincount(owner))[owner] - is_after.mean()

        blocks = [
            ("other", 1e-6, np.column_stack([np.ones(len(rated)), is_after - is_after.mean()])),
            ("raters", _SHARE_STRENGTH, (later_share(passenger) * is_named)[:, None]),
            ("raters", _PASSENGER_STRENGTH, _one_hot(passenger, is_named)),
            ("drivers", _SHARE_STRENGTH, later_share(driver)[:, None]),
            ("drivers", _DRIVER_STRENGTH, _one_hot(driver)),
            *(("rides", _KIND_STRENGTH, _one_hot(codes.to_numpy())) for _, codes in kinds.items()),
        ]
        causes, strengths, matrices = zip(*blocks, strict=True)
        widths = [matrix.shape[1] for matrix in matrices]
        terms = sparse.hstack([sparse.csr_array(matrix) for matrix in matrices], format="csr")
        cause = np.repeat([CAUSES.index(name) for name in causes], widths)
        return cls(terms, np.repeat(strengths, widths), cause, np.where(is_named, passenger, -1))

    def fit(self, stars: Floats, weights: Floats, start: Floats | None = None) -> Floats:
        """Return the terms' coefficients, by conjugate gradients from `start`. `stars` should be centred."""
        terms, across, size = self.terms, self.terms.T, len(self.strength)
        normal = LinearOperator(
            (size, size), lambda x: across @ (weights * (terms @ x)) + self.strength * x, dtype=float
        )
        scaling = sparse.diags_array(1 / (self._squares @ weights + self.strength))
        return cg(normal, across @ (weights * stars), start, rtol=1e-3, maxiter=500, M=scaling)[0]

    @cached_property
    def _squares(self) -> sparse.csc_array:
        return self.terms.T.power(2)

    def surprises(self, stars: Floats, coefficients: Floats) -> Floats:
        """Return how far each rating lies from what the others lead one to expect.

        A residual alone would understate that, since the rating has pulled its own passenger's effect towards itself.
        """
        ratings = np.bincount(self.passenger + 1)[self.passenger + 1]
        leverage = np.where(self.passenger >= 0, 1 / (ratings + _PASSENGER_STRENGTH), 0)
        return (stars - self.terms @ coefficients) / (1 - leverage)

    def by_cause(self, contrast: Floats, coefficients: Floats) -> Floats:
        """Split the fitted ratings' sum, weighted by `contrast` [ratings], among the `CAUSES`."""
        return np.bincount(self.cause, (contrast @ self.terms) * coefficients, len(CAUSES)).astype(float)


def _one_hot(codes: Ints, present: np.ndarray | None = None) -> sparse.csr_array:
    values = np.ones(len(codes)) if present is None else present.astype(float)
    return sparse.csr_array((values, (np.arange(len(codes), dtype=np.int32), codes.astype(np.int32))))

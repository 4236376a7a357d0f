"""Sizing a trial before any money is spent: the people and waves that a lift needs, and what a budget can detect."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ml.cohorts.design import POWER, control_size, detectable_lift, power, size_for_budget
from ml.cohorts.report import FEWEST_PEOPLE

HOLDOUTS = (0.1, 0.3, 0.5, 0.65, 0.8)  # beyond four controls for each coupon, the error falls by under 11%
_MOST_WAVES = 10**9


@dataclass(frozen=True)
class TrialShape:
    """A trial of so many `waves`, each of `size` members, of whom the share `holdout` are controls."""

    size: int
    holdout: float
    waves: int

    @property
    def control(self) -> int:
        """The controls of all the waves."""
        return control_size(self.size, self.holdout) * self.waves

    @property
    def coupons(self) -> int:
        """The treated members of all the waves."""
        return self.size * self.waves - self.control


@dataclass(frozen=True)
class Audience:
    """Those who could be in a wave. Entry i of each array describes a wave of i + 1 members.

    Attributes:
        rates: The share of its members who would ride with no coupon.
        explained: The variance of their chances of riding that their habits explain, which adjustment can remove.
    """

    rates: NDArray[np.float64]
    explained: NDArray[np.float64]

    @classmethod
    def of(cls, by_habit: NDArray[np.float64], ranked: NDArray[np.float64] | None = None) -> Self:
        """Describe the waves that could be drawn from some passengers.

        Args:
            by_habit: Each passenger's chance of riding, judged by their habits.
            ranked: Their chances by a model, if a wave takes the likeliest. Both arrays are then in that order.
        """
        if ranked is None:
            return cls(np.full(len(by_habit), by_habit.mean()), np.full(len(by_habit), by_habit.var()))
        sizes = np.arange(1, len(ranked) + 1)
        explained = (by_habit**2).cumsum() / sizes - (by_habit.cumsum() / sizes) ** 2
        return cls(ranked.cumsum() / sizes, explained.clip(0))

    def __len__(self) -> int:
        return len(self.rates)

    def detectable(self, shape: TrialShape, *, adjusted: bool = False) -> float | None:
        """Return the least lift that a trial finds with `POWER`, or None if it is too small to find any."""
        if min(shape.coupons, shape.control) < FEWEST_PEOPLE:
            return None
        explained = self.explained[shape.size - 1] * adjusted
        return detectable_lift(self.rates[shape.size - 1], shape.coupons, shape.control, explained)

    def shape_for_lift(self, lift: float, holdout: float, *, adjusted: bool = False) -> TrialShape | None:
        """Return the trial with the fewest waves, and then the fewest members, that finds `lift` with `POWER`.

        None means that no trial can, as when the lift would take the share who ride above 1.
        """

        def is_enough(size: int, waves: int) -> bool:
            shape, rate = TrialShape(size, holdout, waves), self.rates[size - 1]
            if min(shape.coupons, shape.control) < FEWEST_PEOPLE or rate + lift >= 1:
                return False
            return power(rate, lift, shape.coupons, shape.control, self.explained[size - 1] * adjusted) >= POWER

        if not is_enough(len(self), _MOST_WAVES):
            return None
        waves = 1 + bisect_left(range(1, _MOST_WAVES), True, key=lambda waves: is_enough(len(self), waves))
        size = 1 + bisect_left(range(1, len(self)), True, key=lambda size: is_enough(size, waves))
        return TrialShape(size, holdout, waves)

    def shape_for_budget(self, budget: float, cost: float, holdout: float) -> TrialShape:
        """Return the trial that spends the budget in the fewest waves of equal size."""
        per_wave = TrialShape(len(self), holdout, 1).coupons
        waves = max(math.ceil(math.floor(budget / cost * (1 + 1e-12)) / per_wave), 1)
        return TrialShape(size_for_budget(budget / waves, cost, holdout, len(self)), holdout, waves)

    def best_for_budget(self, shapes: list[TrialShape]) -> TrialShape:
        """Return the most sensitive of a budget's trials, among those that take no more waves than an even split."""
        most_waves = min(shapes, key=lambda shape: abs(shape.holdout - 0.5)).waves
        quick = [shape for shape in shapes if shape.waves <= most_waves]
        return min(quick, key=lambda shape: self.detectable(shape) or math.inf)


def larger_holdout(rate: float, treated: int, control: int, spare: int) -> TrialShape | None:
    """Return a wave with the same coupons and more controls, or None unless it would detect a lift a tenth smaller.

    `spare` counts the candidates who qualified and were not taken.
    """
    holdout = min(math.floor(20 * (control + spare) / (treated + control + spare)) / 20, HOLDOUTS[-1])
    shape = TrialShape(size_for_budget(treated, 1, holdout, treated + control + spare), holdout, 1)
    now, then = detectable_lift(rate, treated, control), detectable_lift(rate, shape.coupons, shape.control)
    return shape if then and then < 0.9 * (now or math.inf) else None

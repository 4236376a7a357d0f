"""Measuring how far changes to the factors move the predicted rating, on a sample of rides, with an interval."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ml.factors.ride_factors import Factor, FactorChange, Factors
from ml.insights.differences import passenger_numbers
from ml.rating.explain.what_if import RATING, what_if
from ml.rating.model import RatingModel

Moves = NDArray[np.float32]  # [members + 1, rows]. The last row is the trees' move less the networks'


class MoveMeter:
    """Up to `ofat_rides` of some rides, chosen at random, on which a model's predictions are watched.

    Attributes:
        rows: Their positions among all the rides.
        unseen_error: The standard error that one run cannot show, as a share of a move. It comes from settings that
            validation chose narrowly, above all whether the trees start from the linear model.
    """

    def __init__(
        self,
        model: RatingModel,
        factors: Factors,
        random: np.random.Generator,
        progress: Callable[[int, int], None],
        unseen_error: float,
    ) -> None:
        ride = pd.factorize(factors.ids["ride_id"])[0]
        self.rows = np.flatnonzero(random.permutation(ride.max() + 1)[ride] < model.config.ofat_rides)
        self.unseen_error = unseen_error
        self._model, self._sample, self._progress = model, factors.take(self.rows), progress
        self._passenger = passenger_numbers(self._sample.ids["passenger_id"])

    def moves(self, changes: Sequence[FactorChange]) -> NDArray[np.float32]:
        """Return how far each change moves the predicted ratings: `Moves` for each."""
        return what_if(self._model, self._sample, changes, RATING, self._progress, with_gap=True)

    def size(self, moved: Moves, name: str = "stars") -> dict[str, float]:
        """Return the mean size of a move under `name`, with a 95% interval for what another training would give.

        The error has three parts beside `unseen_error`. One is which rides were sampled, clustered by passenger. One is
        how far the ensemble's members disagree about each ride's move. One is validation's choice between the networks
        and the trees, taken as a quarter of the gap between their answers. The other training errs as much, which
        doubles the variance.
        """
        members, move, gap = moved[:-1], mean_move(moved).astype(float), moved[-1]
        sizes, share = np.abs(move), self._model.choices.blend.tree_shares[RATING]
        mean = float(sizes.mean())
        variance = (np.bincount(self._passenger, sizes - mean) ** 2).sum() / len(sizes) ** 2
        if len(members) > 1:
            variance += members.var(axis=0, ddof=1, dtype=float).mean() / len(members)
        variance += ((np.abs(move + (1 - share) * gap).mean() - np.abs(move - share * gap).mean()) / 4) ** 2
        variance += (self.unseen_error * mean) ** 2
        margin = 1.96 * float(2 * variance) ** 0.5
        return {name: mean, f"{name}_low": max(mean - margin, 0.0), f"{name}_high": mean + margin}


def mean_move(moved: Moves) -> NDArray[np.float32]:
    """Return how far each ride's prediction moved, which is the mean over the members."""
    return moved[:-1].mean(axis=0)


def name_columns(factor: Factor, prefix: str = "") -> dict[str, object]:
    """Return the columns that name a factor in a table."""
    return {f"{prefix}factor": factor[1], f"{prefix}entity": factor[0]}


def with_sensitivity(ranking: pd.DataFrame) -> pd.DataFrame:
    """Return a ranking with the largest `stars` first, and with them as a share of the largest: the `sensitivity`."""
    ranking = ranking.sort_values("stars", ascending=False, kind="stable", ignore_index=True)
    largest, margins = ranking["stars"].max() or 1, ranking["stars_high"] - ranking["stars"]
    share = ranking["stars"] / largest
    margin = np.hypot(margins, share * margins[0] * (ranking.index > 0)) / largest  # the largest is uncertain too
    ranking.insert(2, "sensitivity", share)
    return ranking.assign(sensitivity_low=(share - margin).clip(lower=0), sensitivity_high=share + margin)

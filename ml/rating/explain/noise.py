"""Telling the factors that bear on real ratings from those that a model has only fitted noise with.

A model moves a little with every column that it was given, so its own predictions cannot tell. Two tests on the ratings
can, and a group of factors need pass only one. A regression on all the groups finds a steady effect, even a weak one.
Small boosted trees, fitted on some people and judged on others, find effects of any shape.
"""

from collections.abc import Iterator
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats

from ml.factors.ride_factors import Factor, FactorChange, Factors
from ml.history.distance import trip_km
from ml.insights.differences import passenger_numbers
from ml.rating.explain.factor_groups import FactorGroup, GroupRedraws
from ml.rating.explain.factor_kinds import kind_of

CLEAR = 3.0  # standard errors: more than the usual 2, since there are two tests for each of many groups
_LABELS_TESTED = 6  # the commonest of a factor
_FOLDS, _ROUNDS = 4, 100
_LEAST_RATINGS, _MOST_RATINGS, _MOST_REDRAWS = 40, 16_000, 4
_TREES = {
    "num_leaves": 6,
    "learning_rate": 0.06,
    "min_data_in_leaf": 20,
    "lambda_l2": 10,
    "max_bin": 31,
    "cat_smooth": 30,
}
_REPEATABLE = {"deterministic": True, "force_col_wise": True, "num_threads": 1, "verbosity": -1}
_PLACES = [("spot", f"{end}_{axis}") for end in ("start", "end") for axis in ("lat", "lon")]


def evidence(factors: Factors, ratings: pd.Series, redraws: GroupRedraws) -> list[float]:
    """Return, for each of the groups, how clearly it bears on the ratings, in standard errors. No seed affects it.

    Evidence is counted in passengers. That for a driver's attribute is counted in drivers, since an age that only one
    driver has would stand in for them.

    Args:
        factors: The rides that `redraws` was made from.
        ratings: Their ratings, with NaN for none.
        redraws: The groups.
    """
    rows = np.flatnonzero(ratings.notna())
    rows = rows[:: 1 + len(rows) // _MOST_RATINGS]
    if len(rows) < _LEAST_RATINGS:
        return [0.0] * len(redraws.groups)
    stars = ratings.to_numpy(float)[rows]
    return np.max([test(factors, rows, stars, redraws) for test in (_by_regression, _by_trees)], axis=0).tolist()


def _by_regression(
    factors: Factors, rows: NDArray[np.int64], stars: NDArray[np.float64], redraws: GroupRedraws
) -> list[float]:
    """Return each group's cluster-robust score test, given all the others, as a one-sided normal score."""
    values, blocks = factors.values.iloc[rows].reset_index(drop=True), []
    for group in redraws.groups:
        tested = group.members[:1] if kind_of(group.members[0]) == "history" else group.members
        columns = [_terms(pd.Series(redraws.beyond_usual(name, rows, values[name].to_numpy()))) for name in tested]
        blocks.append(np.hstack(columns))
    terms, stars = np.hstack([*blocks, _terms(trip_km(values["spot"]))]), stars - stars.mean()
    inverse = np.linalg.inv(terms.T @ terms + 1e-3 * np.eye(terms.shape[1]))
    coefficients = inverse @ (terms.T @ stars)
    residuals, ends, scores = stars - terms @ coefficients, np.cumsum([block.shape[1] for block in blocks]), []
    for group, block, end in zip(redraws.groups, blocks, ends, strict=True):
        own = np.arange(end - block.shape[1], end)
        unexplained = terms @ inverse[:, own]  # spans what the other terms leave of the group's
        without = residuals + unexplained @ np.linalg.solve(inverse[np.ix_(own, own)], coefficients[own])
        person = passenger_numbers(factors.ids[f"{_judged_on(group)}_id"].iloc[rows])
        pulls = pd.DataFrame(unexplained * without[:, None]).groupby(person).sum().to_numpy()
        chi_squared = (pulls @ np.linalg.lstsq(pulls, np.ones(len(pulls)))[0]).sum()
        p_value = stats.chi2.sf(chi_squared, len(own)) if len(own) else 1
        scores.append(float(stats.norm.isf(np.clip(p_value, 1e-300, 0.5))))
    return scores


def _terms(values: pd.Series) -> NDArray[np.float64]:
    """Return a factor's centred terms that vary, [rows, terms]: a number's rank, or a flag for each common label."""
    if pd.api.types.is_numeric_dtype(values):
        terms = values.rank().to_frame() / len(values)
    else:
        terms = pd.get_dummies(values)[values.value_counts().index[:-1][:_LABELS_TESTED]].astype(float)
    return (terms - terms.mean()).fillna(0).loc[:, terms.nunique() > 1].to_numpy(float)


def _by_trees(
    factors: Factors, rows: NDArray[np.int64], stars: NDArray[np.float64], redraws: GroupRedraws
) -> list[float]:
    """Return by how many standard errors redrawing each group worsens the trees' predictions for other people."""
    table, random = _Table(factors, rows), np.random.default_rng(0)
    repeats, scores = int(np.clip(_MOST_RATINGS // len(rows), 1, _MOST_REDRAWS)), {}
    for entity in {_judged_on(group): None for group in redraws.groups}:
        person = passenger_numbers(factors.ids[f"{entity}_id"].iloc[rows])
        folds = list(_cross_fitted(table, stars, person % _FOLDS))

        def errors(change: FactorChange, folds: list[tuple[Any, lightgbm.Booster]] = folds) -> NDArray[np.float64]:
            inputs, predicted = table.after(change), np.zeros(len(rows))
            for held_out, trees in folds:
                predicted[held_out] = trees.predict(inputs[held_out], num_threads=1)
            return (predicted - stars) ** 2

        unchanged = errors({})
        for group in (group for group in redraws.groups if _judged_on(group) == entity):
            harm = np.mean([errors(redraws.redraw(group, rows, random)) for _ in range(repeats)], axis=0) - unchanged
            error = np.linalg.norm(np.bincount(person, harm - harm.mean()))
            scores[group] = float(harm.sum() / error) if error > 1e-9 else 0.0
    return [scores[group] for group in redraws.groups]


def _judged_on(group: FactorGroup) -> str:
    return "driver" if group.members[0][0] == "driver" and kind_of(group.members[0]) != "history" else "passenger"


class _Table:
    """Some rides' factors as numbers, with the distance and the duration against the usual in the last two columns."""

    def __init__(self, factors: Factors, rows: NDArray[np.int64]) -> None:
        values, self._pace = factors.values.iloc[rows], factors.pace
        self._labels = {name: values[name].value_counts().index for name in values.select_dtypes(exclude="number")}
        self._column = {name: column for column, name in enumerate(values)}
        self._numbers = np.column_stack(
            [*(self._encoded(name, values[name]) for name in values), np.zeros((len(rows), 2))]
        )
        self.label_columns = [self._column[name] for name in self._labels]

    def after(self, change: FactorChange) -> NDArray[np.float64]:
        """Return the table, [rows, columns], with these new values."""
        numbers = self._numbers.copy()
        for name, values in change.items():
            numbers[:, self._column[name]] = self._encoded(name, values)
        km = trip_km(pd.DataFrame({name[1]: numbers[:, self._column[name]] for name in _PLACES}))
        numbers[:, -2], numbers[:, -1] = km, numbers[:, self._column["ride", "duration_minutes"]] / self._pace.usual(km)
        return numbers

    def _encoded(self, name: Factor, values: Any) -> NDArray[np.float64]:
        return np.asarray(self._labels[name].get_indexer(values) if name in self._labels else values, float)


def _cross_fitted(
    table: _Table, stars: NDArray[np.float64], fold: NDArray[np.int64]
) -> Iterator[tuple[NDArray[np.bool_], lightgbm.Booster]]:
    """Yield each fold's rows, with trees that were fitted on the other folds."""
    inputs = table.after({})
    for held_out in (fold == number for number in np.unique(fold)):
        if not held_out.all():
            fitted = lightgbm.Dataset(inputs[~held_out], stars[~held_out], categorical_feature=table.label_columns)
            yield held_out, lightgbm.train(_TREES | _REPEATABLE, fitted, _ROUNDS)

"""The ranking of factors that a run stores: groups redrawn from real rides, each with its kind and a test for noise."""

from collections.abc import Callable
from itertools import combinations

import numpy as np
import pandas as pd

from ml.factors.ride_factors import FactorChange, Factors
from ml.rating.explain.effect_curves import describe, effect_curve
from ml.rating.explain.factor_groups import FactorGroup, GroupRedraws
from ml.rating.explain.factor_kinds import in_order, kind_of
from ml.rating.explain.moves import MoveMeter, Moves, mean_move, name_columns, with_sensitivity
from ml.rating.explain.noise import CLEAR, evidence
from ml.rating.explain.ofat import ofat
from ml.rating.model import RatingModel

_PAIRED = 6  # the strongest groups are tried in pairs
_UNSEEN_ERROR = 0.04  # set on Lima
_NOISE = {"direction": "none", "shape": "cannot be told from noise"}


def rank_factors(
    model: RatingModel, factors: Factors, ratings: pd.Series, seed: int, progress: Callable[[int, int], None]
) -> dict[str, pd.DataFrame]:
    """Give rides other rides' values, one group at a time, and measure the mean absolute change in predicted rating.

    Args:
        model: The model to explain.
        factors: The rides that values are drawn from. Up to `ofat_rides` of them are predicted.
        ratings: Their ratings, with NaN for none, by which noise is told.
        seed: The seed for choosing rides and values.
        progress: Called with the changes tried and their total.

    Returns:
        Five tables by name. "ranking" has a row for each group, under its first factor. "curves" has each factor's
            effect by value, when its group moves with it. "entities" has each entity's sum, and the change when all its
            groups are redrawn at once. "pairs" has the interactions among the strongest groups. "ofat" is the paper's
            ranking.
    """
    random, redraws = np.random.default_rng(seed), GroupRedraws(factors)
    meter = MoveMeter(model, factors, random, progress, _UNSEEN_ERROR)
    changes = {group: redraws.redraw(group, meter.rows, random) for group in redraws.groups}
    moves = dict(zip(changes, meter.moves(list(changes.values())), strict=True))
    curves, rows = {}, []
    for group, strength in zip(redraws.groups, evidence(factors, ratings, redraws), strict=True):
        for name in group.members:
            drawn = redraws.beyond_usual(name, meter.rows, changes[group][name])
            values = pd.Series(drawn) if name in redraws.by_distance else factors.values[name]
            curves[name] = effect_curve(values.value_counts(sort=False), drawn, mean_move(moves[group]))
        first = group.members[0]
        is_noise = strength < CLEAR
        rows.append(
            name_columns(first)
            | meter.size(moves[group])
            | (_NOISE if is_noise else describe(first[1], curves[first]))
            | {"kind": kind_of(first), "noise": is_noise, "evidence": strength}
            | {"group": group.name + " for the distance" * (first in redraws.by_distance)}
            | {"members": ", ".join(name for _, name in group.members)}
        )
    ranking = with_sensitivity(pd.DataFrame(rows))
    by_first = {group.members[0]: group for group in redraws.groups}
    strongest = ranking.sort_values("noise", kind="stable").head(_PAIRED)
    paired = [by_first[name] for name in zip(strongest["entity"], strongest["factor"], strict=True)]
    return {
        "ranking": in_order(ranking, {}),
        "curves": pd.concat(curves, names=["entity", "factor"]).swaplevel(0, 1).reset_index(["factor", "entity"]),
        "entities": _entities(ranking, changes, meter),
        "pairs": _pairs(paired, changes, moves, meter),
        "ofat": ofat(model, factors, seed, progress),
    }


def _entities(ranking: pd.DataFrame, changes: dict[FactorGroup, FactorChange], meter: MoveMeter) -> pd.DataFrame:
    totals = ranking.groupby("entity").agg(factors=("stars", "size"), stars=("stars", "sum"))
    totals["share"] = totals["stars"] / (totals["stars"].sum() or 1)
    of_entity = [[change for group, change in changes.items() if group.members[0][0] == e] for e in totals.index]
    whole = meter.moves([{name: change[name] for change in some for name in change} for some in of_entity])
    totals["together"] = [float(np.abs(mean_move(moved)).mean()) for moved in whole]
    return totals.sort_values("stars", ascending=False).reset_index()


def _pairs(
    groups: list[FactorGroup],
    changes: dict[FactorGroup, FactorChange],
    moves: dict[FactorGroup, Moves],
    meter: MoveMeter,
) -> pd.DataFrame:
    """Return how far each two groups' joint move is from the sum of their own. Two that set one factor are no pair."""
    pairs = [(a, b) for a, b in combinations(groups, 2) if not changes[a].keys() & changes[b].keys()]
    rows = [
        name_columns(a.members[0])
        | name_columns(b.members[0], "other_")
        | meter.size(joint - moves[a] - moves[b], "interaction")
        | meter.size(joint)
        for (a, b), joint in zip(pairs, meter.moves([{**changes[a], **changes[b]} for a, b in pairs]), strict=True)
    ]
    return pd.DataFrame(rows).sort_values("interaction", ascending=False, ignore_index=True)

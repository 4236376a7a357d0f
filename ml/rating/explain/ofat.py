"""One-factor-at-a-time (OFAT) sensitivity analysis (PHINE section IV-B6), and its extension to entities and pairs."""

from collections.abc import Callable
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ml.factors.ride_factors import Factor, FactorChange, Factors
from ml.rating.explain.effect_curves import describe, effect_curve, is_continuous
from ml.rating.explain.what_if import RATING, what_if
from ml.rating.model import RatingModel

_PAIRED = 6  # the strongest factors are tried in pairs


def ofat(
    model: RatingModel, factors: Factors, seed: int, progress: Callable[[int, int], None]
) -> dict[str, pd.DataFrame]:
    """Redraw each raw factor in turn, and rank the factors by the mean absolute change in the predicted rating.

    What follows from a factor follows its new value: a moved pickup changes the spot, the distance and the speed.

    Args:
        model: The model to explain.
        factors: The rides that give each factor's range. Up to `ofat_rides` of them are predicted.
        seed: The seed for choosing rides and values.
        progress: Called with the changes tried and their total.

    Returns:
        Four tables by name. "ranking" has each factor's change in stars, and as a share of the largest (its
            sensitivity). "curves" has each factor's effect by value. "entities" has each entity's sum, and the change
            when all its factors are redrawn together. "pairs" has the interactions among the strongest factors.
    """
    random = np.random.default_rng(seed)
    ride = pd.factorize(factors.ids["ride_id"])[0]
    sample = factors.take(np.flatnonzero(random.permutation(ride.max() + 1)[ride] < model.config.ofat_rides))
    known = {name: values.value_counts(sort=False) for name, values in factors.values.items() if values.notna().any()}
    drawn = {name: _draw_values(counts, len(sample.ids), random) for name, counts in known.items()}

    def moves(changes: list[FactorChange]) -> NDArray[np.float32]:
        return what_if(model, sample, changes, RATING, progress)

    singles = dict(zip(drawn, moves([{name: values} for name, values in drawn.items()]), strict=True))
    curves = {name: effect_curve(known[name], drawn[name], singles[name].mean(axis=0)) for name in drawn}
    rows = [_name_columns(name) | _mean_size(singles[name]) | describe(name[1], curves[name]) for name in drawn]
    ranking = pd.DataFrame(rows).sort_values("stars", ascending=False, kind="stable", ignore_index=True)
    scaled = ranking[["stars", "stars_low", "stars_high"]] / (ranking["stars"].max() or 1)
    ranking.insert(2, "sensitivity", scaled["stars"])
    ranking["sensitivity_low"], ranking["sensitivity_high"] = scaled["stars_low"], scaled["stars_high"]

    totals = ranking.groupby("entity").agg(factors=("stars", "size"), stars=("stars", "sum"))
    totals["share"] = totals["stars"] / (totals["stars"].sum() or 1)
    whole = moves([{name: drawn[name] for name in drawn if name[0] == entity} for entity in totals.index])
    totals["together"] = np.abs(whole.mean(axis=1)).mean(axis=1).astype(float)

    pairs = list(combinations(zip(ranking["entity"][:_PAIRED], ranking["factor"][:_PAIRED], strict=True), 2))
    both = moves([{name: drawn[name] for name in pair} for pair in pairs])
    interactions = [
        _name_columns(a)
        | _name_columns(b, "other_")
        | _mean_size(joint - singles[a] - singles[b], "interaction")
        | _mean_size(joint)
        for (a, b), joint in zip(pairs, both, strict=True)
    ]
    return {
        "ranking": ranking,
        "curves": pd.concat(curves, names=["entity", "factor"]).swaplevel(0, 1).reset_index(["factor", "entity"]),
        "entities": totals.sort_values("stars", ascending=False).reset_index(),
        "pairs": pd.DataFrame(interactions).sort_values("interaction", ascending=False, ignore_index=True),
    }


def _draw_values(counts: pd.Series, size: int, random: np.random.Generator) -> NDArray[np.generic]:
    """Draw uniformly from a factor's range, or from its distinct values. `counts` says how often each occurs."""
    if is_continuous(counts):
        low, high = np.quantile(counts.index.to_numpy().repeat(counts), [0.01, 0.99])  # strays must not set the range
        return random.uniform(low, high, size)
    return random.choice(counts.index.sort_values().to_numpy(), size)


def _name_columns(factor: Factor, prefix: str = "") -> dict[str, object]:
    return {f"{prefix}factor": factor[1], f"{prefix}entity": factor[0]}


def _mean_size(moved: NDArray[np.float32], name: str = "stars") -> dict[str, object]:
    """Return the mean size of `moved` [members, rows], with a 95% interval over the rides and the members."""
    members, sizes = len(moved), np.abs(moved.mean(axis=0), dtype=float)
    variance = sizes.var() / len(sizes)
    if members > 1:  # the jackknife
        variance += (members - 1) * np.abs((moved.sum(axis=0) - moved) / (members - 1)).mean(axis=1).var()
    mean, margin = float(sizes.mean()), 1.96 * float(variance) ** 0.5
    return {name: mean, f"{name}_low": max(mean - margin, 0.0), f"{name}_high": mean + margin}

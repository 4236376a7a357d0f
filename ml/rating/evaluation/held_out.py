"""How well a model predicts held-out rated rides, with history frozen where they begin."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import beta
from sklearn.metrics import average_precision_score, roc_auc_score

from ml.history.data import RideData
from ml.history.outcomes import history, is_unhappy
from ml.phine.joint_training import LossCurves
from ml.promotion.gate import GateResult
from ml.rating.fitting import GraphSource, Progress, RatingFitOptions, fit_model
from ml.rating.model import RatingModel
from ml.rating.split import RideSplit

TOP_SHARE = 0.05
_PRIOR_RATINGS = [0, 1, 3, 10]  # where each group starts, in weighting rated rides to resemble unrated ones
_RELIABILITY_EDGES = [0.2, 0.4, 0.6, 0.8, 0.9, 0.95]  # narrower at the top, which is who gets called


@dataclass(frozen=True)
class Evaluation:
    """The result of fitting a model on a split and testing it.

    Attributes:
        model: The fitted model, with the `choices` that the validation rides decided.
        curves: The first network's losses.
        scored: The rated test rides, as `predict_held_out` returns them.
    """

    model: RatingModel
    curves: LossCurves
    scored: pd.DataFrame


def evaluate(split: RideSplit, graph: GraphSource, options: RatingFitOptions, progress: Progress) -> Evaluation:
    """Fit a model on the split's training rides, make its choices on the validation rides, and score the test rides."""
    # The mean has nothing to choose, so it takes in the validation rides too and equals `mean_rating`.
    past = split.history if options.model == "mean" else split.training
    # Never warm: a parent has learned the ratings that would validate it.
    model, curves = fit_model(past, graph, replace(options, parent=None), split.validation, progress)
    progress("testing", 0, 0)
    scored = predict_held_out(model, split.test, split.history)
    return Evaluation(model, curves, scored)


def held_out_metrics(scored: pd.DataFrame, unhappy_stars: float) -> dict[str, Any]:
    """Return the metrics of rides that `predict_held_out` scored. None stands for one that these rides cannot give."""
    rating, probability = scored["rating"], scored["unhappy_probability"]
    new_driver, never_rated = scored["new_driver"], scored["prior_ratings"] == 0
    unhappy = is_unhappy(rating, unhappy_stars)

    def mse(column: str = "predicted_rating", weights: pd.Series | None = None) -> float | None:
        if weights is not None and not weights.sum():
            return None
        return float(np.average((scored[column] - rating) ** 2, weights=weights))

    error, mean_error, can_rank = mse(), mse("mean_rating"), unhappy.nunique() == 2
    return {
        "test_rides": len(scored),
        "mse": error,
        "mse_of_mean": mean_error,
        "mse_of_bias": mse("bias_rating"),
        "mse_ratio": error / mean_error if error is not None and mean_error else None,
        "mse_below_five": mse(weights=rating < 5),
        "new_driver_rides": int(new_driver.sum()),
        "mse_new_drivers": mse(weights=new_driver),
        "never_rated_rides": int(never_rated.sum()),
        "mse_never_rated": mse(weights=never_rated),
        "mse_reweighted": mse(weights=scored["unrated_weight"]),
        "unhappy_rides": int(unhappy.sum()),
        "unhappy_auc": float(roc_auc_score(unhappy, probability)) if can_rank else None,
        "unhappy_average_precision": float(average_precision_score(unhappy, probability)) if can_rank else None,
        "unhappy_lift": _lift(unhappy, probability) if can_rank else None,
        "unhappy_brier": float(((probability - unhappy) ** 2).mean()),
        "unhappy_brier_of_mean": float(((scored["mean_unhappy"] - unhappy) ** 2).mean()),
    }


def beats_the_mean(scored: pd.DataFrame) -> bool:
    """Return whether the squared error is below the mean's by more than chance, with 95% confidence."""
    result = GateResult.of(scored["rating"], scored["mean_rating"], scored["predicted_rating"], scored["passenger_id"])
    return result.difference_high < 0


def reliability(scored: pd.DataFrame, unhappy_stars: float) -> pd.DataFrame:
    """Return predicted and observed shares of unhappy rides, by band of probability, with 95% Jeffreys intervals."""
    probability = scored["unhappy_probability"].astype(float)
    band = np.searchsorted(probability.quantile(_RELIABILITY_EDGES), probability)
    curve = (
        pd.DataFrame({"predicted": probability, "unhappy": is_unhappy(scored["rating"], unhappy_stars)})
        .groupby(band)
        .agg(rides=("unhappy", "size"), predicted=("predicted", "mean"), observed=("unhappy", "mean"))
    )
    count = curve["observed"] * curve["rides"]
    low, high = (beta.ppf(tail, count + 0.5, curve["rides"] - count + 0.5) for tail in (0.025, 0.975))
    curve["observed_low"] = np.minimum(low, curve["observed"])
    curve["observed_high"] = np.maximum(high, curve["observed"])
    return curve.reset_index(drop=True)


def predict_held_out(model: RatingModel, held_out: RideData, past: RideData) -> pd.DataFrame:
    """Score the rated rows of `held_out`, knowing only `past`.

    Returns:
        The columns of `RatingModel.predict`; the true `rating`; the baselines `mean_rating`, `mean_unhappy` and
            `bias_rating` (the shrunk means); `new_driver`; and `unrated_weight`, the number of unrated rides that a row
            stands for among passengers with about as many earlier ratings.
    """
    rated = held_out.rated()
    factors = model.factors(rated, past)
    scored = model.predict(factors).assign(
        rating=rated.rides["rating"].to_numpy(),
        mean_rating=past.rides["rating"].mean(),
        mean_unhappy=is_unhappy(past.rides["rating"], model.config.unhappy_stars).mean(),
        bias_rating=model.featuriser.shrunk_means(factors)[:, 0],
        new_driver=factors.of("driver")["driver_prior_rides"] == 0,
    )
    scored = scored.dropna(subset="rating").reset_index(drop=True)
    asked = held_out.rides[["passenger_id"]].assign(at=held_out.rides["began"])
    earlier = history(past, model.featuriser.priors, asked)["passenger"]["passenger_prior_ratings"]
    groups = held_out.rides["rating"].notna().groupby(np.digitize(earlier, _PRIOR_RATINGS))
    weights = groups.transform("size") / groups.transform("sum") - 1
    return scored.assign(unrated_weight=weights[held_out.rides["rating"].notna()].to_numpy())


def _lift(unhappy: pd.Series, probability: pd.Series) -> float:
    """Return how many times their share of the unhappy rides the riskiest ones hold. Ties are shared out evenly."""
    among_equals = unhappy.groupby(probability).transform("mean").to_numpy()
    top = np.argsort(-probability.to_numpy())[: math.ceil(TOP_SHARE * len(unhappy))]
    return float(among_equals[top].mean() / unhappy.mean())

"""How well a model predicts the rated rides after a cut, with history frozen at that cut."""

from typing import Any

import pandas as pd
from sklearn.metrics import brier_score_loss, mean_squared_error, roc_auc_score

from ml.history.data import RideData
from ml.history.outcomes import is_unhappy
from ml.rating.model import RatingModel


def predict_held_out(model: RatingModel, held_out: RideData, past: RideData) -> pd.DataFrame:
    """A row for each rated ride: its rating, the model's predictions, and those of two baselines."""
    factors = model.factors(held_out, past)
    scored = model.predict(factors).assign(
        rating=held_out.rides["rating"].to_numpy(),
        mean_rating=past.rides["rating"].mean(),
        bias_rating=model.featuriser.usual(factors)[:, 0],
    )
    return scored.dropna(subset="rating").reset_index(drop=True)


def measure(scored: pd.DataFrame, unhappy_stars: float) -> dict[str, Any]:
    def mse(column: str, rows: pd.DataFrame = scored) -> float | None:
        return float(mean_squared_error(rows["rating"], rows[column])) if len(rows) else None

    error, mean_error = mse("predicted_rating"), mse("mean_rating")
    unhappy, probability = is_unhappy(scored["rating"], unhappy_stars), scored["unhappy_probability"]
    return {
        "test_rides": len(scored),
        "mse": error,
        "mse_of_mean": mean_error,
        "mse_of_bias": mse("bias_rating"),
        "mse_ratio": error / mean_error if error is not None and mean_error else None,
        "mse_below_five": mse("predicted_rating", scored[scored["rating"] < 5]),
        "unhappy_auc": float(roc_auc_score(unhappy, probability)) if unhappy.nunique() == 2 else None,
        "unhappy_brier": float(brier_score_loss(unhappy, probability, pos_label=1)),
    }

"""Saying so when a rating model has learned nothing, in the same words in the terminal and in the app."""

from collections.abc import Mapping
from typing import Any

_NO_BETTER = 0.99  # of the mean's squared error


def doubt_about(metrics: Mapping[str, Any]) -> str | None:
    """Return a caution if a run's test does not show it to be better than guessing the mean rating, else None."""
    if not metrics:
        return None
    ratio, rides = metrics["mse_ratio"], f"{metrics['test_rides']:,} rated rides that it had not seen"
    if ratio is None or ratio >= _NO_BETTER:
        return (
            f"This model is no better than guessing the mean rating, on the {rides}. Do not act on its predictions "
            "or factors. Check that the ratings belong to their rides, or load more of them."
        )
    if metrics.get("beats_the_mean") is False:  # runs of formats 1 to 3 did not test it
        return (
            f"This model is not clearly better than guessing the mean rating: its error was {1 - ratio:.0%} lower, "
            f"which on the {rides} could be chance. Load more ratings before you rely on it."
        )
    return None

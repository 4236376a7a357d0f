"""The results of `train`, `calls` and `factors`, in words and tables."""

from typing import TYPE_CHECKING

from ridegraph.cli.terminal import preview
from ridegraph.results import TrainResult
from ridegraph.usefulness import doubt_about

if TYPE_CHECKING:
    import pandas as pd


def describe_run(result: TrainResult) -> str:
    """Return a rating run's test error beside the baselines', after any doubt that the model is useful."""
    doubt = doubt_about(result.metrics)
    lines = [doubt] if doubt else []
    lines.append(f"Trained run {result.run} on {result.device} in {result.seconds:.0f} s.")
    if metrics := result.metrics:
        rides = "simulated rated rides" if result.simulated else "rated rides"
        start = metrics["test_from"][:10]
        lines.append(f"Mean squared error on {metrics['test_rides']:,} {rides} held out from {start}:")
        errors = {f"This model ({result.model})": "mse"}
        errors |= {"Passenger and driver means": "mse_of_bias", "Overall mean": "mse_of_mean"}
        lines += [f"  {label:<28}{metrics[key]:.4f}" for label, key in errors.items()]
        if metrics["unhappy_lift"] is not None:
            lines.append(
                f"The 5% of them most likely to be unhappy held {metrics['unhappy_lift']:.1f} times their share of "
                f"the {metrics['unhappy_rides']:,} that were."
            )
    if vectors := result.embedding_metrics:
        passengers = "simulated passengers" if result.simulated else "passengers"
        lines.append(
            f"Embeddings: the nearest neighbours of {vectors['passengers']:,} {passengers} foretold "
            f"{vectors['recall']:.1%} of the new places that they went to from {vectors['judged_from'][:10]}. The most "
            f"popular places foretold {vectors['recall_of_popularity']:.1%}."
        )
    return "\n".join(lines)


def describe_calls(listed: "pd.DataFrame") -> str:
    """Return two lines for each row of `Workspace.calls`: the chance with the ride, and then the reasons."""
    chance = (100 * listed["unhappy_probability"]).round().astype(int).astype("str").str.rjust(3) + "%  "
    ride = listed["passenger_id"] + ", ride " + listed["ride_id"] + listed["start_at"].dt.strftime(" on %Y-%m-%d %H:%M")
    lines = chance + ride + "\n      " + listed["reasons"].replace("", "nothing stands out")
    return "\n".join(lines) or "Nobody is left to call. Try more --days."


def describe_factors(ranking: "pd.DataFrame") -> str:
    """Return the factor ranking as a table, without the columns that would make it too wide."""
    return preview(ranking.drop(columns=["direction", "sensitivity_low", "sensitivity_high"], errors="ignore").round(3))

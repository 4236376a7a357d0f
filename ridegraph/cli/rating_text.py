"""The results of `train`, `calls` and `factors`, in words and tables."""

import shlex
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


def describe_calls(listed: "pd.DataFrame", *, is_crowded: bool = False, saved: str | None = None) -> str:
    """Return two lines for each row of `Workspace.calls`: the rating or chance with the ride, and then the reasons.

    Args:
        listed: The call list.
        is_crowded: Whether it is full, so that low ratings may have kept predicted ones off it.
        saved: The name of the cohort that it was saved as, if it was.
    """
    if listed.empty:
        return "Nobody is left to call. Try more --days."
    stars, since, spend = listed["rating"], listed["rides_since"], listed["spend_at_risk"]
    chance = listed["unhappy_probability"].map("{:.0%}".format).mask(stars.notna(), stars.map("rated {:g}".format))
    ride = listed["passenger_id"] + ", ride " + listed["ride_id"] + listed["start_at"].dt.strftime(" on %Y-%m-%d %H:%M")
    after = since.map("; rides since: {:,}".format)
    at_risk = spend.map("; at risk: {:,.2f}".format).where(spend.notna(), "")
    flag = ("check first: " + listed["flag"] + "; ").where(listed["flag"] != "", "")
    why = (flag + listed["reasons"]).str.removesuffix("; ").replace("", "nothing on record stands out, so ask")
    lines = list(chance.str.rjust(7) + "  " + ride + after + at_risk + "\n         " + why)
    if is_crowded and stars.notna().all():
        lines.append("Low ratings fill this list. Raise --top, or add --only unrated for the rides that nobody rated.")
    if saved is not None:
        lines.append(
            f"Saved as cohort {saved!r}. Call only these {len(listed):,}. Once 30 more days of rides are loaded, "
            f"`ridegraph campaign report --cohort {shlex.quote(saved)}` compares them with those held out."
        )
    return "\n".join(lines)


def describe_factors(ranking: "pd.DataFrame") -> str:
    """Return a ranking of factors as a table, without the columns that would make it too wide.

    A group goes by its own name, and its shape says which of its factors that is the shape of.
    """
    if "group" in ranking:
        is_of_one = ranking["members"].str.contains(", ") & ~ranking["noise"]
        shape = ranking["shape"].mask(is_of_one, ranking["shape"] + " (" + ranking["factor"] + ")")
        ranking = ranking.assign(factor=ranking["group"], shape=shape)
    shown = ["factor", "kind", "entity", "sensitivity", "stars", "stars_low", "stars_high", "shape"]
    return preview(ranking.filter(shown).round(3))

"""The tables of `retention` in sentences, for the terminal and the app."""

import pandas as pd

from ml.insights.retention import USUAL_HORIZONS

NO_PROOF = "This is no proof of cause: what spoiled a ride, or made someone rate it, may also be why they left."
_RIDES = {"rated": "rides rated low", "predicted": "unrated rides likeliest to have gone badly"}


def who_is_leaving(passengers: pd.DataFrame, days: int) -> str:
    """Say how many active passengers are expected to stay away, how many have slowed, and what is at risk."""
    active = passengers[passengers["active"]]
    riding, slowing = active[active["recent_rides"] > 0], (active["trend"] == "slowing").sum()
    spend = f", with fares of {active['spend_at_risk'].sum():,.0f}" if active["spend_at_risk"].count() else ""
    return (
        f"Of the {len(riding):,} passengers who rode in the last {days} days, about "
        f"{riding['leave_probability'].sum():,.0f} will take no ride in the next {days}, and {slowing:,} regulars have "
        f"halved their riding. Another {len(active) - len(riding):,} last rode {days} to {USUAL_HORIZONS * days} "
        "days ago. In all, about "
        f"{active['rides_at_risk'].sum():,.0f} rides are at risk{spend}."
    )


def how_well_it_did(backtest: pd.DataFrame) -> str:
    """Say whether past forecasts beat the days since the last ride."""
    if backtest.empty:
        return "These chances could not be checked against the past: the rides cover too few days or passengers."
    auc, brier = (backtest.set_index("metric").loc[metric] for metric in ("auc", "brier"))
    if (backtest["gain_low"] > 0).all():
        verdict = "did better than"
    elif (backtest["gain_high"] < 0).any():
        verdict = "did worse than"
    else:
        verdict = "was not clearly better than"
    return (
        f"On {auc['forecasts']:,.0f} forecasts from your own past, this {verdict} going by the days since the last "
        f"ride: AUC {auc['model']:.3f} against {auc['recency']:.3f} (higher is better), and Brier score "
        f"{brier['model']:.3f} against {brier['recency']:.3f} (lower is better)."
    )


def after_a_bad_ride(gaps: pd.DataFrame, days: int) -> list[str]:
    """Say, for rated and for predicted rides, how often an absence follows bad and good ones."""
    sentences = []
    for gap in gaps.itertuples():
        alike = (
            f" Among passengers with like habits the gap is {100 * gap.adjusted:+.1f} points (95% interval "
            f"{100 * gap.adjusted_low:+.1f} to {100 * gap.adjusted_high:+.1f})"
            + (", which could be chance." if gap.adjusted_low <= 0 <= gap.adjusted_high else ".")
        )
        sentences.append(
            f"A {days}-day absence followed {gap.absent_after_bad:.1%} of the {gap.bad_rides:,} {_RIDES[gap.source]}, "
            f"and {gap.absent_after_good:.1%} of the others.{alike if pd.notna(gap.adjusted) else ''}"
        )
    return sentences or [f"Too few good and bad rides are {days} days old to compare what followed them."]

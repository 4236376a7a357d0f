"""A report's verdicts in words, the same in the terminal and the app."""

from typing import Any

from ridegraph.results import CampaignReport

_WITHHELD = {
    "no_control": "cannot be tested against a control",
    "too_small": "gets no verdict: it or its control has too few people",
    "no_spread": "gets no verdict: the outcome does not vary within the arms",
    "too_early": "gets no verdict yet: the rides loaded do not cover all its hours",
    "off_plan": "gets no verdict: the arm sizes do not match the plan",
}


def verdict_in_words(row: dict[str, Any], report: CampaignReport) -> str:
    """Say what the arm of a report's row did, or why that cannot be said. The caller puts the arm's name before it."""
    if row["verdict"] in _WITHHELD:
        return f"{_WITHHELD[row['verdict']]}."
    if row["verdict"] == "unclear":
        return "made no clear difference."
    return f"{row['verdict']} it by {_amount(abs(row['lift']), row, report)}."


def size_needed_in_words(row: dict[str, Any], report: CampaignReport) -> str:
    """Say how large a trial would settle a row's unclear result, or return "" for any other row."""
    if row["size_needed"] is None:
        return ""
    return (
        f"To settle whether there is a difference of {_amount(row['lift_sought'], row, report)}, a trial needs about "
        f"{row['size_needed']:,} people, divided between the two arms as here (80% power)."
    )


def adjusted_in_words(row: dict[str, Any], report: CampaignReport) -> str:
    """Say what a row's lift becomes once earlier riding is allowed for, or return "" if it has no such verdict."""
    if row["adjusted_verdict"] not in ("raised", "lowered", "unclear"):
        return ""
    scale, unit, digits = (100, " points", 2) if report.outcomes[row["outcome"]] == "rate" else (1, "", 3)
    lift, low, high = (f"{scale * row[f'adjusted_lift{end}']:+,.{digits}f}" for end in ("", "_low", "_high"))
    verdict = {"raised": "a clear rise", "lowered": "a clear fall", "unclear": "no clear difference"}
    removed = row["variance_removed"]
    gain = f"removes {removed:.0%} of the variance" if removed >= 0.005 else "does not narrow the interval"
    return (
        f"Allowing for each person's earlier riding {gain}: the lift is {lift}{unit} ({low} to {high}), "
        f"{verdict[row['adjusted_verdict']]}."
    )


def _amount(size: float, row: dict[str, Any], report: CampaignReport) -> str:
    if report.outcomes[row["outcome"]] == "rate":
        return f"{100 * size:.2f} points"
    return f"{size:,.{2 if size >= 10 else 3}f}"

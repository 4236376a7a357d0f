"""The result of `campaign report`, in words and tables."""

from itertools import groupby
from typing import Any

from ridegraph.jobs.campaign.verdicts import adjusted_in_words, size_needed_in_words, verdict_in_words
from ridegraph.results import CampaignReport

_UNITS = {"rode": " rider", "rides": " ride"}


def describe_campaign(result: CampaignReport) -> str:
    """Return each outcome's verdict in words with its table, followed by the tables of any segments."""
    sections = []
    pooled = f", pooled over {result.waves} waves" if result.waves > 1 else ""
    for outcome, group in groupby([*result.arms, *result.other_outcomes], key=lambda row: row["outcome"]):
        rows = list(group)
        title = f"{outcome}{' (simulated)' if result.simulated else ''}{pooled}"
        treated = [row for row in rows if row["arm"] != result.control]
        verdicts = [f"{row['arm']!r} {verdict_in_words(row, result)}" for row in treated]
        notes = [(row, words(row, result)) for row in treated for words in (adjusted_in_words, size_needed_in_words)]
        below = [f"  {row['arm']!r}: {note}" for row, note in notes if note]
        sections.append("\n".join([f"{title}: {' '.join(verdicts)}", _table(rows, result), *below]))
    for (by, outcome), group in groupby(result.segments, key=lambda row: (row["by"], row["outcome"])):
        sections.append(f"{outcome} by {by}:\n{_table(list(group), result)}")
    if result.segments:
        sections.append("Among many segments, about one interval in twenty misses the truth by chance alone.")
    return "\n\n".join(sections)


def _table(rows: list[dict[str, Any]], result: CampaignReport) -> str:
    """Return the rows as aligned text: labels to the left, and figures, which begin at "size", to the right."""
    lines = [_cells(row, result) for row in rows]
    headers = list(dict.fromkeys(header for line in lines for header in line))
    grid = [headers, *([line.get(header, "") for header in headers] for line in lines)]
    widths = [max(map(len, cells)) for cells in zip(*grid, strict=True)]
    labels = headers.index("size")
    return "\n".join(
        "".join(f"  {cell:{'<' if i < labels else '>'}{widths[i]}}" for i, cell in enumerate(line)).rstrip()
        for line in grid
    )


def _cells(row: dict[str, Any], result: CampaignReport) -> dict[str, str]:
    """Return one arm's printed figures by header, leaving out those that could not be estimated."""
    is_rate = result.outcomes[row["outcome"]] == "rate"

    def change(value: float) -> str:
        return f"{100 * value:+.2f}" if is_rate else _number(value, "+")

    cells = {"": row["value"]} if "value" in row else {}
    cells |= {"arm": row["arm"], "size": f"{row['size']:,}"}
    cells |= {"rate": f"{row['rate']:.2%}"} if is_rate else {"mean": _number(row["rate"])}
    if row["verdict"] in (None, "no_control", "too_small"):
        return cells
    cells["lift, points" if is_rate else "lift"] = change(row["lift"])
    if row["lift_low"] is not None:
        cells["95% interval"] = f"{change(row['lift_low'])} to {change(row['lift_high'])}"
        cells["p"] = "<0.001" if row["p_value"] < 0.001 else f"{row['p_value']:.3f}"
    if row["relative_lift"] is not None:
        cells["relative"] = f"{row['relative_lift']:+.1%}"
    if row["cost_per_extra"] is not None:
        low, high = row["cost_per_extra_low"], row["cost_per_extra_high"]
        span = f" ({low:,.2f} to {high:,.2f})"
        cells[f"cost per extra{_UNITS.get(row['outcome'], '')}"] = f"{row['cost_per_extra']:,.2f}{span}"
    return cells


def _number(value: float, sign: str = "") -> str:
    return f"{value:{sign},.{2 if abs(value) >= 10 else 3}f}"

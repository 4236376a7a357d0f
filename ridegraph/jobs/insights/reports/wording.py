"""A report's sentences and tables, in the same words for the terminal, the mailed page and the app."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from ridegraph.results import PeriodReport

CAUSES = {"raters": "Who rated", "drivers": "The drivers", "rides": "The kind of ride", "other": "Everything else"}
ABOUT_PARTS = (
    "The parts add up to the change. Who rated: a shift towards stricter or kinder raters. The drivers: who drove, and "
    "changes in single drivers' own ratings. The kind of ride: its area, time, length, speed, wait and other columns. "
    "Everything else: the same people rating the same kinds of ride differently."
)
ABOUT_MOVERS = (
    "Each is measured against the other rides, after allowing for who rated, who drove and the kind of ride. One is "
    "listed only if chance would seldom move any of so many that far."
)
ABOUT_INTERVALS = (
    "Intervals are 95%, and count passengers rather than rides, since one person's rides are alike. A change whose "
    "interval includes 0 could be chance. These figures show what went together, and do not prove a cause."
)
_BECAUSE = {
    "raters": "who rated: more of the ratings came from {} raters",
    "drivers": "the drivers: who drove, or single drivers' own ratings",
    "rides": "the kind of ride: there were more of the rides that are usually rated {}",
    "other": "neither who rated, nor who drove, nor the kind of ride: the same people rated the same rides {}",
}
_DIRECTION = {"raters": ("strict", "generous"), "rides": ("lower", "higher"), "other": ("lower", "higher")}


def is_clear(row: Mapping[str, Any]) -> bool:
    """Return whether the interval of a part or a mover excludes 0."""
    return row["stars_low"] is not None and (row["stars_low"] > 0 or row["stars_high"] < 0)


def mover_name(mover: Mapping[str, Any]) -> str:
    """Return a mover as a reader would name it, such as "Driver d17" or "Rides from 07:00 to 08:00"."""
    if mover["kind"] == "hour":
        return f"Rides from {mover['id']:02}:00 to {mover['id'] + 1:02}:00"
    return f"Driver {mover['id']}" if mover["kind"] == "driver" else f"Pickups: {mover['id']}"


def summary(report: PeriodReport) -> list[str]:
    """Return the report's findings as short paragraphs, the one on the rating first."""
    figures = {row["figure"]: row for row in report.figures}
    rating, paragraphs = figures.get("rating"), []
    if not rating or rating["change"] is None:
        lacking = "one of the periods has none" if rating else "neither period has any"
        paragraphs.append(f"Ratings cannot be compared, since {lacking}.")
    else:
        paragraphs.append(_on_the_rating(rating))
        explained = [_on_the_cause(report, rating), _on_returning(report, figures.get("returning_rating"))]
        paragraphs += [" ".join(filter(None, explained)), _on_the_movers(report)]
    others = [row for name, row in figures.items() if name not in ("rating", "returning_rating")]
    moves = [
        f"{_figure_name(report, row['figure'])} {row['verdict']} {_span(row)}."
        for row in others
        if row["verdict"] in ("rose", "fell")
    ]
    return list(filter(None, [*paragraphs, " ".join(moves)]))


def basis(report: PeriodReport) -> str:
    """Return a sentence on how many rides and ratings the report rests on."""
    rides, ratings, raters = (report.counts[name] for name in ("rides", "ratings", "raters"))
    before, after = _period_names(report)
    by = [f" from {count:,} passengers" if count else "" for count in raters]
    return (
        f"{after} has {rides[1]:,} rides, with {ratings[1]:,} ratings{by[1]}. {before} has "
        f"{rides[0]:,}, with {ratings[0]:,}{by[0]}."
    )


def figures_table(report: PeriodReport) -> pd.DataFrame:
    """Return both periods' figures as text."""
    rows = [
        [
            _figure_name(report, row["figure"]),
            _value(row, "before"),
            _value(row, "after"),
            _change(row["figure"], row["change"]) + " points" * _is_share(row),
            _interval(row["figure"], row["change_low"], row["change_high"]),
            row["verdict"],
        ]
        for row in report.figures
    ]
    return pd.DataFrame(rows, columns=["Figure", *_period_names(report), "Change", "95% interval", "Verdict"])


def parts_table(report: PeriodReport) -> pd.DataFrame:
    """Return the parts of the change in rating as text."""
    rows = [[CAUSES[part["cause"]], *_stars(part)] for part in report.parts]
    return pd.DataFrame(rows, columns=["Part of the change", "Stars", "95% interval"])


def movers_table(report: PeriodReport) -> pd.DataFrame:
    """Return the drivers, areas and hours that moved, as text."""
    rows = [
        [mover_name(mover), *_stars(mover), f"{mover['ratings_before']:,}, then {mover['ratings_after']:,}"]
        for mover in report.movers
    ]
    return pd.DataFrame(rows, columns=["What moved", "Stars", "95% interval", "Ratings"])


def _on_the_rating(row: dict[str, Any]) -> str:
    span = _span(row)
    if row["verdict"] == "no change":
        return f"The mean rating stayed at {_value(row, 'after')}."
    if row["change_low"] is None:
        return f"The mean rating went {span}, but there are too few ratings to tell that from chance."
    interval = _interval("rating", row["change_low"], row["change_high"])
    size = f"{_change('rating', row['change'])} stars, 95% interval {interval}"
    if row["verdict"] != "no clear change":
        return f"The mean rating {row['verdict']} {span} ({size})."
    return f"There is no clear change in the mean rating. It went {span} ({size}), which could be chance."


def _on_the_cause(report: PeriodReport, rating: dict[str, Any]) -> str:
    if not report.cause:
        return "The ratings are too few to say why." * (rating["verdict"] in ("rose", "fell") and bool(report.parts))
    stars = next(part["stars"] for part in report.parts if part["cause"] == report.cause)
    because = _BECAUSE[report.cause].format(_DIRECTION.get(report.cause, ("", ""))[stars > 0])
    if rating["verdict"] in ("rose", "fell"):
        return f"The largest part of that ({_change('rating', stars)} stars) comes from {because}."
    return f"One part is clear even so ({_change('rating', stars)} stars), and it comes from {because}."


def _on_returning(report: PeriodReport, row: dict[str, Any] | None) -> str:
    if not row or row["change_low"] is None:
        return ""
    verdict = "did not clearly move" if row["verdict"] == "no clear change" else row["verdict"]
    return (
        f"The ratings of the {report.counts['returning_raters']:,} people who rated in both periods {verdict}: they "
        f"gave {_value(row, 'before')}, and then {_value(row, 'after')}."
    )


def _on_the_movers(report: PeriodReport) -> str:
    if not report.movers:
        return "No driver, area or hour moved by more than chance would explain." * bool(report.parts)
    kinds = pd.DataFrame(report.movers).assign(fell=lambda movers: movers["stars"] < 0)
    counts = kinds.groupby(["fell", "kind"], sort=False).size()
    phrases = [
        f"{'fell' if fell else 'rose'} for {count} {kind}{'s' * (count > 1)}" for (fell, kind), count in counts.items()
    ]
    return f"Against the rest, ratings {', and '.join(phrases)}."


def _period_names(report: PeriodReport) -> list[str]:
    return [period.replace("..", " to ") for period in (report.against, report.period)]


def _figure_name(report: PeriodReport, figure: str) -> str:
    return {
        "rides_per_day": "Rides a day",
        "unserved_share": "Share of attempts unserved",
        "rating": "Mean rating",
        "returning_rating": "Mean rating by returning raters",
        "unhappy_share": f"Share of ratings at {report.unhappy_stars:g} stars or fewer",
    }[figure]


def _is_share(row: dict[str, Any]) -> bool:
    return row["figure"].endswith("share") and row["change"] is not None


def _value(row: dict[str, Any], key: str) -> str:
    spec = ".1%" if row["figure"].endswith("share") else ".2f" if row["figure"].endswith("rating") else ",.1f"
    return "" if row[key] is None else format(row[key], spec)


def _span(row: dict[str, Any]) -> str:
    return f"from {_value(row, 'before')} to {_value(row, 'after')}"


def _change(figure: str, change: float | None) -> str:
    """Return a change with its sign: in points for a share, and otherwise in the figure's own unit."""
    if change is None:
        return ""
    return format(
        100 * change if figure.endswith("share") else change, "+z.2f" if figure.endswith("rating") else "+z,.1f"
    )


def _interval(figure: str, low: float | None, high: float | None) -> str:
    return "" if low is None else f"{_change(figure, low)} to {_change(figure, high)}"


def _stars(row: dict[str, Any]) -> list[str]:
    return [_change("rating", row["stars"]), _interval("rating", row["stars_low"], row["stars_high"])]

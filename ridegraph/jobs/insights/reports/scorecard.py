"""The driver scorecard of a period, with a check of its ranking on the workspace's own later ratings."""

from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from ml.history.asof import positions
from ml.history.strays import last_usual
from ml.insights.driver_scores import LEAST_RATERS, check_ranking, score_drivers
from ridegraph.errors import InputError
from ridegraph.ingest.fields.times.periods import Period
from ridegraph.jobs.insights.reports.periods import Calendar, during, period_label
from ridegraph.workspace.record.record import Record, once_per_record
from ridegraph.workspace.record.rides import sound_rides

RANKED = ("below average", "not clear", "above average")
_UNRANKED = ("too few ratings", "no longer drives")
_COLUMNS = ["driver_id", "rides", "ratings", "mean", "adjusted", "adjusted_low", "adjusted_high", "last_ride"]
_DEFAULT_DAYS = 365
_IDLE_DAYS = 30  # with no ride for so long, a driver no longer drives
_CHECKED_DAYS = 90  # after the period
_HELD_OUT = 0.3


def scorecard(record: Record, period: str | None) -> pd.DataFrame:
    """Return the table that `Workspace.drivers` describes, with its `attrs`.

    Raises:
        InputError: The period cannot be read, or no ride in it names a driver.
    """
    table, days, everything = standings(record, period).copy(), _days(record, period), sound_rides(record)
    mean = table.attrs["mean"]
    check = _check(everything, everything[days.includes(everything["start_at"]) & everything["rating"].notna()])
    summary = [_describe(table, days, mean), _describe_check(check)] if mean else [_describe(table, days, mean)]
    about = {"period": period_label(days), "mean": mean, "check": check, "summary": summary}
    table.attrs = about | {"simulated": record.manifest.simulated}
    return table


@once_per_record
def standings(record: Record, period: str | None) -> pd.DataFrame:
    """Return the `scorecard` without its slow check, and with only the `mean` in its `attrs`."""
    days, everything = _days(record, period), sound_rides(record)
    rides = everything[days.includes(everything["start_at"])]
    if rides.empty:
        raise InputError(f"No ride {during(days)} names a driver. Choose another --period, or load rides with drivers.")
    rated = rides[rides["rating"].notna()]
    table = rides.groupby("driver_id").agg(rides=("ride_id", "nunique"), last_ride=("start_at", "max"))
    table = table.join(score_drivers(rated)).fillna({"ratings": 0, "raters": 0}).astype({"ratings": int, "raters": int})
    table["last_ride"] = table["last_ride"].dt.tz_localize(None)
    is_recent = everything["start_at"] > last_usual(everything["start_at"]) - pd.Timedelta(days=_IDLE_DAYS)
    mean = float(rated["rating"].mean()) if len(rated) else None
    table["standing"] = _standing(table, everything.loc[is_recent, "driver_id"], mean or np.nan)
    order = table["standing"].map({standing: place for place, standing in enumerate(_UNRANKED)})
    table = table.assign(order=order.fillna(-1)).sort_values(["order", "adjusted", "driver_id"]).reset_index()
    table = table[[*_COLUMNS, "raters", "standing"]]
    table.attrs = {"mean": mean}
    return table


@once_per_record
def _days(record: Record, period: str | None) -> Period:
    calendar = Calendar.of(record)
    latest = Period(calendar.span.last - timedelta(days=_DEFAULT_DAYS - 1), calendar.span.last)
    return calendar.read(period, "--period") if period else calendar.covered(latest)


def _standing(table: pd.DataFrame, active: pd.Series, mean: float) -> pd.Series:
    cases = {
        "no longer drives": positions(table.index, active) < 0,
        "too few ratings": table["raters"] < LEAST_RATERS,
        "below average": table["adjusted_high"] < mean,
        "above average": table["adjusted_low"] > mean,
    }
    return pd.Series(np.select(list(cases.values()), list(cases), "not clear"), table.index, dtype="str")


def _check(everything: pd.DataFrame, rated: pd.DataFrame) -> dict[str, Any] | None:
    """Judge the ranking on the ratings after its period. If those are few, hold out the period's own latest ones."""
    if rated.empty:
        return None
    after = everything[everything["rating"].notna() & (everything["start_at"] > rated["start_at"].max())]
    earlier, later = rated, after[after["start_at"] < rated["start_at"].max() + pd.Timedelta(days=_CHECKED_DAYS)]
    if len(later) < _HELD_OUT * len(rated):
        is_later = rated["start_at"] >= rated["start_at"].quantile(1 - _HELD_OUT, interpolation="lower")
        earlier, later = rated[~is_later], rated[is_later]
    if not (found := check_ranking(earlier, later)) or found.gap.low is None:
        return None
    return {
        "later_from": str(later["start_at"].min().date()),
        "drivers": found.drivers,
        "ratings": found.ratings,
        "expected_gap": found.expected_gap,
        "gap": found.gap.change,
        "gap_low": found.gap.low,
        "gap_high": found.gap.high,
        "correlation": found.correlation,
        "correlation_of_mean": found.correlation_of_mean,
    }


def _describe(table: pd.DataFrame, days: Period, mean: float | None) -> str:
    opening = f"{len(table):,} driver{'s' * (len(table) != 1)} drove {during(days)}."
    if mean is None:
        return f"{opening} None of their rides was rated."
    below, unclear, above, few, gone = (int((table["standing"] == name).sum()) for name in (*RANKED, *_UNRANKED))
    words = (
        f"{opening} Clearly below the mean of {mean:.2f} stars: {below:,}. Clearly above it: {above:,}. Too close to "
        f"tell: {unclear:,}."
    )
    unranked = [f"{few:,} rated by fewer than {LEAST_RATERS} passengers"] * bool(few)
    unranked += [f"{gone:,} with no ride in the last {_IDLE_DAYS} days of the data"] * bool(gone)
    return f"{words} Not ranked: {', and '.join(unranked)}." if unranked else words


def _describe_check(check: dict[str, Any] | None) -> str:
    if not check:
        return "There are too few ratings to check whether the ranking predicts later ones, so do not act on it alone."
    verdict = "predicts later ratings" if check["gap_low"] > 0 else "is not shown to predict later ratings"
    words = (
        f"On your data the ranking {verdict}. Of {check['drivers']:,} drivers ranked before {check['later_from']}, "
        f"the lowest quarter then got {abs(check['gap']):.2f} stars {'less' if check['gap'] >= 0 else 'more'} than the "
        f"rest (95% interval of the shortfall: {check['gap_low']:.2f} to {check['gap_high']:.2f}), where "
        f"{check['expected_gap']:.2f} less was expected."
    )
    if check["correlation"] is None or check["correlation_of_mean"] is None:
        return words
    return (
        f"{words} Its rank correlation with their later ratings was {check['correlation']:.2f}, and that of the plain "
        f"mean {check['correlation_of_mean']:.2f}."
    )

"""Comparing two periods of a workspace's rides: the figures of each, and what lies behind a change in rating."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ml.insights.change.explanation import explain_change
from ml.insights.differences import Difference, difference_of_means, difference_of_totals, means_by_group
from ridegraph.errors import InputError
from ridegraph.ingest.fields.times.periods import Period
from ridegraph.jobs.insights.reports import wording
from ridegraph.jobs.insights.reports.periods import Calendar, days_in, during, period_in_words, period_label
from ridegraph.jobs.insights.unserved import attempts
from ridegraph.results import PeriodReport, Progress
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.manifest import Manifest
from ridegraph.workspace.record.areas import area_names
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import became_ride, is_ride, rides_alone
from ridegraph.workspace.record.suspect_ratings import SuspectRatings
from ridegraph.workspace.record.usable_columns import giveaway_columns, without_columns
from ridegraph.workspace.runs.rating_runs import Run
from ridegraph.workspace.settings import read_settings

_LEAST_RETURNING = 10  # raters. With fewer, who rated cannot be told from how rides went
_SURE = 0.01  # the p-value for a firm verdict. At 0.05, one of so many figures would often raise a false alarm
_MARGINS_ALONE = 1.7  # half-widths of a 95% interval, which chance exceeds once in 500
_TREND_DAYS = 91  # the trend reaches at least so far back
_DAILY_TREND_DAYS = 45


def compare_periods(
    folder: Folder,
    record: Record,
    period: str | None,
    against: str | None,
    progress: Progress,
    *,
    with_parts: bool = True,
) -> PeriodReport:
    """Return the report that `Workspace.report` describes, on one state of the record.

    Without `with_parts` it is quicker, and names no `parts` and no `cause`.

    Raises:
        InputError: A period cannot be read or has no requests, or the two overlap.
    """
    manifest = record.manifest
    calendar, rows, suspect = Calendar.of(record), record.table("rides"), SuspectRatings(record)
    after, before = calendar.to_compare(period, against)
    progress("Comparing the periods", 0, 0)
    for days, flag in ((after, "--period"), (before, "--against")):
        if not days.includes(rows["start_at"]).any():
            raise InputError(f"There are no rides {during(days)}. Load them, or choose another {flag}.")
    rode = is_ride(rows) if rows["driver_id"].count() else became_ride(rows) & rows["passenger_id"].notna()
    stored, stars = rows.loc[rode, ["ride_id", "passenger_id", "start_at", "rating"]], _unhappy_stars(folder, manifest)
    sound = suspect.sound_only(stored)
    rides = _within(sound, before, after)
    ride = pd.factorize(rides["ride_id"])[0]
    rides = rides.assign(ride=ride, party=np.bincount(ride)[ride])
    rated = rides[rides["rating"].notna()]
    is_returning = rated.groupby("passenger_id")["is_after"].transform("nunique") == 2
    differences = {
        "rides_per_day": _rides_per_day(rides, *(days_in(calendar.covered(days)) for days in (before, after))),
        "unserved_share": _unserved_share(record, before, after),
        "rating": _compared(rated, rated["rating"]),
        "returning_rating": _compared(rated[is_returning], rated["rating"][is_returning]),
        "unhappy_share": _compared(rated, rated["rating"] <= stars),
    }
    if (unserved := differences["unserved_share"]).change and not (unserved.before and unserved.after):
        differences["unserved_share"] = replace(unserved, low=None, high=None, p_value=None)  # one export may lack them
    rating, returning = differences["rating"], rated["passenger_id"][is_returning].nunique()
    parts, movers = [], []
    if rating.change is not None and rows["driver_id"].count():
        explanation = explain_change(_described(record, rides, stars), with_parts=with_parts)
        parts, movers = _rows(explanation.parts), _rows(explanation.movers)
    warnings = _uneven_periods(calendar, before, after) + suspect.notices(_within(stored, before, after))
    if parts and returning < _LEAST_RETURNING:
        warnings.append(
            f"Fewer than {_LEAST_RETURNING} passengers are known to have rated in both periods, so a change in who "
            "rated cannot be told from a change in the rides. No cause is named. Longer periods may help."
        )
    report = PeriodReport(
        period=period_label(after),
        against=period_label(before),
        title=f"{period_in_words(after)} against {period_in_words(before)}",
        rating_change=rating.change,
        rating_change_low=rating.low,
        rating_change_high=rating.high,
        cause=_main_cause(rating, parts) if returning >= _LEAST_RETURNING else None,
        parts=parts,
        movers=movers,
        figures=[_figure(name, found) for name, found in differences.items() if found != Difference()],
        counts=_counts(rides) | {"returning_raters": returning},
        trend=_trend(sound, calendar, before, after),
        unhappy_stars=stars,
        summary=[],
        simulated=manifest.simulated,
        warnings=warnings,
    )
    return replace(report, summary=wording.summary(report))


def _unhappy_stars(folder: Folder, manifest: Manifest) -> float:
    """Return the highest unhappy rating: the serving run's, so that all pages agree, or else that of the settings."""
    if manifest.rating_run:
        return float(Run.find(folder, manifest).summary["config"]["unhappy_stars"])
    return read_settings(folder.path).phine.unhappy_stars


def _within(rows: pd.DataFrame, before: Period, after: Period, time: str = "start_at") -> pd.DataFrame:
    """Return the rows of both periods, with `is_after`."""
    is_after = after.includes(rows[time])
    return rows.assign(is_after=is_after)[is_after | before.includes(rows[time])]


def _compared(rows: pd.DataFrame, values: pd.Series) -> Difference:
    return difference_of_means(values, rows["is_after"], rows["passenger_id"])


def _rides_per_day(rides: pd.DataFrame, days_before: int, days_after: int) -> Difference:
    """Compare the rides a day. A shared ride counts once, divided among its passengers."""
    days = rides["is_after"].map({False: days_before, True: days_after})
    return difference_of_totals(1 / (rides["party"] * days), rides["is_after"], rides["passenger_id"])


def _unserved_share(record: Record, before: Period, after: Period) -> Difference:
    """Compare the shares of attempts that got no ride, counted as `unserved` counts them."""
    tried = attempts(record)
    if not tried["unserved"].any():  # the export holds only rides, and a share of 0 would mislead
        return Difference()
    tried = _within(tried[["passenger_id", "at", "unserved"]], before, after, "at")
    return _compared(tried, tried["unserved"])


def _described(record: Record, rides: pd.DataFrame, unhappy_stars: float) -> pd.DataFrame:
    """Return the rated ones among `rides`, as `explain_change` takes them.

    A column that follows from the rating, such as a tip, would seem to explain any change, so it is left out.
    """
    rows = record.table("rides").loc[rides.index].assign(rating=rides["rating"])
    data, is_rated = rides_alone(record, rows), rides["rating"].notna().to_numpy()
    rated = without_columns(data, giveaway_columns(record, data, unhappy_stars)).rides[is_rated]
    more = rides.loc[is_rated, ["is_after", "party"]].assign(area=area_names(record, rows[is_rated]))
    return rated.join(more.set_axis(rated.index)).assign(hour=rated["start_at"].dt.hour)


def _main_cause(rating: Difference, parts: list[dict[str, Any]]) -> str | None:
    """Return the largest part in the direction of the change, if it is beyond chance.

    Where the whole change could be chance, a part must lie far outside its interval, as there are four to pick from.
    """
    if not parts or rating.change is None or rating.p_value is None:
        return None
    sign = 1 if rating.change > 0 else -1
    largest = max(parts, key=lambda part: sign * part["stars"])
    margins = 1 if rating.p_value < _SURE else _MARGINS_ALONE
    is_clear = wording.is_clear(largest) and sign * largest["stars"] > margins * (
        largest["stars_high"] - largest["stars"]
    )
    return largest["cause"] if is_clear else None


def _figure(name: str, found: Difference) -> dict[str, Any]:
    if found.p_value is None or found.change is None:
        verdict = "no change" if found.change == 0 else "cannot tell"
    elif found.p_value < _SURE:
        verdict = "rose" if found.change > 0 else "fell"
    elif found.p_value < 0.05:
        verdict = "may have risen" if found.change > 0 else "may have fallen"
    else:
        verdict = "no clear change"
    values = {"before": found.before, "after": found.after, "change": found.change}
    return {"figure": name, **values, "change_low": found.low, "change_high": found.high, "verdict": verdict}


def _counts(rides: pd.DataFrame) -> dict[str, Any]:
    sides = [rides[~rides["is_after"]], rides[rides["is_after"]]]
    return {
        "rides": [side["ride"].nunique() for side in sides],
        "ratings": [int(side["rating"].count()) for side in sides],
        "raters": [side["passenger_id"][side["rating"].notna()].nunique() for side in sides],
    }


def _trend(rides: pd.DataFrame, calendar: Calendar, before: Period, after: Period) -> list[dict[str, Any]]:
    """Return the mean rating by day or by week, over both periods and the time that leads up to them."""
    last = min(max(before.last, after.last), calendar.span.last)
    span = calendar.covered(Period(min(before.first, after.first, last - pd.Timedelta(days=_TREND_DAYS - 1)), last))
    rides = rides[span.includes(rides["start_at"]) & rides["rating"].notna()]
    step = rides["start_at"].dt.tz_localize(None).dt.to_period("D" if days_in(span) <= _DAILY_TREND_DAYS else "W")
    means = means_by_group(rides["rating"], step.dt.start_time, rides["passenger_id"])
    return _rows(means.set_axis(means.index.strftime("%Y-%m-%d")).reset_index(names="from"))


def _uneven_periods(calendar: Calendar, before: Period, after: Period) -> list[str]:
    """Return a warning for each period that the data covers only in part."""
    warnings = []
    for days in (after, before):
        covered = calendar.covered(days)
        if covered != days:
            warnings.append(
                f"The data covers only {days_in(covered)} of the {days_in(days)} days of {period_in_words(days)}. "
                "Rides a day are counted over those."
            )
        if covered.last > calendar.last_whole:
            warnings.append(f"The data may end part of the way through {covered.last}, which lowers the rides a day.")
    return warnings


def _rows(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Return a table's rows as plain Python values, with None for what is missing."""
    return table.astype(object).where(table.notna(), None).to_dict("records")

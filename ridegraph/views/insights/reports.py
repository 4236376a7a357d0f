"""The Report and Drivers pages' figures, which are those of the commands `report` and `drivers`."""

from collections.abc import Iterator
from contextlib import contextmanager

import pandas as pd

from ridegraph.errors import InputError
from ridegraph.ingest.fields.times.periods import parse_period
from ridegraph.jobs.insights.reports import wording
from ridegraph.jobs.insights.reports.comparison import compare_periods
from ridegraph.jobs.insights.reports.page import as_page
from ridegraph.jobs.insights.reports.periods import Calendar
from ridegraph.jobs.insights.reports.scorecard import RANKED, scorecard, standings
from ridegraph.results import PeriodReport
from ridegraph.views.snapshot import Snapshot, cached_view, no_progress

__all__ = ["RANKED", "as_page", "standings", "wording"]
_WEEKS_OFFERED = 13


@cached_view
def suggested_periods(snapshot: Snapshot) -> list[str]:
    """Return the data's months and then its latest weeks, the latest first."""
    span = Calendar.of(snapshot.record).span
    days = pd.date_range(span.first, span.last)[::-1]
    return [*days.strftime("%Y-%m").unique(), *days.strftime("%G-W%V").unique()[:_WEEKS_OFFERED]]


@cached_view
def report(snapshot: Snapshot, period: str | None, against: str | None, *, with_parts: bool = True) -> PeriodReport:
    """Return what `Workspace.report` does, or sooner all but the parts of the change."""
    with _naming_fields():
        return compare_periods(snapshot.folder, snapshot.record, period, against, no_progress, with_parts=with_parts)


@cached_view
def drivers(snapshot: Snapshot, period: str | None) -> pd.DataFrame:
    """Return what `Workspace.drivers` does."""
    with _naming_fields():
        return scorecard(snapshot.record, period)


def bounds(period: str) -> tuple[pd.Timestamp, pd.Timestamp]:
    """Return the moments at which a report's period begins and ends."""
    days = parse_period(period, "Period")
    return pd.Timestamp(days.first), pd.Timestamp(days.last) + pd.Timedelta(days=1)


@contextmanager
def _naming_fields() -> Iterator[None]:
    """Make an error name the page's fields, where it would name the command's flags."""
    try:
        yield
    except InputError as error:
        raise InputError(str(error).replace("--period", "Period").replace("--against", "Against")) from error

"""Choosing the periods of a report, where the user gave none or only one, from the days that the data covers."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Self

import pandas as pd

from ml.history.strays import usual_span
from ridegraph.errors import InputError
from ridegraph.ingest.fields.times.periods import Period, parse_period
from ridegraph.workspace.record.now import data_now
from ridegraph.workspace.record.record import Record

_DAY = timedelta(days=1)
_EVENING = pd.Timedelta(hours=18)  # a last day whose data reaches this far counts as whole


def days_in(period: Period) -> int:
    """Return the number of days in a period, which is 0 or less if it is empty."""
    return (period.last - period.first).days + 1


def period_label(period: Period) -> str:
    """Return a period in its shortest spelling: 2025-04, 2025-W14, 2025-04-01 or 2025-04-01..2025-04-15."""
    if period == month_of(period.first):
        return f"{period.first:%Y-%m}"
    if period == week_of(period.first):
        return f"{period.first:%G-W%V}"
    return str(period.first if period.first == period.last else period)


def period_in_words(period: Period) -> str:
    """Return a period as a sentence would name it, such as "April 2025" or "31 March to 6 April 2025"."""
    first, last = (f"{day.day} {day:%B %Y}" for day in (period.first, period.last))
    if period == month_of(period.first):
        return f"{period.first:%B %Y}"
    shared = f" {period.last:%B %Y}" if month_of(period.first) == month_of(period.last) else f" {period.last.year}"
    return last if first == last else f"{first.removesuffix(shared)} to {last}"


def during(period: Period) -> str:
    """Return a period with its preposition: "in April 2025", "on 1 April 2025" or "from 1 to 15 April 2025"."""
    word = "in" if period == month_of(period.first) else "on" if period.first == period.last else "from"
    return f"{word} {period_in_words(period)}"


def month_of(day: date) -> Period:
    """Return the calendar month that holds a day."""
    return Period(day.replace(day=1), day.replace(day=pd.Timestamp(day).days_in_month))


def week_of(day: date) -> Period:
    """Return the week from Monday to Sunday that holds a day."""
    monday = day - day.weekday() * _DAY
    return Period(monday, monday + 6 * _DAY)


@dataclass(frozen=True)
class Calendar:
    """The days that a workspace's requests cover, without stray dates.

    Attributes:
        span: From the first request's day to the last one's.
        last_whole: The last day that the data follows to its evening.
    """

    span: Period
    last_whole: date

    @classmethod
    def of(cls, record: Record) -> Self:
        """Read the days from the record, and raise `InputError` if it has no requests."""
        first, last = usual_span(record.columns("rides", ["start_at"])["start_at"])
        if pd.isna(first):
            raise InputError("The workspace has no rides. Load them with `ridegraph load FILE`.")
        reached = min(last, data_now(record))  # rides that were booked ahead lie beyond it
        return cls(Period(first.date(), last.date()), (reached.tz_localize(None) - _EVENING).date())

    def covered(self, period: Period) -> Period:
        """Return the part of a period that lies within the data."""
        return Period(max(period.first, self.span.first), min(period.last, self.span.last))

    def read(self, text: str, flag: str) -> Period:
        """Read the period that was given to `flag`, and raise `InputError` if it is none or lies outside the data."""
        period = parse_period(text, flag)
        if days_in(self.covered(period)) < 1:
            raise InputError(f"There are no rides {during(period)}. Choose {flag} within {self.span}.")
        return period

    def latest_weeks(self) -> tuple[Period, Period] | None:
        """Return the latest whole week and the one before it, or None if the data does not cover two."""
        return self._with_previous(week_of(self.last_whole - 6 * _DAY))

    def to_compare(self, period: str | None, against: str | None) -> tuple[Period, Period]:
        """Return the period to report on and the one to hold it against.

        With neither given, they are the latest two whole months, else weeks, else the two halves of the data. A period
        alone is held against the one before it, and `against` alone is compared with the latest period like it.

        Raises:
            InputError: A period cannot be read or lies outside the data, the two overlap, or there is only one day.
        """
        chosen = self.read(period, "--period") if period else None
        base = self.read(against, "--against") if against else None
        if not chosen:
            if not base:
                return self._default()
            chosen = self._latest_like(base)
        base = base or _previous(chosen)
        if days_in(self.covered(base)) < 1:
            raise InputError(
                f"There are no rides before {period_in_words(chosen)} to compare it with. Choose a later --period, or "
                f"give --against, within {self.span}."
            )
        if chosen.first <= base.last and base.first <= chosen.last:
            raise InputError(
                f"The periods {period_label(chosen)} and {period_label(base)} overlap. Give a --period and an "
                "--against that share no day."
            )
        return chosen, base

    def _default(self) -> tuple[Period, Period]:
        if whole := self._with_previous(self._latest_month()) or self.latest_weeks():
            return whole
        last = max(self.last_whole, min(self.span.first + _DAY, self.span.last))
        if not (half := days_in(Period(self.span.first, last)) // 2):
            raise InputError(f"All the rides are from {last}, so there are no two periods to compare. Load more days.")
        latest = Period(last - (half - 1) * _DAY, last)
        return latest, _previous(latest)

    def _latest_month(self) -> Period:
        return month_of((self.last_whole + _DAY).replace(day=1) - _DAY)

    def _latest_like(self, period: Period) -> Period:
        if period == month_of(period.first):
            return self._latest_month()
        if period == week_of(period.first):
            return week_of(self.last_whole - 6 * _DAY)
        days = min(days_in(period), days_in(self.span))
        return Period(self.last_whole - (days - 1) * _DAY, self.last_whole)

    def _with_previous(self, period: Period) -> tuple[Period, Period] | None:
        return (period, _previous(period)) if _previous(period).first >= self.span.first else None


def _previous(period: Period) -> Period:
    """Return the month before a month, and otherwise as many days as `period` has, just before it."""
    last = date.fromordinal(max(period.first.toordinal() - 1, 1))
    if period == month_of(period.first):
        return month_of(last)
    return Period(date.fromordinal(max(period.first.toordinal() - days_in(period), 1)), last)

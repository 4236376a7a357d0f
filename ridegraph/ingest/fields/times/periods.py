"""Reading a span of days as a user writes it: a month, a week, a day, or a first and a last day."""

import re
from dataclasses import dataclass
from datetime import date, timedelta

import pandas as pd

from ridegraph.errors import InputError


@dataclass(frozen=True)
class Period:
    """The days from `first` to `last`, both included, in the city's time."""

    first: date
    last: date

    def __str__(self) -> str:
        return f"{self.first}..{self.last}"

    def includes(self, times: pd.Series) -> pd.Series:
        """Return whether each time, which carries the city's zone, falls on one of the days."""
        start, end = pd.Timestamp(self.first), pd.Timestamp(self.last) + pd.Timedelta(days=1)
        return times.dt.tz_localize(None).between(start, end, inclusive="left")


def parse_period(text: str, flag: str) -> Period:
    """Read `2025-04`, `2025-W14`, `2025-04-01` or `2025-04-01..2025-04-15`, as given to `flag`.

    Raises:
        InputError: The text is none of these, or ends before it begins.
    """
    written = text.strip().upper()
    try:
        if re.fullmatch(r"\d{4}-\d\d", written):
            first = date.fromisoformat(f"{written}-01")
            last = first.replace(day=pd.Timestamp(first).days_in_month)
        elif re.fullmatch(r"\d{4}-W\d\d", written):
            first = date.fromisoformat(f"{written}-1")
            last = first + timedelta(days=6)
        else:
            start, _, end = written.partition("..")
            first, last = date.fromisoformat(start.strip()), date.fromisoformat((end or start).strip())
    except ValueError:
        raise InputError(
            f"{flag} {text!r} is not a period. Write it like 2025-04, 2025-W14 or 2025-04-01..2025-04-15."
        ) from None
    if last < first:
        raise InputError(f"{flag} {text!r} ends before it begins. Write the earlier day first.")
    return Period(first, last)

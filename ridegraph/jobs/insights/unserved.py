"""`unserved`: where and when people asked for a ride and got none."""

import warnings

import numpy as np
import pandas as pd

from ml.insights.unserved import is_unserved_attempt, unserved_rates, wanted_at
from ridegraph.errors import InputError, InputWarning
from ridegraph.ingest.fields.statuses import is_cancelled
from ridegraph.ingest.fields.times.periods import parse_period
from ridegraph.ingest.schema.sheet import count
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.areas import area_names, placed_requests
from ridegraph.workspace.record.now import data_now
from ridegraph.workspace.record.record import Record, once_per_record
from ridegraph.workspace.record.rides import became_ride

NOTHING_UNSERVED = (
    "Every stored request became a ride, so the export may hold only those. Load the requests that were cancelled or "
    "found no driver too."
)
_GROUPINGS = ("area", "hour")
_NAMED = 3  # of the areas or hours that stand out


@once_per_record
def attempts(record: Record) -> pd.DataFrame:
    """Return a row for each attempt to travel, which is a ride or a run of retries that got none.

    Each has its `passenger_id`, a number for the `person`, the time (`at`), `hour` and `area` at which the ride was
    wanted, and whether it went `unserved`. The index is that of its ride, or its first request, in the rides table. A
    booking whose time has not come is no attempt yet.
    """
    rows = placed_requests(record, "passenger_id", "driver_id", "status", "requested_at", "start_at", "end_at")
    rode, at = became_ride(rows), wanted_at(rows)
    lost = is_unserved_attempt(rows.assign(rode=rode, cancelled=is_cancelled(rows)), data_now(record))
    person = pd.factorize(rows["passenger_id"])[0]
    person = np.where(person < 0, len(rows) + np.arange(len(rows)), person)  # with no id, each is someone else
    table = rows[["passenger_id"]].assign(person=person, at=at, hour=at.dt.hour, unserved=lost)
    return table.assign(area=area_names(record, rows))[rode | lost]


def unserved(folder: Folder, by: str, period: str | None) -> pd.DataFrame:
    """Return the `unserved_table` of a workspace's attempts, or of those in a period.

    Raises:
        InputError: `by` or `period` cannot be read, or nobody asked for a ride then.
    """
    if by not in _GROUPINGS:
        raise InputError(f"Demand cannot be counted by {by!r}. Choose --by from {', '.join(_GROUPINGS)}.")
    days = None if period is None else parse_period(period, "--period")
    record = Record(folder, folder.manifest())
    if (everything := attempts(record)).empty:
        raise InputError(f"The workspace {folder.path} has no requests. Load some with `ridegraph load FILE`.")
    chosen = everything[days.includes(everything["at"])] if days else everything
    if chosen.empty:
        stored = f"{everything['at'].min():%Y-%m-%d}..{everything['at'].max():%Y-%m-%d}"
        raise InputError(f"Nobody asked for a ride in --period {period}. Choose one within {stored}.")
    if not everything["unserved"].any():
        warnings.warn(NOTHING_UNSERVED, InputWarning, stacklevel=3)
    return unserved_table(chosen, by)


def unserved_table(chosen: pd.DataFrame, by: str) -> pd.DataFrame:
    """Return the `unserved_rates` of some `attempts`: by hour in order, or by area with the most people unserved first.

    `stands_out` marks a rate above that of all the rest by more than chance, allowing for how many are compared.
    """
    table = unserved_rates(chosen, chosen[by])
    others = table[["unserved", "attempts"]].sum() - table[["unserved", "attempts"]]
    table["stands_out"] = table.pop("rate_low_among_all") > others["unserved"] / others["attempts"]
    if by == "area":
        table = table.sort_values(["unserved_people", "people"], ascending=[False, True], kind="stable")
    return table.reset_index()


def unserved_in_words(table: pd.DataFrame) -> str:
    """Return what an `unserved_table` shows, in up to three sentences."""
    by, lost, tried = table.columns[0], table["unserved"].sum(), table["attempts"].sum()
    if not lost:
        return f"None of {count(tried, 'attempt')} to get a ride went unserved."
    names = table[by] if by == "area" else table[by].map(lambda hour: f"{hour:02}:00-{hour + 1:02}:00")
    at = "in" if by == "area" else "at"
    most = table.assign(name=names).loc[table["unserved_people"].idxmax()]
    words = (
        f"{lost:,} of {count(tried, 'attempt')} to get a ride went unserved ({lost / tried:.1%}). The most people went "
        f"without one {at} {most['name']}: {most['unserved_people']:,} of the {most['people']:,} who tried."
    )
    worst = table[table["stands_out"]].sort_values("rate_low", ascending=False)["unserved_rate"]
    if worst.empty:
        return words + (f" No {by}'s rate is clearly above the rest." if len(table) > 1 else "")
    named = ", ".join(f"{names[row]} ({rate:.0%})" for row, rate in worst.head(_NAMED).items())
    more = f" and {len(worst) - _NAMED} more" if len(worst) > _NAMED else ""
    return f"{words} The rate is clearly above the rest {at} {named}{more}."

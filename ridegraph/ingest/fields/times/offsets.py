"""Handling the offsets from UTC that a file's times state, in a workspace that has no time zone to convert them to."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ridegraph.errors import InputError
from ridegraph.ingest.fields.typed_sheet import TypedSheet
from ridegraph.ingest.schema.rules import letters

_CLOCK_CHANGE = 3600  # seconds
_SHORTEST_SEASON = pd.Timedelta(days=14)


def check_one_clock(typed: TypedSheet, fields: Mapping[str, pd.DataFrame]) -> None:
    """Raise an `InputError` unless all the times can be from one city's clocks, and so can be taken as written.

    `fields` has the parts of each time field, whose times `typed.rows` must already hold.
    """
    stated = {name: parts["offset"].where(typed.rows[name].notna()).dropna() for name, parts in fields.items()}
    stated = {name: offsets for name, offsets in stated.items() if len(offsets)}
    local = [name for name in fields if letters(typed.header(name)).endswith("local")]
    in_utc = [name for name in fields if letters(typed.header(name)).endswith(("utc", "gmt"))]
    if local and in_utc:
        problem = f"{typed.header(local[0])!r} is in local time, but {typed.header(in_utc[0])!r} is in UTC"
    elif stated and not _follow_daylight_saving(typed, stated):
        offsets = pd.concat(stated)  # by field and row
        lowest, highest = (
            f"row {row}, column {typed.header(name)!r} has {fields[name]['text'][row]!r}"
            for name, row in (offsets.idxmin(), offsets.idxmax())
        )
        problem = f"its times state different offsets: {lowest}, but {highest}"
    else:
        return
    raise InputError(
        f"{typed.sheet.path}: {problem}. They cannot be compared without the city's time zone. Give it with "
        "--timezone on a workspace's first load, or export all the times in the city's own time."
    )


def on_start_clock(times: pd.Series, offsets: pd.Series, start_offsets: pd.Series) -> pd.Series:
    """Restate a ride's other times in the offset of its start, so that a clock change does not alter its length."""
    shift = (start_offsets - offsets).fillna(0)
    return times + pd.to_timedelta(shift, unit="s").dt.as_unit("us") if shift.any() else times


def _follow_daylight_saving(typed: TypedSheet, stated: Mapping[str, pd.Series]) -> bool:
    """Say whether the stated offsets are all the same, or differ only as daylight saving would make them.

    It moves the clocks by an hour at most, and does not move them back within days.
    """
    offsets = np.concatenate([column.to_numpy() for column in stated.values()])
    if not 0 < np.ptp(offsets) <= _CLOCK_CHANGE:
        return bool(np.ptp(offsets) == 0)
    written = [typed.rows.loc[column.index, name].dt.tz_convert(None) for name, column in stated.items()]
    instants = np.concatenate(written) - offsets.astype("timedelta64[s]")
    order = np.argsort(instants, kind="stable")
    instants, before_change = instants[order], np.flatnonzero(np.diff(offsets[order]))
    seasons = instants[before_change[1:] + 1] - instants[before_change[:-1]]
    return bool((seasons >= _SHORTEST_SEASON).all())

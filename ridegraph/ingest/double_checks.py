"""Refusing files that would merge different trips into one ride, or store the same trips twice."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ridegraph.errors import InputError
from ridegraph.ingest.fields.typed_sheet import TypedSheet
from ridegraph.ingest.same_trips import shifted_trips
from ridegraph.ingest.schema.keys import TRIP, is_made_up
from ridegraph.ingest.schema.rules import ReadingRules, plain_name
from ridegraph.ingest.schema.sheet import as_text, count
from ridegraph.ingest.schema.tables import StoredColumns

_OFFSET = r"(?i)[0-9]:[0-9.:]+ ?(?:z|utc|gmt|[+-][0-9]{2}:?(?:[0-9]{2})?)$"


def check_rides_are_not_doubled(
    files: Sequence[TypedSheet],
    starts: np.ndarray,
    stored: StoredColumns,
    rows: pd.DataFrame,
    reused: pd.Series,
    rules: ReadingRules,
) -> None:
    """Refuse a file whose ride ids only number its rows, or whose trips are known already at another time.

    Args:
        files: The files of one load, in order.
        starts: The position in `rows` at which each file begins.
        stored: The rides before the load.
        rows: The rows of all the files.
        reused: Which of `rows` have the id of another trip, from `reused_ride_ids`.
        rules: The reading rules, whose time zone decides what the user is advised to do.

    Raises:
        InputError: If a file is refused.
    """
    # Trips that all have ids of the export's own cannot be doubled, and then the stored ones need not be read.
    has_times = any("start_at" in typed.layout.fields for typed in files)
    may_double = has_times and (is_made_up(rows["ride_id"]).any() or is_made_up(stored["ride_id"]).any())
    candidates = trips = stored[[*TRIP]] if may_double else rows.iloc[:0]
    if may_double and len(files) > 1:  # only rows that start where another does can be twins, which saves searching
        known = pd.concat([trips, rows[[*TRIP]]], ignore_index=True)
        candidates = known[known["start_lat"].round(5).duplicated(keep=False)]
    for typed, start in zip(files, starts, strict=False):
        if "ride_id" in typed.layout.fields:
            _check_ids_identify(typed, reused.iloc[start : start + len(typed.rows)].set_axis(typed.rows.index))
        if may_double and "start_at" in typed.layout.fields and len(typed.rows):
            _check_times_agree(typed, candidates[candidates.index < len(trips) + start], rules)


def _check_ids_identify(typed: TypedSheet, reused: pd.Series) -> None:
    """Refuse a file in which more than two ride ids, and over a quarter of them, belong to other trips."""
    if reused.sum() > max(2, len(reused) / 4):
        raise InputError(
            f"{typed.where('ride_id', reused)}: this and {reused.sum() - 1:,} more ids already belong to other "
            "trips, as if the column only numbered the rows. Leave it out with --ignore "
            f"{plain_name(typed.header('ride_id'))}, or name the right column with --map ride_id=COLUMN."
        )


def _check_times_agree(typed: TypedSheet, earlier: pd.DataFrame, rules: ReadingRules) -> None:
    """Refuse a file that repeats `earlier` trips in another time zone or date order."""
    states_offsets = bool(as_text(typed.cells("start_at").head(100)).str.contains(_OFFSET).any())
    twins = shifted_trips(earlier, typed.rows, states_offsets=states_offsets)
    if twins.empty:
        return
    here, there = twins["start_at"].iloc[0], twins["stored_at"].iloc[0]
    if abs(here - there) > pd.Timedelta(days=1):
        cause = (
            "Day and month are swapped in one of the files. Load that one again with the right --date-order, together "
            "with any other that was read like it."
        )
    elif rules.timezone:
        cause = (
            "The files give their times in different zones. Load the one that is not in the zone it was taken for "
            "with --source-timezone ZONE, together with any other that was read like it."
        )
    else:
        cause = (
            "The files give their times in different zones, and this workspace has no time zone to convert them to. "
            "Load them into a new workspace with --timezone ZONE, such as America/Lima, and with --source-timezone "
            "for a file whose times are in another zone and do not say so."
        )
    raise InputError(
        f"{typed.sheet.path}, row {twins.index[0]}, column {typed.header('start_at')!r}: this trip starts at "
        f"{here:%Y-%m-%d %H:%M}, but an earlier file has the same people and places at {there:%Y-%m-%d %H:%M}. With no "
        f"ride ids to tell, {count(len(twins), 'trip')} would be stored twice, so nothing was loaded. {cause}"
    )

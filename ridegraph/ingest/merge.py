"""Merging new rows into a stored table by key. This is where a late rating joins its ride.

There is one rule, in `merge_rows`. Rows with the same key are applied in order: a value replaces the earlier one, and a
missing value erases nothing. So a late rating needs only a ride id and a rating, and leaves the rest as it was:

    stored:  ride_id=r1  passenger_id=ann  fare=12  rating=
    new:     ride_id=r1  passenger_id=     fare=    rating=4
    merged:  ride_id=r1  passenger_id=ann  fare=12  rating=4

A ride's key is its `ride_id` and `passenger_id`, so `merge_load` completes the keys first. A row with no passenger
takes its ride's only one, and is rejected if the ride had several. A trip that comes again without its id is recognised
by its time, people and places.

A rating can also come before its ride. It then waits outside the table (`late_ratings.py` says which rows may), and
`land_waiting` merges it by the same rule in the load that brings the ride. Of two late ratings of a ride, the one that
was loaded last wins.
"""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ridegraph.ingest.fields.numbers.spellings import numbers_as_text
from ridegraph.ingest.same_trips import match_trips, no_new_ids
from ridegraph.ingest.schema.keys import match_passengers, renamed
from ridegraph.ingest.schema.sheet import among
from ridegraph.ingest.schema.tables import Table

UNCLEAR = -1  # in `MergeResult.lacking`: the row names no passenger, and its ride had several
FILE = "file_content"  # a column beside a load's rows: the `content_of` the sheet that each came from
_OUTCOMES = pd.array(["rejected", "added", "updated", "unchanged"], dtype="str")


@dataclass(frozen=True)
class MergeResult:
    """A merged table, and what became of each new row.

    Attributes:
        table: The stored and new rows together, one for each key, sorted by `Table.order`.
        outcome: For each new row, "added", "updated", "unchanged" or "rejected".
        keys: The key of each new row, as it was completed.
        lacking: For each rejected row, the position in `Table.required` of the first group that it lacks, or `UNCLEAR`.
        new_ids: The new id of each stored ride whose made-up id was replaced, indexed by that made-up id.
    """

    table: pd.DataFrame
    outcome: pd.Series
    keys: pd.DataFrame
    lacking: pd.Series
    new_ids: pd.Series = field(default_factory=no_new_ids)


def merge_load(stored: pd.DataFrame, rows: pd.DataFrame, table: Table) -> MergeResult:
    """Complete the keys of one load's checked rows, and merge them into the stored table.

    An undo replays the remaining loads through this too. `rows` may have a `FILE` column, which tells the load's files
    apart; without it they count as one file.
    """
    if table.name != "rides":
        return merge_rows(stored, rows.drop(columns=FILE, errors="ignore"), table)
    trips = match_trips(stored, rows, rows.get(FILE))
    rows = rows.drop(columns=FILE, errors="ignore").assign(ride_id=trips.ride_ids)
    matched = match_passengers(stored.assign(ride_id=renamed(stored["ride_id"], trips.new_ids)), rows)
    merged = merge_rows(matched.stored, matched.rows, table)
    outcome = merged.outcome.reindex(rows.index, fill_value="rejected")
    outcome[matched.naming] = "updated"
    if len(trips.new_ids):
        outcome[among(rows["ride_id"], trips.new_ids) & (outcome == "unchanged")] = "updated"
    lacking = pd.concat([merged.lacking, pd.Series(UNCLEAR, matched.unclear)])
    return replace(merged, outcome=outcome, lacking=lacking, new_ids=trips.new_ids)


def land_waiting(
    stored: pd.DataFrame, waiting: pd.DataFrame, rows: pd.DataFrame, table: Table
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Merge the late ratings that waited for rides which are now stored.

    Args:
        stored: The table, with the current load merged in.
        waiting: The rows of earlier loads whose rides had not come.
        rows: The current load's rows. Any late ratings among them are newer than those that waited, and so win.
        table: The table's schema.

    Returns:
        The table, and the rows that still wait.
    """
    if waiting.empty or not (is_due := among(waiting["ride_id"], stored["ride_id"])).any():
        return stored, waiting
    due = np.flatnonzero(is_due)
    waiting = waiting.reset_index(drop=True)
    newer = rows[rows["start_lat"].isna() & among(rows["ride_id"], waiting["ride_id"].iloc[due])]
    merged = merge_load(stored, stacked(waiting.iloc[due], newer.drop(columns=FILE, errors="ignore")), table)
    landed = due[(merged.outcome != "rejected").to_numpy()[: len(due)]]
    return merged.table, waiting.drop(landed)


def stacked(*frames: pd.DataFrame) -> pd.DataFrame:
    """Concatenate frames of one table. A column that holds text in any of them becomes text in all."""
    filled = [frame for frame in frames if len(frame)] or [frames[0]]
    text = {name for frame in filled for name, dtype in frame.dtypes.items() if dtype == "str"}
    return pd.concat([_as_text(frame, text) for frame in filled], ignore_index=True)


def merge_rows(stored: pd.DataFrame, rows: pd.DataFrame, table: Table) -> MergeResult:
    """Apply `rows` to `stored` in order: a value replaces the earlier one, and a missing value erases nothing.

    The keys are taken as they are. A key whose rows, taken together, lack a required field is left out.
    """
    states = stacked(stored, rows)
    key = _key_numbers(states[list(table.key)])
    position, last = np.arange(len(key)), np.zeros(len(key), np.int64)
    np.maximum.at(last, key, position)
    is_first, is_last = key > key.cummax().shift(fill_value=-1), pd.Series(last[key] == position)

    # Only keys that occur more than once need merging. Filling forward gives a key's state after each of its rows.
    recurs = ~(is_first & is_last)
    changed = pd.Series(False, index=states.index)
    if recurs.any():
        after = states[recurs].groupby(key[recurs]).ffill()
        before = after.groupby(key[recurs]).shift()
        changed[recurs] = ((after != before) & after.notna()).any(axis=1)
        states = pd.concat([states[~recurs], after]).sort_index()

    final = states[is_last].set_axis(key[is_last])
    unmet = [final[list(group)].isna().all(axis=1) for group in table.required]
    lacking = pd.Series(np.select(unmet, range(len(unmet)), -1), index=final.index)
    new = slice(len(stored), None)
    row_lacking = lacking.reindex(key[new]).set_axis(rows.index)
    outcome = np.select([row_lacking >= 0, is_first[new], changed[new]], [0, 1, 2], 3)
    columns = [*table.fields, *sorted(set(final.columns) - set(table.fields))]
    return MergeResult(
        in_order(final.loc[lacking < 0, columns], table),
        pd.Series(_OUTCOMES.take(outcome), index=rows.index),
        rows[list(table.key)],
        row_lacking[row_lacking >= 0],
    )


def _key_numbers(keys: pd.DataFrame) -> pd.Series:
    """Number the distinct keys from 0, in order of first appearance. A missing value counts as a value."""
    number = np.zeros(len(keys), np.int64)
    for _, column in keys.items():
        codes, values = column.factorize()
        number = pd.factorize(number * (len(values) + 1) + codes + 1)[0]
    return pd.Series(number)


def in_order(rows: pd.DataFrame, table: Table) -> pd.DataFrame:
    """Sort by `Table.order`. Arrow compares ids only where the times tie, while pandas would first rank them all."""
    columns = pa.Table.from_pandas(rows[list(table.order)], preserve_index=False)
    order = pc.sort_indices(columns, [(name, "ascending") for name in table.order]).to_numpy().astype(np.int64)
    return rows.take(order).reset_index(drop=True)


def _as_text(rows: pd.DataFrame, names: set[str]) -> pd.DataFrame:
    """Return the rows with those of the named columns that hold numbers turned into text."""
    turned = [name for name in rows if name in names and rows[name].dtype == "float64"]
    return rows.assign(**{name: numbers_as_text(rows[name]) for name in turned})

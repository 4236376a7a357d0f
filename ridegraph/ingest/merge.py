"""Merging rows into a stored table by key. A value replaces the stored one, and a missing value erases nothing."""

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

UNCLEAR = -1  # the row names no passenger, and its ride had several
FILE = "file_content"  # beside a load's rows: the `content_of` the sheet that each came from


@dataclass(frozen=True)
class MergeResult:
    table: pd.DataFrame
    outcome: pd.Series  # for each new row: added, updated, unchanged or rejected
    keys: pd.DataFrame  # for each new row, as completed
    lacking: pd.Series  # for each rejected row: its first unmet group in `Table.required`, or UNCLEAR
    new_ids: pd.Series = field(default_factory=no_new_ids)  # of stored rides, by made-up id


def merge_load(stored: pd.DataFrame, rows: pd.DataFrame, table: Table) -> MergeResult:
    """Apply one load's checked rows to its table. An undo replays the other loads through this too."""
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
    """Apply the rows that waited for rides which are now stored. Return the table, and the rows that still wait.

    `rows` have just been merged. Any late ratings among them are newer than those that waited, and so win.
    """
    if waiting.empty or not (due := among(waiting["ride_id"], stored["ride_id"])).any():
        return stored, waiting
    waiting = waiting.reset_index(drop=True)
    places = np.flatnonzero(due)
    newer = rows[rows["start_lat"].isna() & among(rows["ride_id"], waiting["ride_id"].iloc[places])]
    merged = merge_load(stored, stacked(waiting.iloc[places], newer.drop(columns=FILE, errors="ignore")), table)
    landed = places[(merged.outcome != "rejected").to_numpy()[: len(places)]]
    return merged.table, waiting.drop(landed)


def stacked(*frames: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of several frames of one table. A column that holds text in any of them does so in all."""
    filled = [frame for frame in frames if len(frame)] or [frames[0]]
    text = {name for frame in filled for name, dtype in frame.dtypes.items() if dtype == "str"}
    return pd.concat([_as_text(frame, text) for frame in filled], ignore_index=True)


def merge_rows(stored: pd.DataFrame, rows: pd.DataFrame, table: Table) -> MergeResult:
    """Apply `rows` in order. A key whose rows, taken together, lack something required is left out."""
    states = stacked(stored, rows)
    key = _numbered(states[list(table.key)])
    place, last = np.arange(len(key)), np.zeros(len(key), np.int64)
    np.maximum.at(last, key, place)
    is_first, is_last = key > key.cummax().shift(fill_value=-1), pd.Series(last[key] == place)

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
    outcome = np.select([row_lacking >= 0, is_first[new], changed[new]], ["rejected", "added", "updated"], "unchanged")
    columns = [*table.fields, *sorted(set(final.columns) - set(table.fields))]
    return MergeResult(
        _sorted(final.loc[lacking < 0, columns], table),
        pd.Series(outcome, index=rows.index, dtype="str"),
        rows[list(table.key)],
        row_lacking[row_lacking >= 0],
    )


def _numbered(keys: pd.DataFrame) -> pd.Series:
    """The same number for the same key, counting up from 0 as keys first appear. A missing value is one like any."""
    number = np.zeros(len(keys), np.int64)
    for _, column in keys.items():
        codes, values = column.factorize()
        number = pd.factorize(number * (len(values) + 1) + codes + 1)[0]
    return pd.Series(number)


def _sorted(rows: pd.DataFrame, table: Table) -> pd.DataFrame:
    """Arrow compares ids only where the times tie, while pandas first ranks them all."""
    columns = pa.Table.from_pandas(rows[list(table.order)], preserve_index=False)
    order = pc.sort_indices(columns, [(name, "ascending") for name in table.order]).to_numpy().astype(np.int64)
    return rows.take(order).reset_index(drop=True)


def _as_text(rows: pd.DataFrame, names: set[str]) -> pd.DataFrame:
    turned = [name for name in rows if name in names and rows[name].dtype == "float64"]
    return rows.assign(**{name: numbers_as_text(rows[name]) for name in turned})

"""Merging rows into a stored table by key. A value replaces the stored one, and a missing value erases nothing."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ridegraph.ingest.keys import match_passengers
from ridegraph.ingest.numbers import numbers_as_text
from ridegraph.ingest.tables import Table

UNCLEAR = -1  # the row names no passenger, and its ride had several


@dataclass(frozen=True)
class Merged:
    table: pd.DataFrame
    outcome: pd.Series  # for each new row: added, updated, unchanged or rejected
    keys: pd.DataFrame  # for each new row, as completed
    lacking: pd.Series  # for each rejected row: its first unmet group in `Table.required`, or UNCLEAR


def merge_load(stored: pd.DataFrame, rows: pd.DataFrame, table: Table) -> Merged:
    """One load's checked rows, applied to its table. An undo replays the other loads through this too."""
    if table.name != "rides":
        return merge_rows(stored, rows, table)
    matched = match_passengers(stored, rows)
    merged = merge_rows(matched.stored, matched.rows, table)
    outcome = merged.outcome.reindex(rows.index, fill_value="rejected")
    outcome[matched.naming] = "updated"
    return replace(merged, outcome=outcome, lacking=pd.concat([merged.lacking, pd.Series(UNCLEAR, matched.unclear)]))


def merge_rows(stored: pd.DataFrame, rows: pd.DataFrame, table: Table) -> Merged:
    """Apply `rows` in order. A key whose rows, taken together, lack something required is left out."""
    stored, rows = _same_types(stored, rows)
    states = pd.concat([stored, rows], ignore_index=True)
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
    return Merged(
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


def _same_types(stored: pd.DataFrame, rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A column of numbers becomes text once a file brings text for it."""
    turned = [name for name in stored if name in rows and rows[name].dtype == "str" and stored[name].dtype == "float64"]
    return stored.assign(**{name: numbers_as_text(stored[name]) for name in turned}), rows

"""Deciding which late ratings may wait for their rides.

A late rating is a row that has a ride id and a rating, and comes apart from its ride. It is merged in `merge.py`, like
any other update. If its ride is not stored yet, the merge rejects it as an incomplete ride. This module picks out those
rejected rows that should be kept instead, and `merge.land_waiting` applies them when their rides are loaded.
"""

import numpy as np

from ridegraph.ingest.fields.headers import ColumnLayout
from ridegraph.ingest.fields.typed_sheet import TypedSheet
from ridegraph.ingest.schema.rules import ColumnRules
from ridegraph.ingest.schema.tables import FACTOR


def holds_late_ratings(layout: ColumnLayout, columns: ColumnRules) -> bool:
    """Return whether a file has ratings by ride id, and too little else to be rides with unrecognised columns."""
    fields = layout.fields.keys()
    if not {"ride_id", "rating"} <= fields or {"start_lat", "start_lon", "path"} & fields:
        return False
    others = [name for name in layout.extras if not columns.holds_back(name.removeprefix(FACTOR))]
    return len(others) <= (0 if {"requested_at", "start_at", "end_at"} & fields else 2)


def rows_that_may_wait(typed: TypedSheet, columns: ColumnRules) -> np.ndarray:
    """Return a mask of a file's late ratings that name a ride.

    A row with no ride id cannot wait: it was given a made-up one, which no ride will ever have.
    """
    if holds_late_ratings(typed.layout, columns):
        return typed.cells("ride_id").notna().to_numpy()
    return np.zeros(len(typed.rows), bool)

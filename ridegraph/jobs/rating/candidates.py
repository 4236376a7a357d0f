"""Keeping apart the rows that offer one request to several drivers, so that each gets a score of its own.

Rows with the same ride id are otherwise one ride. So each further driver of an id gives it a mark, which is taken off
again in the result.
"""

from collections.abc import Iterator

import pandas as pd

from ridegraph.ingest.schema.sheet import among

_MARK = "\x1f"  # ASCII's separator of units, before the driver's number


def marked_ids(rows: pd.DataFrame) -> pd.Series:
    """Return the ride ids, marked for each driver but a ride's first. A row with no driver goes with the one above."""
    ride = rows["ride_id"]
    named = rows[["ride_id", "driver_id"]].dropna()
    offers = named.drop_duplicates()
    offers = offers.assign(number=offers.groupby("ride_id").cumcount())
    number = named.merge(offers, how="left")["number"].set_axis(named.index).reindex(rows.index)
    number = number.groupby(ride).ffill().fillna(0).astype("int64")
    return ride.mask(number > 0, ride + _MARK + number.astype("str"))


def unmarked(ride_ids: pd.Series) -> pd.Series:
    """Return the ids as the user gave them."""
    return ride_ids.str.replace(f"{_MARK}[0-9]+$", "", regex=True)


def in_turns(rides: pd.DataFrame, stored_ids: pd.Series) -> Iterator[tuple[pd.DataFrame, pd.Series]]:
    """Yield groups of rides that can be scored together, each with its marked ids.

    A request that is stored must be scored under its own id, by which its stops are found and its own rating is kept
    out of its history. So its candidates take turns. All other rides are in the first turn.
    """
    marked, own = rides["ride_id"], unmarked(rides["ride_id"])
    needs_own_id = (marked != own) & among(own, stored_ids)
    turn = marked.str.replace(f"(?s)^.*{_MARK}", "", regex=True).where(needs_own_id, "")
    for _, part in rides.assign(ride_id=marked.mask(needs_own_id, own)).groupby(turn):
        yield part, marked[part.index]

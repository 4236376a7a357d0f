"""Completing the keys of incoming rides, so that they meet the stored rows that they update.

A ride's key is its `ride_id` and `passenger_id`. A missing ride id is made up from a hash of the trip, and a missing
passenger is taken from the ride's other rows.
"""

from dataclasses import dataclass

import duckdb
import pandas as pd
import pyarrow as pa

from ridegraph.ingest.schema.sheet import among

PEOPLE = ("passenger_id", "driver_id")
PLACES = ("start_lat", "start_lon", "end_lat", "end_lon")
TRIP = ("ride_id", *PEOPLE, *PLACES, "requested_at", "start_at", "end_at", "fare", "status")  # what tells trips apart

# Changing this would give stored rides new ids, and the next overlapping export would load them twice.
_MADE_UP_ID = """
SELECT 'r-' || left(md5(concat_ws('|',
    coalesce(passenger_id, ''), coalesce(driver_id, ''), epoch_us(start_at),
    round(start_lat * 1e5)::BIGINT, round(start_lon * 1e5)::BIGINT,
    round(end_lat * 1e5)::BIGINT, round(end_lon * 1e5)::BIGINT
)), 20) FROM rides
"""
_ANOTHER_ID = """
SELECT 'r-' || left(md5(concat_ws('|', ride_id, epoch_us(requested_at), epoch_us(end_at), fare)), 20) FROM rides
"""
_MADE_UP_PATTERN = "r-[0-9a-f]{20}"


def with_ride_ids(rows: pd.DataFrame) -> pd.DataFrame:
    """Return one file's rows, with each missing ride id made up from both people, the start time and both ends.

    Where times and places are rounded, two trips can share all of those. The one further down gets another id.
    """
    if not rows["ride_id"].hasnans:
        return rows
    lacking = rows.loc[rows["ride_id"].isna(), [*TRIP]]
    lacking["ride_id"] = _hashed_ids(lacking, _MADE_UP_ID)
    alike = lacking[lacking["ride_id"].duplicated(keep=False)]
    if len(alike):
        # Two fares for a start that is exact to the second are a correction, and not two trips.
        details = alike[["requested_at", "end_at"]].assign(fare=alike["fare"].where(alike["start_at"].dt.second == 0))
        first = details.groupby(alike["ride_id"]).transform("first")
        others = alike[((details != first) & details.notna()).any(axis=1)]
        lacking.loc[others.index, "ride_id"] = other_ids(others)
    return rows.assign(ride_id=rows["ride_id"].fillna(lacking["ride_id"]))


def other_ids(rides: pd.DataFrame) -> pd.Series:
    """Return new ids for trips whose made-up ones are taken by other trips."""
    return _hashed_ids(rides, _ANOTHER_ID)


def is_made_up(ride_ids: pd.Series) -> pd.Series:
    """Return which ride ids RideGraph made, for rows that came without one."""
    likely = ride_ids.str.startswith("r-")
    return ride_ids.str.fullmatch(_MADE_UP_PATTERN) if likely.any() else likely


def renamed(ride_ids: pd.Series, new_ids: pd.Series) -> pd.Series:
    """Return the ids with some replaced. `new_ids` is indexed by the old ones."""
    if new_ids.empty:
        return ride_ids
    return new_ids.reindex(ride_ids).set_axis(ride_ids.index).fillna(ride_ids).rename(ride_ids.name)


def _hashed_ids(rides: pd.DataFrame, query: str) -> pd.Series:
    """Return the id that `query` makes for each ride."""
    times = {name: rides[name].dt.tz_convert(None) for name in ("requested_at", "start_at", "end_at")}
    with duckdb.connect() as sql:
        sql.register("rides", pa.Table.from_pandas(rides[[*TRIP]].assign(**times), preserve_index=False))
        return pd.Series(sql.sql(query).to_arrow_table().column(0), index=rides.index, dtype="str")


@dataclass(frozen=True)
class PassengerMatch:
    """Stored and new rides, with their missing passengers filled in.

    Attributes:
        stored: The stored rides.
        rows: The new rows, less the unclear ones.
        unclear: The new rows that name no passenger and could mean any of several.
        naming: The new rows that give a stored ride the passenger that it lacked.
    """

    stored: pd.DataFrame
    rows: pd.DataFrame
    unclear: pd.Index
    naming: pd.Index


def match_passengers(stored: pd.DataFrame, rows: pd.DataFrame) -> PassengerMatch:
    """Give each row that has no passenger the one that other rows name for its ride.

    If they name several, a stored row takes the first, and a new row is set aside as unclear.
    """
    stored_nameless, new_nameless = (frame.loc[frame["passenger_id"].isna(), "ride_id"] for frame in (stored, rows))
    if stored_nameless.empty and new_nameless.empty:
        return PassengerMatch(stored, rows, rows.index[:0], rows.index[:0])
    seats = pd.concat([frame[["ride_id", "passenger_id"]] for frame in (stored, rows)]).dropna()
    seats = seats[among(seats["ride_id"], pd.concat([stored_nameless, new_nameless]))].drop_duplicates()
    first = seats.drop_duplicates("ride_id")
    unclear = new_nameless.index[among(new_nameless, seats.loc[seats["ride_id"].duplicated(), "ride_id"])]

    def with_passengers(frame: pd.DataFrame) -> pd.DataFrame:
        passenger = first.set_index("ride_id")["passenger_id"].reindex(frame["ride_id"]).set_axis(frame.index)
        return frame.assign(passenger_id=frame["passenger_id"].fillna(passenger))

    naming = first.index[among(first["ride_id"], stored_nameless)]
    return PassengerMatch(with_passengers(stored), with_passengers(rows.drop(unclear)), unclear, naming)

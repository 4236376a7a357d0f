"""Completing the keys of incoming rows, so that they meet the stored rows that they update."""

from dataclasses import dataclass

import duckdb
import pandas as pd

from ridegraph.ingest.sheet import among

# Changing this would give stored rides new ids, and the next overlapping export would load them twice.
_MADE_UP_ID = """
SELECT 'r-' || left(md5(concat_ws('|',
    coalesce(passenger_id, ''), coalesce(driver_id, ''), epoch_us(start_at),
    round(start_lat * 1e5)::BIGINT, round(start_lon * 1e5)::BIGINT,
    round(end_lat * 1e5)::BIGINT, round(end_lon * 1e5)::BIGINT
)), 20) FROM rides
"""


def with_ride_ids(rows: pd.DataFrame) -> pd.DataFrame:
    """Give a row with no ride_id one made from both people, the start time and both ends."""
    if not rows["ride_id"].hasnans:
        return rows
    lacking = rows.loc[rows["ride_id"].isna(), ["passenger_id", "driver_id", "start_at"]]
    lacking = lacking.assign(start_at=lacking["start_at"].dt.tz_convert(None))
    with duckdb.connect() as sql:
        sql.register("rides", lacking.join(rows[["start_lat", "start_lon", "end_lat", "end_lon"]]))
        made_up = pd.Series(sql.sql(_MADE_UP_ID).to_arrow_table().column(0), index=lacking.index, dtype="str")
    return rows.assign(ride_id=rows["ride_id"].fillna(made_up))


@dataclass(frozen=True)
class Matched:
    stored: pd.DataFrame
    rows: pd.DataFrame  # less the unclear ones
    unclear: pd.Index  # new rows that could mean any of several passengers
    naming: pd.Index  # new rows that give a stored ride its passenger


def match_passengers(stored: pd.DataFrame, rows: pd.DataFrame) -> Matched:
    """Let a row with no passenger stand for its ride's only one, in the stored rows and in the new."""
    stored_nameless, new_nameless = (frame.loc[frame["passenger_id"].isna(), "ride_id"] for frame in (stored, rows))
    if stored_nameless.empty and new_nameless.empty:
        return Matched(stored, rows, rows.index[:0], rows.index[:0])
    seats = pd.concat([frame[["ride_id", "passenger_id"]] for frame in (stored, rows)]).dropna()
    seats = seats[among(seats["ride_id"], pd.concat([stored_nameless, new_nameless]))].drop_duplicates()
    first = seats.drop_duplicates("ride_id")
    unclear = new_nameless.index[among(new_nameless, seats.loc[seats["ride_id"].duplicated(), "ride_id"])]

    def named(frame: pd.DataFrame) -> pd.DataFrame:
        passenger = first.set_index("ride_id")["passenger_id"].reindex(frame["ride_id"]).set_axis(frame.index)
        return frame.assign(passenger_id=frame["passenger_id"].fillna(passenger))

    return Matched(
        named(stored), named(rows.drop(unclear)), unclear, first.index[among(first["ride_id"], stored_nameless)]
    )

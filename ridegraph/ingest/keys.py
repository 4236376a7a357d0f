"""Completing the keys of incoming rows, so that they meet the stored rows that they update."""

import duckdb
import pandas as pd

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
    lacking = rows.loc[rows["ride_id"].isna(), ["passenger_id", "driver_id", "start_at"]]
    if lacking.empty:
        return rows
    lacking = lacking.assign(start_at=lacking["start_at"].dt.tz_convert(None))
    with duckdb.connect() as sql:
        sql.register("rides", lacking.join(rows[["start_lat", "start_lon", "end_lat", "end_lon"]]))
        made_up = pd.Series(sql.sql(_MADE_UP_ID).to_arrow_table().column(0), index=lacking.index, dtype="str")
    return rows.assign(ride_id=rows["ride_id"].fillna(made_up))


def match_passengers(stored: pd.DataFrame, rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame, pd.Series]:
    """Let a row with no passenger stand for its ride's only one, in the stored rows and in the new.

    Also returns which new rows could mean any of several passengers.
    """
    nameless = pd.concat([frame.loc[frame["passenger_id"].isna(), "ride_id"] for frame in (stored, rows)])
    seats = pd.concat([frame[["ride_id", "passenger_id"]] for frame in (stored, rows)]).dropna()
    seats = seats[seats["ride_id"].isin(nameless)].drop_duplicates()
    first = seats.drop_duplicates("ride_id").set_index("ride_id")["passenger_id"]
    unclear = rows["passenger_id"].isna() & rows["ride_id"].isin(seats.loc[seats["ride_id"].duplicated(), "ride_id"])

    def named(frame: pd.DataFrame) -> pd.DataFrame:
        return frame.assign(
            passenger_id=frame["passenger_id"].fillna(first.reindex(frame["ride_id"]).set_axis(frame.index))
        )

    return named(stored), named(rows), unclear

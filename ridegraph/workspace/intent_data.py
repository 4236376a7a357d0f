"""The record's rows in the shape that the intent model takes."""

import pandas as pd

from ml.intent.categories import Categories
from ml.intent.data import IntentData
from ml.intent.events import km_between
from ridegraph.workspace.record import Record
from ridegraph.workspace.traffic import _usable, is_cancelled


def intent_data(record: Record) -> IntentData:
    rows, queries = record.table("rides"), record.table("queries")
    rows = rows[rows["passenger_id"].notna()] if rows["passenger_id"].hasnans else rows
    at = rows["requested_at"].fillna(rows["start_at"])
    places = ["lat", "lon", "dest_lat", "dest_lon"]
    return IntentData(
        rows[["passenger_id"]].assign(at=at, lat=rows["start_lat"], lon=rows["start_lon"]),
        _outcomes(rows, at),
        queries[["passenger_id", "at", *places]].assign(category=Categories(record.table("pois")).of_all(queries)),
        _usable(record, "passengers", record.table("passengers")).rename(columns={"as_of": "at"}),
        record.table("visits"),
        record.table("weather"),
    )


def _outcomes(rows: pd.DataFrame, requested: pd.Series) -> pd.DataFrame:
    """How each request turned out, known once it ended.

    One with no end, no fare and no cancellation may be under way, so it has no outcome: a later export can then
    complete it without changing what was known before.
    """
    cancelled, ended = is_cancelled(rows), rows["end_at"].fillna(rows["start_at"])
    outcomes = rows[["passenger_id", "fare", "discount", "end_lat", "end_lon"]].assign(
        at=ended.where(ended > requested, requested),
        cancelled=cancelled,
        minutes=(rows["end_at"] - rows["start_at"]).dt.total_seconds() / 60,
        km=km_between(*(rows[name].to_numpy() for name in ("start_lat", "start_lon", "end_lat", "end_lon"))),
    )
    return outcomes[cancelled | rows["end_at"].notna() | rows["fare"].notna()]

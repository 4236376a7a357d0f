"""The record's rows in the shape that the intent model takes: all at once, or a share of the passengers at a time."""

from collections.abc import Collection, Iterator
from itertools import pairwise

import pandas as pd
import pyarrow.compute as pc

from ml.history.clock import minutes
from ml.history.distance import flat_km
from ml.intent.features.categories import QueryCategoriser
from ml.intent.features.data import IntentData
from ml.intent.features.timeline import QUERY_PLACES
from ridegraph.ingest.fields.statuses import is_cancelled
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.usable_columns import Column, usable_columns

_ENDS = ["start_lat", "start_lon", "end_lat", "end_lon"]
_COLUMNS = {
    "rides": ["passenger_id", "requested_at", "start_at", "end_at", "status", "fare", "discount", *_ENDS],
    "queries": ["passenger_id", "at", "category", "poi_id", "text", *QUERY_PLACES],
    "visits": ["passenger_id", "at", "category", "count"],
}
_SHARE_ROWS = 3_000_000
_PASSENGER = pc.field("passenger_id")


class IntentSources:
    """The record's rides, queries, visits and profiles, ready to be read for the intent model.

    The files are opened at once, so that a writer's later commits cannot take them from a long job.

    Args:
        record: The state to read.
        learned: The columns of profiles that the run which will score the rows was trained on.

    Attributes:
        categories: Gives each map query its category.
    """

    def __init__(self, record: Record, learned: Collection[Column] = ()) -> None:
        self._record, self._learned = record, learned
        self.categories, self._weather = QueryCategoriser(record.table("pois")), record.table("weather")
        self._tables = {table: record.stored(table) for table in (*_COLUMNS, "passengers")}

    def whole(self) -> IntentData:
        """Return the data of every passenger at once."""
        return self._data(_PASSENGER.is_valid())

    def shares(self) -> Iterator[IntentData]:
        """Yield the data of one range of passenger ids at a time, so that memory does not grow with the history."""
        for low, high in pairwise(["", *self._bounds(), None]):
            yield self._data((low <= _PASSENGER) & (_PASSENGER.is_valid() if high is None else high > _PASSENGER))

    def request_times(self) -> pd.Series:
        """Return the time of every request that names its passenger."""
        return _requested(self._tables["rides"].read(["requested_at", "start_at"], _PASSENGER.is_valid()))

    def profiles(self, passengers: pc.Expression | None = None) -> pd.DataFrame:
        """Return the usable columns of all passengers' profiles, or of those that match an Arrow filter."""
        rows = self._tables["passengers"].read(where=passengers)
        return usable_columns(self._record, "passengers", rows, self._learned).rename(columns={"as_of": "at"})

    def _data(self, passengers: pc.Expression) -> IntentData:
        rides, queries, visits = (self._tables[name].read(kept, passengers) for name, kept in _COLUMNS.items())
        at = _requested(rides)
        return IntentData(
            rides[["passenger_id"]].assign(at=at, lat=rides["start_lat"], lon=rides["start_lon"]),
            _outcomes(rides, at),
            queries.assign(category=self.categories.of_all(queries)),
            self.profiles(passengers),
            visits,
            self._weather,
        )

    def _bounds(self) -> list[str]:
        """Return ids that divide the rows about evenly, judged from one row in a thousand."""
        every, ids = max(_SHARE_ROWS // 3000, 1), []
        for table in self._tables.values():
            for batch in table.batches("passenger_id", 100 * every):
                ids += batch[::every].drop_null().to_pylist()
        return sorted(set(sorted(ids)[_SHARE_ROWS // every :: _SHARE_ROWS // every]))


def _requested(rides: pd.DataFrame) -> pd.Series:
    return rides["requested_at"].fillna(rides["start_at"])


def _outcomes(rides: pd.DataFrame, requested: pd.Series) -> pd.DataFrame:
    """Return how each request turned out, dated when it ended.

    One with no end, no fare and no cancellation may be under way, so it has no outcome: a later export can then
    complete it without changing what was known before.
    """
    cancelled, ended = is_cancelled(rides), rides["end_at"].fillna(rides["start_at"])
    outcomes = rides[["passenger_id", "fare", "discount", "end_lat", "end_lon"]].assign(
        at=ended.where(ended > requested, requested),
        cancelled=cancelled,
        minutes=minutes(rides["end_at"] - rides["start_at"]),
        km=flat_km(*(rides[name].to_numpy() for name in _ENDS)),
    )
    return outcomes[cancelled | rides["end_at"].notna() | rides["fare"].notna()]

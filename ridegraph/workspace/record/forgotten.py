"""Who was forgotten, kept as digests so that tomorrow's overlapping export does not bring them back."""

from collections.abc import Sequence

import duckdb
import pandas as pd
import pyarrow as pa

from ridegraph.ingest.schema.sheet import among
from ridegraph.workspace.commit import Transaction
from ridegraph.workspace.record.record import Record, stage

_COLUMNS = ["digest", "person"]  # of a person or one of their rides, and of that person


class Forgotten:
    def __init__(self, record: Record) -> None:
        self._salt = record.manifest.id
        self._rows = record.table("forgotten").reindex(columns=_COLUMNS).astype("str")

    def includes(self, entity: str, ids: pd.Series) -> pd.Series:
        """`entity` is "passenger", "driver" or "ride"."""
        if self._rows.empty:
            return pd.Series(False, index=ids.index)
        distinct = ids.dropna().drop_duplicates()
        return among(ids, distinct[among(self._digests(entity, distinct), self._rows["digest"])])

    def bars(self, rows: pd.DataFrame) -> pd.Series:
        """The rows of any table that are about a forgotten person, or about a ride that went with them."""
        barred = pd.Series(False, index=rows.index)
        for entity in ("passenger", "driver", "ride"):
            if f"{entity}_id" in rows:
                barred |= self.includes(entity, rows[f"{entity}_id"])
        return barred

    def add(self, change: Transaction, entity: str, ids: Sequence[str], rides: pd.Series) -> None:
        """`rides` gives the person of each ride id that goes with them."""
        people = self._digests(entity, pd.Series(ids, dtype="str"))
        ridden = {"digest": self._digests("ride", rides.index.to_series()), "person": self._digests(entity, rides)}
        added = [pd.DataFrame({"digest": people, "person": people}), pd.DataFrame(ridden)]
        stage(change, "forgotten", pd.concat([self._rows, *added]).drop_duplicates().sort_values(_COLUMNS))

    def remove(self, change: Transaction, ids: Sequence[str]) -> None:
        people = pd.concat([self._digests(entity, pd.Series(ids, dtype="str")) for entity in ("passenger", "driver")])
        stage(change, "forgotten", self._rows[~self._rows["person"].isin(people)])

    def _digests(self, entity: str, ids: pd.Series) -> pd.Series:
        with duckdb.connect() as sql:
            sql.register("ids", pa.table({"id": pa.array(ids, pa.large_string())}))
            digests = sql.sql("SELECT sha256(? || id) FROM ids", params=[f"{self._salt}:{entity}:"]).to_arrow_table()
        return pd.Series(digests.column(0), index=ids.index, dtype="str")

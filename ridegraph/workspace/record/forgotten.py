"""Who was forgotten, kept as digests so that tomorrow's overlapping export does not bring them back."""

import pandas as pd

from ridegraph.ingest.schema.sheet import among
from ridegraph.workspace.commit import Transaction
from ridegraph.workspace.record.digests import id_digests
from ridegraph.workspace.record.record import Record, stage

_COLUMNS = {"digest": "str", "person": "str"}  # the digest of a person or of a ride of theirs, and of that person


class Forgotten:
    """The people who were forgotten, and the rides that went with them, in one state of the record."""

    def __init__(self, record: Record) -> None:
        self._record, self._rows = record, record.typed_table("forgotten", _COLUMNS)

    @property
    def digests(self) -> pd.Index:
        """The digest of each forgotten passenger and driver, as `id_digests` makes it."""
        return pd.Index(self._rows["person"].unique())

    def includes(self, entity: str, ids: pd.Series) -> pd.Series:
        """Return whether each id was forgotten. `entity` is "passenger", "driver" or "ride"."""
        if self._rows.empty:
            return pd.Series(False, index=ids.index)
        distinct = ids.dropna().drop_duplicates()
        digests = pd.Series(id_digests(self._record, entity, distinct), index=distinct.index)
        return among(ids, distinct[among(digests, self._rows["digest"])])

    def bars(self, rows: pd.DataFrame) -> pd.Series:
        """Return whether each row of any table is about a forgotten person, or about a ride that went with them."""
        barred = pd.Series(False, index=rows.index)
        for entity in ("passenger", "driver", "ride"):
            if f"{entity}_id" in rows:
                barred |= self.includes(entity, rows[f"{entity}_id"])
        return barred

    def add(self, transaction: Transaction, entity: str, ids: list[str], ride_owners: pd.Series) -> None:
        """Stage the list with more people on it.

        Args:
            transaction: The transaction to stage it in.
            entity: "passenger" or "driver".
            ids: The people's ids.
            ride_owners: The person that each of their rides goes with, indexed by the ride's id.
        """
        people, owners = (id_digests(self._record, entity, each) for each in (pd.Index(ids), ride_owners))
        rides = id_digests(self._record, "ride", ride_owners.index)
        added = pd.DataFrame({"digest": people.append(rides), "person": people.append(owners)})
        stage(transaction, "forgotten", pd.concat([self._rows, added]).drop_duplicates().sort_values(list(_COLUMNS)))

    def remove(self, transaction: Transaction, ids: pd.Series) -> None:
        """Stage the list without the passengers and drivers of these ids, and without their rides."""
        people = id_digests(self._record, "passenger", ids).append(id_digests(self._record, "driver", ids))
        stage(transaction, "forgotten", self._rows[~self._rows["person"].isin(people)])

"""The passengers who asked to be sent no coupons, as two tables of the record.

`opt_outs` names them, so `forget` erases them from it. `opt_out_digests` holds a salted digest of each id and stays,
so that someone who is forgotten and later readmitted is still opted out.
"""

import hashlib
from datetime import UTC, datetime

import pandas as pd

from ridegraph.workspace.commit import Transaction
from ridegraph.workspace.record.forgotten import Forgotten
from ridegraph.workspace.record.record import Record, stage
from ridegraph.workspace.record.rides import people

_DIGEST_COLUMNS = {"digest": "str", "since": "datetime64[us, UTC]"}


def passenger_digests(record: Record, ids: pd.Index) -> pd.Index:
    """Return the digest of each id. They are the digests by which the record knows forgotten passengers too."""
    salt = f"{record.manifest.id}:passenger:"
    return pd.Index([hashlib.sha256(f"{salt}{id}".encode()).hexdigest() for id in ids.tolist()], dtype=object)


class OptOuts:
    """The opt-out list of one state of the record."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self._named = record.table("opt_outs").reindex(columns=["passenger_id"]).astype("str")["passenger_id"]
        rows = record.table("opt_out_digests").reindex(columns=list(_DIGEST_COLUMNS)).astype(_DIGEST_COLUMNS)
        self._since = rows.set_index("digest")["since"]

    @property
    def digests(self) -> pd.Index:
        """The digest of everyone who has opted out, including those who have been forgotten since."""
        return self._since.index

    def listed(self) -> pd.DataFrame:
        """Return `passenger_id` and `since`, oldest first. Nobody is listed while they are forgotten."""
        ids = pd.Index(self._named)
        if len(ids) < len(self._since):  # Some were forgotten, and may have been readmitted and loaded again.
            ids = ids.union(people(self._record, "passenger"))
        since = self._since.reindex(passenger_digests(self._record, ids))
        rows = pd.DataFrame({"passenger_id": ids, "since": since.array}).dropna()
        return rows.sort_values(["since", "passenger_id"], ignore_index=True)

    def add(self, change: Transaction, ids: pd.Index) -> int:
        """Stage the list with these ids on it, and return how many are new. The others keep their `since`."""
        new = passenger_digests(self._record, ids).difference(self.digests)
        since = pd.concat([self._since, pd.Series(datetime.now(UTC).replace(microsecond=0), new)])
        given = pd.Series(ids, dtype="str")
        named = pd.concat([self._named, given[~Forgotten(self._record).includes("passenger", given)]])
        _stage(change, named.drop_duplicates(), since)
        return len(new)

    def remove(self, change: Transaction, ids: pd.Index) -> int:
        """Stage the list without these ids, and return how many were on it."""
        removed = self.digests.isin(passenger_digests(self._record, ids))
        _stage(change, self._named[~self._named.isin(ids)], self._since[~removed])
        return int(removed.sum())


def _stage(change: Transaction, named: pd.Series, since: pd.Series) -> None:
    stage(change, "opt_outs", named.to_frame("passenger_id"))
    digests = since.sort_index().rename_axis("digest").reset_index(name="since")
    stage(change, "opt_out_digests", digests.astype(_DIGEST_COLUMNS))

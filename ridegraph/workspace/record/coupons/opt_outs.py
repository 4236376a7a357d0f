"""The passengers who asked to be sent no coupons, as two tables of the record.

`opt_outs` names them, so `forget` erases them from it. `opt_out_digests` holds a salted digest of each id and stays,
so that someone who is forgotten and later readmitted is still opted out.
"""

from datetime import UTC, datetime

import pandas as pd

from ridegraph.workspace.commit import Transaction
from ridegraph.workspace.record.digests import id_digests
from ridegraph.workspace.record.forgotten import Forgotten
from ridegraph.workspace.record.record import Record, stage
from ridegraph.workspace.record.rides import people

_DIGEST_COLUMNS = {"digest": "str", "since": "datetime64[us, UTC]"}


class OptOuts:
    """The opt-out list of one state of the record."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self._named = record.typed_table("opt_outs", {"passenger_id": "str"})["passenger_id"]
        self._since = record.typed_table("opt_out_digests", _DIGEST_COLUMNS).set_index("digest")["since"]

    @property
    def digests(self) -> pd.Index:
        """The digest of everyone who has opted out, including those who have been forgotten since."""
        return self._since.index

    def listed(self) -> pd.DataFrame:
        """Return `passenger_id` and `since`, oldest first. Nobody is listed while they are forgotten."""
        ids = pd.Index(self._named)
        if len(ids) < len(self._since):  # Some were forgotten, and may have been readmitted and loaded again.
            ids = ids.union(people(self._record, "passenger"))
        since = self._since.reindex(id_digests(self._record, "passenger", ids))
        rows = pd.DataFrame({"passenger_id": ids, "since": since.array}).dropna()
        return rows.sort_values(["since", "passenger_id"], ignore_index=True)

    def add(self, transaction: Transaction, ids: pd.Index) -> int:
        """Stage the list with these ids on it, and return how many are new. The others keep their `since`."""
        new = id_digests(self._record, "passenger", ids).difference(self.digests)
        since = pd.concat([self._since, pd.Series(datetime.now(UTC).replace(microsecond=0), new)])
        given = pd.Series(ids, dtype="str")
        named = pd.concat([self._named, given[~Forgotten(self._record).includes("passenger", given)]])
        _stage(transaction, named.drop_duplicates(), since)
        return len(new)

    def remove(self, transaction: Transaction, ids: pd.Index) -> int:
        """Stage the list without these ids, and return how many were on it."""
        removed = self.digests.isin(id_digests(self._record, "passenger", ids))
        _stage(transaction, self._named[~self._named.isin(ids)], self._since[~removed])
        return int(removed.sum())


def _stage(transaction: Transaction, named: pd.Series, since: pd.Series) -> None:
    stage(transaction, "opt_outs", named.to_frame("passenger_id"))
    digests = since.sort_index().rename_axis("digest").reset_index(name="since")
    stage(transaction, "opt_out_digests", digests.astype(_DIGEST_COLUMNS))

"""The `suppress` command: keeping the workspace's list of passengers who have opted out of coupons."""

import warnings

import pandas as pd

from ridegraph.errors import InputWarning
from ridegraph.jobs.data.lists import Ids, read_ids
from ridegraph.workspace.commit import begin_transaction
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.coupons.opt_outs import OptOuts
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import people


def add(folder: Folder, given: Ids, encoding: str | None) -> int:
    """Opt these passengers out, whether or not the workspace knows them yet, and return how many are new."""
    ids = read_ids(given, "suppress add", encoding)
    with begin_transaction(folder, "suppress add") as transaction:
        record = Record(folder, transaction.manifest)
        unknown = ids[~ids.isin(people(record, "passenger"))]
        added = OptOuts(record).add(transaction, ids)
        transaction.commit()
    if len(unknown):
        warnings.warn(
            f"{len(unknown):,} of the {len(ids):,} ids, such as {unknown[0][:60]!r}, match no passenger yet. They are "
            "kept, and hold for anyone who is loaded later with just that id: leading zeros and letter case count.",
            InputWarning,
            stacklevel=3,
        )
    return added


def remove(folder: Folder, given: Ids, encoding: str | None) -> int:
    """Let these passengers get coupons again, and return how many had opted out."""
    ids = read_ids(given, "suppress remove", encoding)
    with begin_transaction(folder, "suppress remove") as transaction:
        removed = OptOuts(Record(folder, transaction.manifest)).remove(transaction, ids)
        transaction.commit()
    if removed < len(ids):
        warnings.warn(f"{len(ids) - removed:,} of the {len(ids):,} ids had not opted out.", InputWarning, stacklevel=3)
    return removed


def listed(folder: Folder) -> pd.DataFrame:
    """Return the `passenger_id` and `since` of everyone who has opted out."""
    return OptOuts(Record(folder, folder.manifest())).listed()

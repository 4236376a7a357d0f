"""The `merge-doubles` command: make one ride of each trip that an earlier release stored twice."""

import pandas as pd

from ridegraph.ingest.merge import merge_load
from ridegraph.ingest.same_trips import stored_twice
from ridegraph.ingest.schema.keys import renamed
from ridegraph.ingest.schema.sheet import among
from ridegraph.ingest.schema.tables import TABLES
from ridegraph.jobs.network.publish import publish
from ridegraph.jobs.scores.stored import stage_scores
from ridegraph.results import Progress
from ridegraph.workspace.commit import begin_transaction
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.kept_rows import KeptRows, stage_new_ride_ids
from ridegraph.workspace.record.record import Record, stage
from ridegraph.workspace.stores import open_store


def merge_doubles(folder: Folder, progress: Progress, *, dry_run: bool) -> pd.DataFrame:
    """Merge each doubled ride into the one that stays, whose values win, in the record and the graph.

    Returns:
        The `ride_id` of each ride that goes, and the ride that it is `merged_into`. A dry run only lists them.
    """
    progress("Looking for doubled trips", 0, 0)
    if dry_run:
        return _as_table(stored_twice(Record(folder, folder.manifest()).table("rides")))
    with (
        begin_transaction(folder, "merge-doubles") as transaction,
        open_store(folder, transaction.manifest, progress) as store,
    ):
        record = Record(folder, transaction.manifest)
        rides = record.table("rides")
        if len(new_ids := stored_twice(rides)):
            store.check_writable()
            is_double = among(rides["ride_id"], new_ids.index)
            rows = pd.concat([rides[is_double], rides[~is_double]], ignore_index=True)  # later rows win
            rows["ride_id"] = renamed(rows["ride_id"], new_ids)
            kept = KeptRows(record, "rides", transaction.manifest.rules.zone)
            if kept.loads:  # or an undo would bring the doubles back
                kept.rename_rides(new_ids)
                kept.stage(transaction)
            stage(transaction, "rides", merge_load(rides.iloc[:0], rows, TABLES["rides"]).table)
            stage_new_ride_ids(transaction, new_ids)
            stage_scores(transaction, progress)
            publish(transaction, store, progress)
            transaction.commit()
    return _as_table(new_ids)


def _as_table(new_ids: pd.Series) -> pd.DataFrame:
    return pd.DataFrame({"ride_id": new_ids.index, "merged_into": new_ids.array}, dtype="str")

"""`merge-doubles`: make one ride of each trip that an earlier release stored twice."""

import pandas as pd

from ridegraph.ingest.merge import merge_load
from ridegraph.ingest.same_trips import stored_twice
from ridegraph.ingest.schema.keys import renamed
from ridegraph.ingest.schema.sheet import among
from ridegraph.ingest.schema.tables import TABLES
from ridegraph.jobs.network.publish import publish
from ridegraph.results import Progress
from ridegraph.workspace.commit import begin_transaction
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.kept_rows import KeptRows, stage_new_ride_ids
from ridegraph.workspace.record.record import Record, stage
from ridegraph.workspace.stores import open_store


def merge_doubles(folder: Folder, progress: Progress, *, dry_run: bool) -> pd.DataFrame:
    """Return the id of each ride that goes, and of the ride that it is merged into."""
    progress("Looking for doubled trips", 0, 0)
    if dry_run:
        return _listed(stored_twice(Record(folder, folder.manifest()).table("rides")))
    with begin_transaction(folder, "merge-doubles") as change, open_store(folder, change.manifest, progress) as store:
        record = Record(folder, change.manifest)
        rides = record.table("rides")
        if len(new_ids := stored_twice(rides)):
            store.check_writable()
            goes = among(rides["ride_id"], new_ids.index)
            # Later rows win, so those that stay go last.
            rows = pd.concat([rides[goes], rides[~goes]], ignore_index=True)
            rows["ride_id"] = renamed(rows["ride_id"], new_ids)
            kept = KeptRows(record, "rides", change.manifest.rules.zone)
            if kept.loads:  # or an undo would bring the doubles back
                kept.rename_rides(new_ids)
                kept.stage(change)
            stage(change, "rides", merge_load(rides.iloc[:0], rows, TABLES["rides"]).table)
            stage_new_ride_ids(change, new_ids)
            publish(change, store, progress)
            change.commit()
    return _listed(new_ids)


def _listed(new_ids: pd.Series) -> pd.DataFrame:
    return pd.DataFrame({"ride_id": new_ids.index, "merged_into": new_ids.array}, dtype="str")

"""The `status` command. It reads only the record, so it needs no graph store."""

from ridegraph.results import Status
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.coupons.cohorts import SavedCohorts
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import is_ride, people
from ridegraph.workspace.stores import store_in_use


def status(folder: Folder) -> Status:
    """Return the counts of what a workspace holds, with its serving runs and its cohorts' names."""
    return status_of(Record(folder, folder.manifest()))


def status_of(record: Record) -> Status:
    """Return the `status` of one state of the record."""
    manifest, requests = record.manifest, record.columns("rides", ["ride_id", "driver_id", "status", "rating"])
    rides = requests.loc[is_ride(requests), ["ride_id", "rating"]]
    return Status(
        rides=rides["ride_id"].nunique(),
        requests=len(requests) - len(rides),
        rated=rides.loc[rides["rating"].notna(), "ride_id"].nunique(),
        drivers=len(people(record, "driver")),
        passengers=len(people(record, "passenger")),
        spots=len(record.grid) if record.grid else 0,
        store="embedded" if store_in_use(manifest).kind == "embedded" else "neo4j",
        tables=record.row_counts(),
        timezone=manifest.rules.timezone,
        run=manifest.rating_run,
        simulated=manifest.simulated,
        intent_run=manifest.intent_run,
        cohorts=list(SavedCohorts.read(record).latest),
    )

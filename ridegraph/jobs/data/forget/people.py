"""`forget`, which finds and erases everything that belongs to some people, and `readmit`, which lets them back."""

from collections.abc import Sequence

import pandas as pd

from ml.history.data import PEOPLE
from ridegraph.errors import InputError
from ridegraph.ingest.schema.sheet import among
from ridegraph.ingest.schema.tables import FACTOR
from ridegraph.jobs.data.forget.erasure import Erasure, erase, record_tables
from ridegraph.jobs.data.forget.outputs import is_in_outputs
from ridegraph.jobs.data.forget.spots import Visits
from ridegraph.jobs.data.forget.traces import Traces, input_table_of
from ridegraph.jobs.data.lists import as_labels
from ridegraph.results import ForgetReport, Progress
from ridegraph.workspace.commit import begin_transaction
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.forgotten import Forgotten
from ridegraph.workspace.record.kept_rows import HISTORY_PREFIXES
from ridegraph.workspace.record.record import Record


def forget(
    folder: Folder, progress: Progress, ids: Sequence[str], entity: str | None, *, dry_run: bool
) -> ForgetReport:
    """Erase some passengers or drivers, and make later loads leave them out.

    Args:
        folder: The workspace's folder.
        progress: Called as each stage begins.
        ids: The people's ids.
        entity: "passenger" or "driver". None finds out which they are.
        dry_run: Whether to report only, and change nothing.

    Raises:
        InputError: Nothing holds any of the ids, or it is unclear whether they are passengers or drivers.
    """
    progress("Finding their rows", 0, 0)
    return erase(folder, progress, lambda record: _plan(folder, record, ids, entity), dry_run=dry_run)


def readmit(folder: Folder, ids: Sequence[str]) -> int:
    """Let later loads bring forgotten people back, and return how many they are. Nothing erased is restored.

    Raises:
        InputError: One of them was never forgotten.
    """
    with begin_transaction(folder, "readmit") as transaction:
        forgotten, given = Forgotten(Record(folder, transaction.manifest)), _distinct(ids)
        known = forgotten.includes("passenger", given) | forgotten.includes("driver", given)
        if not known.all():
            raise InputError(f"{given[~known].iloc[0]!r} was never forgotten here. Check the id.")
        forgotten.remove(transaction, given)
        transaction.commit()
    return len(given)


def _distinct(ids: Sequence[str]) -> pd.Series:
    """Return the distinct ids, spelled as a load would store them."""
    given = as_labels(pd.Series(ids, dtype="str").str.strip().str.normalize("NFC")).drop_duplicates()
    if given.empty or (given == "").any():
        raise InputError("Name each person by their id, such as a passenger_id.")
    return given


def _plan(folder: Folder, record: Record, ids: Sequence[str], entity: str | None) -> Erasure:
    """Work out what goes with these people. A ride goes with its driver, and with its last passenger."""
    tables, given = record_tables(record), _distinct(ids)
    entity, unknown = _identify(folder, record, tables, given, entity)
    key, rides, stops = f"{entity}_id", record.table("rides"), record.table("stops")
    theirs = rides[key].isin(given)
    stays = among(rides["ride_id"], rides.loc[~theirs, "ride_id"]) & (entity == "passenger")
    owners = rides[theirs & ~stays].set_index("ride_id")[key]
    traces = Traces(entity, given.tolist(), owners.index.unique())

    kept = {name: _without(rows, traces) for name, rows in tables.items()}
    inputs = list(filter(input_table_of, tables))
    erased = [tables[name][traces.is_in(tables[name])] for name in inputs]
    traces = traces.with_values(erased, (kept[name] for name in inputs))
    changed = {name: rows for name, rows in kept.items() if not rows.equals(tables[name])}
    counts = {name: len(tables[name]) - len(rows) for name, rows in changed.items()}
    removed = {name: count for name, count in counts.items() if count and not name.startswith(HISTORY_PREFIXES)}
    warnings = [f"Nothing holds the {entity} {id!r}. Later loads will leave them out all the same." for id in unknown]
    visits = Visits.split(rides, stops, theirs, traces.is_in(stops))
    return Erasure(ForgetReport(entity, len(given), removed, [], warnings, False), traces, changed, owners, visits)


def _identify(
    folder: Folder, record: Record, tables: dict[str, pd.DataFrame], ids: pd.Series, asked: str | None
) -> tuple[str, list[str]]:
    """Return whether the ids are of a "passenger" or a "driver", and those of them that nothing holds.

    The outputs are searched last: after an undo, or if their rows were rejected, only an output may hold them.
    """
    if asked not in (None, *PEOPLE):
        raise InputError(f"There is no entity {asked!r} to forget. Give --entity passenger or driver.")
    held = {}
    for entity in [asked] if asked else PEOPLE:
        held[entity] = Forgotten(record).includes(entity, ids)
        for rows in tables.values():
            if f"{entity}_id" in rows:
                held[entity] |= among(ids, rows[f"{entity}_id"])
    found = [entity for entity in held if held[entity].any()]
    if len(found) > 1:
        raise InputError(
            f"{ids[held['passenger']].iloc[0]!r} is a passenger, and {ids[held['driver']].iloc[0]!r} is a driver. "
            "Say which to forget, with --entity passenger or driver."
        )
    if found:
        return found[0], ids[~held[found[0]]].tolist()
    found = [entity for entity in held if is_in_outputs(folder, Traces(entity, ids.tolist()))]
    if len(found) != 1:
        remedy = "Say which they are with --entity." if found else "Check the id: leading zeros and letter case count."
        raise InputError(f"No table holds the {' or '.join(held)} {ids.iloc[0]!r}. {remedy}")
    return found[0], []


def _without(rows: pd.DataFrame, traces: Traces) -> pd.DataFrame:
    """Return the rows that stay.

    An earlier load may have named an erased driver for a ride that went to another. An undo needs that row, so it
    stays, without the driver's id and factors.
    """
    if traces.entity == "driver" and {"ride_id", "driver_id"} <= set(rows):
        own = ["driver_id", *rows.filter(regex=f"^{FACTOR}driver_")]
        rows = rows.assign(**{name: rows[name].mask(rows["driver_id"].isin(traces.ids)) for name in own})
    return rows[~traces.is_in(rows)]

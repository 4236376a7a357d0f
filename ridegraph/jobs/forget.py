"""`forget`: erase people from the record, the graph and the stored outputs, in one commit. And `readmit`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from ml.history.data import PEOPLE
from ridegraph.errors import InputError
from ridegraph.ingest.sheet import among
from ridegraph.ingest.tables import FACTOR, TABLES
from ridegraph.jobs.forget_outputs import Person, cleaned_outputs
from ridegraph.jobs.lists import as_labels
from ridegraph.jobs.publish import publish
from ridegraph.results import ForgetReport, Progress
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.forgotten import Forgotten
from ridegraph.workspace.record import Record, stage
from ridegraph.workspace.stores import local_server, open_store, store_in_use

_PROSE = {"loads": "warnings", "cohorts": "description", "retrains": "description"}  # may quote an id


@dataclass(frozen=True)
class _Plan:
    report: ForgetReport
    person: Person
    owners: pd.Series  # of each ride that goes
    parts: dict[str, pd.DataFrame]


def forget(
    folder: Folder, progress: Progress, ids: Sequence[str], entity: str | None, *, dry_run: bool
) -> ForgetReport:
    progress("Finding their rows", 0, 0)
    if dry_run:
        plan = _plan(folder, Record(folder, folder.manifest()), ids, entity)
        outputs = [file.relative_to(folder.path).as_posix() for file, _ in cleaned_outputs(folder, plan.person)]
        return replace(plan.report, outputs=outputs, dry_run=True)
    with folder.change("forget") as change, open_store(folder, change.manifest, progress) as store:
        store.check_writable()
        record = Record(folder, change.manifest)
        plan = _plan(folder, record, ids, entity)
        change.erase()
        for name, rows in plan.parts.items():
            stage(change, name, rows)
        Forgotten(record).add(change, plan.person.entity, plan.person.ids, plan.owners)
        progress("Cleaning stored outputs", 0, 0)
        for file, content in cleaned_outputs(folder, plan.person):
            change.replacement(file).write_bytes(content)
        outputs = list((change.manifest.erasing or {}).values())
        publish(change, store, progress)
        change.commit()
    return replace(plan.report, outputs=outputs)


def readmit(folder: Folder, ids: Sequence[str]) -> int:
    with folder.change("readmit") as change:
        forgotten, given = Forgotten(Record(folder, change.manifest)), _distinct(ids)
        known = forgotten.includes("passenger", given) | forgotten.includes("driver", given)
        if not known.all():
            raise InputError(f"{given[~known].iloc[0]!r} was never forgotten here. Check the id.")
        forgotten.remove(change, given.tolist())
        change.commit()
    return len(given)


def _distinct(ids: Sequence[str]) -> pd.Series:
    given = as_labels(pd.Series(ids, dtype="str").str.strip().str.normalize("NFC")).drop_duplicates()
    if given.empty or (given == "").any():
        raise InputError("Name each person by their id, such as a passenger_id.")
    return given


def _plan(folder: Folder, record: Record, ids: Sequence[str], entity: str | None) -> _Plan:
    tables = {name: record.table(name) for name in record.manifest.record if name not in ("grid", "forgotten")}
    given = _distinct(ids)
    entity, unknown = _identify(folder, record, tables, given, entity)
    key, rides = f"{entity}_id", record.table("rides")
    theirs = rides[key].isin(given)
    # A ride goes with its driver, and with its last passenger.
    stays = among(rides["ride_id"], rides.loc[~theirs, "ride_id"]) & (entity == "passenger")
    owners = rides[theirs & ~stays].set_index("ride_id")[key]
    person = Person(entity, given.tolist(), owners.index.unique(), set())

    parts = {name: _without(rows, person, _PROSE.get(name)) for name, rows in tables.items()}
    parts = {name: rows for name, rows in parts.items() if not rows.equals(tables[name])}
    for name in parts.keys() & TABLES.keys():
        for column in tables[name].filter(regex=f"^{FACTOR}").select_dtypes("str"):
            values = tables[name][column].dropna().drop_duplicates()
            person.labels.update(values[~among(values, parts[name][column])])
    removed = {
        name: len(tables[name]) - len(rows) for name, rows in parts.items() if not name.startswith(("rows-", "base-"))
    }

    warnings = [f"Nothing holds the {entity} {id!r}. Later loads will leave them out all the same." for id in unknown]
    if "cohorts" in parts:
        warnings.append(
            "A cohort's definition quoted their id, and now says 'forgotten'. Check it before the next wave."
        )
    if store_in_use(record.manifest).kind != "local" and local_server(folder).home.exists():
        warnings.append(
            f"{local_server(folder).home} holds a server that is not in use, with an older graph. Delete it."
        )
    if any(folder.path.glob("jobs/upload/*")):
        warnings.append(f"{folder.path / 'jobs' / 'upload'} holds a file from an upload that did not end. Delete it.")
    if store_in_use(record.manifest) != record.manifest.store and record.manifest.store.kind == "remote":
        warnings.append(f"The graph at {record.manifest.store.uri} was not changed, as the environment names another.")
    report = ForgetReport(
        entity, len(given), {name: rows for name, rows in removed.items() if rows}, [], warnings, False
    )
    return _Plan(report, person, owners, parts)


def _identify(
    folder: Folder, record: Record, tables: dict[str, pd.DataFrame], ids: pd.Series, asked: str | None
) -> tuple[str, list[str]]:
    """Whether the ids are passengers' or drivers', and those that nothing holds."""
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
    # After an undo, or if their rows were rejected, only an output may still hold them.
    found = [
        entity for entity in held if any(cleaned_outputs(folder, Person(entity, ids.tolist(), pd.Index([]), set())))
    ]
    if len(found) != 1:
        remedy = "Say which they are with --entity." if found else "Check the id: leading zeros and letter case count."
        raise InputError(f"No table holds the {' or '.join(held)} {ids.iloc[0]!r}. {remedy}")
    return found[0], []


def _without(rows: pd.DataFrame, person: Person, prose: str | None) -> pd.DataFrame:
    if prose:
        quoted = rf"""(\\?["'])(?:{"|".join(map(re.escape, person.ids))})(\\?["'])"""
        if prose == "description":  # JSON, whose own quotes stand around names and not ids
            quoted = quoted.replace(r"""\\?["']""", r"""\\"|'""")
        return rows.assign(**{prose: rows[prose].str.replace(quoted, r"\1forgotten\2", regex=True)})
    if person.entity == "driver" and {"ride_id", "driver_id"} <= set(rows):
        # An earlier load may have named them for a ride that went to another driver, and an undo needs that row.
        own = ["driver_id", *rows.filter(regex=f"^{FACTOR}driver_")]
        rows = rows.assign(**{name: rows[name].mask(rows["driver_id"].isin(person.ids)) for name in own})
    return rows[~person.is_in(rows)]

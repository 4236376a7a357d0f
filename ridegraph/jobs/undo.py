"""`undo`: make a table, the remembered flags and the graph what they would be without one load. And `loads`."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from ridegraph.errors import InputError
from ridegraph.ingest.merge import merge_rows
from ridegraph.ingest.rules import ColumnRules, ReadingRules
from ridegraph.ingest.sheet import count
from ridegraph.ingest.tables import TABLES
from ridegraph.jobs.publish import publish
from ridegraph.results import Progress, UndoReport
from ridegraph.workspace.folder import Change, Folder
from ridegraph.workspace.loads import UNDOABLE, read_log, recent_loads, replay
from ridegraph.workspace.record import Record, stage, unstage
from ridegraph.workspace.stores import open_store


@dataclass(frozen=True)
class _Plan:
    report: UndoReport
    rows: pd.DataFrame
    rules: ReadingRules


def list_loads(folder: Folder) -> pd.DataFrame:
    record = Record(folder, folder.manifest())
    log = read_log(record)
    shown = log.drop(columns=["rules_before", "rules_after"])
    return shown.assign(at=log["at"].dt.tz_convert(record.manifest.rules.zone), undoable=_is_undoable(record, log))


def undo(folder: Folder, progress: Progress, name: str | None, *, dry_run: bool) -> UndoReport:
    progress("Replaying the other loads", 0, 0)
    if dry_run:
        return _plan(Record(folder, folder.manifest()), name, dry_run=True).report
    with folder.change("undo") as change, open_store(folder, change.manifest, progress) as store:
        store.check_writable()
        record = Record(folder, change.manifest)
        plan = _plan(record, name, dry_run=False)
        _stage(change, record, plan)
        publish(change, store, progress)
        change.commit()
    return plan.report


def _is_undoable(record: Record, log: pd.DataFrame) -> pd.Series:
    return log["load"].isin([load for table in TABLES for load in recent_loads(record.manifest, table)])


def _choose(record: Record, log: pd.DataFrame, name: str | None) -> str:
    named = (
        log if name is None else log[(log["load"] == name) | (log["file"] == name.replace("\\", "/").split("/")[-1])]
    )
    if len(undoable := named[_is_undoable(record, named)]):
        return undoable["load"].iloc[-1]
    if name is not None and named.empty:
        raise InputError(f"There is no load or loaded file {name!r}. `ridegraph loads` lists them.")
    if named["undone"].all():
        raise InputError(
            f"There is no load to undo{f': {name} is undone already' if name else ''}. See `ridegraph loads`."
        )
    raise InputError(
        f"{name or 'The last load'} cannot be undone: it only repeated an earlier load, or its rows were not kept. "
        f"They are for the last {UNDOABLE} loads of each table since format 2. Load the right values over it."
    )


def _plan(record: Record, name: str | None, *, dry_run: bool) -> _Plan:
    log = read_log(record)
    load = _choose(record, log, name)
    entries = log[log["load"] == load]
    entry, table = entries.iloc[0], TABLES[entries["table"].iloc[0]]
    others = {other: part for other, part in recent_loads(record.manifest, table.name).items() if other != load}
    rows, stranded = replay(record, table.name, others.values())

    now, key = record.table(table.name), list(table.key)
    gone = len(now) - len(now[key].merge(rows[key]))
    back = (merge_rows(now, rows, table).outcome == "updated").to_numpy()
    emptied = rows[key].assign(n=rows.count(axis=1)).merge(now[key].assign(m=now.count(axis=1)), how="left")
    restored = int((back | (emptied["n"] != emptied["m"])).sum())

    before, after = (ReadingRules.model_validate_json(entry[side]) for side in ("rules_before", "rules_after"))
    before = before.with_columns(table.name, before.tables.get(table.name, ColumnRules()))
    rules = ReadingRules(**_taken_back(*(each.model_dump() for each in (record.manifest.rules, before, after))))
    if len(rows) or set(record.row_counts()) - {table.name}:  # stored times depend on it
        rules = rules.model_copy(update={"timezone": record.manifest.rules.timezone})

    later = log[(log.index > entries.index[-1]) & ~log["undone"]]
    warnings = [
        f"{count(stranded[part], 'row')} of load {other} only updated rows that are now gone. Load "
        f"{log.loc[log['load'] == other, 'file'].iloc[0]} again once those are back."
        for other, part in others.items()
        if stranded[part]
    ]
    if len(later) and rules != record.manifest.rules:
        warnings.append(
            "The flags and date order that this load set are no longer remembered, but "
            f"{count(len(later), 'later file')} may have been read with them. If they were wrong, undo those too."
        )
    if trained := [
        run for run in (record.manifest.rating_run, record.manifest.intent_run) if run and run[:15] >= load[:15]
    ]:
        warnings += [f"Run {run} was trained after this load, and still shows it. Train again." for run in trained]
    if table.name == "rides" and len(rows) and load in record.manifest.record.get("grid", ""):
        warnings.append("The spots were drawn from this load, and stay. `ridegraph rebuild --new-grid` draws new ones.")
    return _Plan(UndoReport(load, table.name, entries["file"].tolist(), gone, restored, warnings, dry_run), rows, rules)


def _taken_back(now: Any, before: Any, after: Any) -> Any:
    """Reverse what the load changed, wherever nothing has changed it since."""
    if all(isinstance(value, dict) for value in (now, before, after)):
        values = {key: _taken_back(now.get(key), before.get(key), after.get(key)) for key in {**before, **now}}
        return {key: value for key, value in values.items() if value is not None}
    if all(isinstance(value, list) for value in (now, before, after)):
        return sorted(set(now) - (set(after) - set(before)) | (set(before) - set(after)))
    return before if now == after else now


def _stage(change: Change, record: Record, plan: _Plan) -> None:
    load, table = plan.report.load, plan.report.table
    unstage(change, recent_loads(record.manifest, table)[load])
    if len(plan.rows):
        stage(change, table, plan.rows)
    else:
        unstage(change, table)
    if table == "rides" and plan.rows.empty and record.grid:  # so that a wrong first file does not shape the spots
        unstage(change, "grid")
        change.update(dropped_grid=record.grid.generation)
    log = read_log(record)
    stage(change, "loads", log.assign(undone=log["undone"] | (log["load"] == load)))
    is_used = any(name in change.manifest.record for name in TABLES)
    change.update(rules=plan.rules, simulated=record.manifest.simulated and is_used)

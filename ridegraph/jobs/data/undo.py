"""The `undo` command, which takes one load back, and the `loads` command, which lists them.

An undo replays the table's other loads. It leaves the table, the remembered flags and the graph as they would be had
that load never been made.
"""

from dataclasses import asdict, dataclass, replace
from typing import Any

import pandas as pd

from ridegraph.errors import InputError
from ridegraph.ingest.merge import merge_rows
from ridegraph.ingest.same_trips import changed_ids, match_trips
from ridegraph.ingest.schema.keys import renamed
from ridegraph.ingest.schema.rules import ColumnRules, ReadingRules
from ridegraph.ingest.schema.sheet import count
from ridegraph.ingest.schema.tables import TABLES, Table
from ridegraph.jobs.data.load_again import take_back_load
from ridegraph.jobs.network.publish import publish
from ridegraph.jobs.scores.stored import stage_scores
from ridegraph.results import Progress, UndoReport
from ridegraph.workspace.commit import Transaction, begin_transaction
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.receipts import Receipt
from ridegraph.workspace.record.kept_rows import KeptRows, recent_loads, stage_new_ride_ids, stage_table, waiting_rows
from ridegraph.workspace.record.loads import SHOWN, UNDOABLE, read_log, stage_log
from ridegraph.workspace.record.record import Record, unstage
from ridegraph.workspace.stores import open_store


@dataclass(frozen=True)
class _UndoPlan:
    """What an undo will write.

    Attributes:
        report: What the user is told.
        kept: The rows of the table's recent loads, without the undone one.
        rows: The table without the load.
        waiting: The rows, such as early ratings, that will wait for their rides.
        new_ids: The new id of each ride whose id changes, indexed by the id that it has now.
        rules: The reading rules, without what the load set.
    """

    report: UndoReport
    kept: KeptRows
    rows: pd.DataFrame
    waiting: pd.DataFrame
    new_ids: pd.Series
    rules: ReadingRules


def list_loads(folder: Folder) -> pd.DataFrame:
    """Return a row for each loaded file, oldest first, with its time in the city's zone and whether it is undoable."""
    record = Record(folder, folder.manifest())
    log = read_log(record)
    at = log["at"].dt.tz_convert(record.manifest.rules.zone)
    return log[SHOWN].assign(at=at, undoable=_is_undoable(record, log) & ~log["undone"])


def undo(folder: Folder, progress: Progress, name: str | None, *, dry_run: bool) -> UndoReport:
    """Take one load back, in the record and the graph, and report what that changes.

    Args:
        folder: The workspace.
        progress: Is told of each stage.
        name: A load's name, or a file's name for its latest load. None means the latest load that can be undone.
        dry_run: Whether to give the report and change nothing.

    Raises:
        InputError: There is no such load, it is undone already or its rows were not kept, or another must go first.
    """
    progress("Replaying the other loads", 0, 0)
    receipt = Receipt(folder, "undo", name)
    if dry_run:
        record = Record(folder, folder.manifest())
        return _already_done(receipt, record, dry_run=True) or _plan(record, name, dry_run=True).report
    with begin_transaction(folder, "undo") as transaction, open_store(folder, transaction.manifest, progress) as store:
        store.check_writable()
        record = Record(folder, transaction.manifest)
        if not (report := _already_done(receipt, record, dry_run=False)):
            plan = _plan(record, name, dry_run=False)
            report = plan.report
            _stage(transaction, record, plan)
            stage_scores(transaction, progress)
            publish(transaction, store, progress)
            receipt.write({"report": asdict(report), "entries": len(read_log(record))})
            transaction.commit()
    receipt.clear()
    return report


def _already_done(receipt: Receipt, record: Record, *, dry_run: bool) -> UndoReport | None:
    """Return the report of the same undo, if that was cut short after its commit. Going on would take a second load."""
    if not (earlier := receipt.read()):
        return None
    report, log = UndoReport(**earlier["report"]), read_log(record)
    is_undone = log.loc[log["load"] == report.load, "undone"].all()
    if not is_undone or report.load in recent_loads(record.manifest, report.table):
        return None
    notice = f"The last undo was cut short, but had already taken back load {report.load} ({report.files[0]})."
    if len(log) > earlier["entries"]:
        if not dry_run:
            receipt.clear()
        raise InputError(
            f"{notice} Files were loaded since, and nothing more was undone. To take back another load, name it: "
            "`ridegraph loads` lists them."
        )
    return replace(report, warnings=[f"{notice} Nothing more was undone.", *report.warnings], dry_run=dry_run)


def _is_undoable(record: Record, log: pd.DataFrame) -> pd.Series:
    return log["load"].isin([load for table in TABLES for load in recent_loads(record.manifest, table)])


def _choose_load(record: Record, log: pd.DataFrame, name: str | None) -> str:
    """Return the latest undoable load that `name` fits, or raise an error that says why there is none."""
    named = log
    if name is not None:
        is_file = (log["file"] == name.replace("\\", "/").split("/")[-1]) & ~log["read_again"]
        named = log[(log["load"] == name) | is_file]
    if len(undoable := named[_is_undoable(record, named)]):
        load = undoable["load"].iloc[-1]
        successors = log.loc[log["load"] == load, "replaced_by"].dropna()
        if len(successors) and (log["replaced_by"] == load).any():
            raise InputError(
                f"Load {load} replaced an earlier one, and was itself replaced by {successors.iloc[-1]}. Undo that "
                "one first."
            )
        return load
    if name is not None and named.empty:
        raise InputError(f"There is no load or loaded file {name!r}. `ridegraph loads` lists them.")
    if named["undone"].all():
        reason = f": {name} is undone already" if name else ""
        raise InputError(f"There is no load to undo{reason}. See `ridegraph loads`.")
    raise InputError(
        f"{name or 'The last load'} cannot be undone: it only repeated an earlier load, or its rows were not kept. "
        f"They are for the last {UNDOABLE} loads of each table since format 2. Load the right values over it."
    )


def _plan(record: Record, name: str | None, *, dry_run: bool) -> _UndoPlan:
    """Work out in memory the table, the rules and the report that follow from undoing a load."""
    log = read_log(record)
    load = _choose_load(record, log, name)
    entries = log[log["load"] == load]
    entry, table = entries.iloc[0], TABLES[entries["table"].iloc[0]]
    kept = KeptRows(record, table.name, record.manifest.rules.zone)
    new_ids = take_back_load(kept, load)
    rows, waiting = kept.replay()

    now = record.table(table.name)
    if table.name == "rides":  # a trip that stays may have its made-up id again
        ids = renamed(now["ride_id"], new_ids)
        own_ids = match_trips(rows, now.assign(ride_id=ids)).new_ids
        new_ids = changed_ids(now["ride_id"], renamed(ids, changed_ids(own_ids, own_ids.index.to_series())))
    back_again = log.loc[log["replaced_by"] == load, "load"].unique()
    gone, restored = _counts(table, now, rows, new_ids, is_replacement=len(back_again) > 0)

    before, after = (ReadingRules.model_validate_json(entry[side]) for side in ("rules_before", "rules_after"))
    before = before.with_columns(table.name, before.tables.get(table.name, ColumnRules()))
    rules = ReadingRules(**_reverted(*(each.model_dump() for each in (record.manifest.rules, before, after))))
    if len(rows) or set(record.row_counts()) - {table.name}:  # stored times depend on it
        rules = rules.model_copy(update={"timezone": record.manifest.rules.timezone})

    later = log[(log.index > entries.index[-1]) & ~log["undone"]]
    warnings = []
    if (more := len(waiting) - len(waiting_rows(record, table.name, rules.zone))) > 0:
        warnings.append(f"{count(more, 'row')} of other loads, such as ratings, will wait until their rides are back.")
    if len(back_again):
        warnings.append(f"This load had replaced {', '.join(back_again)}, whose rows are back as they were read then.")
    if len(later) and rules != record.manifest.rules:
        warnings.append(
            "The flags and date order that this load set are no longer remembered, but "
            f"{count(len(later), 'later file')} may have been read with them. If they were wrong, undo those too."
        )
    for run in (record.manifest.rating_run, record.manifest.intent_run):
        if run and run[:15] >= load[:15]:  # Both names begin with the time at which they were made.
            warnings.append(f"Run {run} was trained after this load, and still shows it. Train again.")
    if table.name == "rides" and len(rows) and load in record.manifest.record.get("grid", ""):
        warnings.append("The spots were drawn from this load, and stay. `ridegraph rebuild --new-grid` draws new ones.")
    report = UndoReport(load, table.name, entries["file"].tolist(), gone, restored, warnings, dry_run)
    return _UndoPlan(report, kept, rows, waiting, new_ids, rules)


def _counts(
    table: Table, now: pd.DataFrame, rows: pd.DataFrame, new_ids: pd.Series, *, is_replacement: bool
) -> tuple[int, int]:
    """Return how many rows go, and how many have earlier values back. A row that is read anew may have a new key."""
    key = list(table.key)
    if len(new_ids):
        now = now.assign(ride_id=renamed(now["ride_id"], new_ids))
    gone = max(len(now) - len(rows), 0) if is_replacement else len(now) - len(now[key].merge(rows[key]))
    is_updated = (merge_rows(now, rows, table).outcome == "updated").to_numpy()
    filled = now[key].assign(values_now=now.count(axis=1)).drop_duplicates(key)
    both = rows[key].assign(values_after=rows.count(axis=1)).merge(filled, how="left")
    return gone, max(int((is_updated | (both["values_after"] != both["values_now"])).sum()), len(new_ids))


def _reverted(now: Any, before: Any, after: Any) -> Any:
    """Return the rules `now` without the change from `before` to `after`, wherever nothing has overwritten it since."""
    if all(isinstance(value, dict) for value in (now, before, after)):
        values = {key: _reverted(now.get(key), before.get(key), after.get(key)) for key in {**before, **now}}
        return {key: value for key, value in values.items() if value is not None}
    if all(isinstance(value, list) for value in (now, before, after)):
        return sorted(set(now) - (set(after) - set(before)) | (set(before) - set(after)))
    return before if now == after else now


def _stage(transaction: Transaction, record: Record, plan: _UndoPlan) -> None:
    """Add a planned undo to the transaction, and mark the load as undone in the log."""
    load, table = plan.report.load, plan.report.table
    plan.kept.stage(transaction)
    stage_table(transaction, table, plan.rows, plan.waiting)
    stage_new_ride_ids(transaction, plan.new_ids)
    if table == "rides" and plan.rows.empty and record.grid:  # so that a wrong first file does not shape the spots
        unstage(transaction, "grid")
        transaction.update(dropped_grid=record.grid.generation)
    log = read_log(record)
    is_gone, is_back = log["load"] == load, log["replaced_by"] == load
    for _ in range(log["replaced_by"].nunique()):  # the later readings of its files go with it
        is_gone |= (log["load"] + log["sha256"]).isin((log["replaced_by"] + log["sha256"])[is_gone].dropna())
    undone, replaced_by = (log["undone"] & ~is_back) | is_gone, log["replaced_by"].mask(is_back | is_gone)
    stage_log(transaction, log.assign(undone=undone, replaced_by=replaced_by))
    is_used = any(name in transaction.manifest.record for name in TABLES)
    transaction.update(rules=plan.rules, simulated=record.manifest.simulated and is_used)

"""Carrying out an erasure, of people or of columns, in one commit that keeps nothing of the state before it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from ridegraph.jobs.data.forget.graphs import erase_from_graphs, foreseen_warnings
from ridegraph.jobs.data.forget.outputs import cleaned_outputs
from ridegraph.jobs.data.forget.prose import Censor
from ridegraph.jobs.data.forget.queries import cleaning_queries, foreseen_for_queries
from ridegraph.jobs.data.forget.spots import Visits
from ridegraph.jobs.data.forget.traces import Traces, input_table_of
from ridegraph.jobs.scores.stored import stage_scores
from ridegraph.results import ForgetReport, Progress
from ridegraph.workspace.commit import begin_transaction
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.forgotten import Forgotten
from ridegraph.workspace.record.record import Record, stage, unstage
from ridegraph.workspace.record.sql_sources import SEEN, SOURCES

_STRANDED = ("jobs/upload/*", "jobs/.latest.json", "comparisons/.*")  # what a killed job of the app leaves
_NAMED = 5


@dataclass(frozen=True)
class Erasure:
    """The plan of an erasure, worked out before anything changes.

    Attributes:
        report: What the user is told, as yet without the outputs that change.
        traces: The ids and values to look for in stored outputs and text.
        tables: The parts of the record that change, as they will be.
        ride_owners: The person that each erased ride goes with, indexed by the ride's id. None if only columns go.
        visits: The places that are erased and those that stay. None if only columns go.
    """

    report: ForgetReport
    traces: Traces
    tables: dict[str, pd.DataFrame]
    ride_owners: pd.Series | None = None
    visits: Visits | None = None


def record_tables(record: Record) -> dict[str, pd.DataFrame]:
    """Return every part of the record that can name a person, by its name."""
    return {name: record.table(name) for name in record.manifest.record if name not in ("grid", "forgotten")}


def erase(folder: Folder, progress: Progress, plan: Callable[[Record], Erasure], *, dry_run: bool) -> ForgetReport:
    """Erase from the record, the stored outputs and every copy of the graph, and report what went.

    Args:
        folder: The workspace's folder.
        progress: Called as each stage begins.
        plan: Works out the erasure from the record. Unless this is a dry run, it is called under the writer's lock.
        dry_run: Whether to report only, and change nothing.
    """
    if dry_run:
        record = Record(folder, folder.manifest())
        erasure = _with_text_cleaned(record, plan(record))
        if not (erasure.traces.ids or erasure.report.removed):
            return replace(erasure.report, dry_run=True)
        files = [file for file, _ in cleaned_outputs(folder, erasure.traces, erasure.visits)]
        files += _stranded(folder, erasure.traces)
        queries, notices = foreseen_for_queries(folder, erasure.traces)
        return replace(_reported(folder, erasure, files + queries, foreseen_warnings(folder) + notices), dry_run=True)
    with begin_transaction(folder, "forget") as transaction:
        record = Record(folder, transaction.manifest)
        erasure = _with_text_cleaned(record, plan(record))
        traces, files = erasure.traces, []
        if not (traces.ids or erasure.report.removed):
            return erasure.report
        transaction.erase()
        # A row that a later part replaced is in no table, but is always among the kept rows of that table's loads.
        in_parts = record.manifest.appended.keys() & set(map(input_table_of, erasure.tables))
        for name, rows in ({name: record.table(name) for name in in_parts} | erasure.tables).items():
            stage(transaction, name, rows)
        unstage(transaction, SEEN)
        if erasure.visits and record.grid and (grid := erasure.visits.recentred(record.grid)):
            stage(transaction, "grid", grid)
        if erasure.ride_owners is not None:
            Forgotten(record).add(transaction, str(traces.entity), traces.ids, erasure.ride_owners)
        progress("Cleaning stored outputs", 0, 0)
        for file, content in cleaned_outputs(folder, traces, erasure.visits):
            transaction.replacement(file).write_bytes(content)
            files.append(file)
        stage_scores(transaction, progress)  # later rides' scores drew on what is erased
        warnings = erase_from_graphs(transaction, progress)
        for file in _stranded(folder, traces):
            file.unlink(missing_ok=True)
            files.append(file)
        with cleaning_queries(folder, traces) as (queries, notices):
            transaction.commit()
    return _reported(folder, erasure, files + queries, warnings + notices)


def _with_text_cleaned(record: Record, erasure: Erasure) -> Erasure:
    """Extend the plan to the log of loads, the reports and the cohorts' definitions, which may quote what goes."""
    censor, tables, warnings = Censor(erasure.traces), dict(erasure.tables), list(erasure.report.warnings)
    for name, stored in record_tables(record).items():
        rows = tables.get(name, stored)
        if not input_table_of(name) and not (cleaned := censor.table(name, rows)).equals(rows):
            tables[name] = cleaned
    if "cohorts" in tables:
        remedy = "Check it before the next wave."
        warnings.append(f"A cohort's name or definition quoted what was erased, and was changed. {remedy}")
    if SOURCES in tables:
        warnings.append(
            "A query that `retrain` pulls quoted what was erased, and was changed. See `ridegraph sources`."
        )
    return replace(erasure, tables=tables, report=replace(erasure.report, warnings=warnings))


def _stranded(folder: Folder, traces: Traces) -> list[Path]:
    """Return the files that killed commands left, and that must be deleted.

    A receipt makes its command safe to repeat, so it goes only if it may quote what is erased.
    """
    files = [file for pattern in _STRANDED for file in sorted(folder.path.glob(pattern))]
    return files + [file for file in sorted(folder.path.glob(".unreported-*")) if _may_quote(file, Censor(traces))]


def _may_quote(receipt: Path, censor: Censor) -> bool:
    """Return whether a receipt quotes anything that is erased, or was cut short and so cannot be searched."""
    text = receipt.read_text(encoding="utf-8")
    try:
        return censor.json(text, has_messages=False) != text
    except ValueError:
        return True


def _reported(folder: Folder, erasure: Erasure, files: list[Path], warnings: list[str]) -> ForgetReport:
    """Return the final report, with the files that changed and every warning."""
    warnings = [*erasure.report.warnings, *warnings]
    if foreign := [entry.name for entry in folder.foreign_entries()]:
        names = ", ".join(foreign[:_NAMED]) + (", ..." if len(foreign) > _NAMED else "")
        warnings.append(f"{folder.path} also holds files of your own, which were not searched or changed: {names}.")
    outputs = [file.relative_to(folder.path).as_posix() for file in files]
    return replace(erasure.report, outputs=outputs, warnings=warnings)

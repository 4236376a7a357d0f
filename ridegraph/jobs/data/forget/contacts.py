"""`forget-contacts`: find the names, phone numbers and e-mail addresses that earlier loads stored, and erase them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import pandas as pd
import pyarrow.parquet as pq

from ml.history.data import PEOPLE
from ridegraph.ingest.fields.contact_columns import holds_contacts
from ridegraph.ingest.schema.tables import FACTOR
from ridegraph.jobs.data.forget.erasure import Erasure, erase, record_tables
from ridegraph.jobs.data.forget.traces import Traces, attribute_name, input_table_of
from ridegraph.results import ForgetReport, Progress
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.record import Record

_SAMPLE = 50_000  # rows of a run's factors


def forget_contacts(folder: Folder, progress: Progress, *, dry_run: bool) -> ForgetReport:
    progress("Finding contact columns", 0, 0)
    return erase(folder, progress, partial(_plan, folder), dry_run=dry_run)


def stored_contact_columns(folder: Folder, record: Record) -> list[tuple[str, str]]:
    """The table and plain name of each one that nobody asked for with --factor."""
    found: set[tuple[str, str]] = set()
    for table, name, values in _extra_columns(folder, record):
        is_asked_for = name in record.manifest.rules.columns(table).factors
        if not is_asked_for and (table, name) not in found and holds_contacts(table, name, values):
            found.add((table, name))
    return sorted(found)


def _extra_columns(folder: Folder, record: Record) -> Iterator[tuple[str, str, pd.Series]]:
    """Those of the record, one at a time, and then those that only a run still has, as after an undo."""
    seen = set()
    for part in record.manifest.record:
        for column in pq.read_schema(record.path(part)).names:
            if column.startswith(FACTOR):
                seen.add(name := column.removeprefix(FACTOR))
                yield _table_of(part), name, pd.read_parquet(record.path(part), columns=[column])[column]
    for file in (folder.path / "runs" / run / "ride-factors.parquet" for run in record.manifest.run_folders):
        if file.exists():
            with pq.ParquetFile(file) as parquet:
                sample = next(parquet.iter_batches(_SAMPLE)).to_pandas() if parquet.metadata.num_rows else {}
            for column, values in sample.items():
                entity, _, name = column.removesuffix(" (supplied)").partition("/")
                if name and name not in seen:
                    yield f"{entity}s" if entity in PEOPLE else "rides", name, values


def _table_of(part: str) -> str:
    """Any other part of the record with extra columns holds rows that are meant for the rides."""
    return input_table_of(part) or "rides"


def _plan(folder: Folder, record: Record) -> Erasure:
    found, tables = stored_contact_columns(folder, record), record_tables(record)
    erased = {
        part: rows.filter([FACTOR + name for table, name in found if table == _table_of(part)])
        for part, rows in tables.items()
    }
    kept = {part: rows.drop(columns=erased[part].columns) for part, rows in tables.items()}
    staying = {attribute_name(column) for rows in kept.values() for column in rows if column.startswith(FACTOR)}
    traces = Traces().with_values(erased.values(), kept.values())
    traces = replace(traces, columns=frozenset(attribute_name(FACTOR + name) for _, name in found) - staying)
    removed = {
        f"{table}.{name}": int(record.table(table).filter([FACTOR + name]).count().sum()) for table, name in found
    }
    warnings = []
    if found and record.manifest.run_folders:
        warnings.append("A model that learned from these columns now takes them as missing. Train it again.")
    changed = {part: rows for part, rows in kept.items() if len(erased[part].columns)}
    return Erasure(ForgetReport("contacts", 0, removed, [], warnings, False), traces, changed)

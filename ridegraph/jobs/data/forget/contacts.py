"""`forget-contacts`: find the names, phone numbers and e-mail addresses that earlier loads stored, and erase them."""

from collections.abc import Iterator
from dataclasses import replace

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
    """Erase the `stored_contact_columns` from the whole workspace. With `dry_run`, only report what would go."""
    progress("Finding contact columns", 0, 0)
    return erase(folder, progress, lambda record: _plan(folder, record), dry_run=dry_run)


def stored_contact_columns(folder: Folder, record: Record) -> list[tuple[str, str]]:
    """Return the table and plain name of each column of contact details that nobody asked for with --factor."""
    found: set[tuple[str, str]] = set()
    for table, name, values in _extra_columns(folder, record):
        is_asked_for = name in record.manifest.rules.columns(table).factors
        if not is_asked_for and (table, name) not in found and holds_contacts(table, name, values):
            found.add((table, name))
    return sorted(found)


def _extra_columns(folder: Folder, record: Record) -> Iterator[tuple[str, str, pd.Series]]:
    """Yield the table, plain name and values of each supplied column, one at a time.

    Those of the record come first, and then a sample of those that only a run still has, as after an undo.
    """
    seen = set()
    for part in record.manifest.record:
        for column in pq.read_schema(record.path(part)).names:
            if column.startswith(FACTOR):
                seen.add(name := column.removeprefix(FACTOR))
                values = [pd.read_parquet(file, columns=[column])[column] for file in record.files(part)]
                yield _table_of(part), name, pd.concat(values)
    for file in (folder.path / "runs" / run / "ride-factors.parquet" for run in record.manifest.run_folders):
        if file.exists():
            with pq.ParquetFile(file) as parquet:
                sample = next(parquet.iter_batches(_SAMPLE)).to_pandas() if parquet.metadata.num_rows else {}
            for column, values in sample.items():
                entity, _, name = column.removesuffix(" (supplied)").partition("/")
                if name and name not in seen:
                    yield f"{entity}s" if entity in PEOPLE else "rides", name, values


def _table_of(part: str) -> str:
    """Return the input table of a part. Any other part with extra columns holds rows that are meant for the rides."""
    return input_table_of(part) or "rides"


def _plan(folder: Folder, record: Record) -> Erasure:
    found, tables = stored_contact_columns(folder, record), record_tables(record)
    columns = {part: [FACTOR + name for table, name in found if table == _table_of(part)] for part in tables}
    erased = {part: rows.filter(columns[part]) for part, rows in tables.items()}
    kept = {part: rows.drop(columns=erased[part].columns) for part, rows in tables.items()}
    staying = {attribute_name(column) for rows in kept.values() for column in rows if column.startswith(FACTOR)}
    traces = Traces().with_values(erased.values(), kept.values())
    traces = replace(traces, columns=frozenset(attribute_name(FACTOR + name) for _, name in found) - staying)
    cells = {f"{table}.{name}": record.table(table).filter([FACTOR + name]) for table, name in found}
    removed = {name: int(values.count().sum()) for name, values in cells.items()}
    warnings = []
    if found and record.manifest.run_folders:
        warnings.append("A model that learned from these columns now takes them as missing. Train it again.")
    changed = {part: rows for part, rows in kept.items() if len(erased[part].columns)}
    return Erasure(ForgetReport("contacts", 0, removed, [], warnings, False), traces, changed)

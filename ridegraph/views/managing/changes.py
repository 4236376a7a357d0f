"""The loads, their rejected rows and the opt-outs, and what a load, an undo or an erasure does, in words.

The question that comes before a change and the report that follows it use the same words.
"""

from pathlib import PurePath
from typing import Any

import pandas as pd

from ridegraph.ingest.schema.sheet import count
from ridegraph.jobs.data.lists import as_labels, read_ids
from ridegraph.results import ForgetReport, LoadReport, UndoReport
from ridegraph.views.background import tasks
from ridegraph.views.background.jobs import Upload
from ridegraph.views.managing.messages import for_the_app
from ridegraph.views.snapshot import Snapshot, cached_view
from ridegraph.workspace.record.coupons.opt_outs import OptOuts
from ridegraph.workspace.record.digests import id_digests
from ridegraph.workspace.record.forgotten import Forgotten


@cached_view
def loads(snapshot: Snapshot) -> pd.DataFrame:
    """Return the table of `Workspace.loads`, newest first, with its warnings in the app's words."""
    rows = snapshot.workspace.loads().iloc[::-1].reset_index(drop=True)
    warnings = rows["warnings"].fillna("").map(lambda text: _lines_for_the_app(text, snapshot))
    return rows.assign(at=rows["at"].dt.tz_localize(None), warnings=warnings)


@cached_view
def load_names(snapshot: Snapshot) -> dict[str, str]:
    """Return what to call each load, newest first: its number, its first file and its time."""
    first = loads(snapshot).drop_duplicates("load")
    numbered = zip(range(len(first), 0, -1), first["load"], first["file"], first["at"], strict=True)
    return {load: f"{number}. {file}, {at:%d %b %Y %H:%M}" for number, load, file, at in numbered}


@cached_view
def foreseen(snapshot: Snapshot, method: str, *arguments: str, **options: str) -> tasks.Task[Any]:
    """Start a dry run of a method of `Workspace`, such as "undo"."""
    return tasks.ask(snapshot, method, *arguments, dry_run=True, **options)


@cached_view
def opt_outs(snapshot: Snapshot) -> pd.DataFrame:
    """Return the `passenger_id` and `since_utc` of those who have opted out, the latest first."""
    return OptOuts(snapshot.record).listed().iloc[::-1].rename(columns={"since": "since_utc"})


def opted_out(snapshot: Snapshot, ids: list[str]) -> list[str]:
    """Return those of these passengers who have opted out, as a load would spell their ids."""
    given = read_ids(ids, "the opt-outs")
    return given[id_digests(snapshot.record, "passenger", given).isin(OptOuts(snapshot.record).digests)].tolist()


def forgotten(snapshot: Snapshot, entity: str, ids: list[str]) -> list[str]:
    """Return those of these passengers or drivers who were forgotten."""
    given = pd.Series(ids, dtype="str")
    return given[Forgotten(snapshot.record).includes(entity, given)].tolist()


def ids_in(upload: Upload, encoding: str | None) -> list[str]:
    """Return the passengers whom a file lists, or raise `InputError` if it is no such list."""
    with upload.as_file() as file:
        return read_ids(file, "the opt-outs", encoding).tolist()


def rejected_rows(snapshot: Snapshot, load: str) -> pd.DataFrame:
    """Return the `file`, `row`, `reason` and `text` of the rows that a load rejected, and that are still kept."""
    columns, file = ["file", "row", "reason", "text"], snapshot.folder.path / "rejects" / f"{PurePath(load).name}.csv"
    if not file.exists():
        return pd.DataFrame(columns=columns)
    rows = pd.read_csv(file, dtype="str", keep_default_na=False).reindex(columns=columns, fill_value="")
    names = rows["file"].str.replace(r"^.*[/\\]", "", regex=True)
    return rows.assign(file=names, row=pd.to_numeric(rows["row"], errors="coerce"), text=as_labels(rows["text"]))


def loaded_in_words(report: LoadReport | pd.Series) -> str:
    """Return what became of a load's rows, such as "5 added, 0 updated, 1 unchanged and 2 rejected"."""
    stored = f"{report.added:,} added, {report.updated:,} updated, {report.unchanged:,} unchanged"
    return f"{stored} and {report.rejected:,} rejected"


def undone_in_words(report: UndoReport) -> str:
    """Return what an undo changes, such as "5 rows of rides removed, and 2 put back to their earlier values"."""
    restored = f", and {report.restored:,} put back to earlier values" if report.restored else ""
    return f"{count(report.removed, 'row')} of {report.table} removed{restored}"


def erased_in_words(report: ForgetReport) -> str:
    """Return what an erasure takes, such as "12 rows of rides, 1 of cohort members and mentions in 3 stored files"."""
    rows = [f"{count(number, 'row')} of {part.replace('_', ' ')}" for part, number in report.removed.items()]
    parts = rows + [f"what {count(len(report.outputs), 'other file')} held of them"] * bool(report.outputs)
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]])) or "no stored rows"


def _lines_for_the_app(text: str, snapshot: Snapshot) -> str:
    return "\n".join(for_the_app(line, snapshot.folder.path) for line in text.splitlines())
